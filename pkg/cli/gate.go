package cli

import (
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"ccp/clients"
	"ccp/pkg/fault"
	"ccp/pkg/gate"
	"ccp/pkg/secret"
)

func (a *app) gateCommand() *cobra.Command {
	var args clients.GateArgs
	cmd := &cobra.Command{
		Use:   "gate NAME (--url URL | -- COMMAND...)",
		Short: "Put the policy in front of an MCP server, as a stdio proxy",
		Long: `Put the policy in front of an MCP server. The gate speaks MCP on standard input and
output, hides denied tools, decides each call, and passes everything else on as it is.
NAME is the server's name in the policy.`,
		Args: func(cmd *cobra.Command, _ []string) error {
			a.ui.JSON = false // stdout carries only MCP
			return args.Positional(cmd.Flags())
		},
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if args.Upstream.Headers, err = a.gateHeaders(args); err != nil {
				return err
			}
			a.ui.Mask(args.Upstream.Secrets()...)
			// A closed stdout must be an error, not a death that leaves the server running.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
			defer stop()
			in, undo := gate.Tune(a.ui.In)
			defer undo()
			var warning sync.Mutex
			return gate.Gate{
				Name: args.Name, Upstream: args.Upstream, Dialer: a.dialer(), Load: a.guard, Stderr: a.ui.Err,
				Warn: func(err error) {
					warning.Lock()
					defer warning.Unlock()
					a.ui.Notef("ccp gate %s: %v", args.Name, err)
				},
			}.Run(ctx, in, a.ui.Out)
		},
	}
	args.Flags(cmd.Flags())
	a.homeFlag(cmd)
	return cmd
}

// gateHeaders reads the upstream's headers from their variables. Its errors quote
// no flag's value, which may be a credential put there by mistake.
func (a *app) gateHeaders(args clients.GateArgs) (map[string]secret.Value, error) {
	headers := map[string]secret.Value{}
	add := func(flag, name, prefix, variable string) error {
		name = http.CanonicalHeaderKey(name)
		value := strings.TrimSpace(a.env.Get(variable))
		if _, twice := headers[name]; twice {
			return fault.Usage.Errorf("the header %s is given twice", name)
		}
		if value == "" {
			return fault.Usage.Errorf("the variable that %s names for %s is empty or not set", flag, name).
				Hint("give the variable's name, not its value, and have the agent's entry pass that variable to the gate")
		}
		headers[name] = secret.New(prefix + strings.TrimPrefix(value, prefix))
		return nil
	}
	if args.BearerEnv != "" {
		if err := add("--bearer-env", "Authorization", "Bearer ", args.BearerEnv); err != nil {
			return nil, err
		}
	}
	for _, pair := range args.HeaderEnv {
		name, variable, ok := strings.Cut(pair, "=")
		if !ok || strings.ContainsAny(name, ": ") {
			return nil, fault.Usage.Errorf("--header-env takes NAME=VAR").Hint("for example, --header-env X-Api-Key=CRM_KEY")
		}
		if err := add("--header-env", name, "", variable); err != nil {
			return nil, err
		}
	}
	return headers, nil
}
