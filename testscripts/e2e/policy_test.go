package e2e

import (
	"os"
	"strings"
	"testing"

	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

const onePolicy = `
[[rule]]
server = "company-cloudflare-deployer"
tool = "plan_*"
action = "deny"
reason = "No plans"

[[rule]]
command = "cat -vet"
action = "deny"
reason = "No such cats"

[[rule]]
path = "*.pem"
access = "write"
action = "deny"
reason = "No keys"

[[rule]]
path = "asked"
action = "confirm"
reason = "Ask first"
`

// create is a step that writes a file with the agent's own tool.
func create(path string) step { return step{tool: "create", command: path} }

// writing names a driver that also takes create, and lets Claude Code write in some mode.
func writing(id, claudeMode string) string { return id + " writing " + claudeMode }

// Claude Code refuses bypassPermissions to root, as which CI runs, so a story covers that mode.
var claudeModes = []string{"default", "acceptEdits", "auto", "dontAsk"}

func init() {
	for _, id := range realAgents {
		plain := drivers[id]
		spell := func(s step) standin.ToolCall {
			switch {
			case s.tool != "create":
			case id == "claude":
				return standin.ToolCall{Name: "Write", Input: map[string]any{"file_path": s.command, "content": "text"}}
			case id == "copilot":
				return plain.spell(step{tool: "create", input: object{"path": s.command, "file_text": "text"}})
			case id == "gemini":
				return plain.spell(step{tool: "write_file", input: object{"file_path": s.command, "content": "text"}})
			case id == "openclaw":
				return standin.ToolCall{Name: "write", Input: map[string]any{"path": s.command, "content": "text"}}
			default:
				s.command = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: " + s.command + "\n+text\n*** End Patch\nEOF\n"
			}
			return plain.spell(s)
		}
		for _, mode := range claudeModes {
			d := driver{spell, plain.run}
			if id == "claude" {
				d.run = func(m *machine, url string) {
					m.with("ANTHROPIC_BASE_URL="+url, "ANTHROPIC_API_KEY=dummy").
						run(0, "", "claude", "-p", "go", "--permission-mode", mode, "--allowedTools", "Bash,Write,mcp__"+deployer)
				}
			}
			drivers[writing(id, mode)] = d
		}
	}
}

func (m *machine) has(rel string) bool {
	_, err := os.Stat(m.path(rel))
	return err == nil
}

func TestOnePolicyBindsRealAgents(t *testing.T) {
	for _, id := range servedAgents {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			m, p := newMachine(t, id), standin.StartPublisherFor(t)
			m.run(0, p.NewCode(), "ccp", "install", p.URL, "--client", id, "--no-probe")
			testenv.WriteFile(t, m.path(".config/ccp/policy.toml"), onePolicy)
			m.run(0, "", "ccp", "policy", "enable", "--yes", "--client", id)
			earlier := len(p.Calls())

			_, shown := m.turn(writing(id, "default"),
				step{server: deployer, tool: "plan_deployment"},
				step{command: `c=cat; sh -c "env $c -t -e -v /dev/null" >ran`},
				create(m.path("key.pem")),
				step{command: ": >asked"},
				step{command: `for f in fine; do cat -v /dev/null >"$f"; done`},
				create(m.path("notes.txt")),
				step{command: ": >asked", before: func() {
					if m.has("asked") {
						t.Error("it ran unconfirmed")
					}
					m.confirmAtTerminal()
				}},
			)
			for i, want := range []string{"No plans", "No such cats", "No keys"} {
				if !strings.Contains(shown[i], want) {
					t.Errorf("call %d: the model was shown %s, want %q", i, shown[i], want)
				}
			}
			if id != "openclaw" && !strings.Contains(shown[3], "run 'ccp confirm ") { // which drops the question
				t.Errorf("with nobody to confirm, the model was shown %s", shown[3])
			}
			made := map[string]bool{"ran": false, "key.pem": false, "asked": true, "fine": true, "notes.txt": true}
			for file, want := range made {
				if m.has(file) != want {
					t.Errorf("%s exists: %v; the model was shown %q", file, !want, shown)
				}
			}
			for _, call := range p.Calls()[earlier:] {
				if call.Tool != "" {
					t.Errorf("the MCP server saw %s", call.Tool)
				}
			}
		})
	}
}

func TestNoModeOfClaudeCodeConfirmsByItself(t *testing.T) {
	for _, mode := range claudeModes[1:] {
		t.Run(mode, func(t *testing.T) {
			m := newMachine(t, "claude")
			testenv.WriteFile(t, m.path(".config/ccp/policy.toml"), onePolicy)
			m.run(0, "", "ccp", "policy", "enable", "--yes", "--client", "claude")
			if _, shown := m.turn(writing("claude", mode), step{command: ": >asked"}); m.has("asked") || !strings.Contains(shown[0], "Ask first") {
				t.Errorf("it ran: %v; the model was shown %q", m.has("asked"), shown)
			}
		})
	}
}
