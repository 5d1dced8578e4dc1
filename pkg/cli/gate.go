package cli

import (
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/enforce/gate"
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
			if args.Upstream.Headers, err = args.Headers(a.env); err != nil {
				return err
			}
			a.ui.Mask(args.Upstream.Secrets()...)
			defer a.signInGate(&args)()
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
					a.ui.Notef("ccp gate %s: %v", args.Name, strings.Join(append([]string{err.Error()}, fault.Hints(err)...), "; "))
				},
			}.Run(ctx, in, a.ui.Out)
		},
	}
	args.Flags(cmd.Flags())
	a.homeFlag(cmd)
	return cmd
}
