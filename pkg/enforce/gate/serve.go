package gate

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/enforce"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/mcp/signin"
)

// Serve runs a gate as the whole process, on the console's streams. The server gets
// the credentials that args name, or else its stored sign-in.
func Serve(ctx context.Context, args clients.GateArgs, dialer mcpconn.Dialer, console *ui.Console) (err error) {
	if err := enforce.CheckGateNeeds(dialer.Env, args); err != nil {
		return err
	}
	unfilled := clients.UnfilledVariables(dialer.Env)
	dialer.Env = dialer.Env.Without(unfilled...)
	for _, name := range unfilled {
		_ = os.Unsetenv(name) // The standard library reads the proxy and the certificates from there.
	}
	dialer.Transport = all.GateTransport(dialer.Env, dialer.Transport)
	g := Gate{Name: args.Name, Upstream: args.Upstream, Dialer: dialer, Withhold: args.Withhold, Stderr: console.Err}
	if g.Upstream.Headers, err = args.Headers(dialer.Env); err != nil {
		return err
	}
	console.Mask(g.Upstream.Secrets()...)
	if store, err := signin.Open(dialer.Env, dialer.Transport); err == nil { // with no CCP_HOME, each denial says so
		settle := store.Attach(g.Name, &g.Upstream)
		defer settle()
	}
	var warning sync.Mutex
	g.Warn = func(err error) {
		warning.Lock()
		defer warning.Unlock()
		console.Notef("ccp gate %s: %v", args.Name, fault.Describe(err))
	}
	// A closed stdout must be an error, not a death that leaves the server running.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	in, undo := Tune(console.In)
	defer undo()
	return g.Run(ctx, in, console.Out)
}
