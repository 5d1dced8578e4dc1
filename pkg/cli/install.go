package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/secret"
	"ccp/pkg/frost"
	"ccp/pkg/plan"
	"ccp/pkg/publisher/contract"
	"ccp/pkg/publisher/install"
)

type installOptions struct {
	url      string
	clients  []string
	profile  string
	dryRun   bool
	noProbe  bool
	schedule bool
}

func (a *app) installCommand() *cobra.Command {
	var o installOptions
	cmd := &cobra.Command{
		Use:   "install [URL]",
		Short: "Redeem a one-time code or an invite, and set up an agent",
		Long: `Redeem a publisher's code (ccpc_...) for one agent, or enrol this machine with an
invite (ccpi_...). Paste it at the hidden prompt, pipe it in, or set CCP_ACCESS_CODE.

URL is the publisher's guide. Leave it out, except for a guide on this machine.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.url = strings.Join(args, "")
			return a.install(cmd.Context(), o)
		},
	}
	clientFlag(cmd, &o.clients, "the agent to set up")
	cmd.Flags().StringVar(&o.profile, "profile", "", "the "+all.WithProfiles()+" profile to set up")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "show what would change; needs no code")
	cmd.Flags().BoolVar(&o.noProbe, "no-probe", false, "start no agent program")
	scheduleFlag(cmd, &o.schedule)
	return cmd
}

func (a *app) installer() (*install.Installer, error) {
	home, err := a.env.CCPHome()
	return &install.Installer{Env: a.env, Home: home, User: a.ui, Transport: a.transport}, err
}

func (a *app) install(ctx context.Context, o installOptions) error {
	if strings.HasPrefix(strings.TrimSpace(o.url), "ccp") {
		return fault.Usage.Errorf("a code is never an argument, where other users and the shell's history can read it").
			Hint("run 'ccp install' alone and paste it at the prompt")
	}
	guide, err := contract.ParseGuide(o.url)
	if err != nil {
		return err
	}
	in, err := a.installer()
	if err != nil {
		return err
	}
	in.NoProbe = o.noProbe
	candidates, err := a.agents(o.clients, o.profile)
	if err != nil {
		return err
	}
	if preset := a.presetCode(); o.dryRun && isInvite(preset) {
		return a.installInvite(ctx, preset, o)
	} else if o.dryRun {
		return a.dryRun(ctx, in, guide, candidates, len(o.clients) > 0)
	}
	if i := slices.IndexFunc(candidates, install.Unfinished); i >= 0 {
		a.ui.Notef("Finishing an earlier install. This run uses no code.")
		out, err := in.Resume(ctx, candidates[i])
		a.printInstall(candidates[i], out)
		return err
	}
	input, err := a.readCode(ctx, "code or invite")
	if err != nil {
		return err
	}
	if isInvite(input) {
		return a.installInvite(ctx, input, o)
	}
	if o.schedule {
		return fault.Usage.Errorf("--schedule goes with an invite (ccpi_...), and this is not one").Hint("leave it out; the code was not used")
	}
	code, err := contract.ParseCode(input.Reveal())
	if err != nil {
		return err
	}
	if len(o.clients) > 0 && len(candidates) > 1 {
		return fault.Usage.Errorf("a code serves one agent, and %d are named", len(candidates)).
			Hint("pass one --client, and get another code for each other agent")
	}
	agent, err := a.pickAgent(ctx, candidates)
	if err != nil {
		return err
	}
	out, err := in.Install(ctx, guide, agent, code)
	a.printInstall(agent, out)
	return err
}

func isInvite(input secret.Value) bool { return strings.HasPrefix(input.Reveal(), frost.PrefixInvite) }

func (a *app) installInvite(ctx context.Context, invite secret.Value, o installOptions) error {
	if o.profile != "" {
		return fault.Usage.Errorf("--profile goes with a publisher's code (ccpc_...), and this is an invite").
			Hint("leave it out, and point %s at the profile's folder; the invite was not used", all.ProfileVars())
	}
	if o.url != "" {
		a.ui.Warnf("an invite names its own server, so the URL is not used")
	}
	if o.dryRun {
		return a.dryRunInvite(invite, o.clients)
	}
	return enrollOptions{clients: o.clients, schedule: o.schedule}.run(ctx, a, invite)
}

func (a *app) dryRunInvite(text secret.Value, ids []string) error {
	invite, err := frost.ParseInvite(text.Reveal())
	if err != nil {
		return fault.Usage.Wrap(err).Hint("copy the whole invite again")
	}
	in, err := a.installer()
	if err != nil {
		return err
	}
	steps, err := in.DryRunEnrolment(ids)
	if err != nil {
		return err
	}
	a.ui.Printf("This would enrol the machine with %s, and add its bundle's skills and servers, which are not shown.\n", invite.Server)
	return a.printDryRun(invite.Server, steps)
}

func (a *app) pickAgent(ctx context.Context, agents []clients.Agent) (clients.Agent, error) {
	served := slices.DeleteFunc(slices.Clone(agents), func(agent clients.Agent) bool { return !install.Serves(agent) })
	if len(served) == 0 && len(agents) > 0 {
		return agents[0], nil // the install says why it is refused
	}
	agents = served
	var ids []string
	for _, agent := range agents {
		ids = append(ids, agent.ID())
	}
	switch len(agents) {
	case 0:
		return clients.Agent{}, fault.Usage.Errorf("no agent was found on this machine").
			Hint("pass --client with one of: %s; add --no-probe if it is not installed yet",
				strings.Join(contract.ClientIDs(), ", "))
	case 1:
		return agents[0], nil
	}
	id, err := a.ui.Choose(ctx, "A code serves one agent. Which one?", "--client", ids)
	if err != nil {
		return clients.Agent{}, err
	}
	return agents[slices.Index(ids, id)], nil
}

func (a *app) dryRun(ctx context.Context, in *install.Installer, guide contract.Guide, agents []clients.Agent, named bool) error {
	if !named {
		agent, err := a.pickAgent(ctx, agents)
		if err != nil {
			return err
		}
		agents = []clients.Agent{agent}
	}
	var planned []plan.Step
	for _, agent := range agents {
		steps, err := in.DryRun(ctx, guide, agent)
		if err != nil {
			return err
		}
		planned = append(planned, steps...)
	}
	return a.printDryRun(guide.Origin(), planned)
}

func (a *app) printDryRun(server string, steps []plan.Step) error {
	changes, err := a.printDiff(steps)
	if err != nil {
		return err
	}
	a.ui.Result(struct {
		DryRun  bool     `json:"dry_run"`
		Server  string   `json:"server"`
		Changes []change `json:"changes"`
	}{true, server, changes})
	a.ui.Printf("Dry run: nothing was changed, and no code was used.\n")
	return nil
}

func (a *app) printInstall(agent clients.Agent, out *install.Outcome) {
	if out == nil {
		return
	}
	g := out.Grant
	a.ui.Result(struct {
		Client    string         `json:"client"`
		Config    string         `json:"config"`
		InstallID string         `json:"install_id"`
		Expires   time.Time      `json:"expires_at"`
		Changes   []change       `json:"changes"`
		Checks    []check.Result `json:"checks"`
		Reload    string         `json:"reload"`
	}{agent.ID(), g.Config, g.InstallID, g.Expires, a.printSteps(out.Steps), out.Checks, agent.Spec().Reload})
	a.printChecks(out.Checks)
	a.ui.Printf("Install %s: the tokens %s.\n", g.InstallID, g.Expiry(time.Now()))
	for _, old := range out.Replaced {
		a.ui.Printf("They replace those of install %s, which the operator can now revoke.\n", old.InstallID)
	}
	a.ui.Printf("%s\n", agent.Spec().Reload)
	if out.Reload != "" && out.Reload != agent.Spec().Reload {
		a.ui.Printf("The publisher adds: %s\n", clients.Brief(out.Reload))
	}
}
