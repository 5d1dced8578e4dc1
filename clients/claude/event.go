package claude

import (
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/policy"
)

// ReadEvent implements clients.Hooks.
func (Client) ReadEvent(a clients.Agent, data []byte) (policy.Call, error) {
	var e struct {
		clients.Event
		Server struct{ Name string } `json:"mcp_server"`
	}
	if err := clients.Decode(data, &e); err != nil {
		return policy.Call{}, err
	}
	call, err := e.Call(a, map[string]policy.Kind{
		"Bash": policy.Shell, "PowerShell": policy.Shell, "Monitor": policy.Shell,
		"Read": policy.Read, "Glob": policy.Read, "Grep": policy.Read,
		"Write": policy.Write, "Edit": policy.Write, "MultiEdit": policy.Write, "NotebookEdit": policy.Write,
	})
	// The event names the server, so the config, which can be huge, stays unread.
	if name, ok := strings.CutPrefix(e.Tool, "mcp__"); ok {
		call = clients.AsMCP(call, name, "__", 0, []string{e.Server.Name})
	}
	return call, err
}

// CanAsk implements clients.Asker. It trusts only the modes that exist to prompt.
func (Client) CanAsk(data []byte) bool {
	var e struct {
		Mode string `json:"permission_mode"`
	}
	return clients.Decode(data, &e) == nil &&
		slices.Contains([]string{"", "default", "acceptEdits", "plan", "auto"}, e.Mode)
}

// Ask implements clients.Asker.
func (c Client) Ask(question string) clients.Answer { return c.Decision("ask", question) }
