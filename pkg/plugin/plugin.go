// Package plugin finds MCP servers in catalogs, adds them with the least privilege that works, and pins
// the tools that the user allowed.
package plugin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"ccp/clients/all"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/httpx"
	"ccp/pkg/base/ui"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/home/plugins"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/mcp/signin"
	"ccp/pkg/policy/pin"
)

// A Manager adds and removes one user's servers.
type Manager struct {
	rollout.Machine
	Dialer  mcpconn.Dialer
	SignIns *signin.Store
	User    *ui.Console
	Browser signin.User
	Show    func([]pin.Change) // before the user is asked to accept them
	NoProbe bool               // start no agent program
}

func (m *Manager) store() plugins.Store { return plugins.Store{Home: m.Home} }

// gateDialer connects as a gate would.
func (m *Manager) gateDialer() mcpconn.Dialer {
	return mcpconn.Dialer{Env: m.Dialer.Env, Transport: all.GateTransport(m.Dialer.Env, m.Dialer.Transport)}
}

func notAdded(name string) error {
	return fault.Usage.Errorf("no server named %s was added", name).Hint("'ccp status' lists those that were")
}

// A Request is what the user asks to add: the server at URL, or else a catalog's plugin.
type Request struct {
	Login
	Auth     plugins.Auth // with URL; if empty, the server is asked
	Catalogs []string     // if none, the one that it was added from, or else the configured ones
}

// Resolve returns the record that adding would start from.
func (m *Manager) Resolve(ctx context.Context, q Request) (plugins.Record, error) {
	if q.Token && q.Auth == "" {
		q.Auth = plugins.Token
	}
	switch err := q.check(); {
	case IsURL(q.Name):
		return plugins.Record{}, fault.Usage.Errorf("a URL is not a name").Hint("run 'ccp mcp add NAME --url URL'")
	case err != nil:
		return plugins.Record{}, err
	case q.Token && q.Auth != plugins.Token || q.namesOAuth() && q.Auth != "" && q.Auth != plugins.OAuth:
		return plugins.Record{}, fault.Usage.Errorf("--auth %s does not go with the other flags of the sign-in", q.Auth)
	case q.URL != "" && len(q.Catalogs) > 0:
		return plugins.Record{}, fault.Usage.Errorf("give either --url or --catalog")
	case q.URL != "":
		return q.direct()
	case q.Auth != "":
		return plugins.Record{}, fault.Usage.Errorf(
			"--auth and --token go with --url; a catalog says how to sign in to its plugins")
	}
	old, _ := m.store().Get(q.Name) // adding reports a damaged one
	if old != nil && len(q.Catalogs) == 0 {
		if old.Catalog == "" {
			q.URL, q.Auth = old.URL, old.Auth
			return q.direct()
		}
		q.Catalogs = []string{old.Catalog}
	}
	listing, err := m.list(ctx, q.Catalogs, "pass --catalog URL or --url URL")
	if err != nil {
		return plugins.Record{}, err
	}
	p, err := listing.Find(q.Name)
	if err != nil {
		return plugins.Record{}, err
	}
	r, err := p.Record(q.Write)
	if err != nil {
		return r, err
	}
	return r, q.limitTo(&r)
}

// direct returns the record of a server that no catalog lists.
func (q Request) direct() (plugins.Record, error) {
	r := plugins.Record{Name: q.Name, URL: strings.TrimSpace(q.URL), Auth: q.Auth, Write: q.Write}
	if !slices.Contains([]plugins.Auth{"", plugins.OAuth, plugins.Token, plugins.NoAuth}, r.Auth) {
		return r, fault.Usage.Errorf("--auth must be oauth, token or none")
	}
	_, err := httpx.ParseSecureURL("--url", r.URL)
	return r, cmp.Or(plugins.CheckName(r.Name), err)
}

// Search returns the plugins of the given catalogs, or of the configured ones, that mention every word,
// and how many there are in all. It needs only m's Dialer and User.
func (m *Manager) Search(ctx context.Context, sources, words []string) (found []Plugin, total int, err error) {
	const maxWarnings = 10
	listing, err := m.list(ctx, sources, "give its URL, starting with https://")
	for i, skipped := range listing.Skipped {
		if i == maxWarnings {
			m.User.Warnf("and %d more are left out", len(listing.Skipped)-i)
			break
		}
		m.User.Warnf("%s", fault.Describe(skipped))
	}
	found = slices.DeleteFunc(append([]Plugin{}, listing.Plugins...), func(p Plugin) bool { return !p.Matches(words) })
	return found, len(listing.Plugins), err
}

func (m *Manager) list(ctx context.Context, sources []string, otherWay string) (listing Listing, err error) {
	if len(sources) == 0 {
		sources, err = configuredCatalogs(m.Dialer.Env, otherWay)
		if err != nil {
			return Listing{}, err
		}
	}
	listing, err = Fetch(ctx, m.gateDialer().Transport, sources)
	for _, err := range listing.Unreadable {
		m.User.Warnf("%s", fault.Describe(err))
	}
	return listing, err
}
