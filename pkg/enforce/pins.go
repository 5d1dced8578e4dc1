package enforce

import (
	"maps"
	"slices"

	"ccp/pkg/base/fault"
	"ccp/pkg/policy"
	"ccp/pkg/policy/shell"
)

// Withheld returns why a tool with this digest may not reach the model, or nil.
func Withheld(pins []*policy.Pins, server, tool, digest string) error {
	for _, p := range pins {
		if pinned, ok := p.Tools[tool]; !ok {
			return newTool(p, server, tool)
		} else if pinned != digest {
			return Unpinned(p, server, tool+" is withheld, because its definition has changed since it was pinned")
		}
	}
	return nil
}

// neverPinned is the part of [Withheld] that can be known without asking the server.
func neverPinned(pins []*policy.Pins, server, tool string) error {
	isTool := func(name string) bool { return policy.Fold(name) == policy.Fold(tool) }
	for _, p := range pins {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(p.Tools)), isTool) {
			return newTool(p, server, tool)
		}
	}
	return nil
}

func newTool(p *policy.Pins, server, tool string) error {
	return Unpinned(p, server, tool+" is withheld, because it is new since the server's tools were pinned")
}

// WithheldInstructions is [Withheld] for a server's instructions.
func WithheldInstructions(pins []*policy.Pins, server, digest string) error {
	const what = "the server's instructions are withheld, because they have changed since they were pinned"
	for _, p := range pins {
		if digest != "" && digest != p.Instructions {
			return Unpinned(p, server, what)
		}
	}
	return nil
}

// Unpinned says what some pins withhold, and who can accept it.
func Unpinned(p *policy.Pins, server, what string) error {
	if p.Source.Layer == PluginLayer {
		return fault.Refused.Errorf("%s", what).
			Hint("the user can review the change by running 'ccp mcp accept %s' in a terminal", server)
	}
	return fault.Refused.Errorf("%s by the %s policy (%v)", what, p.Source.Layer, p.Source).
		Hint("only that policy's owner can accept the change, by replacing its pins with what "+
			"'ccp mcp tools %s --pins' prints", shell.Quote(server))
}
