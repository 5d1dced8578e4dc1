package enforce

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"ccp/pkg/enforce/approval"
	"ccp/pkg/policy"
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
	case out.Spent:
		return Verdict{Cause: Approved, RequestID: out.ID, ReadBack: d.States}
	}
	return j.awaitsApproval(out)
}

// need describes the call to whoever must agree to it.
func (j *judgement) need(state json.RawMessage) approval.Need {
	c, d := j.call, j.decision
	need := approval.Need{
		Server: c.Server, Tool: c.Tool, Args: c.Input, State: state,
		Groups: d.Groups, Facts: d.Facts, Reason: d.Reason, Expires: d.Expires,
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
	where := "on this machine"
	if out.Relayed {
		where = "on their own machine"
	} else if out.RelayErr != nil {
		where += fmt.Sprintf(" (the request did not reach ccpd: %v)", out.RelayErr)
	}
	v := deny(AwaitsApproval, "This call needs approval by %s, and was not made.%s %s "+
		"An approver must run 'ccp approval grant %s' %s. "+
		"Then repeat the call with exactly the same arguments. %s",
		strings.Join(out.Waiting, " and "), history, why(j.decision), out.ID, where, j.gateNote())
	v.RequestID = out.ID
	return v.advise("Tell the user so. You cannot approve it yourself.")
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
