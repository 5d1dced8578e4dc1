package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"ccp/pkg/testkit/testenv"
)

// Agents differ in which of a job's variables they pass on to a hook, and in how they record a session.
func TestAJobsReceiptCountsARealAgentsCalls(t *testing.T) {
	for _, id := range []string{"codex", "claude", "copilot"} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, id).with("GITHUB_ACTIONS=true", "GITHUB_SHA=4f2a91c", "GITHUB_RUN_ID=7",
				"GITHUB_RUN_ATTEMPT=1", "GITHUB_JOB=agent", "RUNNER_NAME=runner", "RUNNER_TRACKING_ID=github_1")
			testenv.WriteFile(t, filepath.Join(m.env.Dir, ".git", "HEAD"), "ref: refs/heads/main\n")
			gate := func(code int) string {
				return m.run(code, "", "ccp", "receipt", "verify", "receipt.json", "--subject", "commit=4f2a91c",
					"--require", "compliant,calls,no-project-hooks")
			}
			m.turn(id, step{command: "true"})
			var beforePull []string
			m.check(filepath.WalkDir(m.path("~/."+id), func(path string, _ fs.DirEntry, err error) error {
				if filepath.Ext(path) == ".jsonl" {
					beforePull = append(beforePull, path)
				}
				return err
			}))
			m.govern(id, nil)
			m.turn(id, step{command: "true"})
			m.run(0, "", "ccp", "attest", "--no-probe", "--receipt", "receipt.json")
			if said := gate(3); !strings.Contains(said, "ran 1 command without the hook") {
				t.Errorf("the gate does not name the one command before the pull:\n%s", said)
			}
			for _, record := range beforePull { // which leaves those of an honest job
				m.check(os.Remove(record))
			}
			m.run(0, "", "ccp", "attest", "--receipt", "receipt.json")
			gate(0)
			me := m.run(0, "", "ccp", "me")
			if !regexp.MustCompile(id + ` \d+\.\d+\.\d+ \(governed, last call `).MatchString(me) {
				t.Errorf("the inventory lacks the agent's version or its call:\n%s", me)
			}
		})
	}
}
