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

	"ccp/pkg/base/fault"
	"ccp/pkg/enforce/manual"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/plan/splice"
)

const maxArguments = 16 << 20

type mcpCallOptions struct {
	entryOptions
	arguments string
}

func mcpCallCommand(a *app) *cobra.Command {
	var o mcpCallOptions
	cmd := &cobra.Command{
		Use:   "call NAME TOOL [JSON]",
		Short: "Call a tool of an installed server, using its entry as written",
		Long: `Call a tool of an installed server, using its entry as written. The policy and the
bundle's hooks apply as they do to an agent. JSON is an object of arguments, or - to
read it from standard input.`,
		Args: cobra.RangeArgs(2, 3),
		RunE: func(cmd *cobra.Command, args []string) error { return runMCPCall(cmd.Context(), a, o, args) },
	}
	o.flags(cmd)
	cmd.Flags().StringVar(&o.arguments, "args", "", "the arguments as `JSON`, in place of the last word")
	return cmd
}

// readArguments returns a tool's arguments: one JSON object that reads only one way.
func readArguments(text string, stdin io.Reader) (json.RawMessage, error) {
	data := []byte(cmp.Or(text, "{}"))
	if text == "-" {
		var err error
		if data, err = io.ReadAll(io.LimitReader(stdin, maxArguments+1)); err != nil {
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

func runMCPCall(ctx context.Context, a *app, o mcpCallOptions, args []string) error {
	name, tool := args[0], args[1]
	input, err := readArguments(cmp.Or(strings.Join(args[2:], ""), o.arguments), a.ui.In)
	if err != nil {
		return err
	}
	agent, entry, err := a.entry(name, o.entryOptions)
	if err != nil {
		return err
	}
	a.ui.Mask(entry.Secrets()...)
	var out struct {
		Outcome string              `json:"outcome"`
		Result  *mcp.CallToolResult `json:"result,omitempty"`
	}
	a.ui.Result(&out)
	call := manual.Call{Dialer: a.dialer(), UI: a.ui, Agent: agent, Entry: entry.Server, Tool: tool, Input: input}
	gated, err := call.Admit(ctx)
	if err != nil {
		out.Outcome = "denied"
		return err
	}
	out.Result, err = call.Send(ctx, gated, o.timeout)
	out.Outcome = outcome(err)
	if gated != nil && out.Outcome == "tool_error" && out.Result != nil {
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
