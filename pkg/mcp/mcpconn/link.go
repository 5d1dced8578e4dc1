package mcpconn

import (
	"context"
	"encoding/json"
	"net"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/pkg/base/host"
	"ccp/pkg/base/rawjson"
	"ccp/pkg/mcp/wire"
)

// A link is ccp's own end of a [Pipe]. It is that pipe's [Receiver], and both the
// transport and the connection of the SDK's session.
type link struct {
	target Target
	pipe   Pipe
	env    host.Env   // of a stdio server
	output outputTail // of a stdio server
	events chan event
	life   context.Context // Its cause says why the connection ended.
	end    context.CancelCauseFunc
}

// An event is a message from the server, or the failure of the request with this id.
type event struct {
	id      rawjson.Value
	message *wire.Message
	err     error
}

func (d Dialer) link(ctx context.Context, t Target) (_ *link, err error) {
	l := &link{target: t, env: d.ProgramEnv(t), events: make(chan event)}
	l.life, l.end = context.WithCancelCause(ctx)
	if t.URL == "" {
		l.pipe, err = d.stdioPipe(ctx, t, l, &l.output)
	} else {
		l.pipe, err = d.httpPipe(ctx, t, l, ownClient)
	}
	if err != nil {
		l.end(err)
		return nil, err
	}
	return l, nil
}

func (l *link) push(e event) {
	if l.life.Err() != nil {
		return
	}
	select {
	case l.events <- e:
	case <-l.life.Done():
	}
}

// next waits for an event. It fails once the connection or ctx has ended.
func (l *link) next(ctx context.Context) (event, error) {
	select {
	case e := <-l.events:
		return e, nil
	case <-l.life.Done():
		return event{}, context.Cause(l.life)
	case <-ctx.Done():
		return event{}, ctx.Err()
	}
}

func (l *link) Receive(m *wire.Message) { l.push(event{id: m.ID, message: m}) }

func (l *link) Fail(id rawjson.Value, err error) {
	if id != nil {
		l.push(event{id: id, err: err})
	}
}

func (l *link) End(exit error) {
	status := "exit status 0"
	if exit != nil {
		status = exit.Error()
	}
	failure := &Error{Stage: Protocol, Said: l.lastWords()}
	step := "correct what its last words name, or run the entry's command in a terminal"
	if failure.Said == "" {
		step = "run the entry's command in a terminal to see why"
	}
	l.end(l.target.fail(failure, "the server's program ended: %s", status).Hint("%s", step))
}

// lastWords returns the end of what a stdio server has printed.
func (l *link) lastWords() string {
	if l == nil {
		return ""
	}
	return l.output.lastWords(append(l.target.Secrets(), secretVariables(l.env)...))
}

func (l *link) Connect(context.Context) (mcp.Connection, error) { return l, nil }

func (l *link) SessionID() string { return "" }

// Read gives the SDK a failed request as a response that holds the failure, so
// that the caller gets it with its stage and hints.
func (l *link) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		e, err := l.next(ctx)
		if err != nil {
			return nil, err
		}
		if e.err == nil {
			m, err := jsonrpc.DecodeMessage(e.message.Raw)
			if err == nil {
				return m, nil
			}
			if e.id == nil || e.message.IsRequest() {
				continue // No request of ccp's waits for it.
			}
			e.err = l.target.notMCP(err)
		}
		var raw any
		_ = json.Unmarshal(e.id, &raw) // An id that cannot be read matches no request.
		id, err := jsonrpc.MakeID(raw)
		return &jsonrpc.Response{ID: id, Error: e.err}, err
	}
}

func (l *link) Write(ctx context.Context, m jsonrpc.Message) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	data, err := jsonrpc.EncodeMessage(m)
	if err == nil {
		l.pipe.Send(wire.New(data))
	}
	return err
}

func (l *link) Close() error {
	l.end(net.ErrClosed)
	l.pipe.Close()
	return nil
}
