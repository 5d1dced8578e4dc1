package e2e

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

// The reference server answers HTTP 400 for a session from before its restart.
func TestTheGateOutlastsARestart(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "claude", everything)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	m.check(err)
	address := l.Addr().(*net.TCPAddr)
	m.check(l.Close())
	stop := func() {}
	restart := func() {
		stop()
		ctx, cancel := context.WithCancel(t.Context())
		cmd, err := m.env.With(fmt.Sprint("PORT=", address.Port)).Command(ctx, everything, "streamableHttp")
		m.check(err)
		m.check(cmd.Start())
		stop = func() {
			cancel()
			_ = cmd.Wait()
		}
		testenv.WaitForListener(t, address.String())
	}
	restart()
	defer func() { stop() }()
	const config = `{"mcpServers": {"gated": {"command": %q, "args": ["gate", "gated", "--url", "http://%s/mcp"]}}}`
	testenv.WriteFile(t, m.path(".claude.json"), fmt.Sprintf(config, filepath.Join(binDir, "ccp"), address))
	echo := func(before func()) step {
		return step{server: "gated", tool: "echo", input: map[string]any{"message": "hi"}, before: before}
	}
	_, shown := m.turn("claude", echo(nil), echo(restart), echo(restart))
	for i, result := range shown {
		if !strings.Contains(result, "Echo: hi") {
			t.Errorf("call %d: the model was shown %s", i, result)
		}
	}
}

const gatedAndDirect = `
[server.gated]
command = "mcp-server-everything"
gate = true
startup_timeout_sec = 90

[server.direct]
command = "mcp-server-everything"
startup_timeout_sec = 90
`

const echoNeedsApproval = `
[approvers]
dba = [%q]

[[rule]]
server = "gated"
tool = "echo"
action = "approve"
by = "dba"
`

// The identity is in the keyring, and ccpd's certificate is from a private authority.
func TestAGatedCommandReachesCCPDAndGetsNoMoreVariables(t *testing.T) {
	for id, getEnv := range map[string]string{"codex": "get_env", "openclaw": "get-env"} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			m, admin := newMachine(t, id, everything, "dbus-send"), newMachine(t)
			private := httptest.NewTLSServer(nil)
			private.Close()
			ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: private.Certificate().Raw})
			testenv.WriteFile(t, m.path("ca.pem"), string(ca))
			admin = admin.with("CCPD_DIR="+admin.path("ccpd"), "SSL_CERT_FILE="+m.path("ca.pem"))
			a, err := standin.StartAuthorityWithTLS(admin.env, admin.path("ccpd"), io.Discard, private.TLS)
			m.check(err)
			defer a.Close()
			approver := strings.TrimSpace(admin.run(0, "correct horse\n", "ccp", "approval", "init"))
			testenv.WriteFile(t, admin.path("bundle/policies/echo.toml"), fmt.Sprintf(echoNeedsApproval, approver))
			testenv.WriteFile(t, admin.path("bundle/servers.toml"), gatedAndDirect)
			admin.run(0, "", "ccpd", "publish", "bundle")

			m.env = testenv.SessionBus(t, m.env)
			testenv.GnomeKeyring(t, m.env)
			m = m.with("SSL_CERT_FILE="+m.path("ca.pem"), "SSL_CERT_DIR="+t.TempDir(), "NO_PROXY=127.0.0.1",
				"no_proxy=127.0.0.1", "HTTPS_PROXY=http://127.0.0.1:1", "HTTP_PROXY=http://127.0.0.1:1")
			m.run(0, admin.run(0, "", "ccpd", "invite", "laptop"), "ccp", "enroll", "--yes", "--client", id)
			if m.keyringItems() == 0 {
				t.Fatal("the identity is not in the keyring")
			}
			_, shown := m.turn(id, step{server: "gated", tool: "echo", input: map[string]any{"message": "hi"}},
				step{server: "gated", tool: getEnv}, step{server: "direct", tool: getEnv})
			if me := m.run(0, "", "ccp", "me", "--json"); !strings.Contains(me, `"request"`) {
				t.Errorf("ccpd holds no request; the model was shown %s", shown[0])
			}
			if !strings.Contains(shown[1], "PATH") || !strings.Contains(shown[2], "PATH") {
				t.Fatalf("the servers gave %q", shown[1:])
			}
			for _, variable := range m.env.Vars {
				name, _, _ := strings.Cut(variable, "=")
				if gated := strings.Contains(shown[1], name); gated != strings.Contains(shown[2], name) {
					t.Errorf("the gate changes whether the server gets %s: behind it, %v", name, gated)
				}
			}
		})
	}
}
