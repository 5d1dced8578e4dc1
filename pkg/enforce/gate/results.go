package gate

import (
	"encoding/json"
	"slices"
	"strings"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/rawjson"
	"ccp/pkg/mcp/wire"
	"ccp/pkg/policy"
	"ccp/pkg/policy/mask"
)

// limit applies the result rules to the answer to a call.
func limit(reply *wire.Message, rules policy.ResultRules) *wire.Message {
	if len(rules.Mask) == 0 && (rules.MaxBytes == 0 || len(reply.Raw) <= rules.MaxBytes) {
		return reply
	}
	name, body := "result", reply.Result
	if body == nil || body.Is('n') {
		name, body = "error", reply.Error
	}
	limited := rawjson.Value(mask.Result(json.RawMessage(body), rules.MaxBytes, rules.Mask))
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
		return wire.Failure(r.ID, wire.InternalError, "ccp gate withholds this result: "+fault.Describe(err))
	}
	rules := g.Layers().Results(s.Name)
	if inner := reply.Result.Get("result"); r.Method == "tasks/get" {
		if inner != nil { // Only the result in it may be cut, not the task's status.
			inner = rawjson.Value(mask.Result(json.RawMessage(inner), rules.MaxBytes, rules.Mask))
			reply = reply.With("result", reply.Result.Object().With("result", inner).Value())
		}
		rules.MaxBytes = 0
	}
	return limit(reply, rules)
}

// masks returns the server's masks. While the policy does not load, every mask applies.
func (s *session) masks() []string {
	if g, err := s.policy(); err == nil {
		return g.Layers().Results(s.Name).Mask
	}
	return mask.All()
}

// masked applies the server's masks to one of its notifications, requests or errors.
func (s *session) masked(m *wire.Message) *wire.Message {
	if m.Method == "notifications/resources/updated" { // The client chose that URI, and must recognise it.
		return m
	}
	kinds := s.masks()
	if len(kinds) == 0 {
		return m
	}
	for _, name := range []string{"params", "error"} {
		body := m.Raw.Get(name)
		if masked := rawjson.Value(mask.Result(json.RawMessage(body), 0, kinds)); !slices.Equal(masked, body) {
			m = m.With(name, masked)
		}
	}
	return m
}

// maskedDescriptions masks the prose in a handshake or a list. It leaves the names, URIs
// and schemas, which a client needs as they are.
func (s *session) maskedDescriptions(method string, reply *wire.Message) *wire.Message {
	if method != wire.Initialize && method != wire.Discover && !strings.HasSuffix(method, "/list") {
		return reply
	}
	kinds := s.masks()
	if len(kinds) == 0 {
		return reply
	}
	changed := false
	maskProse := func(o rawjson.Object) rawjson.Object {
		for _, name := range []string{"instructions", "title", "description"} {
			text := o.Get(name).Text()
			if masked := mask.Text(text, kinds); masked != text {
				o, changed = o.With(name, rawjson.String(masked)), true
			}
		}
		return o
	}
	result := maskProse(reply.Result.Object())
	for _, list := range []string{"tools", "prompts", "resources", "resourceTemplates"} {
		items := result.Get(list).Items()
		for i, item := range items {
			items[i] = maskProse(item.Object()).Value()
		}
		if len(items) > 0 {
			result = result.With(list, rawjson.Array(items...))
		}
	}
	if !changed {
		return reply
	}
	return reply.With("result", result.Value())
}
