package claude

import (
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/host"
	"ccp/pkg/policy"
	"ccp/pkg/policy/program"
)

// The events for what the user types: any prompt, and then one that starts with /NAME.
const (
	promptSubmit    = "UserPromptSubmit"
	promptExpansion = "UserPromptExpansion"
)

type event struct {
	clients.Event
	Name   string                `json:"hook_event_name"`
	Server struct{ Name string } `json:"mcp_server"`
	Mode   string                `json:"permission_mode"`

	Prompt      string `json:"prompt"`
	Expansion   string `json:"expansion_type"`
	Command     string `json:"command_name"`
	CommandArgs string `json:"command_args"`
}

// ReadEvent implements clients.Hooks.
func (Client) ReadEvent(a clients.Agent, data []byte) ([]policy.Call, error) {
	var e event
	if err := clients.Decode(data, &e); err != nil {
		return nil, err
	}
	if e.Name == promptSubmit || e.Name == promptExpansion {
		return promptCalls(a, e)
	}
	call, err := e.Call(a, map[string]policy.Kind{
		"Bash": policy.Shell, "PowerShell": policy.Shell, "Monitor": policy.Shell,
		"Read": policy.Read, "Glob": policy.Read, "Grep": policy.Read,
		"Write": policy.Write, "Edit": policy.Write, "MultiEdit": policy.Write, "NotebookEdit": policy.Write,
	})
	if err != nil {
		return nil, err
	}
	argument := func(key string) string { return clients.Arguments(call).Text(key) }
	switch e.Tool {
	case "PowerShell":
		call.Language = program.PowerShell
	case "Grep":
		call.Search = clients.RipgrepSearch(argument("glob"), argument("type"))
	case "Glob":
		call = a.AsListing(call, argument("pattern"))
	case "ReadMcpResourceTool":
		call = clients.AsRequest(call, argument("server"), policy.ReadResource)
	case "ListMcpResourcesTool", "ReadMcpResourceDirTool":
		call = clients.AsRequest(call, argument("server"), policy.ListResources)
	case "Skill":
		calls, err := skillCalls(a, call, argument("skill"), argument("args"))
		return append([]policy.Call{call}, calls...), err
	}
	// The event names the server, so the config, which can be huge, stays unread.
	if name, ok := strings.CutPrefix(e.Tool, "mcp__"); ok {
		call = clients.AsMCP(call, name, "__", 0, []string{e.Server.Name})
	}
	return []policy.Call{call}, nil
}

// CanAsk implements clients.Asker. It trusts only the modes that exist to prompt.
func (Client) CanAsk(data []byte) bool {
	var e event
	return clients.Decode(data, &e) == nil && e.Tool != "" &&
		slices.Contains([]string{"", "default", "acceptEdits", "plan", "auto"}, e.Mode)
}

// MayBeHeadless implements clients.Headless. It may still have someone to ask, through its SDK.
func (Client) MayBeHeadless(env host.Env) bool {
	return env.Get("CLAUDE_CODE_SESSION_ATTENDED") == "0" || strings.HasPrefix(env.Get("CLAUDE_CODE_ENTRYPOINT"), "sdk")
}

// Ask implements clients.Asker.
func (c Client) Ask(question string) clients.Answer { return c.Decision("ask", question) }

// IsPrompt implements clients.PromptHook.
func (Client) IsPrompt(data []byte) bool {
	var e event
	return clients.Decode(data, &e) == nil && (e.Name == promptSubmit || e.Name == promptExpansion)
}

// BlockPrompt implements clients.PromptHook.
func (Client) BlockPrompt(reason string) clients.Answer {
	return clients.Answer{Stdout: struct {
		Decision string `json:"decision"`
		Reason   string `json:"reason"`
	}{"block", reason}}
}
