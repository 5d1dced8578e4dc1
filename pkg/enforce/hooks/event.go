package hooks

import (
	"bytes"
	"cmp"
	"encoding/json"

	"ccp/pkg/base/rawjson"
	"ccp/pkg/policy"
)

const eventFormat = 1

// An event is what a hook reads. Hooks may match it as text, so new keys go at the end.
type event struct {
	Format int    `json:"format"`
	Event  string `json:"event"`
	DryRun bool   `json:"dry_run,omitempty"`
	policy.Call

	// The same call, as Claude Code would send it.
	HookEvent string `json:"hook_event_name"`
	SessionID string `json:"session_id"`
	agentKeys
	toolUse

	project string
}

// agentKeys are passed on as the agent sent them.
type agentKeys struct {
	Transcript string `json:"transcript_path"`
	Mode       string `json:"permission_mode"`
	ToolUseID  string `json:"tool_use_id,omitempty"`
	AgentID    string `json:"agent_id,omitempty"`
	AgentType  string `json:"agent_type,omitempty"`
}

func (s Set) event(name string, call policy.Call, use toolUse) event {
	var sent struct {
		agentKeys
		Dir string `json:"cwd"`
	}
	_ = json.Unmarshal(s.AgentEvent, &sent) // each of these keys is optional
	sent.Mode = cmp.Or(sent.Mode, "default")
	return event{
		Format: eventFormat, Event: name, DryRun: s.DryRun, Call: call,
		HookEvent: "PreToolUse", SessionID: cmp.Or(call.Session, call.Client), agentKeys: sent.agentKeys, toolUse: use,
		project: cmp.Or(s.Env.Get(projectVar), call.Workspace, sent.Dir, call.Dir),
	}
}

// marshal leaves ">" and "&&" as they are, since a hook may grep for them.
func marshal(v any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

// readAnswer reads what a hook printed, in any agent's JSON. Other output is no answer.
func readAnswer(stdout string, input json.RawMessage) Answer {
	type permission struct {
		PermissionDecision, PermissionDecisionReason string
		UpdatedInput                                 json.RawMessage
	}
	var said struct {
		permission
		HookSpecificOutput permission
		Continue           *bool

		Decision, Action                           string
		Reason, Message, StopReason, SystemMessage string
	}
	if stdout == "" {
		return Answer{}
	}
	_ = json.Unmarshal([]byte(stdout), &said) // a key of the wrong type does not hide the others
	specific := said.HookSpecificOutput
	a := Answer{Reason: cmp.Or(specific.PermissionDecisionReason, said.PermissionDecisionReason,
		said.Reason, said.Message, said.StopReason, said.SystemMessage)}
	for _, word := range []string{specific.PermissionDecision, said.PermissionDecision, said.Decision, said.Action} {
		switch word {
		case "deny", "block":
			a.Action = policy.Deny
		case "ask":
			a.Action = max(a.Action, policy.Confirm)
		}
	}
	if said.Continue != nil && !*said.Continue {
		a.Action = policy.Deny
	}
	// ccp cannot change a call, and must not pass one that the hook wanted changed.
	if a.Action != policy.Deny && changes(specific.UpdatedInput, input) {
		return Answer{Action: policy.Deny, Reason: "it is allowed only with the input " + string(specific.UpdatedInput)}
	}
	return a
}

// changes reports whether any member of updated differs from that of input.
func changes(updated, input json.RawMessage) bool {
	for _, member := range rawjson.Value(updated).Object() {
		want, _ := rawjson.Canonical(member.Value, rawjson.Sorted)
		have, _ := rawjson.Canonical(rawjson.Value(input).Get(member.Name), rawjson.Sorted)
		if !bytes.Equal(want, have) {
			return true
		}
	}
	return false
}
