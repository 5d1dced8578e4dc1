package clients

import (
	"time"

	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
)

// PreToolUse is a hook protocol that several agents share.
type PreToolUse struct{}

// Item returns the group that runs h before every tool, in a hooks file.
func (PreToolUse) Item(a Agent, h Hook, path string) plan.Item {
	slot := a.HookSlot(plan.File{Path: path, Format: splice.JSON}, "hooks", "PreToolUse")
	slot.Member, slot.Within = true, "hooks"
	handler := splice.Object{
		{Key: "type", Value: "command"},
		{Key: "command", Value: h.GuardedLine(a)},
		{Key: "timeout", Value: int(HookTimeout / time.Second)},
		{Key: "onFailure", Value: "block"},
	}
	return plan.Item{Slot: slot, Mark: h.GuardedLine(a), Value: splice.Object{
		{Key: "matcher", Value: "*"}, {Key: "hooks", Value: []any{handler}},
	}}
}

// Register is Item for a file that has been read, with the handler's place once
// it is applied. A group to which the user has added is left as it is.
func (p PreToolUse) Register(a Agent, h Hook, l Layer) (plan.Item, Handler) {
	item, groups := p.Item(a, h, l.Path), List(l.Get("hooks", "PreToolUse"))
	at, found := p.Find(l, func(line string) bool { return line == item.Mark })
	switch {
	case !found || len(List(Map(groups[at.Group])["hooks"])) == 1:
	case at.Sound:
		item.Value = groups[at.Group]
	default: // the plan moves ccp's handler to a new group, and leaves this one to the user
		at = Handler{Group: len(groups)}
	}
	return item, at
}

// A Handler is one command in a hooks file.
type Handler struct {
	Group, Index int
	// Sound says that it runs for every tool, and that the agent waits for it.
	Sound bool
}

// Find returns the first handler in l whose command is wanted. If there is none,
// it returns the place of a group appended now.
func (PreToolUse) Find(l Layer, wanted func(command string) bool) (Handler, bool) {
	groups := List(l.Get("hooks", "PreToolUse"))
	for i, group := range groups {
		for j, handler := range List(Map(group)["hooks"]) {
			if command, ok := Map(handler)["command"].(string); !ok || !wanted(command) {
				continue
			}
			waits := Fields(map[string]Shape{
				"type": OneOf("command"), "command": Is[string], "statusMessage": Is[string], "async": OneOf(false),
				"timeout": Number, "onFailure": OneOf("block"),
			})(handler) && Map(handler)["onFailure"] != nil
			return Handler{i, j, waits && OneOf(nil, "", "*", ".*")(Map(group)["matcher"])}, true
		}
	}
	return Handler{Group: len(groups)}, false
}

// InAdmin reports whether one of an admin's files soundly registers ccp.
func (p PreToolUse) InAdmin(a Agent, h Hook, layers ...Layer) bool {
	for _, l := range layers {
		if found, _ := p.Find(l, func(line string) bool { return h.IsAdminLine(a, line) }); found.Sound {
			return true
		}
	}
	return false
}

// Deny implements Hooks. An agent may take any other key for a failure.
func (p PreToolUse) Deny(reason string) Answer { return p.Decision("deny", reason) }

// Decision returns the answer with a permission decision.
func (PreToolUse) Decision(decision, reason string) Answer {
	type output struct {
		Event    string `json:"hookEventName"`
		Decision string `json:"permissionDecision"`
		Reason   string `json:"permissionDecisionReason"`
	}
	return Answer{Stdout: struct {
		Output output `json:"hookSpecificOutput"`
	}{output{"PreToolUse", decision, reason}}}
}
