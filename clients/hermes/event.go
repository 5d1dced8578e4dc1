package hermes

import (
	"cmp"
	"strings"

	"ccp/clients"
	"ccp/pkg/policy"
)

// ReadEvent implements clients.Hooks.
func (Client) ReadEvent(a clients.Agent, data []byte) ([]policy.Call, error) {
	var e clients.Event
	if err := clients.Decode(data, &e); err != nil {
		return nil, err
	}
	// The event has the folder of Hermes' process, which its tools use only as a last resort.
	e.Dir = a.PathFrom(cmp.Or(e.Dir, a.Env.Dir), cmp.Or(a.ShellDir, a.Env.Get("TERMINAL_CWD"), "."))
	call, err := e.Call(a, map[string]policy.Kind{
		"terminal": policy.Shell, "read_file": policy.Read, "search_files": policy.Read, "write_file": policy.Write,
		"patch": policy.Write,
	})
	if err != nil {
		return nil, err
	}
	argument := func(key string) string { return clients.Arguments(call).Text(key) }
	switch e.Tool {
	case "search_files":
		if target := argument("target"); target == "files" || target == "find" {
			call = a.AsListing(call, argument("pattern"))
			break
		}
		_, hasRipgrep := a.Env.LookPath("rg") // Without it, Hermes runs grep -r.
		call.Search = &policy.Search{
			Globs: clients.Arguments(call).Texts("file_glob"), SkipsHidden: hasRipgrep, UsesIgnoreFiles: hasRipgrep,
		}
	case "process", "process_manage":
		call = clients.AsTyped(call, argument("data"))
	case "execute_code":
		call = clients.AsShell(call, "python3 -c "+clients.QuoteWord(argument("code")))
	case "vision_analyze", "video_analyze", "browser_navigate":
		call = a.AsRead(call, clients.Arguments(call).Texts("image_url", "video_url", "url")...)
	}
	// A name past 64 characters becomes its first 55, an underscore and a digest.
	full := e.Tool
	if len(full) == 64 && full[55] == '_' && strings.Trim(full[56:], "0123456789abcdef") == "" {
		full, call.Cut = full[:55], true
	}
	for _, separator := range []string{"__", "_"} { // older releases use one underscore
		if name, ok := strings.CutPrefix(full, "mcp"+separator); ok {
			call = clients.AsMCP(call, name, separator, 0, a.ServerNames())
			break
		}
	}
	return []policy.Call{call}, nil
}

// Deny implements clients.Hooks. It answers both ways, as releases differ in
// which they read.
func (Client) Deny(reason string) clients.Answer {
	return clients.Answer{Exit: 2, Stderr: reason, Stdout: struct {
		Decision string `json:"decision"`
		Reason   string `json:"reason"`
	}{"block", reason}}
}
