package hermes

import (
	"path/filepath"
	"strings"
	"time"

	"ccp/clients"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
	"ccp/pkg/policy"
)

const event = "pre_tool_call"

func allowlist(a clients.Agent) plan.File {
	return plan.File{Path: filepath.Join(a.Dir, "shell-hooks-allowlist.json"), Format: splice.JSON, Lock: plan.FileLock}
}

func managed(a clients.Agent) clients.Layer {
	return clients.LoadLayer(clients.Managed, splice.YAML, a.Admin, "config.yaml")
}

func entry(a clients.Agent, h clients.Hook, file plan.File) plan.Item {
	slot := a.HookSlot(file, "hooks", event)
	slot.Member = true
	return plan.Item{Slot: slot, Mark: h.Line(a), Value: splice.Object{
		{Key: "command", Value: h.Line(a)},
		{Key: "timeout", Value: int(clients.HookTimeout / time.Second)},
		{Key: "fail_closed", Value: true},
	}}
}

// registered returns the wanted command that l runs for every tool, failing closed.
func registered(l clients.Layer, wanted func(string) bool) string {
	for _, member := range clients.List(l.Get("hooks", event)) {
		hook := clients.Map(member)
		sound := hook["fail_closed"] == true && clients.OneOf(nil, "", ".*")(hook["matcher"])
		if line, ok := hook["command"].(string); ok && sound && wanted(line) {
			return line
		}
	}
	return ""
}

func adminLine(a clients.Agent, h clients.Hook) string {
	return registered(managed(a), func(line string) bool { return h.IsAdminLine(a, line) })
}

func approvalOf(a clients.Agent, line string) map[string]any {
	file := clients.LoadLayer(clients.User, splice.JSON, allowlist(a).Path)
	for _, member := range clients.List(file.Get("approvals")) {
		if approval := clients.Map(member); approval["event"] == event && approval["command"] == line {
			return approval
		}
	}
	return nil
}

// HookItems implements clients.Hooks. Even an admin's hook needs the user's approval.
func (Client) HookItems(a clients.Agent, h clients.Hook) ([]plan.Item, error) {
	var items []plan.Item
	line := adminLine(a, h)
	if line == "" {
		line, items = h.Line(a), []plan.Item{entry(a, h, a.Config)}
	}
	approval := plan.Item{Slot: a.HookSlot(allowlist(a), "approvals"), Mark: line, Value: splice.Object{
		{Key: "event", Value: event},
		{Key: "command", Value: line},
		{Key: "approved_at", Value: time.Now().UTC().Format(time.RFC3339)},
		{Key: "script_mtime_at_approval", Value: nil},
	}}
	approval.Member = true
	if given := approvalOf(a, line); given != nil {
		approval.Value = given // keeps its date, so that a pull has nothing to write
	}
	return append(items, approval), nil
}

// AdminEntry implements clients.Hooks.
func (Client) AdminEntry(a clients.Agent, h clients.Hook) (plan.Item, bool) {
	return entry(a, h, plan.File{Path: filepath.Join(a.Admin, "config.yaml"), Format: splice.YAML}), true
}

// HookFaults implements clients.Hooks.
func (Client) HookFaults(a clients.Agent, h clients.Hook) []clients.HookFault {
	var faults []clients.HookFault
	if clients.IsOn(variables(a).Get("HERMES_SAFE_MODE")) {
		faults = append(faults, clients.Disabled(a.EnvFile, "HERMES_SAFE_MODE switches hooks off",
			"unset HERMES_SAFE_MODE in your shell and"))
	}
	admin, user := managed(a), clients.LoadLayer(clients.User, splice.YAML, a.Config.Path)
	line := adminLine(a, h)
	switch {
	case line != "":
	case admin.Get("hooks", event) != nil:
		return append(faults, clients.Disabled(admin.Path, "the admin's hooks replace the user's",
			"ask your admin to add what 'ccp admin-entry hermes' prints"))
	case user.Err != nil:
		return append(faults, clients.Unparsed(user.Path))
	default:
		line = registered(user, func(line string) bool { return line == h.Line(a) })
		if line == "" {
			return append(faults, clients.Unregistered(user.Path))
		}
	}
	if approvalOf(a, line) == nil && admin.Get("hooks_auto_accept") != true && user.Get("hooks_auto_accept") != true {
		faults = append(faults, clients.Repairable(clients.HookUntrusted, allowlist(a).Path,
			"Hermes skips the hook until it is on the allowlist"))
	}
	return faults
}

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
