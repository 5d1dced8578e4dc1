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
	"ccp/pkg/base/fault"
	"ccp/pkg/enforce"
	"ccp/pkg/enforce/gate"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/plan/splice"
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

// admit applies the policy to a call, or returns the gate that will. If the user
// has confirmed the call, a rule that wants that does not ask again.
func (a *app) admit(ctx context.Context, agent clients.Agent, entry *clients.Found, tool string, input json.RawMessage, confirmed bool) (*mcpconn.Gated, error) {
	g, err := a.guard(ctx)
	if err != nil {
		return nil, err
	}
	call := enforce.Manual{
		Agent: agent, Entry: entry.Server, Tool: tool, Input: input, Confirmed: confirmed,
		Gate: gate.Gate{Name: entry.Name, Upstream: entry.Target, Dialer: a.dialer(), Load: a.guard, Stderr: io.Discard, Warn: a.warn}.Run,
	}
	if a.ui.Interactive() {
		call.Ask = func(ctx context.Context, question string) bool {
			a.ui.Notef("Arguments: %s", input)
			yes, _ := a.ui.AskYes(ctx, question) // no answer is a no
			return yes
		}
	}
	return call.Admit(ctx, g)
}

func (a *app) send(ctx context.Context, target mcpconn.Target, gated *mcpconn.Gated, tool string, input json.RawMessage, o entryOptions) (*mcp.CallToolResult, error) {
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
	return conn.Call(ctx, tool, input)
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
	gated, err := a.admit(ctx, agent, entry, tool, input, false)
	if err != nil {
		out.Outcome = "denied"
		return err
	}
	out.Result, err = a.send(ctx, entry.Target, gated, tool, input, o)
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
