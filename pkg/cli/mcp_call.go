package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"ccp/clients"
	"ccp/pkg/enforce"
	"ccp/pkg/fault"
	"ccp/pkg/gate"
	"ccp/pkg/guard"
	"ccp/pkg/mcpconn"
	"ccp/pkg/policy"
	"ccp/pkg/splice"
)

const maxArguments = 16 << 20

func (a *app) mcpCallCommand() *cobra.Command {
	var o entryOptions
	var arguments string
	cmd := &cobra.Command{
		Use:   "call NAME TOOL [JSON]",
		Short: "Call a tool of an installed server, using its entry as written",
		Long: `Call a tool of an installed server, using its entry as written. The policy applies as it
does to an agent. JSON is an object of arguments, or - to read it from standard input.`,
		Args: cobra.RangeArgs(2, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			input, err := a.readArguments(cmp.Or(strings.Join(args[2:], ""), arguments))
			if err != nil {
				return err
			}
			return a.mcpCall(cmd.Context(), args[0], args[1], input, o)
		},
	}
	o.flags(cmd)
	cmd.Flags().StringVar(&arguments, "args", "", "the arguments as `JSON`, in place of the last word")
	return cmd
}

// readArguments returns a tool's arguments: one JSON object that reads only one way.
func (a *app) readArguments(text string) (json.RawMessage, error) {
	data := []byte(cmp.Or(text, "{}"))
	if text == "-" {
		var err error
		if data, err = io.ReadAll(io.LimitReader(a.ui.In, maxArguments+1)); err != nil {
			return nil, err
		}
	}
	if len(data) > maxArguments {
		return nil, fault.Usage.Errorf("the arguments are larger than the limit of %d MB", maxArguments>>20)
	}
	const hint = `give one JSON object, such as '{"projectName": "demo"}'`
	doc, err := splice.Parse(splice.JSON, data)
	if err != nil {
		return nil, fault.Usage.Errorf("the arguments are not JSON: %w", err).Hint(hint)
	}
	if duplicate := doc.Duplicate(); duplicate != nil {
		return nil, fault.Usage.Errorf("the arguments could be read two ways: %w", duplicate).Hint(hint)
	}
	object := strings.Trim(string(data), "\ufeff \t\r\n")
	if !strings.HasPrefix(object, "{") {
		return nil, fault.Usage.Errorf("the arguments are not an object").Hint(hint)
	}
	return json.RawMessage(object), nil
}

// admit applies the policy to a call, or returns the gate that will. That is the
// entry's own, or one in this process where a rule needs what only a gate does.
func (a *app) admit(ctx context.Context, agent clients.Agent, entry *clients.Found, call policy.Call) (*mcpconn.Gated, error) {
	g, err := a.guard(ctx)
	if err != nil {
		return nil, err
	}
	home, _ := a.env.CCPHome() // the policy was loaded from it
	route := enforce.RouteOf(agent, entry.Server, home, home)
	call.Upstream = route.Upstream
	gated := &mcpconn.Gated{}
	if a.ui.Interactive() {
		gated.Ask = func(ctx context.Context, question string) bool {
			a.ui.Notef("Arguments: %s", call.Input)
			answer, err := a.ui.Ask(ctx, question+" [y/N]")
			return err == nil && slices.Contains([]string{"y", "yes"}, strings.ToLower(answer))
		}
	}
	d, results := g.Layers().Decide(call), g.Layers().Results(call.Server)
	switch {
	case d.Action == policy.Deny:
	case route.Fault != nil && len(g.Layers()) > 0:
		return nil, route.Fault
	case route.Gated || route.Fault != nil:
		return gated, nil
	case d.NeedsGate || results.MaxBytes > 0 || results.Mask != nil:
		gated.Serve = gate.Gate{Name: call.Server, Upstream: entry.Target, Dialer: a.dialer(), Load: a.guard, Stderr: io.Discard, Warn: a.warn}.Run
		return gated, nil
	}
	switch v := g.Check(ctx, call, guard.Caller{Via: "cli", CanAsk: gated.Ask != nil}); v.Action {
	case policy.Allow:
		return nil, nil
	case policy.Confirm:
		yes := gated.Ask(ctx, v.Message)
		if g.Answered(call, "cli", yes); yes {
			return nil, nil
		}
		return nil, fault.Failed.Errorf("the call was not confirmed, so it was not made")
	default:
		return nil, fault.Failed.Errorf("%s", v.Message)
	}
}

func (a *app) send(ctx context.Context, target mcpconn.Target, gated *mcpconn.Gated, call policy.Call, o entryOptions) (*mcp.CallToolResult, error) {
	ctx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	var conn *mcpconn.Conn
	var err error
	if gated == nil {
		conn, err = a.dialer().Open(ctx, target)
	} else {
		conn, err = a.dialer().OpenGated(ctx, target, *gated)
	}
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.Call(ctx, call.Tool, call.Input)
}

func (a *app) mcpCall(ctx context.Context, name, tool string, input json.RawMessage, o entryOptions) error {
	agent, entry, err := a.entry(name, o)
	if err != nil {
		return err
	}
	a.ui.Mask(entry.Secrets()...)
	var out struct {
		Outcome string              `json:"outcome"`
		Result  *mcp.CallToolResult `json:"result,omitempty"`
	}
	a.ui.Result(&out)
	call := policy.Call{Client: agent.ID(), Dir: a.env.Dir, Kind: policy.MCP, Server: name, Tool: tool, Input: input}
	gated, err := a.admit(ctx, agent, entry, call)
	if err != nil {
		out.Outcome = "denied"
		return err
	}
	out.Result, err = a.send(ctx, entry.Target, gated, call, o)
	if out.Outcome = outcome(err); gated != nil && out.Outcome == "tool_error" && out.Result != nil {
		// The gate's refusals are tool errors too, and must be read in full.
		return fault.Failed.Errorf("the call was refused, or failed: %s", mcpconn.Text(out.Result))
	} else if err != nil {
		return explainOutcome(name, err)
	}
	text := mcpconn.Text(out.Result)
	if text == "" && out.Result.StructuredContent != nil {
		data, _ := json.MarshalIndent(out.Result.StructuredContent, "", "  ") // it came from JSON
		text = string(data)
	}
	a.ui.PrintLines(text)
	isText := func(c mcp.Content) bool { _, ok := c.(*mcp.TextContent); return ok }
	switch others := slices.DeleteFunc(slices.Clone(out.Result.Content), isText); {
	case len(others) > 0:
		a.ui.Notef("The result also has content that is not text; --json shows it.")
	case slices.Contains([]string{"", "[]", "{}", "null"}, strings.TrimSpace(text)):
		out.Outcome = "empty"
		a.ui.Printf("The call succeeded, and its result is empty.\n")
	}
	return nil
}
