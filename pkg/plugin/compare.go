package plugin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/rawjson"
	"ccp/pkg/home/plugins"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/policy/pin"
)

// Record returns what adding p would ask for: the scopes of its read-only tools, or
// with write those of all.
func (p Plugin) Record(write bool) (plugins.Record, error) {
	r := plugins.Record{
		Name: p.Key, URL: p.Endpoint, Auth: p.Auth, Write: write, Scopes: []string{},
		Resource: p.Resource, Catalog: p.Source, Tools: p.Tools,
	}
	const byURL = "to add it without the catalog's limits, use 'ccp mcp add NAME --url URL'"
	switch {
	case p.Transport != "streamable-http" && p.Transport != "sse":
		return r, fault.Usage.Errorf("%s uses the transport %.40q, and ccp speaks streamable-http and sse",
			p.Key, p.Transport)
	case p.Auth != plugins.OAuth && p.Auth != plugins.NoAuth:
		return r, fault.Usage.Errorf("%s has the auth_type %.40q, which ccp does not know", p.Key, p.Auth).
			Hint(byURL)
	case len(p.Tools) == 0:
		return r, fault.Refused.Errorf("the catalog has no tool_permissions for %s, so all its tools would be hidden",
			p.Key).
			Hint(byURL)
	case !write && !slices.ContainsFunc(p.Tools, func(t plugins.Permission) bool { return t.ReadOnly }):
		return r, fault.Usage.Errorf("every tool of %s writes", p.Key).Hint("pass --write to allow that")
	}
	advertised, field := p.ReadScopes, "read_only_scopes"
	if write {
		advertised, field = p.Scopes, "oauth_scopes"
	}
	for _, t := range p.Tools {
		if t.ReadOnly || write {
			r.Scopes = append(r.Scopes, t.Scopes...)
		}
	}
	slices.Sort(r.Scopes)
	r.Scopes = slices.Compact(r.Scopes)
	more := beyond(r.Scopes, advertised)
	for _, scope := range r.Scopes {
		if len(strings.Fields(scope)) != 1 { // it would be sent as several
			more = append(more, scope)
		}
	}
	if len(more) > 0 {
		return r, fault.Refused.Errorf(
			"the catalog contradicts itself: the tools of %s need %q, beyond its %s", p.Key, more, field).Hint(askOwner)
	}
	return r, nil
}

// beyond returns the scopes that are not among the allowed ones.
func beyond(scopes, allowed []string) []string {
	return slices.DeleteFunc(slices.Clone(scopes), func(s string) bool { return slices.Contains(allowed, s) })
}

// disagreement says how a listed tool departs from what its catalog advertised.
func disagreement(p plugins.Permission, tool rawjson.Value) error {
	var scopes []string
	schemes := slices.Concat(tool.Get("_meta", "securitySchemes").Items(), tool.Get("securitySchemes").Items())
	for _, scheme := range schemes {
		for _, scope := range scheme.Get("scopes").Items() {
			scopes = append(scopes, scope.Text())
		}
	}
	// In MCP a tool that does not say that it only reads may write.
	readOnly := tool.Get("annotations", "readOnlyHint").Is('t')
	switch more := beyond(scopes, p.Scopes); {
	case len(more) > 0:
		return fmt.Errorf("%s asks for %s, which the catalog does not advertise for it",
			p.ID, strings.Join(more, ", "))
	case p.ReadOnly && !readOnly:
		return fmt.Errorf("the catalog says that %s is read-only, and the server that it may write", p.ID)
	case !p.ReadOnly && readOnly:
		return fmt.Errorf("the catalog says that %s writes, and the server that it is read-only", p.ID)
	}
	return nil
}

// A comparison is a server's definitions, split by what its catalog allows.
type comparison struct {
	pinnable pin.Definitions
	unnamed  []string // tools that the catalog does not name
	refusal  error    // if the two disagree on some tool
}

func compare(r plugins.Record, offer pin.Definitions) comparison {
	c := comparison{pinnable: pin.Definitions{Instructions: offer.Instructions, Tools: maps.Clone(offer.Tools)}}
	if r.Catalog == "" {
		return c
	}
	var differences []string
	for _, name := range slices.Sorted(maps.Keys(offer.Tools)) {
		if p, named := r.Permission(name); !named {
			c.unnamed = append(c.unnamed, name)
			delete(c.pinnable.Tools, name)
		} else if err := disagreement(p, rawjson.Value(offer.Tools[name])); err != nil {
			differences = append(differences, err.Error())
			delete(c.pinnable.Tools, name)
		}
	}
	if differences != nil {
		c.refusal = fault.Refused.Errorf(
			"the server is not what its catalog advertises: %s", strings.Join(differences, "; ")).
			Hint("tell the plugin's developer, and add it again once the two agree")
	}
	return c
}

const listTimeout = 30 * time.Second

// read returns what a server offers to its signed-in user.
func (m *Manager) read(ctx context.Context, name, url string) (pin.Definitions, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	auth := m.SignIns.Authorizer(name, url)
	defer auth.Settle()
	offer, err := m.gateDialer().Offer(ctx, mcpconn.Target{URL: url, Auth: auth})
	if err != nil {
		return pin.Definitions{}, err
	}
	d, err := pin.Read(offer.Instructions, offer.Tools)
	if err != nil {
		return d, fault.Refused.Wrap(err).Hint("tell the server's operator")
	}
	return d, nil
}
