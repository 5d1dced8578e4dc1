package e2e

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"ccp/pkg/testkit/standin"
)

func TestCCPDPassesMCPConformance(t *testing.T) {
	m := newMachine(t, "node", "conformance")
	ccpd, err := standin.StartAuthority(m.env, m.path("ccpd"), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	defer ccpd.Close()
	for revision, scenarios := range map[string][]string{
		"2026-07-28": {"tools-list", "http-header-validation", "dns-rebinding-protection", "caching", "server-stateless"},
		"2025-11-25": {"server-initialize", "ping", "tools-list", "dns-rebinding-protection"},
		"2025-06-18": {"server-initialize", "ping", "tools-list"},
	} {
		for _, scenario := range scenarios {
			t.Run(revision+"/"+scenario, func(t *testing.T) {
				exit, untestable := 0, 0
				if scenario == "server-stateless" {
					exit, untestable = 1, 4 // these checks call the suite's own fixture tools
				}
				out := (&machine{t: t, env: m.env}).run(exit, "", "conformance", "server", "--url", ccpd.URL+"/mcp", "--scenario", scenario, "--spec-version", revision)
				score := regexp.MustCompile(fmt.Sprintf(`Passed: [1-9]\d*/\d+, %d failed`, untestable)).FindString(out)
				if t.Log(score); score == "" || strings.Count(out, "Error: Not testable") != untestable {
					t.Error(out)
				}
			})
		}
	}
}
