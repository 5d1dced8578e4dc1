package gate

import (
	"encoding/json"
	"errors"

	"ccp/pkg/base/rawjson"
	"ccp/pkg/enforce"
	"ccp/pkg/mcp/wire"
	"ccp/pkg/policy"
)

// via names the gate in the decision log.
const via = "gate"

// A call is a tools/call on its way through the gate.
type call struct {
	*request
	s       *session
	guard   *enforce.Guard
	layers  policy.Layers // as they were when it was decided
	subject policy.Call
	modern  bool          // 2026-07-28 or later
	forward *wire.Message // what the server gets

	seen     []state // what the decision was bound to
	readBack []policy.StateCall
	release  func() // set while it has the server to itself
}

// call decides a call, and returns once it has gone out or been answered.
func (s *session) call(r *request) {
	c := &call{request: r, s: s, modern: r.Revision() != "", forward: r.Message, subject: policy.Call{
		Client: via, Dir: s.Dialer.Env.Dir, Kind: policy.MCP, Server: s.Name,
		Tool: r.Params.Get("name").Text(), Input: json.RawMessage("{}"), Upstream: s.Upstream.Command,
	}}
	if s.Upstream.URL != "" {
		c.subject.Upstream = []string{s.Upstream.URL}
	}
	if arguments := r.Params.Get("arguments"); arguments.Is('{') {
		c.subject.Input = json.RawMessage(arguments)
	}
	instead := c.decide()
	if instead == nil {
		instead = c.run()
	}
	if instead != nil {
		c.letGo()
		if c.ctx.Err() != nil && s.life.Err() == nil {
			instead = nil // the client cancelled it
		}
		s.respond(r, instead)
	}
}

// decide returns the gate's own answer, or nil if the call may go out.
func (c *call) decide() *wire.Message {
	var err error
	if c.guard, err = c.s.policy(); err != nil {
		return c.deny(enforce.Unchecked(err))
	}
	c.layers = c.guard.Layers()
	if err := c.checkPins(); err != nil {
		return c.denyFor(err)
	}
	p, err := c.redeem()
	if err != nil {
		return c.denyFor(err)
	}
	for {
		if p != nil && c.layers.Decide(c.subject).Action <= p.covers {
			return c.denyFor(c.resume(p))
		}
		verdict := c.guard.Check(c.ctx, c.subject, enforce.Caller{Via: via, CanAsk: c.canAsk(), ReadState: c.bind})
		c.readBack = verdict.ReadBack
		if verdict.Action == policy.Allow {
			return nil
		}
		if verdict.Action != policy.Confirm {
			return c.deny(verdict.Message)
		}
		if p = c.permit(policy.Confirm); c.modern {
			return c.askForInput(verdict.Message, p)
		}
		if err = c.ask(verdict.Message); err == nil {
			_, err = c.s.policy() // it may have changed meanwhile
		}
		if err != nil {
			return c.denyFor(err)
		}
		c.layers = c.guard.Layers()
	}
}

// run sends the call. It returns an answer only if it could not.
func (c *call) run() *wire.Message {
	if len(c.readBack) > 0 {
		if err := c.takeServer(c.ctx); err != nil {
			return c.denyFor(err)
		}
	}
	alone := c.release != nil
	if c.ctx.Err() != nil || !alone && c.s.traffic.join(c.ctx) != nil {
		return c.denyFor(errors.New("the connection is closing"))
	}
	rules := c.layers.Results(c.s.Name)
	c.s.send(c.forward, func(reply *wire.Message) {
		if alone {
			go c.finish(reply, rules) // it waits for the server, whose reader this is
			return
		}
		c.s.traffic.leave()
		c.finish(reply, rules)
	})
	return nil
}

func (c *call) finish(reply *wire.Message, rules policy.ResultRules) {
	switch {
	case reply == nil:
	case c.modern && reply.Result.Get("resultType").Text() == inputRequired:
		c.expectRetry(reply)
		reply = limitQuestion(reply, rules)
	default:
		reply = limit(c.appendState(reply), rules)
	}
	c.letGo()
	c.s.respond(c.request, reply)
}

// deny answers with a tool error, which the model gets to read.
func (c *call) deny(text string) *wire.Message {
	var resultType rawjson.Value
	if c.modern {
		resultType = rawjson.String("complete")
	}
	return wire.Answer(c.ID, rawjson.Obj("content", rawjson.Array(wire.TextContent(text)), "isError", true, "resultType", resultType))
}

func (c *call) denyFor(err error) *wire.Message {
	if err == nil {
		return nil
	}
	return c.deny("ccp did not send this call: " + explain(err))
}
