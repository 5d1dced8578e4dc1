package enforce

// The built-in layer keeps a model from switching its guard off by asking. It holds under
// any policy, so it acts only on what a call is seen to do: a script that cannot be read
// is for the policy's own rules to judge.

import (
	"fmt"

	"ccp/pkg/policy"
)

// BuiltInLayer is the name of the layer that protects ccp itself.
const BuiltInLayer = "built-in"

func builtIn(action policy.Action, rule, format string, args ...any) policy.Decision {
	return policy.Decision{
		Action: action, Rule: policy.Source{Layer: BuiltInLayer, Name: rule}, Reason: fmt.Sprintf(format, args...),
	}
}

// stricter returns d, unless other is stricter.
func stricter(d, other policy.Decision) policy.Decision {
	if other.Action <= d.Action {
		return d
	}
	if d.Audit != nil && d.Audit.Action > other.Action {
		other.Audit = d.Audit
	}
	return other
}

// protect is the built-in layer's decision.
func (g *Guard) protect(call policy.Call, examined policy.Examined) (d policy.Decision) {
	if g.filesOnly || call.Kind == policy.MCP || call.Kind == policy.Other {
		return d
	}
	effects, files := examined.Effects(), newProtectedFiles(g, call, examined)
	for _, command := range effects.Commands {
		d = stricter(d, protectCommand(command, call.Command))
	}
	d = stricter(d, protectTyping(call, effects))
	for _, use := range effects.Uses {
		d = stricter(d, files.decide(use))
	}
	return d
}
