package site

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/publisher/site/flow"
)

// Servers reaches the validator and the deployer.
type Servers struct {
	Dialer  mcpconn.Dialer
	Targets map[string]mcpconn.Target // by role
	Timeout time.Duration             // of one request
	// Admit applies the policy to a call, or returns the gate that will.
	Admit func(context.Context, flow.Call) (*mcpconn.Gated, error)

	open map[string]*mcpconn.Conn // by role
}

func (s *Servers) close() {
	for _, conn := range s.open {
		conn.Close()
	}
	s.open = nil
}

// conn keeps a connection for the calls that follow.
func (s *Servers) conn(ctx context.Context, role string) (*mcpconn.Conn, error) {
	if conn := s.open[role]; conn != nil {
		return conn, nil
	}
	// The connection lives as long as its context, so only the handshake is timed.
	ctx, cancel := context.WithCancel(ctx)
	defer time.AfterFunc(s.Timeout, cancel).Stop()
	conn, err := s.Dialer.Open(ctx, s.Targets[role])
	if err != nil {
		return nil, fmt.Errorf("reach the %s: %w", role, err)
	}
	if s.open == nil {
		s.open = map[string]*mcpconn.Conn{}
	}
	s.open[role] = conn
	return conn, nil
}

func (s *Servers) list(ctx context.Context, role string) (map[string]json.RawMessage, error) {
	conn, err := s.conn(ctx, role)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	tools, err := conn.Tools(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the %s's tools: %w", role, err)
	}
	schemas := map[string]json.RawMessage{}
	for _, tool := range tools {
		schemas[tool.Name], _ = json.Marshal(tool.InputSchema) // it came from JSON
	}
	return schemas, nil
}

func (s *Servers) call(ctx context.Context, c flow.Call) flow.Reply {
	gated, err := s.Admit(ctx, c)
	if err != nil {
		return flow.Reply{Err: err, Unsent: true}
	}
	timed, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	var conn *mcpconn.Conn
	if gated == nil {
		conn, err = s.conn(ctx, c.Role)
	} else if conn, err = s.Dialer.OpenGated(timed, s.Targets[c.Role], *gated); err == nil {
		defer conn.Close()
	}
	if err != nil {
		return flow.Reply{Err: err, Unsent: true}
	}
	result, err := conn.Call(timed, c.Tool, c.Args)
	if result != nil {
		return flow.Reply{Body: []byte(body(result)), Err: err, Refused: err != nil}
	}
	s.close() // the session may be broken
	if e, ok := errors.AsType[*mcpconn.Error](err); ok && e.Stage == mcpconn.Tool && e.Status == 0 && e.Said != "" && !c.Confirmed {
		// A JSON-RPC error. After a call that acts, it may be a gate's word for a lost reply.
		return flow.Reply{Body: []byte(e.Said), Err: err, Refused: true}
	}
	return flow.Reply{Err: err}
}

// body returns a result's structured content, or else its text. Where the two say
// the same it takes the text, whose numbers and order of keys are untouched.
func body(result *mcp.CallToolResult) string {
	text := mcpconn.Text(result)
	if result.StructuredContent == nil {
		return text
	}
	data, _ := json.Marshal(result.StructuredContent) // it came from JSON
	var fromText, structured any
	if errors.Join(json.Unmarshal([]byte(text), &fromText), json.Unmarshal(data, &structured)) == nil && reflect.DeepEqual(fromText, structured) {
		return text
	}
	return string(data)
}
