package hermes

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
		"terminal": policy.Shell, "read_file": policy.Read, "search_files": policy.Read, "write_file": policy.Write,
		"patch": policy.Write,
	})
	// A name past 64 characters becomes its first 55, an underscore and a digest.
	full := e.Tool
	if len(full) == 64 && full[55] == '_' && strings.Trim(full[56:], "0123456789abcdef") == "" {
		full, call.Cut = full[:55], true
	}
	for _, separator := range []string{"__", "_"} { // older releases use one underscore
		if name, ok := strings.CutPrefix(full, "mcp"+separator); ok {
			return clients.AsMCP(call, name, separator, 0, a.ServerNames()), err
		}
	}
	return call, err
}

// Deny implements clients.Hooks. It answers both ways, as releases differ in
// which they read.
func (Client) Deny(reason string) clients.Answer {
	return clients.Answer{Exit: 2, Stderr: reason, Stdout: struct {
		Decision string `json:"decision"`
		Reason   string `json:"reason"`
	}{"block", reason}}
}
