package clients

import (
	"reflect"
	"strings"
	"testing"

	"ccp/pkg/mcp/mcpconn"
)

func TestGatedEntries(t *testing.T) {
	for _, want := range []GateArgs{
		{Name: "crm", Home: "/a b", Upstream: mcpconn.Target{Command: []string{"npx", "--url", "x", "--"}, Dir: "/w"}},
		{
			Name: "crm", BearerEnv: "T", HeaderEnv: []string{"A=B", "C=D"},
			Upstream: mcpconn.Target{URL: "https://crm.example/mcp"},
		},
	} {
		if got, ok := want.Server("/bin/ccp").Gate(); !ok || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	for _, argv := range []string{
		"other gate crm -- x", "ccp hook codex", "ccp gate crm", "ccp gate -- x", "ccp gate crm x",
		"ccp gate crm --url u -- x",
	} {
		if _, ok := (Server{Target: mcpconn.Target{Command: strings.Fields(argv)}}).Gate(); ok {
			t.Errorf("%q counts as a gate", argv)
		}
	}
}
