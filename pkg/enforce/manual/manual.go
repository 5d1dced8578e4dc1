// Package manual makes a call that the user asks ccp for, with an agent's entry and
// under the same decision as the agent's own calls.
package manual

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/enforce"
	"ccp/pkg/enforce/gate"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/policy"
)

// A Call is one call to a tool of an agent's server.
type Call struct {
	Dialer mcpconn.Dialer
	UI     *ui.Console
	Agent  clients.Agent
	Entry  clients.Server
	Tool   string
	Input  json.RawMessage
	// Confirmed says that the user has just agreed to this very call.
	Confirmed bool
}

// Admit decides the call, and returns nil if it may go straight to the server. Or it
// returns the gate that it must go through: the entry's own, or one in this process.
func (c Call) Admit(ctx context.Context) (*mcpconn.Gated, error) {
	guard, err := enforce.Load(ctx, c.Dialer.Env, c.Dialer.Transport)
	if err != nil {
		return nil, err
	}
	call := policy.Call{
		Client: c.Agent.ID(), Dir: c.Agent.Env.Dir, Kind: policy.MCP,
		Server: c.Entry.Name, Tool: c.Tool, Input: c.Input,
	}
	caller := enforce.Caller{Via: enforce.ViaManual, CanAsk: c.UI.Interactive(), Agent: &c.Agent, Entry: &c.Entry}
	if c.Confirmed {
		caller.Met = policy.Confirm
	}
	v := guard.Decide(ctx, call, caller)
	if v.Action == policy.Confirm {
		if yes := c.ask(ctx, v.Message); !yes {
			guard.Declined(call, caller.Via, v)
			return nil, fault.Failed.Errorf("the call was not confirmed, so it was not made")
		}
		caller.Met, caller.Again = policy.Confirm, true
		v = guard.Decide(ctx, call, caller)
	}
	if v.Action != policy.Allow {
		return nil, fault.Failed.Errorf("%s", v.Message)
	}
	gated := &mcpconn.Gated{Ask: c.answerGate(v)}
	if v.Cause == enforce.LeftToGate && !v.Route.Gated {
		warn := func(err error) { c.UI.Warnf("%s", fault.Describe(err)) }
		own := gate.Gate{
			Name: c.Entry.Name, Upstream: c.Entry.Target, Dialer: c.Dialer, Stderr: io.Discard, Warn: warn,
		}
		gated.Serve = own.Run
	} else if _, looksGated := c.Entry.Gate(); !looksGated {
		return nil, nil
	}
	return gated, nil
}

// ask shows the arguments in full, in place of a gate's copy, and then the question on one line.
func (c Call) ask(ctx context.Context, question string) bool {
	question, _, _ = strings.Cut(question, gate.ArgumentsLabel)
	question = strings.Join(strings.Fields(question), " ")
	c.UI.Notef("Arguments: %s", c.Input)
	yes, _ := c.UI.AskYes(ctx, question) // no answer is a no
	return yes
}

// answerGate returns what answers a gate's questions, or nil if nobody can. The policy's
// question comes first, and is not put to a user who has answered it.
func (c Call) answerGate(v enforce.Verdict) func(context.Context, string) bool {
	answered := c.Confirmed && v.Cause == enforce.LeftToGate && v.Policy.Action == policy.Confirm
	if !answered && !c.UI.Interactive() {
		return nil
	}
	return func(ctx context.Context, question string) bool {
		if answered {
			answered = false
			return true
		}
		return c.UI.Interactive() && c.ask(ctx, question)
	}
}

// Send makes a call that was admitted, through the gate that Admit returned.
func (c Call) Send(ctx context.Context, gated *mcpconn.Gated, timeout time.Duration) (*mcp.CallToolResult, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var conn *mcpconn.Conn
	var err error
	if gated == nil {
		conn, err = c.Dialer.Open(ctx, c.Entry.Target)
	} else {
		conn, err = c.Dialer.OpenGated(ctx, c.Entry.Target, *gated)
	}
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.Call(ctx, c.Tool, c.Input)
}
