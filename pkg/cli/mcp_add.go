package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/home/plugins"
	"ccp/pkg/mcp/signin"
	"ccp/pkg/plugin"
	"ccp/pkg/policy"
)

type addOptions struct {
	plugin.Request
	clients                    []string
	profile                    string
	dryRun, noProbe, noBrowser bool
}

func mcpAddCommand(a *app) *cobra.Command {
	var o addOptions
	cmd := &cobra.Command{
		Use:   "add (PLUGIN | NAME --url URL)",
		Short: "Sign in to a server, pin its tools, and give it to your agents",
		Long: `Sign in to a catalog's plugin, or to the server at --url, pin its tools, and give it to
your agents through the gate. A plugin is read-only without --write, and is refused if its
server asks for more than its catalog advertises.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.Name = args[0]
			return o.run(cmd.Context(), a)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&o.Catalogs, "catalog", nil,
		"look in the catalog at `URL`, in place of those in the settings; repeatable")
	flags.StringVar(&o.URL, "url", "", "the `URL` of a server that no catalog lists")
	flags.StringVar((*string)(&o.Auth), "auth", "",
		"with --url, the `KIND` of sign-in: oauth, token or none (default: ask the server)")
	clientFlag(cmd, &o.clients, "add to this agent, not to all that are here")
	flags.StringVar(&o.profile, "profile", "", "the "+all.WithProfiles()+" profile")
	signInFlags(cmd, &o.Login, &o.noBrowser)
	flags.BoolVar(&o.dryRun, "dry-run", false, "show what would change; signs in to nothing")
	flags.BoolVar(&o.noProbe, "no-probe", false, "start no agent program")
	return cmd
}

func (o addOptions) run(ctx context.Context, a *app) error {
	m, err := openPlugins(a)
	if err != nil {
		return err
	}
	m.NoProbe, m.Browser = o.noProbe, browserUser(a.ui, o.noBrowser)
	agents, err := a.agents(o.clients, o.profile)
	if err != nil {
		return err
	}
	if len(agents) == 0 {
		return fault.Usage.Errorf("no agent was found on this machine").
			Hint("pass --client with one of: %s", strings.Join(all.IDs(), ", "))
	}
	r, err := m.Resolve(ctx, o.Request)
	if err != nil {
		return err
	}
	if o.dryRun {
		return dryAdd(a.ui, m, r, agents)
	}
	out, err := m.Add(ctx, r, o.Login, agents)
	if out != nil {
		printAdded(a.ui, out, agents)
	}
	return err
}

func dryAdd(c *ui.Console, m *plugin.Manager, r plugins.Record, agents []clients.Agent) error {
	steps, err := m.DryRun(r, agents)
	if err != nil {
		return err
	}
	changes, err := printDiff(c, steps)
	c.Result(struct {
		DryRun bool `json:"dry_run"`
		plugins.Record
		Changes []change `json:"changes"`
	}{true, r, changes})
	if len(r.Scopes) > 0 {
		c.Printf("It would ask for the scopes %s.\n", strings.Join(r.Scopes, " "))
	}
	c.Printf("Dry run: nothing was changed, and nothing was signed in to.\n")
	return err
}

// addReport is an added server, for --json.
type addReport struct {
	pluginStatus
	Allowed []string          `json:"allowed"`
	Confirm []string          `json:"confirm"`
	Hidden  []string          `json:"hidden"`
	Changes []change          `json:"changes"`
	Checks  []check.Result    `json:"checks"`
	Reload  map[string]string `json:"reload"`
}

func printAdded(c *ui.Console, out *plugin.Outcome, agents []clients.Agent) {
	report := &addReport{pluginStatus: newPluginStatus(out.Record), Checks: out.Checks, Reload: map[string]string{}}
	c.Result(report)
	report.Changes = printSteps(c, out.Steps)
	for _, agent := range agents {
		c.Printf("%s\n", agent.Spec().Label)
		c.PrintPainted(checkLines(c, checksOf(agent.ID(), out.Checks))...)
	}
	printPlugin(c, report.pluginStatus)
	auth := slices.IndexFunc(out.Checks, func(r check.Result) bool { return r.Layer == check.Auth })
	if auth >= 0 && out.Record.Auth != plugins.NoAuth {
		c.Printf("  Sign-in: %s\n", out.Checks[auth].Detail)
	}
	printTools := func(label string, action policy.Action) []string {
		if len(out.Tools[action]) > 0 {
			c.Printf("  %s: %s\n", label, ui.Some(out.Tools[action], 12))
		}
		return append([]string{}, out.Tools[action]...)
	}
	report.Allowed = printTools("Allowed", policy.Allow)
	report.Confirm = printTools("Asks you first", policy.Confirm)
	report.Hidden = printTools("Hidden", policy.Deny)
	for _, agent := range agents {
		report.Reload[agent.ID()] = agent.Spec().Reload
		c.Printf("%s\n", agent.Spec().Reload)
	}
}

// pluginStatus is an added server, without its definitions.
type pluginStatus struct {
	Name    string         `json:"name"`
	URL     string         `json:"url"`
	Catalog string         `json:"catalog,omitempty"`
	Auth    plugins.Auth   `json:"auth"`
	Write   bool           `json:"write"`
	Scopes  []string       `json:"scopes"`
	Pinned  int            `json:"pinned"`
	SignIn  *signin.Status `json:"sign_in,omitempty"`
}

func newPluginStatus(r plugins.Record) pluginStatus {
	url, _, _ := strings.Cut(r.URL, "?") // a query may hold a key
	scopes := append([]string{}, r.Scopes...)
	return pluginStatus{r.Name, url, r.Catalog, r.Auth, r.Write, scopes, len(r.Pinned.Tools), nil}
}

func printPlugin(c *ui.Console, p pluginStatus) {
	facts := []string{"auth " + string(p.Auth)}
	if p.Catalog != "" && !p.Write {
		facts = append(facts, "read-only")
	}
	if len(p.Scopes) > 0 {
		facts = append(facts, "scopes "+strings.Join(p.Scopes, " "))
	}
	facts = append(facts, ui.Count(p.Pinned, "tool")+" pinned")
	c.Printf("Server %s at %s: %s.\n", p.Name, p.URL, strings.Join(facts, ", "))
}
