package enforce

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/enforce/approval"
	"ccp/pkg/policy"
	"ccp/pkg/policy/shell"
)

// A Caller is what stands between a call and its tool.
type Caller struct {
	Via    string // "hook", "gate" or "cli"
	CanAsk bool   // it can put a Confirm to the user
	// Gated says that a gate stands in front of the server, and confirms and
	// spends. It is asked only where that matters.
	Gated func() bool
	// ReadState makes a read-only call. It is nil where there is no gate.
	ReadState func(context.Context, policy.StateCall) (json.RawMessage, error)
	// Vet has the last word on a call that the policy lets through, before an
	// approval is spent on it. Its error is the denial's message.
	Vet func(context.Context) error
}

// A Verdict is what the caller must do.
type Verdict struct {
	Action    policy.Action      // Allow, Confirm or Deny
	Message   string             // for the model or, with Confirm, the question
	ByHand    string             // with Confirm: what the model can do if the question reaches nobody
	RequestID string             // of the approval that was spent or is awaited
	ReadBack  []policy.StateCall // to make after the call
}

// Unchecked is the denial for a call that could not be checked.
func Unchecked(err error) string {
	hints := fault.Hints(err)
	if len(hints) == 0 {
		hints = []string{"run 'ccp pull', then 'ccp doctor'"}
	}
	return ui.Sprintf("ccp blocks this call because it could not check it: %v. Ask the user to do this in a terminal: %s.", err, strings.Join(hints, "; "))
}

// Check decides a call and logs the verdict. Where the call needs an approval, that
// is durably spent before Check returns Allow.
func (g *Guard) Check(ctx context.Context, c policy.Call, caller Caller) Verdict {
	l := g.current()
	if l.err != nil {
		g.log(c, Entry{Via: caller.Via, Action: policy.Deny.String(), Cause: "the policy does not load"})
		return Verdict{Action: policy.Deny, Message: Unchecked(l.err)}
	}
	c.Machine = Machine(g.env)
	d := l.layers.Decide(c)
	v, cause := g.enforce(ctx, c, d, caller)
	if len(l.layers) > 0 {
		e := Entry{Via: caller.Via, Action: v.Action.String(), Cause: cause, Request: v.RequestID}
		if d.Rule != (policy.Source{}) {
			e.Rule = d.Rule.String()
		}
		g.log(c, e)
	}
	return v
}

// Answered logs the user's answer to a Confirm.
func (g *Guard) Answered(c policy.Call, via string, yes bool) {
	e := Entry{Via: via, Action: policy.Deny.String(), Cause: "the user declined"}
	if yes {
		e.Action, e.Cause = policy.Allow.String(), "the user confirmed"
	}
	g.log(c, e)
}

func deny(format string, args ...any) Verdict {
	return Verdict{Action: policy.Deny, Message: ui.Sprintf(format, args...)}
}

// enforce returns the verdict, and its cause for the log.
func (g *Guard) enforce(ctx context.Context, c policy.Call, d policy.Decision, caller Caller) (Verdict, Cause) {
	gated := d.Action != policy.Deny && (d.Action != policy.Allow || d.NeedsGate) && caller.Gated != nil && caller.Gated()
	switch {
	case d.Action == policy.Deny && d.Doubt != "":
		return deny("The policy denies this command, because %s and so could do what a rule forbids. %s Write it as plain commands, or ask the user to run it.", d.Doubt, why(d)), "it could not be seen into"
	case d.Action == policy.Deny:
		return deny("The policy denies this call. %s Do not work around it; tell the user.", why(d)), ""
	case d.NeedsGate && !gated && caller.ReadState == nil:
		return deny("The policy allows this call only through ccp's gate. %s Ask the user to have the entry of %s run 'ccp gate %[2]s' in front of the server.", why(d), shell.Quote(c.Server)), "it needs the gate"
	case d.Action == policy.Confirm && !gated && !caller.CanAsk:
		return deny("This call needs the user's confirmation, and there is no way to ask here. %s Do not work around it. %s", why(d), byHand(c, d)), "nobody could be asked"
	}
	if caller.Vet != nil {
		if err := caller.Vet(ctx); err != nil {
			return Verdict{Action: policy.Deny, Message: err.Error()}, "a bundle's hook refused it, or failed"
		}
	}
	switch {
	case gated:
		return Verdict{}, "left to the gate"
	case d.Action == policy.Confirm:
		return Verdict{Action: policy.Confirm, Message: ui.Sprintf("Allow %s? %s", describe(c), why(d)), ByHand: ui.Clean(byHand(c, d))}, ""
	case d.Action == policy.Approve:
		return g.approve(ctx, c, d, caller)
	}
	return Verdict{}, ""
}

