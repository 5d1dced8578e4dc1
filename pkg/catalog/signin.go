package catalog

import (
	"context"
	"errors"
	"strings"

	"ccp/pkg/fault"
	"ccp/pkg/mcpconn"
	"ccp/pkg/pin"
	"ccp/pkg/plugin"
	"ccp/pkg/signin"
)

func (m *Manager) discover(ctx context.Context, url string) (plugin.Auth, error) {
	kind, err := signin.Discover(ctx, m.Dialer.Transport, url)
	return plugin.Auth(kind), err
}

func (m *Manager) signedIn(name string) bool {
	_, err := m.SignIns.Status(name)
	return !errors.Is(err, signin.ErrNone)
}

func (m *Manager) signIn(ctx context.Context, r plugin.Record) error {
	if r.Auth == plugin.Token {
		token, err := m.User.Secret(ctx, "Paste the token for "+r.Name+" (it stays hidden)")
		if err != nil {
			return err
		}
		if token.IsZero() {
			return fault.Usage.Errorf("%s needs a token, and none was given", r.Name).Hint("paste it at the prompt, or pipe it in")
		}
		return m.SignIns.SetToken(ctx, r.Name, r.URL, token)
	}
	granted, err := m.SignIns.Login(ctx, signin.Request{Name: r.Name, URL: r.URL, Scopes: r.Scopes, Write: r.Write, Resource: r.Resource}, m.Browser)
	if len(granted.Unasked) > 0 {
		m.User.Warnf("the issuer also granted %s, which ccp did not ask for", strings.Join(granted.Unasked, " "))
	}
	if len(granted.Missing) > 0 {
		m.User.Warnf("the issuer did not grant %s, so some tools will be refused", strings.Join(granted.Missing, " "))
	}
	return err
}

// read returns what a server offers to its signed-in user.
func (m *Manager) read(ctx context.Context, name, url string) (pin.Definitions, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	auth := m.SignIns.Authorizer(name, url)
	defer auth.Settle()
	offer, err := m.Dialer.Offer(ctx, mcpconn.Target{URL: url, Auth: auth})
	if err != nil {
		return pin.Definitions{}, err
	}
	d, err := pin.Read(offer.Instructions, offer.Tools)
	if err != nil {
		return d, fault.Refused.Wrap(err).Hint("tell the server's operator")
	}
	return d, nil
}
