package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/doctor"
	"ccp/pkg/home/installs"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/mcp/signin"
	"ccp/pkg/plugin"
	"ccp/pkg/policy/pin"
)

func mcpCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "mcp", Short: "Find, add and look into MCP servers"}
	cmd.AddCommand(mcpCatalogCommand(a), mcpAddCommand(a), mcpLoginCommand(a), mcpAcceptCommand(a),
		mcpRemoveCommand(a), mcpToolsCommand(a), mcpCallCommand(a))
	return cmd
}

func openPlugins(a *app) (*plugin.Manager, error) {
	machine, err := a.machine()
	if err != nil {
		return nil, err
	}
	signIns, err := signin.Open(a.env, all.GateTransport(a.env, a.transport))
	show := func(changes []pin.Change) { printPinChanges(a.ui, changes) }
	return &plugin.Manager{Machine: machine, Dialer: a.dialer(), SignIns: signIns, User: a.ui, Show: show}, err
}

// entryOptions pick an installed entry.
type entryOptions struct {
	clients []string
	profile string
	timeout time.Duration
}

func (o *entryOptions) flags(cmd *cobra.Command) {
	clientFlag(cmd, &o.clients, "use this agent's entry")
	cmd.Flags().StringVar(&o.profile, "profile", "", "the "+all.WithProfiles()+" profile")
	ui.DurationFlag(cmd, &o.timeout, "timeout", time.Minute, "how long the server may take")
}

// entry finds a server in the agents' configs, exactly as the agent would use it.
func (a *app) entry(name string, o entryOptions) (clients.Agent, *clients.Found, error) {
	machine, err := a.machine()
	if err != nil {
		return clients.Agent{}, nil, err
	}
	agents, err := a.agents(o.clients, o.profile)
	if err != nil {
		return clients.Agent{}, nil, err
	}
	records, err := installs.Store{Home: machine.Home}.All()
	if err != nil {
		a.warn(err)
	}
	return doctor.FindEntry(agents, records, name)
}

// An outcome names which of the different things happened to a request.
func outcome(err error) string {
	e, ok := errors.AsType[*mcpconn.Error](err)
	switch {
	case err == nil:
		return "ok"
	case ok && e.Stage == mcpconn.Auth:
		return "permission_error"
	case ok && e.Stage == mcpconn.Tool:
		return "tool_error"
	}
	return "connection_error"
}

// explainOutcome says what a failure does and does not show.
func explainOutcome(name string, err error) error {
	switch outcome(err) {
	case "ok":
		return nil
	case "permission_error":
		return fault.Failed.Errorf("permission error: %s was reached, but %w", name, err).
			Hint("'ccp doctor' says how to get a working credential")
	case "tool_error":
		return fault.Failed.Errorf("tool error: %s was reached and accepted the request, but %w", name, err)
	}
	return fault.CodeOf(err).Errorf("connection error: %w", err)
}
