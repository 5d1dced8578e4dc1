package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ccp/clients"
	"ccp/pkg/fault"
	"ccp/pkg/plugin"
	"ccp/pkg/secret"
	"ccp/pkg/signin"
)

type loginOptions struct {
	signin.Request
	clients            []string
	profile, secretEnv string
	token, noBrowser   bool
}

func (a *app) mcpLoginCommand() *cobra.Command {
	var o loginOptions
	cmd := &cobra.Command{
		Use:   "login NAME",
		Short: "Sign in to a gated server, once for all your agents",
		Long: `Sign in to a server that is behind the gate, with OAuth or a static token. One sign-in serves
every agent, running ones too, and no config holds its token. Over SSH, open the printed
address anywhere, and paste back the address that the browser ends at.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.Name = args[0]
			return a.mcpLogin(cmd.Context(), o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.URL, "url", "", "the server's `URL`, if no entry or earlier sign-in gives it")
	flags.StringArrayVar(&o.More, "scope", nil, "also ask for `SCOPE`; repeatable")
	flags.BoolVar(&o.Write, "write", false, "also ask for the scopes that write")
	flags.BoolVar(&o.token, "token", false, "store a static token, from a hidden prompt or standard input")
	flags.BoolVar(&o.noBrowser, "no-browser", false, "only print the address to open")
	flags.DurationVar(&o.Timeout, "timeout", signin.DefaultTimeout, "how long to wait for the browser")
	flags.StringVar(&o.ClientID, "client-id", "", "the `ID` of a client that the issuer already knows")
	flags.StringVar(&o.secretEnv, "client-secret-env", "", "read that client's secret from the variable `VAR`")
	flags.StringVar(&o.ClientMetadataURL, "client-metadata-url", "", "the `URL` of a client ID metadata document, for issuers that take one")
	flags.IntVar(&o.Port, "port", 0, "the callback's `PORT` on 127.0.0.1 (default: any)")
	clientFlag(cmd, &o.clients, "take the URL from this agent's entry")
	flags.StringVar(&o.profile, "profile", "", "the Hermes or OpenClaw profile")
	return cmd
}

// browser returns the person at this console, for a sign-in.
func (a *app) browser() signin.User {
	return signin.User{
		Paste: a.ui.In,
		Note:  func(text string) { a.ui.Notef("%s", text) },
		Show: func(url string) {
			a.ui.Notef("To sign in, open this address:")
			_, _ = fmt.Fprintln(a.ui.Err, url) // as it is: masking could hit a random part
			a.ui.Notef("Waiting. If the browser is on another machine, paste here the address that it ends at.")
		},
	}
}

func (a *app) mcpLogin(ctx context.Context, o loginOptions) error {
	if err := a.checkLogin(&o); err != nil {
		return err
	}
	store, err := signin.Open(a.env, a.transport)
	if err != nil {
		return err
	}
	earlier, _ := store.Status(o.Name) // a damaged one is replaced
	record, _ := a.added(o.Name)       // and a damaged record is doctor's to report
	if record != nil {
		err = o.keepTo(record)
	} else if o.URL == "" {
		o.URL, err = a.loginURL(ctx, o, earlier.URL)
		o.token = o.token || earlier.Kind == signin.Token && earlier.URL == o.URL
	}
	if err != nil {
		return err
	}
	if o.token {
		return a.storeToken(ctx, store, o.Name, o.URL)
	}
	user := a.browser()
	user.NoBrowser = o.noBrowser
	granted, err := store.Login(ctx, o.Request, user)
	if err != nil {
		return err
	}
	a.ui.Result(granted)
	if len(granted.Unasked) > 0 {
		a.ui.Warnf("the issuer also granted %s, which ccp did not ask for", strings.Join(granted.Unasked, " "))
	}
	if len(granted.Missing) > 0 {
		a.ui.Warnf("the issuer did not grant %s, so some tools may be refused", strings.Join(granted.Missing, " "))
	}
	a.ui.Printf("Signed in to %s through %s. Scopes: %s.\n", o.Name, granted.Issuer, cmp.Or(strings.Join(granted.Scopes, " "), "the issuer's default"))
	return nil
}

// checkLogin refuses flags that cannot work, and reads the client's secret.
func (a *app) checkLogin(o *loginOptions) error {
	o.ClientSecret = secret.New(strings.TrimSpace(a.env.Get(o.secretEnv)))
	a.ui.Mask(o.ClientSecret)
	switch {
	case o.Name == "" || isURL(o.Name):
		return fault.Usage.Errorf("that is not a server's name").Hint("run 'ccp mcp login NAME --url URL'")
	case o.Timeout <= 0:
		return fault.Usage.Errorf("--timeout must be more than zero")
	case o.Port < 0 || o.Port > 65535:
		return fault.Usage.Errorf("--port must be from 1 to 65535")
	case o.secretEnv != "" && (o.ClientID == "" || o.ClientSecret.IsZero()):
		return fault.Usage.Errorf("--client-secret-env needs --client-id, and a variable that is set").Hint("give the variable's name, not its value")
	case o.ClientMetadataURL != "" && !strings.HasPrefix(o.ClientMetadataURL, "https://"):
		return fault.Usage.Errorf("--client-metadata-url must be an https URL")
	case o.token && (o.Write || o.More != nil || o.ClientID != "" || o.ClientMetadataURL != ""):
		return fault.Usage.Errorf("--token does not go with OAuth's scopes or clients")
	}
	if o.secretEnv != "" {
		a.env = a.env.Without(o.secretEnv) // the browser is a child
	}
	return nil
}

// keepTo holds a login to what the user agreed to when adding the server.
func (o *loginOptions) keepTo(r *plugin.Record) error {
	wider := o.Write && !r.Write || r.Catalog != "" && slices.ContainsFunc(o.More, func(s string) bool { return !slices.Contains(r.Scopes, s) })
	switch {
	case o.URL != "" && o.URL != r.URL:
		return fault.Usage.Errorf("%s was added with another URL", r.Name).Hint("leave out --url, or run 'ccp mcp remove %s' first", r.Name)
	case wider:
		return fault.Usage.Errorf("that is more than %s was added with", r.Name).Hint("'ccp mcp add %s --write' asks for all that it advertises", r.Name)
	}
	o.URL, o.Resource, o.Write, o.token = r.URL, r.Resource, r.Write, o.token || r.Auth == plugin.Token
	if r.Catalog != "" {
		o.Scopes = append([]string{}, r.Scopes...)
	} else {
		o.More = append(o.More, r.Scopes...)
	}
	return nil
}

// loginURL finds the URL that the agents' gates use under a name. signedIn is
// that of the stored sign-in, if any.
func (a *app) loginURL(ctx context.Context, o loginOptions, signedIn string) (string, error) {
	agents, err := a.agents(o.clients, o.profile)
	if err != nil {
		return "", err
	}
	var urls []string
	hint := "add it with 'ccp mcp add', or pass --url"
	for _, agent := range agents {
		for _, found := range agent.Inspect(agent).Servers {
			if g, gated := found.Gate(); gated && g.Name == o.Name && g.Upstream.URL != "" && !slices.Contains(urls, g.Upstream.URL) {
				urls = append(urls, g.Upstream.URL)
			} else if found.Name == o.Name && found.URL != "" {
				hint = "its entry does not run the gate, so the agent signs in by itself; 'ccp mcp add NAME --url URL' changes that"
			}
		}
	}
	switch {
	case signedIn != "" && (len(urls) == 0 || slices.Contains(urls, signedIn)):
		return signedIn, nil
	case len(urls) == 0:
		return "", fault.Usage.Errorf("no gated server with a URL is named %s", o.Name).Hint("%s", hint)
	case len(urls) > 1:
		return "", fault.Usage.Errorf("%s is a different server in different agents", o.Name).Hint("pass --client or --url")
	case signedIn != "":
		return urls[0], a.ui.Confirm(ctx, "%s is now at %s. Replace the sign-in to %s?", o.Name, urls[0], signedIn)
	}
	return urls[0], nil
}

func (a *app) storeToken(ctx context.Context, store *signin.Store, name, url string) error {
	token, err := a.ui.Secret(ctx, "Token for "+name+" at "+url)
	if err != nil {
		return err
	}
	if err := store.SetToken(ctx, name, url, token); err != nil {
		return err
	}
	status, err := store.Status(name)
	a.ui.Result(status)
	a.ui.Printf("Stored the token of %s.\n", name)
	return err
}

// signInGate gives a gate's upstream its stored sign-in, unless the entry brings
// credentials of its own. The gate calls settle before it exits.
func (a *app) signInGate(args *clients.GateArgs) (settle func()) {
	up := &args.Upstream
	store, err := signin.Open(a.env, a.transport)
	if _, own := up.Headers["Authorization"]; err != nil || own || up.URL == "" {
		return func() {} // with no CCP_HOME, loading the policy says so
	}
	if len(up.Headers) > 0 {
		if status, _ := store.Status(args.Name); status.URL != up.URL {
			return func() {}
		}
	}
	auth := store.Authorizer(args.Name, up.URL)
	up.Auth = auth
	return auth.Settle
}