// why gives the reason and names the rule.
func why(d policy.Decision) string {
	reason := strings.TrimSpace(d.Reason)
	if reason != "" && !strings.ContainsAny(reason[len(reason)-1:], ".!?") {
		reason += "."
	}
	return strings.TrimSpace(fmt.Sprintf("%s Rule: %v.", reason, d.Rule))
}

func describe(c policy.Call) string {
	if c.Kind == policy.MCP {
		return c.Tool + " on " + c.Server
	}
	return "this " + c.Tool + " call"
}

// byHand says how the user can make the call themselves.
func byHand(c policy.Call, d policy.Decision) string {
	const maxShown = 2000
	command := d.Terminal
	if command == "" && c.Kind == policy.MCP {
		args := shell.Quote(cmp.Or(string(c.Input), "{}"))
		if len(args) > maxShown {
			args = `"$(cat ARGUMENTS.json)"` // standard input has to stay the terminal
		}
		command = strings.Join([]string{"ccp mcp call", shell.Quote(c.Server), shell.Quote(c.Tool), args}, " ")
	}
	if command == "" {
		return "Ask the user to do it themselves, in a terminal."
	}
	return "Ask the user to run this in a terminal: " + command
}

func (g *Guard) approve(ctx context.Context, c policy.Call, d policy.Decision, caller Caller) (Verdict, Cause) {
	need := approval.Need{Server: c.Server, Tool: c.Tool, Args: c.Input, Groups: d.Groups, Facts: d.Facts, Reason: d.Reason, Expires: d.Expires}
	if c.Kind != policy.MCP {
		need.Command, need.Dir = c.Command, c.Dir
	}
	if c.Kind == policy.Shell {
		need.Args = withoutDescription(c.Input)
	}
	var err error
	if need.State, err = readStates(ctx, d.States, caller); err != nil {
		return deny("This call needs an approval that is bound to its target's state, which could not be read: %v. %s Check the arguments, or tell the user.", err, why(d)), "its target's state could not be read"
	}
	store, err := approval.Open(g.env, g.relay)
	var out approval.Outcome
	if err == nil {
		out, err = store.Spend(ctx, need)
	}
	switch {
	case err != nil:
		return Verdict{Action: policy.Deny, Message: Unchecked(err)}, "its approval could not be checked"
	case out.Spent:
		return Verdict{RequestID: out.ID, ReadBack: d.States}, "approved"
	}
	history := map[approval.Why]string{
		approval.Pending:      " Its request is still waiting.",
		approval.Stale:        " The last request is stale: the target's state or the policy has changed since.",
		approval.Expired:      " The last request or its approval has expired.",
		approval.AlreadySpent: " The last approval was already spent; each covers one call.",
	}[out.Why]
	where := "on this machine"
	if out.Relayed {
		where = "on their own machine"
	} else if out.RelayErr != nil {
		where += fmt.Sprintf(" (the request did not reach ccpd: %v)", out.RelayErr)
	}
	v := deny("This call needs approval by %s, and was not made.%s %s Tell the user that an approver must run 'ccp approval grant %s' %s. Then repeat the call with exactly the same arguments. You cannot approve it yourself.",
		strings.Join(out.Waiting, " and "), history, why(d), out.ID, where)
	v.RequestID = out.ID
	return v, "it awaits approval"
}

// withoutDescription drops the caption that a model words anew on each try.
func withoutDescription(input json.RawMessage) json.RawMessage {
	var members map[string]json.RawMessage
	if json.Unmarshal(input, &members) != nil {
		return input
	}
	delete(members, "description")
	data, _ := json.Marshal(members) // it came from JSON
	return data
}

// readStates returns the one state, or a list of several.
func readStates(ctx context.Context, calls []policy.StateCall, caller Caller) (json.RawMessage, error) {
	if len(calls) == 0 {
		return nil, nil
	}
	states, errs := make([]json.RawMessage, len(calls)), make([]error, len(calls))
	for i, call := range calls {
		states[i], errs[i] = caller.ReadState(ctx, call)
	}
	if err := errors.Join(errs...); err != nil || len(states) == 1 {
		return states[0], err
	}
	return json.Marshal(states)
}
