package gate

import (
	"context"
	"encoding/json"
	"slices"

	"ccp/pkg/guard"
	"ccp/pkg/mask"
	"ccp/pkg/mcpconn/wire"
	"ccp/pkg/policy"
)

// policy returns the guard, as of the last pull or edit.
func (s *session) policy() (*guard.Guard, error) {
	ctx := context.WithoutCancel(s.life) // the last answers need it too
	s.loading.Lock()
	defer s.loading.Unlock()
	if s.loaded != nil {
		return s.loaded, s.loaded.Refresh(ctx)
	}
	g, err := s.Load(ctx)
	if err == nil {
		err = g.ForServer(ctx, s.Name, s.Upstream.URL)
	}
	if err == nil {
		s.loaded = g
	}
	return g, err
}

// filter takes the hidden and withheld tools out of a page of tools/list. Under a
// broken policy it lists bare names: no text goes unchecked, and a call can still
// tell the model of the repair.
func (s *session) filter(r *request, page *wire.Message, epoch int) *wire.Message {
	result := page.Result.Object()
	tools := result.Get("tools").Items()
	g, err := s.policy()
	if err != nil && len(tools) > 0 {
		for i, tool := range tools {
			tools[i] = wire.Obj("name", tool.Get("name"), "description", guard.Unchecked(err), "inputSchema", wire.Obj("type", "object"))
		}
		return page.With("result", result.With("tools", wire.Array(tools...)).Value())
	} else if err != nil {
		return page
	}
	layers := g.Layers()
	withheld := s.withhold(r, layers, tools, epoch)
	shown := slices.DeleteFunc(slices.Clone(tools), func(tool wire.Value) bool {
		definition := tool.Object()
		name := definition.Get("name").Text()
		_, hidden := layers.Hidden(s.Name, name)
		return hidden || withheld[name] || definition.Distinct("name") != nil
	})
	if len(shown) == len(tools) {
		return page
	}
	return page.With("result", result.With("tools", wire.Array(shown...)).Value())
}

// limit applies the result rules to the answer to a call.
func limit(reply *wire.Message, rules policy.ResultRules) *wire.Message {
	if len(rules.Mask) == 0 && (rules.MaxBytes == 0 || len(reply.Raw) <= rules.MaxBytes) {
		return reply
	}
	name, body := "result", reply.Result
	if body == nil || body.Is('n') {
		name, body = "error", reply.Error
	}
	limited := wire.Value(mask.Result(json.RawMessage(body), rules.MaxBytes, rules.Mask))
	if slices.Equal(limited, body) {
		return reply
	}
	return reply.With(name, limited)
}

// limitQuestion is limit for a result that asks for input. Its request state is
// opaque and must return to the server whole.
func limitQuestion(reply *wire.Message, rules policy.ResultRules) *wire.Message {
	masked := limit(reply, policy.ResultRules{Mask: rules.Mask})
	if masked == reply {
		return reply
	}
	return reply.With("result", masked.Result.Object().With("requestState", reply.Result.Get("requestState")).Value())
}

func (s *session) taskResult(r *request, reply *wire.Message) *wire.Message {
	g, err := s.policy()
	if err != nil {
		return wire.Failure(r.ID, wire.InternalError, "ccp gate withholds this result: "+explain(err))
	}
	rules := g.Layers().Results(s.Name)
	if inner := reply.Result.Get("result"); r.Method == "tasks/get" {
		if inner != nil { // only the result in it may be cut, not the task's status
			inner = wire.Value(mask.Result(json.RawMessage(inner), rules.MaxBytes, rules.Mask))
			reply = reply.With("result", reply.Result.Object().With("result", inner).Value())
		}
		rules.MaxBytes = 0
	}
	return limit(reply, rules)
}
