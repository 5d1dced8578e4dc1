package mcpconn

import (
	"context"
	"io"
	"time"

	"ccp/pkg/base/rawjson"
	"ccp/pkg/mcp/wire"
)

// A Pipe carries a client's messages to a server as they are. It never repeats a
// request that may have changed something.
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
	// End says that a stdio server is gone. If it failed, exit says how.
	End(exit error)
}

// Pipe connects to t for as long as ctx lasts. A stdio server's stderr, and what
// it prints on stdout that is not MCP, go to stderr.
func (d Dialer) Pipe(ctx context.Context, t Target, to Receiver, stderr io.Writer) (Pipe, error) {
	if t.URL == "" {
		return d.stdioPipe(ctx, t, to, stderr)
	}
	return d.httpPipe(ctx, t, to, otherClient)
}

// exitGrace is how long a server gets at each step of being stopped.
const exitGrace = time.Second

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

// within reports whether done closes in time.
func within(done <-chan struct{}, limit time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}
