package mcpconn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/secret"
	"ccp/pkg/mcp/wire"
)

// ProgramEnv returns the variables and the folder that t's program gets.
func (d Dialer) ProgramEnv(t Target) host.Env {
	env := d.Env
	if t.Agent != nil {
		env = t.Agent.Env
	}
	for name, value := range t.Env {
		env = env.With(name + "=" + value.Reveal())
	}
	if t.Dir != "" {
		env.Dir = env.Abs(t.Dir)
	}
	return env
}

func (t Target) cannotStart(err error) error {
	if len(t.Command) > 0 && !secret.IsPath(t.Command[0]) { // It may be a whole line, which err repeats.
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err)
		}
	}
	return t.fail(&Error{Stage: Network, Said: err.Error()}, "the server's program cannot start").
		Hint("install it, or correct the entry's command")
}

// ProgramEnded returns the failure of a stdio server that has gone, for the exit
// that a [Receiver] was given.
func (t Target) ProgramEnded(exit error) *fault.Error {
	e := &Error{Stage: Protocol}
	if exit != nil {
		e.Said = exit.Error()
	}
	return t.fail(e, "the server's program ended")
}

func (d Dialer) stdioPipe(ctx context.Context, t Target, to Receiver, stderr io.Writer) (Pipe, error) {
	cmd, err := d.ProgramEnv(t).Command(ctx, t.Command...)
	if err != nil {
		return nil, t.cannotStart(err)
	}
	// Wait would close cmd.StdoutPipe with the last answers unread.
	stdout, childOut, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = childOut.Close() }()
	p := &stdioPipe{target: t, to: to, cmd: cmd, ended: make(chan struct{})}
	cmd.Stdout = childOut
	if stderr != io.Discard { // The null device needs no goroutine to copy to it.
		cmd.Stderr = stderr
	}
	p.stdin, err = cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		_ = stdout.Close()
		return nil, t.cannotStart(err)
	}
	p.out = wire.NewWriter(p.stdin)
	drained := make(chan struct{})
	go func() {
		p.read(stdout, stderr)
		close(drained)
		p.Close()
	}()
	go p.wait(stdout, drained)
	return p, nil
}

// A stdioPipe is a server's process.
type stdioPipe struct {
	target    Target
	to        Receiver
	cmd       *exec.Cmd
	stdin     io.WriteCloser
	out       *wire.Writer
	signalled atomic.Bool
	ended     chan struct{}
}

func (p *stdioPipe) Send(m *wire.Message) {
	err := p.out.Write(m)
	if err == nil || !m.IsRequest() {
		return
	}
	go func() {
		within(p.ended, exitGrace) // If the program has ended, its exit is the better explanation.
		p.to.Fail(m.ID, p.target.fail(&Error{Stage: Network}, "the server's program no longer reads its input"))
	}()
}

func (p *stdioPipe) read(stdout io.Reader, stderr io.Writer) {
	for in := wire.NewReader(stdout, wire.ParseReply); ; {
		switch m, err := in.Next(); {
		case m == nil:
			return
		case err == nil:
			p.to.Receive(m)
		case m.Raw != nil && !m.Raw.Is('{') && m.Raw.Items() == nil: // a banner or a log line
			_, _ = fmt.Fprintf(stderr, "%s\n", m.Raw)
		default:
			p.target.refuse(p, p.to, m, err)
		}
	}
}

func (p *stdioPipe) wait(stdout io.Closer, drained <-chan struct{}) {
	err := p.cmd.Wait()
	_ = p.cmd.Cancel() // What it started must not outlive it.
	within(drained, exitGrace)
	_ = stdout.Close()
	if p.signalled.Load() {
		err = nil
	}
	p.to.End(err)
	close(p.ended)
}

func (p *stdioPipe) Close() {
	_ = p.stdin.Close()
	if within(p.ended, exitGrace) {
		return
	}
	p.signalled.Store(true)
	err := p.cmd.Process.Signal(syscall.SIGTERM)
	if err != nil || !within(p.ended, exitGrace/2) {
		_ = p.cmd.Cancel()
		within(p.ended, 2*exitGrace)
	}
}
