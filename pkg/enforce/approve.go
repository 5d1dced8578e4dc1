package enforce

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"ccp/pkg/enforce/approval"
	"ccp/pkg/frost"
	"ccp/pkg/policy"
	"ccp/pkg/policy/shell"
)

// spendApproval allows the call if an approval covers it, and otherwise asks for one.
func (j *judgement) spendApproval(ctx context.Context) Verdict {
	d := j.decision
	state, err := j.readStates(ctx)
	if err != nil {
		return deny(StateUnread, "This call needs an approval that is bound to its target's state, "+
			"which could not be read: %v. %s", err, why(d)).advise("Check the arguments, or tell the user.")
	}
	store, err := approval.Open(j.guard.env, j.guard.transport)
	var out approval.Outcome
	if err == nil {
		out, err = store.Spend(ctx, j.need(state))
	}
	switch {
	case err != nil:
		return unchecked(ApprovalUnchecked, err)
	case out.Denial != nil:
		return deniedByApprover(out, d)
	case out.Spent:
		return Verdict{Cause: Approved, RequestID: out.ID, ReadBack: d.States}
	}
	return j.awaitsApproval(out)
}

func deniedByApprover(out approval.Outcome, d policy.Decision) Verdict {
	reason := "They gave no reason."
	if out.Denial.Reason != "" {
		reason = "Their reason: " + strconv.Quote(out.Denial.Reason)
		if strings.TrimRight(out.Denial.Reason, ".!?") == out.Denial.Reason {
			reason += "."
		}
	}
	v := deny(ApproverDenied, "This call was denied by the approver %s, and was not made. %s Rule: %s. "+
		"From %s, the same call makes a new request.", out.Denial.By, reason, d.Rule, out.Denial.Until)
	v.RequestID = out.ID
	return v.advise("Do not repeat it or work around it; tell the user what the approver said.")
}

// need describes the call to whoever must agree to it.
func (j *judgement) need(state json.RawMessage) approval.Need {
	c, d := j.call, j.decision
	need := approval.Need{
		Server: c.Server, Tool: c.Tool, Args: c.Input, State: state,
		Groups: d.Groups, Facts: d.Facts, Reason: d.Reason, Expires: d.Expires,
	}
	if d.Rule.Layer == BundleLayer {
		need.Rule = d.Rule.String()
	}
	if j.HookEntry != "" {
		need.Event, need.Entry = frost.Sum(j.Event), j.HookEntry
	}
	if c.Kind != policy.MCP {
		need.Command, need.Dir = c.Command, c.Dir
	}
	if c.Kind == policy.Shell {
		need.Args = withoutDescription(c.Input)
	}
	return need
}

func (j *judgement) awaitsApproval(out approval.Outcome) Verdict {
	history := map[approval.Why]string{
		approval.Pending:      " Its request is still waiting.",
		approval.Stale:        " The last request is stale: the target's state or the policy has changed since.",
		approval.Expired:      " The last request or its approval has expired.",
		approval.AlreadySpent: " The last approval was already spent; each covers one call.",
	}[out.Why]
	v := deny(AwaitsApproval, "This call needs approval by %s, and was not made.%s %s %s "+
		"Then repeat the call with exactly the same arguments. %s",
		strings.Join(out.Waiting, " and "), history, why(j.decision), howToGrant(out), j.gateNote())
	v.RequestID = out.ID
	return v.advise("Tell the user so. You cannot approve it yourself.")
}

// howToGrant says who must do what about a request that waits.
func howToGrant(out approval.Outcome) string {
	who, command, where := "An approver", "ccp approval grant "+out.ID, "on this machine"
	if out.NotByUser {
		who += " other than this machine's user"
	}
	switch {
	case out.Server != "":
		command, where = command+" --server "+shell.Quote(out.Server), "on their own machine"
	case out.NeedsServer && out.RelayErr != nil:
		return fmt.Sprintf("It must be granted on another machine, and request %s did not reach ccpd: %v. "+
			"Wait until ccpd can be reached.", out.ID, out.RelayErr)
	case out.NeedsServer:
		return "It must be granted on another machine, through ccpd. This machine has no identity to ask with, " +
			"so the user must enrol it."
	case out.RelayErr != nil:
		where += fmt.Sprintf(" (the request did not reach ccpd: %v)", out.RelayErr)
	}
	return fmt.Sprintf("%s must run '%s' %s.", who, command, where)
}

// withoutDescription drops the caption that a model words anew on each try.
func withoutDescription(input json.RawMessage) json.RawMessage {
	var members map[string]json.RawMessage
	if json.Unmarshal(input, &members) != nil {
		return input
	}
	delete(members, "description")
	delete(members, "title")
	data, _ := json.Marshal(members) // it came from JSON
	return data
}

// readStates returns the one state that the rules read, or a list of several.
func (j *judgement) readStates(ctx context.Context) (json.RawMessage, error) {
	var states []json.RawMessage
	for _, call := range j.decision.States {
		state, err := j.Server.ReadState(ctx, call)
		if err != nil {
			return nil, err
		}
		states = append(states, state)
	}
	switch len(states) {
	case 0:
		return nil, nil
	case 1:
		return states[0], nil
	}
	return json.Marshal(states)
}
