package e2e

import (
	"os"
	"testing"

	"ccp/pkg/testkit/testenv"
)

func TestClaudeCodeWaitsForEnrolmentWhereTheAdminRequiresIt(t *testing.T) {
	testenv.Tool(t, "claude")
	withOwnEtc(t, func(t *testing.T) {
		m := newMachine(t, "claude")
		m.env = m.env.Without("CCP_SYSTEM_ROOT").With("PATH=" + m.env.Get("PATH") + ":" + m.utilities())
		m.replace(claudeEntry, m.run(0, "", "ccp", "admin-entry", "claude", "--require-enrolment"))
		m.wantShown("claude", []step{harmless}, "run 'ccp enroll'")
		m.govern("claude", map[string]string{"hooks/gatekeeper": gatekeeper})
		m.wantShown("claude", []step{harmless}, "ran2")

		// The way to withdraw the entry that rollout.md gives.
		testenv.WriteFile(t, "/etc/claude-code/ccp-keep-user-entry", "")
		m.run(0, "", "ccp", "pull")
		m.check(os.Remove(claudeEntry))
		m.wantShown("claude", []step{{command: ": >forbidden"}}, "Not on a Friday")
	})
}
