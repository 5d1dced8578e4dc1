package gate

import (
	"encoding/json"
	"fmt"

	"ccp/pkg/base/rawjson"
	"ccp/pkg/enforce"
	"ccp/pkg/mcp/wire"
	"ccp/pkg/policy"
)

// isContent reports whether a method fetches a resource or a prompt. Such a request is
// decided as a call is.
func isContent(method string) bool {
	return method == policy.ReadResource || method == policy.GetPrompt
}

// contentArguments returns what rules see as the arguments of such a request.
func contentArguments(r *request) json.RawMessage {
	get := r.Params.Get
	return json.RawMessage(rawjson.Obj("uri", get("uri"), "name", get("name"), "arguments", get("arguments")))
}

// hiddenList answers in the server's place if r lists resources or prompts and the
// policy denies that. The list is empty, since clients take an error for a broken server.
func (s *session) hiddenList(r *request) *wire.Message {
	var member, name string
	switch r.Method {
	case policy.ListResources:
		member, name = "resources", policy.ListResources
	case "resources/templates/list":
		member, name = "resourceTemplates", policy.ListResources
	case policy.ListPrompts:
		member, name = "prompts", policy.ListPrompts
	default:
		return nil
	}
	if g, err := s.policy(); err == nil {
		if _, hidden := enforce.WithoutPlugin(g.Layers()).Hidden(s.Name, name); !hidden {
			return nil
		}
	}
	result := rawjson.Obj(member, rawjson.Array())
	if complete := r.complete(); complete != nil {
		result = rawjson.Obj(member, rawjson.Array(), "resultType", complete, "ttlMs", rawjson.Value("0"),
			"cacheScope", "private")
	}
	return wire.Answer(r.ID, result)
}

// limitContent applies the result rules to a resource or a prompt. One that is too large
// is refused, as it has no place for a note that it was cut.
func limitContent(reply *wire.Message, rules policy.ResultRules) *wire.Message {
	reply = limit(reply, policy.ResultRules{Mask: rules.Mask})
	if rules.MaxBytes == 0 || len(reply.Result)+len(reply.Error) <= rules.MaxBytes {
		return reply
	}
	return wire.Failure(reply.ID, wire.InternalError,
		fmt.Sprintf("ccp gate withholds this result, which is over the policy's limit of %d bytes", rules.MaxBytes))
}
