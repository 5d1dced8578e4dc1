package site

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/doctor"
	"ccp/pkg/enforce/manual"
	"ccp/pkg/home/installs"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/publisher/contract"
)

// A toolCaller reaches the validator and the deployer.
type toolCaller interface {
	// list returns the input schemas of a role's tools, by their names.
	list(ctx context.Context, role string) (map[string]json.RawMessage, error)
	// call calls a tool once, if the policy allows it.
	call(ctx context.Context, t tool, args json.RawMessage) reply
	// close ends the connections. A later request opens a new one.
	close()
}

// installedServers is the toolCaller that uses the entries in an agent's config.
type installedServers struct {
	Options
	agent   clients.Agent
	entries map[string]*clients.Found // by role
	conns   map[string]*mcpconn.Conn  // by role
}

// findServers finds the entries for the roles, all in the config of one agent.
func findServers(o Options, roles []string) (*installedServers, error) {
	ccpHome, err := o.Dialer.Env.CCPHome()
	if err != nil {
		return nil, err
	}
	records, err := installs.Store{Home: ccpHome}.All()
	if err != nil {
		o.UI.Warnf("%s", fault.Describe(err))
	}
	s := &installedServers{Options: o, entries: map[string]*clients.Found{}, conns: map[string]*mcpconn.Conn{}}
	for _, role := range roles {
		agent, entry, err := doctor.FindEntry(s.Agents, records, installs.ServerName(role))
		if err != nil {
			return nil, fault.CodeOf(err).Wrap(err).Hint("'ccp site' uses the servers that 'ccp install' sets up")
		}
		s.Agents, s.agent, s.entries[role] = []clients.Agent{agent}, agent, entry
		o.UI.Mask(entry.Secrets()...)
	}
	return s, nil
}

func (s *installedServers) deployerURL() string {
	entry := s.entries[contract.Deployer]
	if gate, ok := entry.Gate(); ok {
		return gate.Upstream.URL
	}
	return entry.URL
}

func (s *installedServers) close() {
	for _, conn := range s.conns {
		conn.Close()
	}
	clear(s.conns)
}

// connect returns a connection that is kept for the calls that follow.
func (s *installedServers) connect(ctx context.Context, role string) (*mcpconn.Conn, error) {
	if conn := s.conns[role]; conn != nil {
		return conn, nil
	}
	// The connection lives as long as its context, so only the handshake is timed.
	ctx, cancel := context.WithCancel(ctx)
	defer time.AfterFunc(s.Timeout, cancel).Stop()
	conn, err := s.Dialer.Open(ctx, s.entries[role].Target)
	if err != nil {
		return nil, fmt.Errorf("reach the %s: %w", role, err)
	}
	s.conns[role] = conn
	return conn, nil
}

func (s *installedServers) list(ctx context.Context, role string) (map[string]json.RawMessage, error) {
	conn, err := s.connect(ctx, role)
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
		schemas[tool.Name] = marshal(tool.InputSchema)
	}
	return schemas, nil
}

func (s *installedServers) call(ctx context.Context, t tool, args json.RawMessage) reply {
	entry := s.entries[t.role]
	gated, err := manual.Call{
		Dialer: s.Dialer, UI: s.UI, Agent: s.agent, Entry: entry.Server,
		Tool: t.name, Input: args, Confirmed: t.changesSite(),
	}.Admit(ctx)
	if err != nil {
		return reply{err: err, unsent: true}
	}
	timed, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	var conn *mcpconn.Conn
	if gated == nil {
		conn, err = s.connect(ctx, t.role)
	} else {
		conn, err = s.Dialer.OpenGated(timed, entry.Target, *gated)
	}
	if err != nil {
		return reply{err: err, unsent: true}
	}
	if gated != nil {
		defer conn.Close()
	}
	result, err := conn.Call(timed, t.name, args)
	if result != nil {
		return reply{body: resultBody(result), err: err, fromTool: err != nil}
	}
	s.close() // The connection may be broken.
	e, ok := errors.AsType[*mcpconn.Error](err)
	isRPCError := ok && e.Stage == mcpconn.Tool && e.Status == 0 && e.Said != ""
	// A gate reports a lost reply as a JSON-RPC error too, so one does not show that the site is unchanged.
	if isRPCError && !t.changesSite() {
		return reply{body: []byte(e.Said), err: err, fromTool: true}
	}
	return reply{err: err}
}

// resultBody returns a result's structured content, or else its text. Where the two
// say the same it takes the text, whose numbers and order of keys are untouched.
func resultBody(result *mcp.CallToolResult) []byte {
	text := []byte(mcpconn.Text(result))
	if result.StructuredContent == nil {
		return text
	}
	structured := marshal(result.StructuredContent)
	var a, b any
	err := errors.Join(json.Unmarshal(text, &a), json.Unmarshal(structured, &b))
	if err == nil && reflect.DeepEqual(a, b) {
		return text
	}
	return structured
}
