package codex

import (
	"strings"

	"ccp/clients"
	"ccp/pkg/policy"
)

// ReadEvent implements clients.Hooks.
func (Client) ReadEvent(a clients.Agent, data []byte) (policy.Call, error) {
	var e clients.Event
	if err := clients.Decode(data, &e); err != nil {
		return policy.Call{}, err
	}
	call, err := e.Call(a, map[string]policy.Kind{
		"Bash": policy.Shell, "apply_patch": policy.Write, "view_image": policy.Read,
	})
	if name, ok := strings.CutPrefix(e.Tool, "mcp__"); ok {
		call = clients.AsMCP(call, name, "__", 0, a.ServerNames())
	}
	return call, err
}
