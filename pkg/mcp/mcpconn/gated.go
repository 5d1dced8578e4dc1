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
	var options mcp.ClientOptions
	if g.Ask != nil {
		options.ElicitationHandler = g.elicit
	}
	if g.Serve == nil {
		return d.open(ctx, t, options, "")
	}
	ctx, cancel := context.WithCancel(ctx)
	in, requests := io.Pipe()
	replies, out := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		err := g.Serve(ctx, in, out)
		_ = in.CloseWithError(err)
		_ = out.CloseWithError(err)
	}()
	c := &Conn{target: t, life: ctx, cancel: func() {
		cancel()
		<-done // The gate has the server's process to end.
	}}
	return c.handshake(ctx, &mcp.IOTransport{Reader: replies, Writer: requests}, options, "")
}

// elicit fills in a form whose one field is a boolean, and declines any other.
func (g Gated) elicit(ctx context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
	var form struct {
		Properties map[string]struct{ Type string }
	}
	data, _ := json.Marshal(r.Params.RequestedSchema) // It came from JSON.
	_ = json.Unmarshal(data, &form)
	for name, field := range form.Properties {
		if len(form.Properties) != 1 || field.Type != "boolean" {
			break
		}
		if g.Ask(ctx, r.Params.Message) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{name: true}}, nil
		}
	}
	return &mcp.ElicitResult{Action: "decline"}, nil
}
