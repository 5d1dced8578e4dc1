package e2e

import (
	"strings"
	"testing"

	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

func (m *machine) keyringItems() int {
	const login = "/org/freedesktop/secrets/collection/login"
	items := m.run(0, "", "dbus-send", "--session", "--print-reply", "--dest=org.freedesktop.secrets", login,
		"org.freedesktop.DBus.Properties.Get", "string:org.freedesktop.Secret.Collection", "string:Items")
	return strings.Count(items, login+"/")
}

// Codex gives a server only the variables that its entry names, so its gate has to be told the bus.
func TestCodexGateUsesKeyring(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "codex", "dbus-send")
	m.env = testenv.SessionBus(t, m.env)
	testenv.GnomeKeyring(t, m.env)
	h := standin.StartPluginHost()
	defer h.Close()
	h.SetFaults(standin.PluginFaults{Strict: true})
	m.signIn("mcp", "add", "harbor-berths", "--catalog", h.URL, "--client", "codex", "--yes")
	if n := m.keyringItems(); n != 1 {
		t.Fatalf("the keyring holds %d items", n)
	}
	h.ExpireTokens()
	if _, shown := m.turn("codex", step{server: "harbor_berths", tool: "berths_list"}); !strings.Contains(shown[0], "ran berths.list") {
		t.Errorf("the model was shown %s", shown[0])
	}
	if out := m.run(0, "", "ccp", "mcp", "remove", "harbor-berths"); !strings.Contains(out, "revoked its token") || m.keyringItems() != 0 {
		t.Errorf("%d items are left after: %s", m.keyringItems(), out)
	}
}

func TestRealAgentsWorkOnWithASignedOutGate(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "codex", "claude")
	h := standin.StartPluginHost()
	defer h.Close()
	h.SetFaults(standin.PluginFaults{Strict: true})
	m.signIn("mcp", "add", "harbor-berths", "--catalog", h.URL, "--client", "codex,claude", "--yes", "--no-probe")
	h.EndSignIns()
	for _, id := range []string{"codex", "claude"} {
		prompt, shown := m.turn(id, step{command: "echo works"})
		if !strings.Contains(shown[0], "works") {
			t.Errorf("%s showed the model %s", id, shown[0])
		}
		// Codex passes on no instructions of a server that has no tools.
		if id != "codex" && !strings.Contains(prompt, "ccp mcp login harbor-berths") {
			t.Errorf("%s did not tell the model what to run", id)
		}
	}
}
