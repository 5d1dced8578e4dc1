package command

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/url"

	"github.com/spf13/cobra"

	"ccp/pkg/fault"
	"ccp/pkg/frost"
)

// proxiedAddress is where to listen when a reverse proxy answers at the URL.
const proxiedAddress = "127.0.0.1:8440"

func (a *app) serveCommand() *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Answer hosts until interrupted",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context(), listen) },
	}
	cmd.Flags().StringVar(&listen, "listen", "", "listen on `ADDR`, as HOST:PORT; port 0 picks a free one (default: an http URL's own address, or "+proxiedAddress+")")
	return cmd
}

func (a *app) serve(ctx context.Context, listen string) error {
	a.ui.JSON = false // a server has no single result
	service, err := a.open(ctx)
	if err != nil {
		return err
	}
	defer service.Close()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cmp.Or(listen, defaultAddress(service.URL())))
	if _, malformed := errors.AsType[*net.AddrError](err); malformed {
		return fault.Usage.Wrap(err).Hint("--listen takes HOST:PORT, such as %s", proxiedAddress)
	} else if err != nil {
		return fault.Failed.Wrap(err).Hint("stop what is using that address, or choose another with --listen")
	}
	a.ui.Printf("Listening on http://%s\n", listener.Addr())
	if service.URL() != "http://"+listener.Addr().String() {
		a.ui.Notef("Invites send hosts to %s, which must lead here.", service.URL())
	}
	return service.Serve(ctx, listener, slog.New(slog.NewTextHandler(a.ui.Err, nil)))
}

// defaultAddress never exposes plain HTTP beyond this machine.
func defaultAddress(serverURL string) string {
	u, err := url.Parse(serverURL)
	if err != nil || u.Scheme != "http" || !frost.IsLoopback(u.Hostname()) {
		return proxiedAddress
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "80"))
}
