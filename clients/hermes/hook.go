package hermes

import (
	"fmt"
	"path/filepath"
	"time"

	"ccp/clients"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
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
	return plan.Item{Slot: slot, Mark: h.GuardedLine(a), Value: splice.Object{
		{Key: "command", Value: h.GuardedLine(a)},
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

// AdminCommands implements clients.AdminLister.
func (Client) AdminCommands(a clients.Agent) []clients.AdminCommand {
	var commands []clients.AdminCommand
	l := managed(a)
	for _, hook := range clients.List(l.Get("hooks", event)) {
		line, _ := clients.Map(hook)["command"].(string)
		commands = append(commands, clients.AdminCommand{File: l.Path, Line: line})
	}
	return commands
}

func approvalOf(a clients.Agent, event, line string) map[string]any {
	file := clients.LoadLayer(clients.User, splice.JSON, allowlist(a).Path)
	for _, member := range clients.List(file.Get("approvals")) {
		if approval := clients.Map(member); approval["event"] == event && approval["command"] == line {
			return approval
		}
	}
	return nil
}

// approve returns the user's consent to a command on an event, as a member of the slot's list.
func approve(a clients.Agent, slot plan.Slot, event, line string) plan.Item {
	slot.Member = true
	approval := plan.Item{Slot: slot, Mark: line, Value: splice.Object{
		{Key: "event", Value: event},
		{Key: "command", Value: line},
		{Key: "approved_at", Value: time.Now().UTC().Format(time.RFC3339)},
		{Key: "script_mtime_at_approval", Value: nil},
	}}
	if given := approvalOf(a, event, line); given != nil {
		approval.Value = given // keeps its date, so that a pull has nothing to write
	}
	return approval
}

// HookItems implements clients.Hooks. Even an admin's hook needs the user's approval.
func (Client) HookItems(a clients.Agent, h clients.Hook) ([]plan.Item, error) {
	slot := a.HookSlot(allowlist(a), "approvals")
	needsOwn := h.AdminUnconfirmed
	h.AdminUnconfirmed = false
	byAdmin := adminLine(a, h)
	if byAdmin != "" && !needsOwn {
		return append(h.HomeItems(a), approve(a, slot, event, byAdmin)), nil
	}
	// Hermes skips an entry that has no approval yet.
	items := append(h.FolderItems(a, nil), approve(a, slot, event, h.GuardedLine(a)))
	if byAdmin != "" { // it hides the user's entry for as long as it is there
		slot.Name = "admin's hook"
		items = append(items, approve(a, slot, event, byAdmin))
	}
	return append(items, entry(a, h, a.Config)), nil
}

// StrayItems implements clients.StrayFinder.
func (Client) StrayItems(a clients.Agent, h clients.Hook) []plan.Item {
	var items []plan.Item
	add := func(slot plan.Slot, line string, value any) {
		slot.Member, slot.Name = true, fmt.Sprint("stray ", len(items))
		items = append(items, plan.Item{Slot: slot, Mark: line, Value: value})
	}
	for _, hook := range clients.List(clients.LoadLayer(clients.User, splice.YAML, a.Config.Path).Get("hooks", event)) {
		line, _ := clients.Map(hook)["command"].(string)
		if !h.IsStrayLine(a, line) {
			continue
		}
		add(a.HookSlot(a.Config, "hooks", event), line, hook)
		if approval := approvalOf(a, event, line); approval != nil {
			add(a.HookSlot(allowlist(a), "approvals"), line, approval)
		}
	}
	return items
}

// AdminEntry implements clients.Hooks.
func (Client) AdminEntry(a clients.Agent, h clients.Hook) (plan.Item, bool) {
	return entry(a, h, plan.File{Path: filepath.Join(a.Admin, "config.yaml"), Format: splice.YAML}), true
}
