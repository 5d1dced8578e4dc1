package plugin

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/secret"
	"ccp/pkg/govern/serverlist"
	"ccp/pkg/home/plugins"
	"ccp/pkg/mcp/signin"
)

// A Login is a sign-in that the user asks for.
type Login struct {
	signin.Request
	Token bool // ask for a static token, in place of OAuth
	// SecretEnv is the variable that holds the secret of the client.
	SecretEnv string
}

// namesOAuth reports whether the user gave something that only an OAuth sign-in uses.
func (l *Login) namesOAuth() bool {
	return l.More != nil || l.SecretEnv != "" || l.Options != signin.Options{}
}

// check refuses a login whose flags cannot work.
func (l *Login) check() error {
	switch {
	case l.Name == "" || IsURL(l.Name):
		return fault.Usage.Errorf("that is not a server's name").Hint("run 'ccp mcp login NAME --url URL'")
	case l.Timeout <= 0:
		return fault.Usage.Errorf("--timeout must be more than zero")
	case l.ClientMetadataURL != "" && !strings.HasPrefix(l.ClientMetadataURL, "https://"):
		return fault.Usage.Errorf("--client-metadata-url must be an https URL")
	case l.Token && (l.Write || l.namesOAuth()):
		return fault.Usage.Errorf("--token does not go with OAuth's scopes or clients")
	}
	return l.Check()
}

// Login signs in to an added server as it was added, or else to the server that
// the agents' gates know by that name.
func (m *Manager) Login(ctx context.Context, l Login, agents []clients.Agent) (signin.Result, error) {
	err := l.check()
	if err != nil {
		return signin.Result{}, err
	}
	earlier, _ := m.SignIns.Status(l.Name) // a damaged one is replaced
	record, _ := m.store().Get(l.Name)     // and a damaged record is doctor's to report
	if record != nil {
		err = l.limitTo(record)
	} else if l.URL == "" {
		l.URL, err = m.gatedURL(ctx, l.Name, earlier.URL, agents)
		l.Token = l.Token || earlier.Kind == signin.Token && earlier.URL == l.URL
	}
	if err != nil {
		return signin.Result{}, err
	}
	if !l.Token {
		l.takeDefaults(m.ListedOAuth(l.Name, l.URL))
	}
	return m.signIn(ctx, l)
}

// takeDefaults fills in what the admin stated and the user's flags do not.
func (l *Login) takeDefaults(listed serverlist.OAuth) {
	l.Listed, l.Issuer, l.Audience = listed.Scopes, cmp.Or(l.Issuer, listed.Issuer), cmp.Or(l.Audience, listed.Audience)
	if l.ClientMetadataURL != "" || l.ClientID != "" && l.ClientID != listed.ClientID {
		return // The rest belongs to the admin's client.
	}
	l.ClientID, l.SecretEnv = listed.ClientID, cmp.Or(l.SecretEnv, listed.ClientSecretEnv)
	l.CallbackHost, l.Port = cmp.Or(l.CallbackHost, listed.CallbackHost), cmp.Or(l.Port, listed.Port)
}

// limitTo limits a login to what the user agreed to when adding the server.
func (l *Login) limitTo(r *plugins.Record) error {
	switch {
	case l.URL != "" && l.URL != r.URL:
		return fault.Usage.Errorf("%s was added with another URL", r.Name).
			Hint("leave out --url, or run 'ccp mcp remove %s' first", r.Name)
	case l.Write && !r.Write || r.Catalog != "" && len(beyond(l.More, r.Scopes)) > 0:
		return fault.Usage.Errorf("that is more than %s was added with", r.Name).
			Hint("'ccp mcp add %s --write' asks for all that it advertises", r.Name)
	}
	l.URL, l.Resource, l.Write, l.Token = r.URL, r.Resource, r.Write, l.Token || r.Auth == plugins.Token
	if r.Catalog != "" {
		l.Scopes = append([]string{}, r.Scopes...)
	}
	return nil
}

