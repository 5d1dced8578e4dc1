package e2e

import (
	"os"
	"strings"
	"testing"

	"ccp/pkg/testkit/testenv"
)

const markerPolicy = "[[rule]]\ncommand = 'uname'\naction = 'deny'\nreason = 'Not on a Friday'\n"

var harmless, marker = step{command: `echo "ran$((1+1))"`}, step{command: "uname"}

// enable puts a policy that denies the marker command in force, with one release of ccp.
func (m *machine) enable(ccp, id string) {
	m.t.Helper()
	testenv.WriteFile(m.t, m.path(".config/ccp/policy.toml"), markerPolicy)
	m.run(0, "", ccp, "policy", "enable", "--yes", "--client", id)
}

func (m *machine) wantShown(id string, steps []step, want ...string) {
	m.t.Helper()
	_, shown := m.turn(id, steps...)
	for i := range want {
		if !strings.Contains(shown[i], want[i]) {
			m.t.Errorf("call %d: the model was shown %s, want %q", i, shown[i], want[i])
		}
	}
}

func (m *machine) wantGoverned(id string) {
	m.t.Helper()
	m.wantShown(id, []step{harmless, marker}, "ran2", "Not on a Friday")
}

func TestASlipInTheUsersSettingsLeavesTheHookInForce(t *testing.T) {
	for id, slip := range map[string]struct{ file, text string }{
		"claude": {".claude/settings.json", `{"attribution":{"pr":false},"spinnerVerbs":["Brewing"]}`},
		"codex":  {".codex/hooks.json", `{"hooks":{"SubagentStop":[{"hooks":[{"type":"http","url":"x"}]}]}}`},
	} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, id)
			m.enable("ccp", id)
			testenv.WriteFile(t, m.path(slip.file), slip.text)
			m.wantGoverned(id)
		})
	}
}

// Admins can forbid plugins from the skills folder. Only ccp reads the scratch admin directory.
func TestClaudeCodeRunsTheEntryInItsSettingsWhereThePluginIsForbidden(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "claude")
	testenv.WriteFile(t, m.path("system/etc/claude-code/managed-settings.json"), `{"strictKnownMarketplaces":[]}`)
	m.enable("ccp", "claude")
	if _, err := os.Stat(m.path(".claude/skills/ccp/hooks")); err == nil {
		t.Error("the plugin was written")
	}
	m.wantGoverned("claude")
}

// Claude Code reads settings.json again in mid-session, and plugins only at its start.
func TestAnOpenSessionStaysGovernedWhileTheHookMoves(t *testing.T) {
	for id, place := range map[string]string{"claude": ".claude/settings.json", "codex": ".codex/hooks.json"} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, id, "ccp-96fa834")
			m.enable("ccp-96fa834", id)
			moved := marker
			moved.before = func() {
				m.enable("ccp", id)
				if _, err := os.Stat(m.path(place)); id == "claude" && err != nil {
					t.Errorf("the open session has lost its entry: %v", err)
				}
			}
			m.wantShown(id, []step{marker, moved, harmless, marker},
				"Not on a Friday", "Not on a Friday", "ran2", "Not on a Friday")

			m.enable("ccp", id)
			if _, err := os.Stat(m.path(place)); err == nil {
				t.Errorf("%s is still there", place)
			}
			m.wantGoverned(id)
		})
	}
}

func TestHomesThatShareAnAgentsFolderAreEachGovernedByTheirOwnCCP(t *testing.T) {
	for _, id := range []string{"claude", "codex"} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			host, container := newMachine(t, id), newMachine(t, id)
			host.enable("ccp", id)
			host.check(os.Symlink(host.path("."+id), container.path("."+id)))

			// A container sees nothing of the host's ccp.
			host.check(os.Rename(host.path(".config"), host.path("hidden")))
			container.wantShown(id, []step{marker}, "Linux")
			container.enable("ccp", id)
			container.wantGoverned(id)
			container.run(0, "", "ccp", "uninstall")

			host.check(os.Rename(host.path("hidden"), host.path(".config")))
			host.wantGoverned(id)
		})
	}
}
