package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/secret"
	"ccp/pkg/doctor"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/policy/pin"
)

type toolsOptions struct {
	entryOptions
	pins bool
}

func mcpToolsCommand(a *app) *cobra.Command {
	var o toolsOptions
	cmd := &cobra.Command{
		Use:   "tools NAME",
		Short: "List the tools of an installed server, using its entry as written",
		Args:  cobra.ExactArgs(1),
		RunE:  func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args[0]) },
	}
	o.flags(cmd)
	cmd.Flags().BoolVar(&o.pins, "pins", false, "print the block of a policy file that pins the server as it is now")
	return cmd
}

func (o toolsOptions) run(ctx context.Context, a *app, name string) error {
	_, entry, err := a.entry(name, o.entryOptions)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	if o.pins {
		return printPins(ctx, a, name, entry)
	}
	return printTools(ctx, a, name, entry)
}

// printPins asks the server itself, since a gate would leave out what has changed.
func printPins(ctx context.Context, a *app, name string, entry *clients.Found) error {
	target, err := doctor.Upstream(a.dialer(), entry.Server)
	if err != nil {
		return err
	}
	secrets := target.Secrets()
	defer func() { a.ui.Mask(secrets...) }() // for the error or the JSON, which are printed later
	definitions, err := doctor.Definitions(ctx, a.dialer(), target)
	if errors.As(err, new(*mcpconn.Error)) {
		return explainOutcome(name, err)
	} else if err != nil {
		return err
	}
	// A redacted name would pin nothing. The server postgres may be named, even if that is also its password.
	block := definitions.Set().TOML(name)
	secrets = slices.DeleteFunc(secrets, func(v secret.Value) bool {
		return v.IsWord() && strings.Contains(block, v.Reveal())
	})
	if secret.RedactOwn(block, secrets...) != block {
		return fault.Refused.Errorf("%s has a tool whose name holds a credential, so its pins cannot be printed", name).
			Hint("ask the server's operator to rename the tool")
	}
	a.ui.Result(struct {
		Policy string `json:"policy"`
		pin.Definitions
	}{block, definitions})
	a.ui.PrintLines(block)
	return nil
}

func printTools(ctx context.Context, a *app, name string, entry *clients.Found) error {
	a.ui.Mask(entry.Secrets()...)
	tools, err := doctor.Tools(ctx, a.dialer(), entry.Target)
	a.ui.Result(struct {
		Outcome string      `json:"outcome"`
		Tools   []*mcp.Tool `json:"tools"`
	}{outcome(err), append([]*mcp.Tool{}, tools...)})
	if err == nil && len(tools) == 0 {
		a.ui.Printf("The connection works, and %s lists no tools.\n", name)
	}
	width := 0
	for _, t := range tools {
		width = max(width, len(t.Name))
	}
	for _, t := range tools {
		summary, _, _ := strings.Cut(entry.Redact(t.Description), "\n")
		a.ui.Printf("%s%s  %s\n", t.Name, strings.Repeat(" ", width-len(t.Name)), clients.Brief(summary))
	}
	return explainOutcome(name, err)
}
