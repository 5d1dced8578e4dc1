package govern

import (
	"strings"
	"testing"

	"ccp/pkg/frost"
)

func TestAServerListThatDoesNotLoadIsNotActivated(t *testing.T) {
	r := enrolled(t)
	good := files{"servers.toml": "[server.wiki]\nurl = 'https://wiki.example/mcp'\n"}
	r.publish(10, good)
	r.pull()
	r.publish(11, files{"servers.toml": "[server.wiki]\nurl = 'https://wiki.example/mcp'\nnewer_key = 1\n"})
	if err := r.tryPull(); err == nil || !strings.Contains(err.Error(), "servers.toml:3: unknown key") {
		t.Fatalf("pull: %v", err)
	}
	r.holds(good)
	r.attest(frost.Compliant)
}
