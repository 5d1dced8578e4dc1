package mcpconn

import (
	"context"
	"encoding/json"
	"io"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A Gated is how to reach a gate.
type Gated struct {
	// Serve runs the gate in this process. If it is nil, the target's command is one.
	Serve func(ctx context.Context, in io.Reader, out io.Writer) error
	// Ask puts a question of yes or no to the user. It is nil if nobody can be asked.
	Ask func(ctx context.Context, question string) bool
}

// OpenGated is Open for a server behind a gate, which may ask before a call.
func (d Dialer) OpenGated(ctx context.Context, t Target, g Gated) (*Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	c := &Conn{target: t, cancel: cancel}
	var transport mcp.Transport
	var err error
	if g.Serve == nil {
		if transport, err = d.stdio(ctx, t); err != nil {
			cancel()
			return nil, err
		}
	} else {
		in, requests := io.Pipe()
		replies, out := io.Pipe()
		done := make(chan struct{})
		go func() {
			defer close(done)
			err := g.Serve(ctx, in, out)
			_, _ = in.CloseWithError(err), out.CloseWithError(err)
		}()
		c.cancel = func() { // the gate has the server's process to end
			cancel()
			<-done
		}
		transport = &mcp.IOTransport{Reader: replies, Writer: requests}
	}
	var options mcp.ClientOptions
	if g.Ask != nil {
		options.ElicitationHandler = g.elicit
	}
	if c.session, err = newClient(options).Connect(ctx, transport, nil); err != nil {
		defer c.cancel()
		return nil, c.explain(err, Protocol)
	}
	return c, nil
}

// elicit fills in a form whose one field is a boolean, and declines any other.
func (g Gated) elicit(ctx context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
	var form struct {
		Properties map[string]struct{ Type string }
	}
	data, _ := json.Marshal(r.Params.RequestedSchema) // it came from JSON
	_ = json.Unmarshal(data, &form)
	for name, field := range form.Properties {
		if len(form.Properties) == 1 && field.Type == "boolean" && g.Ask(ctx, r.Params.Message) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{name: true}}, nil
		}
	}
	return &mcp.ElicitResult{Action: "decline"}, nil
}
