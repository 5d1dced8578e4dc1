package enforce

import (
	"cmp"
	"context"
	"strings"

	"ccp/pkg/base/ui"
	"ccp/pkg/enforce/approval"
	"ccp/pkg/policy"
	"ccp/pkg/policy/shell"
)

// confirm has the caller ask the user or, where it cannot, leaves the call for 'ccp confirm'.
// It does both in a gate or a headless agent, which offers to ask and then declines by itself.
func (j *judgement) confirm(ctx context.Context) Verdict {
	if j.CanAsk && j.Via != ViaGate && !j.MayNotAsk {
		return j.question()
	}
	need := j.need(nil)
	need.Reason = why(j.decision)
	// If that fails, as for a call too large to show, there is no id, and the other ways remain.
	var out approval.Outcome
	if store, err := approval.OpenConfirmations(j.guard.env); err == nil {
		out, _ = store.Spend(ctx, need)
	}
	if out.Spent {
		return Verdict{Cause: Confirmed, RequestID: out.ID}
	}
	v := j.question()
	if !j.CanAsk {
		v = deny(CannotAsk, "This call needs the user's confirmation, and there is no way to ask here. %s %s",
			strings.TrimSpace(why(j.decision)+" "+j.gateNote()), waysToConfirm(j.call, j.decision, out.ID))
		v.advice = strings.TrimSpace(confirmAdvice(out.ID) + " " + j.decision.Advice)
	}
	if j.CanAsk && j.MayNotAsk && out.ID != "" {
		v.Message += " If no prompt appears, the user can run 'ccp confirm " + out.ID + "' and have the call repeated."
	}
	v.RequestID = out.ID
	return v
}

// Declined logs that the answer to a question was no, and returns the denial. After a
// yes, the call is decided again.
func (g *Guard) Declined(c policy.Call, via Via, question Verdict) Verdict {
	v := deny(Declined, "ccp did not send this call: the user did not confirm it. Was no question shown? %s",
		waysToConfirm(c, question.Policy, question.RequestID))
	if via == ViaGate { // A headless agent answers no by itself, and the gate cannot tell.
		v.Cause = NotConfirmed
	}
	v.Policy, v.advice = question.Policy, "If the user said no, do not repeat it or work around it."
	g.log(c, via, v)
	return v
}

func confirmAdvice(id string) string {
	if id == "" {
		return noWorkaround
	}
	return "Ask the user to run 'ccp confirm " + id + "', and then repeat exactly this call. " +
		"You cannot confirm it yourself; do not work around it."
}

// waysToConfirm says what the user can do at a terminal. The id may be empty.
func waysToConfirm(c policy.Call, d policy.Decision, id string) string {
	const maxShown = 2000
	var ways []string
	if id != "" {
		ways = append(ways, "To allow it once, run 'ccp confirm "+id+"' in a terminal of your own.")
	}
	command := d.Terminal
	if command == "" && c.Kind == policy.MCP {
		args := shell.Quote(cmp.Or(string(c.Input), "{}"))
		if len(args) > maxShown {
			args = `"$(cat ARGUMENTS.json)"` // standard input has to stay the terminal
		}
		command = strings.Join([]string{"ccp mcp call", shell.Quote(c.Server), shell.Quote(c.Tool), args}, " ")
	}
	if command != "" {
		ways = append(ways, "To make it by hand, run this in a terminal: "+ui.Clean(command))
	}
	return cmp.Or(strings.Join(ways, " "), "It can only be done by hand, in a terminal.")
}