// gatedURL finds the URL that the agents' gates use under a name. signedIn is
// that of the stored sign-in, if any.
func (m *Manager) gatedURL(ctx context.Context, name, signedIn string, agents []clients.Agent) (string, error) {
	var urls []string
	hint := "add it with 'ccp mcp add', or pass --url"
	for _, agent := range agents {
		for _, found := range agent.Inspect(agent).Servers {
			g, gated := found.Gate()
			if gated && g.Name == name && g.Upstream.URL != "" && !slices.Contains(urls, g.Upstream.URL) {
				urls = append(urls, g.Upstream.URL)
			} else if found.Name == name && found.URL != "" {
				step := "run 'ccp mcp add NAME --url URL'"
				if inProject(found) {
					step = removalStep(agent, found) + ", then " + step
				}
				hint = "its entry does not run the gate, so the agent signs in by itself; to change that, " + step
			}
		}
	}
	switch {
	case signedIn != "" && (len(urls) == 0 || slices.Contains(urls, signedIn)):
		return signedIn, nil
	case len(urls) == 0:
		return "", fault.Usage.Errorf("no gated server with a URL is named %s", name).Hint("%s", hint)
	case len(urls) > 1:
		return "", fault.Usage.Errorf("%s is a different server in different agents", name).
			Hint("pass --client or --url")
	case signedIn != "":
		return urls[0], m.User.Confirm(ctx, "%s is now at %s. Replace the sign-in to %s?", name, urls[0], signedIn)
	}
	return urls[0], nil
}

func (m *Manager) signedIn(name string) bool {
	_, err := m.SignIns.Status(name)
	return !errors.Is(err, signin.ErrNone)
}

func (m *Manager) signIn(ctx context.Context, l Login) (signin.Result, error) {
	if l.Token {
		result, err := m.storeToken(ctx, l.Name, l.URL)
		m.noteUnrevoked(result)
		return result, err
	}
	browser := m.Browser
	if l.SecretEnv != "" {
		l.ClientSecret = secret.New(strings.TrimSpace(m.Dialer.Env.Get(l.SecretEnv)))
		if l.ClientID == "" || l.ClientSecret.IsZero() {
			return signin.Result{}, noSecret(l.SecretEnv, m.ListedOAuth(l.Name, l.URL))
		}
		m.User.Mask(l.ClientSecret)
		browser.Withhold = l.SecretEnv
	}
	result, err := m.SignIns.Login(ctx, l.Request, browser)
	m.noteUnrevoked(result)
	if len(result.Unasked) > 0 {
		m.User.Warnf("the issuer added the scopes %s, which ccp did not ask for", strings.Join(result.Unasked, " "))
	}
	if len(result.Missing) > 0 {
		m.User.Warnf("the issuer left out the scopes %s, so some tools may be refused",
			strings.Join(result.Missing, " "))
	}
	return result, err
}

func (m *Manager) noteUnrevoked(result signin.Result) {
	if result.UnrevokedEarlier {
		m.User.Notef("The earlier sign-in is deleted but not revoked: that could end another sign-in, or its " +
			"issuer did not do it. It lasts until it expires or you revoke it at its issuer.")
	}
}

// noSecret quotes only the admin's variable, as a flag may hold the secret by mistake.
func noSecret(variable string, listed serverlist.OAuth) error {
	if variable == listed.ClientSecretEnv {
		return fault.Usage.Errorf("this sign-in needs the client's secret in %s, which is not set", variable).
			Hint("ask your admin for it, set the variable, and run this again")
	}
	return fault.Usage.Errorf("--client-secret-env needs --client-id, and a variable that is set").
		Hint("give the variable's name, not its value")
}

func (m *Manager) storeToken(ctx context.Context, name, url string) (signin.Result, error) {
	address, _, _ := strings.Cut(url, "?") // a query may hold a key
	token, err := m.User.Secret(ctx, "Token for "+name+" at "+address)
	if err != nil {
		return signin.Result{}, err
	}
	if token.IsZero() {
		return signin.Result{}, fault.Usage.Errorf("%s needs a token, and none was given", name).
			Hint("paste it at the prompt, or pipe it in")
	}
	return m.SignIns.SetToken(ctx, name, url, token)
}
