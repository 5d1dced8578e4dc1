package standin

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"

	"ccp/pkg/authority"
	"ccp/pkg/authority/command"
	"ccp/pkg/authority/server"
	"ccp/pkg/authority/store"
	"ccp/pkg/base/host"
	"ccp/pkg/base/ui"
)

// An Authority is the real ccpd, on a free port of 127.0.0.1.
type Authority struct {
	URL  string
	dir  string
	stop func()
}

// StartAuthority runs `ccpd init` for dir as the admin whose environment is env,
// writing what it prints to out, and serves it until Close.
func StartAuthority(env host.Env, dir string, out io.Writer) (*Authority, error) {
	return StartAuthorityWithTLS(env, dir, out, nil)
}

// StartAuthorityWithTLS is [StartAuthority] over https, unless config is nil.
func StartAuthorityWithTLS(env host.Env, dir string, out io.Writer, config *tls.Config) (*Authority, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	a := &Authority{URL: "http://" + listener.Addr().String(), dir: dir}
	if config != nil {
		a.URL, listener = "https://"+listener.Addr().String(), tls.NewListener(listener, config)
	}
	args := []string{"init", "--dir", dir, "--url", a.URL}
	if exit := command.Run(context.Background(), args, env, &ui.Console{Out: out, Err: out}); exit != 0 {
		_ = listener.Close()
		return nil, fmt.Errorf("ccpd init exited with %d", exit)
	}
	return a, a.serve(listener)
}

func (a *Authority) serve(listener net.Listener) error {
	service, err := authority.Open(context.Background(), store.Location{Dir: a.dir})
	if err != nil {
		_ = listener.Close()
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer service.Close()
		log := slog.New(slog.DiscardHandler)
		_ = server.Serve(ctx, service, server.Limits{}, listener, log) // its clients report a failure
	}()
	a.stop = func() {
		cancel()
		<-done
	}
	return nil
}

// Close stops the server. It may be called twice.
func (a *Authority) Close() { a.stop() }

// Restart serves the same folder on the same port again.
func (a *Authority) Restart() error {
	a.Close()
	listener, err := net.Listen("tcp", a.URL[len("http://"):])
	if err != nil {
		return err
	}
	return a.serve(listener)
}
