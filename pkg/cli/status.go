package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ccp/clients/all"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/ui"
	"ccp/pkg/doctor"
	"ccp/pkg/govern"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/home/installs"
	"ccp/pkg/home/plugins"
	"ccp/pkg/mcp/signin"
	"ccp/pkg/plan"
	"ccp/pkg/publisher"
)

type statusReport struct {
	Installs   []installStatus `json:"installs"`
	Unfinished []string        `json:"unfinished"` // clients whose install the next run finishes
	Plugins    []pluginStatus  `json:"plugins"`
	Entries    []entryStatus   `json:"entries"`
	// HookProblems are what keeps an agent from having its calls checked, as far as files show.
	HookProblems []check.Result `json:"hook_problems"`
	govern.Status
}

type installStatus struct {
	Client    string    `json:"client"`
	Config    string    `json:"config"`
	InstallID string    `json:"install_id"`
	Expires   time.Time `json:"expires_at"`
}

type entryStatus struct {
	Owner  plan.Owner `json:"owner"`
	Client string     `json:"client,omitempty"`
	File   string     `json:"file"`
	Entry  string     `json:"entry,omitempty"`
	State  plan.State `json:"state"`
}

func statusCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show what ccp has installed on this machine",
		Long: `Show what ccp has installed on this machine, and any agent that will not run the hook.
It reads files only; 'ccp doctor' also connects, and asks the agents.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return status(cmd.Context(), a) },
	}
}

func status(ctx context.Context, a *app) error {
	h, err := govern.Open(a.env, a.transport)
	if err != nil {
		return err
	}
	ledger, err := plan.Read(h.Home())
	if err != nil {
		return err
	}
	r := statusReport{Installs: []installStatus{}, Unfinished: []string{}, Status: h.Status()}
	a.ui.Result(&r)
	if ledger.Damaged {
		a.ui.Warnf("ccp's ledger in %s is damaged; run 'ccp doctor --fix'", h.Home())
	}
	records, err := installs.Store{Home: h.Home()}.All()
	for _, problem := range append(r.Problems, err) {
		if problem != nil {
			a.warn(problem)
		}
	}
	for _, record := range records {
		client := record.Agent.Client
		r.Installs = append(r.Installs, installStatus{client, record.Config, record.InstallID, record.Expires})
		a.ui.Printf("Install %s for %s: the tokens %s.\n", record.InstallID, client, record.Expiry(time.Now()))
		if record.Due(time.Now()) && !ui.IsTerminal(a.ui.Err) { // a terminal has had its reminder
			a.ui.Printf("  To renew them, %s.\n", record.Renewal())
		}
	}
	for _, agent := range all.Detected(a.env, "") {
		if publisher.Unfinished(agent) {
			r.Unfinished = append(r.Unfinished, agent.ID())
			a.ui.Printf("The install for %s is unfinished: run 'ccp install --client %s', which needs no code.\n",
				agent.ID(), agent.ID())
		}
	}
	r.Plugins = printPlugins(a, h.Home())
	printGovernance(a.ui, r.Status, h.IsJob())
	printSchedule(a.ui, r.Schedule)
	if r.NeverUpdates {
		a.ui.Printf("Updates: %s; %s.\n", govern.NoSchedule, govern.NoScheduleFix)
	}
	rollout.Machine{Env: a.env, Home: h.Home()}.FollowPlugins(ledger)
	r.Entries = printEntries(a.ui, ledger.Survey(plan.Of("")))
	if len(r.Installs)+len(r.Unfinished)+len(r.Entries)+len(r.Plugins) == 0 && r.Identity == nil && r.Bundle == nil {
		a.ui.Printf("Nothing is installed. Run 'ccp install' with a code or an invite, or 'ccp policy enable'.\n")
	}
	printRestoreSteps(a.ui, r.Entries)
	r.HookProblems = printHookProblems(ctx, a, rollout.Machine{Env: a.env, Home: h.Home()}, ledger)
	return nil
}

func printHookProblems(ctx context.Context, a *app, m rollout.Machine, ledger *plan.Ledger) []check.Result {
	problems, err := doctor.HookProblems(ctx, m, ledger)
	if err != nil {
		a.warn(err)
	}
	for _, p := range problems {
		a.ui.Printf("Problem in %s: %s\n  fix: %s\n", cmp.Or(p.Client, "every agent"), p.Detail, p.Fix)
	}
	return append([]check.Result{}, problems...)
}

// printRestoreSteps says, once for each owner, how to get back the entries that are missing or modified.
func printRestoreSteps(c *ui.Console, entries []entryStatus) {
	var steps []string
	for _, e := range entries {
		step := restoreStep(e.Owner)
		if (e.State == plan.Missing || e.State == plan.Modified) && !slices.Contains(steps, step) {
			steps = append(steps, step)
			c.Printf("To restore %s.\n", step)
		}
	}
}

func restoreStep(owner plan.Owner) string {
	switch {
	case owner == plan.Publisher:
		return "the publisher's servers, run 'ccp install' with a new code"
	case owner.IsPlugin():
		return "a server that you added, run the 'ccp mcp add' that 'ccp doctor' gives"
	case owner == plan.Hook:
		return "the hook, run 'ccp doctor --fix'"
	case owner == plan.Schedule:
		return "the schedule, run 'ccp schedule'"
	}
	return "what your company set, run 'ccp pull'"
}

func printPlugins(a *app, home string) []pluginStatus {
	records, err := plugins.Store{Home: home}.All()
	if err != nil {
		a.warn(err)
	}
	list := []pluginStatus{}
	signIns, openErr := signin.Open(a.env, a.transport)
	for _, r := range records {
		p := newPluginStatus(r)
		printPlugin(a.ui, p)
		if r.Auth != plugins.NoAuth && openErr == nil {
			if s, err := signIns.Status(r.Name); err == nil && s.URL == r.URL && !s.Expired() {
				p.SignIn = &s
			} else {
				a.ui.Printf("  Its sign-in is missing or has expired: run '%s'.\n", signin.LoginCommand(r.Name))
			}
		}
		list = append(list, p)
	}
	return list
}

func printGovernance(c *ui.Console, s govern.Status, isJob bool) {
	if id := s.Identity; id != nil {
		key := "a place that is not known"
		if s.Key != nil {
			key = s.Key.String()
		} else if isJob {
			key = host.IdentityVar
		}
		c.Printf("Enrolled as %s with %s, on channel %s; the key is in %s.\n", id.Name, id.Server, id.Channel, key)
	}
	if b := s.Bundle; b != nil && b.Published == 0 { // Its manifest could not be read.
		c.Printf("Bundle version %d, in %s\n", b.Version, b.Root)
	} else if b != nil {
		c.Printf("Bundle version %d, published %s: %s in %s\n",
			b.Version, b.Published, ui.Count(b.Files, "file"), b.Root)
	}
	if r := s.LastReceipt; r != nil {
		c.Printf("Last receipt: %s at %s, by version %d.\n", r.Verdict, r.Time, r.BundleVersion)
	}
	switch last := s.LastSync; {
	case last == nil:
	case last.Error == "":
		c.Printf("Last sync: %s at %s.\n", last.Verdict, last.Time)
	case s.DriftEnded():
		c.Printf("Last sync: %s at %s, which the last receipt outdates.\n", last.Verdict, last.Time)
	default:
		c.Printf("Last sync: failed at %s: %s\n", last.Time, last.Error)
		for _, hint := range last.Hints {
			c.Printf("  hint: %s\n", hint)
		}
		if last.Succeeded != 0 {
			c.Printf("  The last one that succeeded was at %s.\n", last.Succeeded)
		}
	}
}

func printEntries(c *ui.Console, entries []plan.Entry) []entryStatus {
	slices.SortStableFunc(entries, func(x, y plan.Entry) int { return strings.Compare(x.File.Path, y.File.Path) })
	list := []entryStatus{}
	for i, e := range entries {
		list = append(list, entryStatus{e.Owner, e.Client, e.File.Path, e.At.String(), e.State})
		if e.Owner == plan.Schedule {
			c.Printf("%-46s %s\n", "The schedule's files in "+e.File.Path, e.State)
			continue
		}
		if e.IsTree() {
			c.Printf("%-46s %s\n", e.File.Path, e.State)
			continue
		}
		if i == 0 || e.File.Path != entries[i-1].File.Path {
			c.Printf("%s\n", e.File.Path)
			if e.Err != nil {
				c.Warnf("%s", fault.Describe(e.Err))
			}
		}
		c.Printf("  %-44s %s\n", e.At, e.State)
	}
	return list
}

// remindOfExpiry gives a person at a terminal one line when tokens are about to expire.
func remindOfExpiry(c *ui.Console, ccpHome string, cmd *cobra.Command) {
	if !ui.IsTerminal(c.Err) || slices.Contains([]string{"install", "uninstall"}, cmd.Name()) {
		return
	}
	records, _ := installs.Store{Home: ccpHome}.All() // status and doctor report damaged state
	for _, r := range records {
		if r.Due(time.Now()) {
			c.Notef("reminder: the tokens for %s %s; %s", r.Agent.Client, r.Expiry(time.Now()), r.Renewal())
			return
		}
	}
}
