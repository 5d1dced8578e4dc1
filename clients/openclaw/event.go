package openclaw

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"ccp/clients"
	"ccp/pkg/base/host"
	"ccp/pkg/policy"
	"ccp/pkg/policy/program"
	"ccp/pkg/policy/shell"
)

// ReadEvent implements clients.Hooks. It takes the arguments of the plugin's
// callback, as {event, ctx}, or the event alone.
func (Client) ReadEvent(a clients.Agent, data []byte) ([]policy.Call, error) {
	type toolEvent struct {
		ToolName string
		ToolKind string
		Params   json.RawMessage
	}
	var in struct {
		toolEvent
		Event toolEvent
		Ctx   struct{ SessionID, Cwd string }
	}
	if err := clients.Decode(data, &in); err != nil {
		return nil, err
	}
	if in.Event.ToolName == "" {
		in.Event = in.toolEvent
	}
	config := sync.OnceValue(func() config { return load(a) })
	e := clients.Event{Session: in.Ctx.SessionID, Tool: in.Event.ToolName, Input: in.Event.Params, Dir: in.Ctx.Cwd}
	if e.Dir == "" {
		workspace, _ := config().get("agents", "defaults", "workspace").(string)
		e.Dir = cmp.Or(workspace, filepath.Join(a.Dir, "workspace"))
	}
	e.Dir = a.Env.Expand(e.Dir)
	kinds := map[string]policy.Kind{
		"exec": policy.Shell, "bash": policy.Shell, "read": policy.Read, "file_fetch": policy.Read,
		"dir_fetch": policy.Read, "write": policy.Write, "edit": policy.Write, "apply_patch": policy.Write,
		"file_write": policy.Write,
	}
	if in.Event.ToolKind == "code_mode_exec" { // a script, each of whose tool calls comes to the hook
		kinds = nil
	}
	call, err := e.Call(a, kinds)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(e.Tool, "__") {
		return []policy.Call{ownTool(a, call)}, nil
	}
	if err := config().err; errors.Is(err, errTooMuch) { // With no names, a rule for a long one would not match.
		return nil, err
	}
	servers := slices.Sorted(maps.Keys(clients.Map(config().get("mcp", "servers"))))
	call = clients.AsMCP(call, e.Tool, "__", maxServerName, servers)
	call.Cut = len(e.Tool) == 64
	return []policy.Call{call}, nil
}

// ownTool finds the files and commands of the tools that have arguments of their own for them.
func ownTool(a clients.Agent, call policy.Call) policy.Call {
	input := clients.Arguments(call)
	switch call.Tool {
	case "exec":
		call.Language, _ = program.LanguageOf(a.Env.Get("SHELL"))
		if a.Env.OS == "windows" {
			call.Language = program.PowerShell
		}
	case "process", "terminal":
		return clients.AsTyped(call, typed(input))
	case "view_image", "image", "pdf":
		return a.AsRead(call, withoutAt(input.Texts("path", "paths", "image", "images", "pdf", "pdfs"))...)
	case "browser", "canvas":
		return a.AsRead(call, input.Texts("targetUrl", "url", "paths")...)
	case "message":
		files := input.Texts("media", "path", "filePath")
		for _, attachment := range clients.List(input["attachments"]) {
			files = append(files, clients.Input(clients.Map(attachment)).Texts("media", "path", "filePath")...)
		}
		return a.AsRead(call, files...)
	case "dir_fetch":
		call.Search = &policy.Search{}
	case "plugins":
		words := clients.QuoteWord(input.Text("action")) + " " + clients.QuoteWord(input.Text("pluginId"))
		return clients.AsShell(call, "openclaw plugins "+words)
	}
	if call.Kind == policy.Read || call.Kind == policy.Write {
		// The file tools also take @PATH and file:// URLs.
		names := append(input.Texts("path", "file_path"), shell.PatchedFiles(input.Text("input"))...)
		for _, path := range a.AsRead(policy.Call{Dir: call.Dir}, withoutAt(names)...).Paths {
			if !slices.Contains(call.Paths, path) {
				call.Paths = append(call.Paths, path)
			}
		}
	}
	return call
}

func withoutAt(paths []string) []string {
	for i, path := range paths {
		paths[i] = strings.TrimPrefix(path, "@")
	}
	return paths
}

// typed returns the text that a call sends to a running program.
func typed(input clients.Input) string {
	text := input.Text("data") + input.Text("text") + input.Text("literal")
	for _, pair := range clients.Strings(input["hex"]) {
		decoded, _ := hex.DecodeString(strings.TrimPrefix(pair, "0x")) // OpenClaw skips a bad one too
		text += string(decoded)
	}
	named := map[string]string{"enter": "\n", "return": "\n", "space": " ", "tab": "\t"}
	for _, key := range clients.Strings(input["keys"]) {
		text += cmp.Or(named[strings.ToLower(key)], key)
	}
	return text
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

// MayBeHeadless implements clients.Headless. OpenClaw does not tell a plugin what started the run.
func (Client) MayBeHeadless(host.Env) bool { return true }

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
