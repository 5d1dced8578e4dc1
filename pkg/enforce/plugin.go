package enforce

import (
	"context"
	"fmt"

	"ccp/pkg/base/fault"
	"ccp/pkg/home/plugins"
	"ccp/pkg/plan"
	"ccp/pkg/policy"
	"ccp/pkg/policy/shell"
)

// gated is the one server that a gate's guard decides for.
type gated struct {
	name, url string
	path      string // of its record
	added     bool   // it has had one
}

// ForServer takes in, as one more layer, what the user granted when they added the
// server at url under this name. The hook leaves that layer to the gate.
func (g *Guard) ForServer(ctx context.Context, name, url string) error {
	if url == "" || plugins.CheckName(name) != nil {
		return nil
	}
	g.mu.Lock()
	g.server, g.loaded.stamps = &gated{name: name, url: url, path: plugins.Store{Home: g.home}.Path(name)}, nil
	g.mu.Unlock()
	return g.Refresh(ctx)
}

func (g *Guard) loadPlugin(_ context.Context, into *loaded) error {
	s := g.server
	r, err := plugins.Store{Home: g.home}.Get(s.name)
	if err != nil {
		return err
	}
	if r != nil && r.URL == s.url {
		s.added, into.layers = true, append(into.layers, r.Layer(PluginLayer))
		return nil
	}
	// Losing the record must not lift its limits.
	if r == nil && !s.added {
		ledger, err := plan.Read(g.home)
		s.added = err == nil && len(ledger.Owned(plan.Of(plan.Plugin(s.name)))) > 0
	}
	if s.added {
		return fault.Failed.Errorf("%s was removed, or its record in %s is lost", s.name, s.path).Hint("add it again with 'ccp mcp add'")
	}
	return nil
}

// Withheld returns why a tool with this digest may not reach the model, or nil.
func Withheld(pins []*policy.Pins, server, tool, digest string) error {
	for _, p := range pins {
		if pinned, ok := p.Tools[tool]; !ok {
			return Unpinned(p, server, fmt.Sprintf("%s is withheld, because it is new since the server's tools were pinned", tool))
		} else if pinned != digest {
			return Unpinned(p, server, fmt.Sprintf("%s is withheld, because its definition has changed since it was pinned", tool))
		}
	}
	return nil
}

// WithheldInstructions is [Withheld] for a server's instructions.
func WithheldInstructions(pins []*policy.Pins, server, digest string) error {
	for _, p := range pins {
		if digest != "" && digest != p.Instructions {
			return Unpinned(p, server, "the server's instructions are withheld, because they have changed since they were pinned")
		}
	}
	return nil
}

// Unpinned says what some pins withhold, and who can accept it.
func Unpinned(p *policy.Pins, server, what string) error {
	if p.Source.Layer == PluginLayer {
		return fault.Refused.Errorf("%s", what).Hint("the user can review the change by running 'ccp mcp accept %s' in a terminal", server)
	}
	return fault.Refused.Errorf("%s by the %s policy (%v)", what, p.Source.Layer, p.Source).
		Hint("only that policy's owner can accept the change, by replacing its pins with what 'ccp mcp tools %s --pins' prints", shell.Quote(server))
}

// Refused logs a denial that the caller came to by itself.
func (g *Guard) Refused(c policy.Call, via string, cause Cause) {
	g.log(c, Entry{Via: via, Action: policy.Deny.String(), Cause: cause})
}
