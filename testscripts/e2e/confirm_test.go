//go:build unix

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"

	"ccp/pkg/testkit/testenv"
)

// confirm answers yes to 'ccp confirm' at a terminal, for the call that a denial names.
func (m *machine) confirm(denial string) {
	m.t.Helper()
	id := regexp.MustCompile(`ccp confirm (\w+)`).FindStringSubmatch(denial)
	if id == nil {
		m.t.Fatalf("the model was shown %s", denial)
	}
	m.confirmAtTerminal(id[1])
}

func (m *machine) confirmAtTerminal(id ...string) {
	m.t.Helper()
	keyboard, terminal, err := pty.Open()
	m.check(err)
	defer keyboard.Close()
	defer terminal.Close()
	cmd, err := m.env.Command(m.t.Context(), append([]string{"ccp", "confirm"}, id...)...)
	m.check(err)
	cmd.Stdin, cmd.Stderr = terminal, terminal
	_, err = keyboard.WriteString("y\n")
	m.check(err)
	m.check(cmd.Run())
}

const askFirst = `rule = [{path = "asked", action = "confirm", reason = "Ask first"}]`

// wantOneConfirmedCall has an agent try one call three times, and confirms it after the first.
func (m *machine) wantOneConfirmedCall(id string) {
	m.t.Helper()
	call := step{command: "echo once >>asked"}
	confirmed := step{command: call.command, before: func() { m.confirmAtTerminal() }}
	_, shown := m.turn(id, call, confirmed, call)
	got, _ := os.ReadFile(m.path("asked"))
	if string(got) != "once\n" || strings.Contains(shown[1], "ccp confirm") {
		m.t.Errorf("the file holds %q; the model was shown %q", got, shown)
	}
}

func TestTheUserConfirmsOneCallOfTheRealCodex(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "codex")
	testenv.WriteFile(t, m.path(".config/ccp/policy.toml"), onePolicy)
	m.run(0, "", "ccp", "policy", "enable", "--yes", "--client", "codex")
	call := step{command: "echo once >>asked"}
	_, shown := m.turn("codex", call)
	if m.has("asked") {
		t.Fatal("it ran unconfirmed")
	}
	m.confirm(shown[0])
	_, shown = m.turn("codex", step{command: "echo other >>asked"}, call, call)
	if got := testenv.ReadFile(t, m.path("asked")); got != "once\n" || !strings.Contains(shown[2], "ccp confirm") {
		t.Errorf("the file holds %q; the model was shown %q", got, shown)
	}
}

// claudeGuard knows only Claude Code's event, and fails on a tool that it was not written for.
const claudeGuard = `#!/usr/bin/env python3
import json, os, sys
event = json.load(sys.stdin)
assert event["hook_event_name"] == "PreToolUse" and event["session_id"]
assert os.path.samefile(os.environ["CLAUDE_PROJECT_DIR"], event["cwd"]) and os.path.samefile(".", event["cwd"])
if event["tool_name"] in ("Write", "Edit"):
    if event["tool_input"]["file_path"].endswith("/yarn.lock"):
        print(json.dumps({"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "Locked"}}))
elif event["tool_input"]["command"].endswith("forbidden"):
    print("Company rule", file=sys.stderr)
    sys.exit(2)
`

func TestAClaudeCodeGuardBindsRealAgents(t *testing.T) {
	for _, id := range realAgents {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, id, "python3")
			m.govern(id, map[string]string{"hooks/claude.py": claudeGuard})
			_, shown := m.turn(writing(id, "default"),
				step{command: ": >forbidden"}, create(m.path("yarn.lock")), create(m.path("fine")))
			if !m.has("fine") || m.has("forbidden") || m.has("yarn.lock") ||
				!strings.Contains(shown[0], "Company rule") || !strings.Contains(shown[1], "Locked") {
				t.Errorf("the model was shown %q", shown)
			}
		})
	}
}
