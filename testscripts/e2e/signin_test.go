package e2e

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"ccp/pkg/testkit/testenv"
)

// TestGateAndLoginPassMCPConformance runs every client scenario that the suite
// lists, but those that the manual excludes with a reason.
func TestGateAndLoginPassMCPConformance(t *testing.T) {
	m := newMachine(t, "node", "conformance")
	if out, err := exec.Command("go", "build", "-o", binDir, "ccp/testscripts/e2e/mcpclient").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	_, excluded, _ := strings.Cut(testenv.ReadFile(t, testenv.Root(t)+"/docs/signin.md"), "| Excluded scenario |")
	scenarios := regexp.MustCompile(`(?m)^  - (\S+) \[(?:.*,)?(.+)\]$`).FindAllStringSubmatch(m.run(0, "", "conformance", "list", "--client"), -1)
	if len(scenarios) < 40 {
		t.Fatalf("the suite lists %d scenarios", len(scenarios))
	}
	for _, s := range scenarios {
		scenario, newest := s[1], s[2]
		if strings.Contains(excluded, "`"+scenario+"`") {
			continue
		}
		t.Run(scenario, func(t *testing.T) {
			t.Parallel()
			// The score goes to stderr.
			cmd, err := m.env.Command(t.Context(), "conformance", "client", "--command", "mcpclient", "--scenario", scenario, "--spec-version", newest)
			if err != nil {
				t.Fatal(err)
			}
			out, err := cmd.CombinedOutput()
			score := regexp.MustCompile(`Passed: [1-9]\d*/\d+, 0 failed, 0 warnings`).Find(out)
			if t.Logf("%s", score); err != nil || score == nil {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}
