package enforce

import (
	"context"
	"encoding/json"
	"io"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/policy"
)

// A Manual is a call that the user makes through ccp, with an agent's entry.
type Manual struct {
	Agent clients.Agent
	Entry clients.Server
	Tool  string
	Input json.RawMessage
	// Confirmed says that the user has just agreed to this very call.
	Confirmed bool
	// Ask puts a question to the user. It is nil if nobody can be asked.
	Ask func(ctx context.Context, question string) bool
	// Gate runs a gate for the entry in this process.
	Gate func(ctx context.Context, in io.Reader, out io.Writer) error
}

// Admit applies the policy, and returns nil if the call may go straight to the
// server. Or it returns the gate that will apply it: the entry's own, or m.Gate
// where a rule needs what only a gate does.
func (m Manual) Admit(ctx context.Context, g *Guard) (*mcpconn.Gated, error) {
	const via = "cli"
	route := RouteOf(m.Agent, m.Entry, g.Home(), g.Home())
	call := policy.Call{
		Client: m.Agent.ID(), Dir: m.Agent.Env.Dir, Kind: policy.MCP,
		Server: m.Entry.Name, Tool: m.Tool, Input: m.Input, Upstream: route.Upstream,
	}
	d, results := g.Layers().Decide(call), g.Layers().Results(call.Server)
	ask := m.Ask
	if m.Confirmed && d.Action == policy.Confirm {
		ask = firstAnswered(ask)
	}
	switch {
	case d.Action == policy.Deny:
	case route.Fault != nil && len(g.Layers()) > 0:
		return nil, route.Fault
	case route.Gated || route.Fault != nil:
		return &mcpconn.Gated{Ask: ask}, nil
	case d.NeedsGate || results.MaxBytes > 0 || results.Mask != nil:
		return &mcpconn.Gated{Ask: ask, Serve: m.Gate}, nil
	}
	switch v := g.Check(ctx, call, Caller{Via: via, CanAsk: ask != nil}); v.Action {
	case policy.Allow:
		return nil, nil
	case policy.Confirm:
		yes := ask(ctx, v.Message)
		if g.Answered(call, via, yes); yes {
			return nil, nil
		}
		return nil, fault.Failed.Errorf("the call was not confirmed, so it was not made")
	default:
		return nil, fault.Failed.Errorf("%s", v.Message)
	}
}

// firstAnswered says yes to the policy's question, which comes first. Any after
// it is the server's own.
func firstAnswered(ask func(context.Context, string) bool) func(context.Context, string) bool {
	asked := 0
	return func(ctx context.Context, question string) bool {
		asked++
		return asked == 1 || ask != nil && ask(ctx, question)
	}
}
