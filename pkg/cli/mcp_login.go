package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"ccp/clients/all"
	"ccp/pkg/base/ui"
	"ccp/pkg/mcp/signin"
	"ccp/pkg/plugin"
)

type loginOptions struct {
	plugin.Login
	clients   []string
	profile   string
	noBrowser bool
}

func mcpLoginCommand(a *app) *cobra.Command {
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
			return o.run(cmd.Context(), a)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.URL, "url", "", "the server's `URL`, if no entry or earlier sign-in gives it")
	signInFlags(cmd, &o.Login, &o.noBrowser)
	clientFlag(cmd, &o.clients, "take the URL from this agent's entry")
	flags.StringVar(&o.profile, "profile", "", "the "+all.WithProfiles()+" profile")
	return cmd
}

// signInFlags declares the flags that login and add share.
func signInFlags(cmd *cobra.Command, l *plugin.Login, noBrowser *bool) {
	flags := cmd.Flags()
	flags.StringArrayVar(&l.More, "scope", nil, "also ask for `SCOPE`; repeatable")
	flags.BoolVar(&l.Write, "write", false, "also ask for the scopes and tools that write")
	flags.BoolVar(&l.Token, "token", false, "store a static token, from a hidden prompt or standard input")
	flags.BoolVar(noBrowser, "no-browser", false, "only print the address to open")
	ui.DurationFlag(cmd, &l.Timeout, "timeout", signin.DefaultTimeout, "how long to wait for the browser")
	flags.StringVar(&l.ClientID, "client-id", "", "the `ID` of a client that the issuer already knows")
	flags.StringVar(&l.SecretEnv, "client-secret-env", "", "read that client's secret from the variable `VAR`")
	flags.StringVar(&l.ClientMetadataURL, "client-metadata-url", "",
		"the `URL` of a client ID metadata document, for issuers that take one")
	flags.IntVar(&l.Port, "port", 0, "the callback's `PORT` on 127.0.0.1 (default: any)")
	flags.StringVar(&l.CallbackHost, "callback-host", "",
		"the `HOST` in the redirect URI: 127.0.0.1 (the default) or localhost")
	flags.StringVar(&l.Issuer, "issuer", "", "accept only the issuer `URL`, even if its metadata is found elsewhere")
	flags.StringVar(&l.Audience, "audience", "", "ask for a token for `AUDIENCE`, the server's name at the issuer")
}

// browserUser returns the person at a console, for a sign-in.
func browserUser(c *ui.Console, printOnly bool) signin.User {
	return signin.User{
		NoBrowser: printOnly,
		Paste:     c.In,
		Note:      func(text string) { c.Notef("%s", text) },
		Show: func(url string) {
			c.Notef("To sign in, open this address:")
			_, _ = fmt.Fprintln(c.Err, url) // as it is: masking could hit a random part
			c.Notef("Waiting. If the browser is on another machine, paste here the address that it ends at.")
		},
	}
}

func (o loginOptions) run(ctx context.Context, a *app) error {
	m, err := openPlugins(a)
	if err != nil {
		return err
	}
	agents, err := a.agents(o.clients, o.profile)
	if err != nil {
		return err
	}
	m.Browser = browserUser(a.ui, o.noBrowser)
	result, err := m.Login(ctx, o.Login, agents)
	if err != nil {
		return err
	}
	a.ui.Result(result)
	if result.Kind == signin.Token {
		a.ui.Printf("Stored the token of %s.\n", o.Name)
		return nil
	}
	scopes := cmp.Or(strings.Join(result.Scopes, " "), "the issuer's default")
	a.ui.Printf("Signed in to %s through %s. Scopes: %s.\n", o.Name, result.Through, scopes)
	if result.RevokedEarlier {
		a.ui.Printf("The earlier sign-in is revoked.\n")
	}
	return nil
}
