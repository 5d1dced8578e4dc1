package openclaw

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/policy"
)

// ReadEvent implements clients.Hooks. It takes the arguments of the plugin's
// callback, as {event, ctx}, or the event alone.
func (Client) ReadEvent(a clients.Agent, data []byte) (policy.Call, error) {
	type toolEvent struct {
		ToolName string
		Params   json.RawMessage
	}
	var in struct {
		toolEvent
		Event toolEvent
		Ctx   struct{ SessionID, Cwd string }
	}
	if err := clients.Decode(data, &in); err != nil {
		return policy.Call{}, err
	}
	if in.Event.ToolName == "" {
		in.Event = in.toolEvent
	}
	c := load(a)
	workspace, _ := c.get("agents", "defaults", "workspace").(string)
	e := clients.Event{Session: in.Ctx.SessionID, Tool: in.Event.ToolName, Input: in.Event.Params}
	e.Dir = a.Env.Expand(cmp.Or(in.Ctx.Cwd, workspace, filepath.Join(a.Dir, "workspace")))
	call, err := e.Call(a, map[string]policy.Kind{
		"exec": policy.Shell, "bash": policy.Shell, "read": policy.Read, "write": policy.Write, "edit": policy.Write,
		"apply_patch": policy.Write,
	})
	if strings.Contains(e.Tool, "__") {
		call = clients.AsMCP(call, e.Tool, "__", maxServerName,
			slices.Sorted(maps.Keys(clients.Map(c.get("mcp", "servers")))))
		call.Cut = len(e.Tool) == 64
	}
	return call, err
}

// Deny implements clients.Hooks.
func (Client) Deny(reason string) clients.Answer {
	return clients.Answer{Stdout: struct {
		Block  bool   `json:"block"`
		Reason string `json:"blockReason"`
	}{true, reason}}
}

// CanAsk implements clients.Asker. With no gateway to ask through, OpenClaw blocks.
func (Client) CanAsk([]byte) bool { return true }

// Ask implements clients.Asker.
func (Client) Ask(question string) clients.Answer {
	const limit = 512 // OpenClaw refuses a longer description
	question = strings.ToValidUTF8(question[:min(len(question), limit)], "")
	type request struct {
		Title       string `json:"title"`
		Description string `json:"description"`
	}
	return clients.Answer{Stdout: struct {
		Request request `json:"requireApproval"`
	}{request{"The policy asks for your confirmation", question}}}
}
