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
	catalogs, clients      []string
	url, auth, profile     string
	write, dryRun, noProbe bool
	noBrowser              bool
}

func (a *app) mcpAddCommand() *cobra.Command {
	var o addOptions
	cmd := &cobra.Command{
		Use:   "add (PLUGIN | NAME --url URL)",
		Short: "Sign in to a server, pin its tools, and give it to your agents",
		Long: `Sign in to a catalog's plugin, or to the server at --url, pin its tools, and give it to
your agents through the gate. A plugin is read-only without --write, and is refused if its
server asks for more than its catalog advertises.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.mcpAdd(cmd.Context(), args[0], o) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&o.catalogs, "catalog", nil, "look in the catalog at `URL`, in place of those in the settings; repeatable")
	flags.StringVar(&o.url, "url", "", "the streamable HTTP `URL` of a server that no catalog lists")
	flags.StringVar(&o.auth, "auth", "", "with --url, the `KIND` of sign-in: oauth, token or none (default: ask the server)")
	clientFlag(cmd, &o.clients, "add to this agent, not to all that are here")
	flags.StringVar(&o.profile, "profile", "", "the "+all.WithProfiles()+" profile")
	flags.BoolVar(&o.write, "write", false, "also ask for the scopes and tools that write")
	flags.BoolVar(&o.dryRun, "dry-run", false, "show what would change; signs in to nothing")
	flags.BoolVar(&o.noBrowser, "no-browser", false, "only print the address to open")
	flags.BoolVar(&o.noProbe, "no-probe", false, "start no agent program")
	return cmd
}

func (a *app) plugins() (*plugin.Manager, error) {
	machine, err := a.machine()
	if err != nil {
		return nil, err
	}
	signIns, err := signin.Open(a.env, a.transport)
	return &plugin.Manager{Machine: machine, Dialer: a.dialer(), SignIns: signIns, User: a.ui, Show: a.printChanges}, err
}

// wanted returns what the user asks to add.
func (a *app) wanted(ctx context.Context, name string, o addOptions) (plugins.Record, error) {
	switch {
	case isURL(name):
		return plugins.Record{}, fault.Usage.Errorf("a URL is not a name").Hint("run 'ccp mcp add NAME --url URL'")
	case o.url != "" && len(o.catalogs) > 0:
		return plugins.Record{}, fault.Usage.Errorf("give either --url or --catalog")
	case o.url != "":
		return plugin.Direct(name, o.url, plugins.Auth(o.auth), o.write)
	case o.auth != "":
		return plugins.Record{}, fault.Usage.Errorf("--auth goes with --url; a catalog says how to sign in to its plugins")
	}
	if old, _ := a.added(name); old != nil && old.Catalog != "" && len(o.catalogs) == 0 {
		o.catalogs = []string{old.Catalog}
	} else if old != nil && len(o.catalogs) == 0 {
		return plugin.Direct(name, old.URL, old.Auth, o.write)
	}
	listing, err := a.catalogs(ctx, o.catalogs, "pass --catalog URL or --url URL")
	if err != nil {
		return plugins.Record{}, err
	}
	p, err := listing.Find(name)
	if err != nil {
		return plugins.Record{}, err
	}
	return p.Record(o.write)
}

// added returns the record of an added server, or nil.
func (a *app) added(name string) (*plugins.Record, error) {
	home, err := a.env.CCPHome()
	if err != nil {
		return nil, err
	}
	return plugins.Store{Home: home}.Get(name)
}

func (a *app) mcpAdd(ctx context.Context, name string, o addOptions) error {
	m, err := a.plugins()
	if err != nil {
		return err
	}
	m.NoProbe, m.Browser = o.noProbe, a.browser(o.noBrowser)
	agents, err := a.agents(o.clients, o.profile)
	if err != nil {
		return err
	}
	if len(agents) == 0 {
		return fault.Usage.Errorf("no agent was found on this machine").Hint("pass --client with one of: %s", strings.Join(all.IDs(), ", "))
	}
	r, err := a.wanted(ctx, name, o)
	if err != nil {
		return err
	}
	if o.dryRun {
		return a.dryAdd(m, r, agents)
	}
	out, err := m.Add(ctx, r, agents)
	if out != nil {
		a.printAdded(out, agents)
	}
	return err
}

func (a *app) dryAdd(m *plugin.Manager, r plugins.Record, agents []clients.Agent) error {
	steps, err := m.DryRun(r, agents)
	if err != nil {
		return err
	}
	changes, err := a.printDiff(steps)
	a.ui.Result(struct {
		DryRun bool `json:"dry_run"`
		plugins.Record
		Changes []change `json:"changes"`
	}{true, r, changes})
	if len(r.Scopes) > 0 {
		a.ui.Printf("It would ask for the scopes %s.\n", strings.Join(r.Scopes, " "))
	}
	a.ui.Printf("Dry run: nothing was changed, and nothing was signed in to.\n")
	return err
}

func (a *app) printAdded(out *plugin.Outcome, agents []clients.Agent) {
	const few = 12
	r := out.Record
	tools := func(action policy.Action) []string { return append([]string{}, out.Tools[action]...) }
	result := struct {
		pluginStatus
		Allowed []string          `json:"allowed"`
		Confirm []string          `json:"confirm"`
		Hidden  []string          `json:"hidden"`
		Changes []change          `json:"changes"`
		Checks  []check.Result    `json:"checks"`
		Reload  map[string]string `json:"reload"`
	}{newPluginStatus(r), tools(policy.Allow), tools(policy.Confirm), tools(policy.Deny), a.printSteps(out.Steps), out.Checks, map[string]string{}}
	a.ui.Result(&result)
	for _, agent := range agents {
		var own []check.Result
		for _, c := range out.Checks {
			if c.Client == agent.ID() {
				own = append(own, c)
			}
		}
		a.ui.Printf("%s\n", agent.Spec().Label)
		a.printChecks(own)
	}
	a.printPlugin(result.pluginStatus)
	if i := slices.IndexFunc(out.Checks, func(c check.Result) bool { return c.Layer == check.Auth }); i >= 0 && r.Auth != plugins.NoAuth {
		a.ui.Printf("  Sign-in: %s\n", out.Checks[i].Detail)
	}
	for _, group := range []struct {
		label string
		names []string
	}{{"Allowed", result.Allowed}, {"Asks you first", result.Confirm}, {"Hidden", result.Hidden}} {
		if len(group.names) > 0 {
			a.ui.Printf("  %s: %s\n", group.label, ui.Some(group.names, few))
		}
	}
	for _, agent := range agents {
		result.Reload[agent.ID()] = agent.Spec().Reload
		a.ui.Printf("%s\n", agent.Spec().Reload)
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
	return pluginStatus{r.Name, url, r.Catalog, r.Auth, r.Write, append([]string{}, r.Scopes...), len(r.Pinned.Tools), nil}
}

func (a *app) printPlugin(p pluginStatus) {
	facts := []string{"auth " + string(p.Auth)}
	if p.Catalog != "" && !p.Write {
		facts = append(facts, "read-only")
	}
	if len(p.Scopes) > 0 {
		facts = append(facts, "scopes "+strings.Join(p.Scopes, " "))
	}
	a.ui.Printf("Server %s at %s: %s, %s pinned.\n", p.Name, p.URL, strings.Join(facts, ", "), ui.Count(p.Pinned, "tool"))
}
