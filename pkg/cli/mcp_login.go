package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"ccp/clients/all"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/secret"
	"ccp/pkg/mcp/signin"
	"ccp/pkg/plugin"
)

type loginOptions struct {
	plugin.Login
	clients            []string
	profile, secretEnv string
	noBrowser          bool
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
	flags.BoolVar(&o.Token, "token", false, "store a static token, from a hidden prompt or standard input")
	flags.BoolVar(&o.noBrowser, "no-browser", false, "only print the address to open")
	flags.DurationVar(&o.Timeout, "timeout", signin.DefaultTimeout, "how long to wait for the browser")
	flags.StringVar(&o.ClientID, "client-id", "", "the `ID` of a client that the issuer already knows")
	flags.StringVar(&o.secretEnv, "client-secret-env", "", "read that client's secret from the variable `VAR`")
	flags.StringVar(&o.ClientMetadataURL, "client-metadata-url", "", "the `URL` of a client ID metadata document, for issuers that take one")
	flags.IntVar(&o.Port, "port", 0, "the callback's `PORT` on 127.0.0.1 (default: any)")
	clientFlag(cmd, &o.clients, "take the URL from this agent's entry")
	flags.StringVar(&o.profile, "profile", "", "the "+all.WithProfiles()+" profile")
	return cmd
}

// browser returns the person at this console, for a sign-in.
func (a *app) browser(printOnly bool) signin.User {
	return signin.User{
		NoBrowser: printOnly,
		Paste:     a.ui.In,
		Note:      func(text string) { a.ui.Notef("%s", text) },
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
	m, err := a.plugins()
	if err != nil {
		return err
	}
	agents, err := a.agents(o.clients, o.profile)
	if err != nil {
		return err
	}
	m.Browser = a.browser(o.noBrowser)
	granted, err := m.Login(ctx, o.Login, agents)
	if err != nil {
		return err
	}
	if a.ui.Result(granted); granted.Kind == signin.Token {
		a.ui.Printf("Stored the token of %s.\n", o.Name)
		return nil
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
	case o.Token && (o.Write || o.More != nil || o.ClientID != "" || o.ClientMetadataURL != ""):
		return fault.Usage.Errorf("--token does not go with OAuth's scopes or clients")
	}
	if o.secretEnv != "" {
		a.env = a.env.Without(o.secretEnv) // the browser is a child
	}
	return nil
}
