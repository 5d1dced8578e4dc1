package gate_test

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/clients/all"
	"ccp/pkg/base/ui"
	"ccp/pkg/cli"
	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

func TestTheGateAndAddTrustWhatAnAgentTrusts(t *testing.T) {
	for _, spec := range all.Specs() {
		t.Run(spec.ID, func(t *testing.T) {
			r := newRig(t, "")
			crm := func(*http.Request) *mcp.Server { return standin.NewCRM() }
			server := httptest.NewTLSServer(mcp.NewStreamableHTTPHandler(crm, nil))
			defer server.Close()
			ask := func(want string) {
				c := r.start("--url", server.URL)
				c.say(hello("{}"))
				c.hear(want)
				check(t, c.w.Close())
				c.exits(0)
			}
			ask("does not trust")

			file := filepath.Join(t.TempDir(), "ca.pem")
			ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
			testenv.WriteFile(t, file, string(ca))
			r.env = r.env.With(spec.Reach.CAVars[0] + "=" + file)
			ask("serverInfo")

			var out strings.Builder
			add := []string{"mcp", "add", "crm", "--url", server.URL, "--client", spec.ID, "--no-probe", "--yes"}
			if cli.Run(t.Context(), add, r.env, &ui.Console{In: strings.NewReader(""), Out: &out, Err: &out}) != 0 {
				t.Error(out.String())
			}
		})
	}
}
