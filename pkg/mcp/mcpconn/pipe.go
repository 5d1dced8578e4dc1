package mcpconn

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"ccp/pkg/base/rawjson"
	"ccp/pkg/mcp/wire"
)

// A Pipe carries another client's messages to a server as they are. Unlike a
// [Conn] it makes no handshake, and it never sends a request twice.
type Pipe interface {
	// Send passes m on without waiting for its answer. Any goroutine may call it.
	Send(m *wire.Message)
	// Close ends the connection, and the server's processes if it started them.
	Close()
}

// A Receiver takes what comes out of a [Pipe], from any goroutine.
type Receiver interface {
	// Receive takes a message from the server.
	Receive(m *wire.Message)
	// Fail says that the request with this id gets no answer or, with no id, that
	// some other message was lost. The error holds an [*Error].
	Fail(id rawjson.Value, err error)
	// End says that a stdio server is gone, and why if it failed.
	End(err error)
}

// Pipe connects to t for as long as ctx lasts. A stdio server's stderr, and what
// it prints on stdout that is not MCP, go to stderr.
func (d Dialer) Pipe(ctx context.Context, t Target, to Receiver, stderr io.Writer) (Pipe, error) {
	if t.URL != "" {
		return d.httpPipe(ctx, t, to)
	}
	cmd, err := d.command(ctx, t)
	if err != nil {
		return nil, err
	}
	// Not cmd.StdoutPipe, which Wait closes with the last answers unread.
	stdout, childOut, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = childOut.Close() }()
	p := &stdioPipe{target: t, to: to, cmd: cmd, ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = childOut, stderr
	if p.stdin, err = cmd.StdinPipe(); err == nil {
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

// exitGrace is how long a server gets at each step of being stopped.
const exitGrace = time.Second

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
	if err := p.out.Write(m); err != nil && m.IsRequest() {
		p.to.Fail(m.ID, p.target.fail(&Error{Stage: Network}, "the server's program no longer reads its input"))
	}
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

// refuse tells whoever waits for a server's message that it was not passed on.
func (t Target) refuse(p Pipe, to Receiver, m *wire.Message, why error) {
	err := t.fail(&Error{Stage: Protocol, Said: why.Error()}, "the server sent a message that ccp refuses")
	id := m.ID
	if m.Method != "" && m.Result == nil && m.Error == nil {
		if id != nil {
			go p.Send(wire.Failure(id, wire.InvalidRequest, err.Error()))
		}
		id = nil
	}
	to.Fail(id, err)
}

func (p *stdioPipe) wait(stdout io.Closer, drained <-chan struct{}) {
	err := p.cmd.Wait()
	_ = p.cmd.Cancel() // what it started must not outlive it
	within(drained, exitGrace)
	_ = stdout.Close()
	if err != nil && !p.signalled.Load() {
		p.to.End(p.target.fail(&Error{Stage: Protocol, Said: err.Error()}, "the server's program ended").
			Hint("read its messages above, then restart the server from the agent"))
	} else {
		p.to.End(nil)
	}
	close(p.ended)
}

func (p *stdioPipe) Close() {
	_ = p.stdin.Close()
	if within(p.ended, exitGrace) {
		return
	}
	p.signalled.Store(true)
	if p.cmd.Process.Signal(syscall.SIGTERM) != nil || !within(p.ended, exitGrace/2) {
		_ = p.cmd.Cancel()
		within(p.ended, 2*exitGrace)
	}
}

// within reports whether done closes in time.
func within(done <-chan struct{}, limit time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}
