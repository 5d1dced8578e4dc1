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
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
	"ccp/pkg/plan"
	"ccp/pkg/publisher"
	"ccp/pkg/publisher/contract"
)

type installOptions struct {
	url      string
	clients  []string
	profile  string
	dryRun   bool
	noProbe  bool
	schedule bool
}

func installCommand(a *app) *cobra.Command {
	var o installOptions
	cmd := &cobra.Command{
		Use:   "install [URL]",
		Short: "Redeem a one-time code or an invite, and set up an agent",
		Long: `Redeem a publisher's code (ccpc_...) for one agent, or enrol this machine with an
invite (ccpi_...). Paste it at the hidden prompt, pipe it in, or set CCP_ACCESS_CODE.
A code serves only these agents: ` + strings.Join(contract.ClientIDs(), ", ") + `. An invite serves all.

URL is the publisher's guide. Leave it out, except for a guide on this machine.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.url = strings.Join(args, "")
			return o.run(cmd.Context(), a)
		},
	}
	clientFlag(cmd, &o.clients, "the agent to set up")
	cmd.Flags().StringVar(&o.profile, "profile", "", "the "+all.WithProfiles()+" profile to set up")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "show what would change; needs no code")
	cmd.Flags().BoolVar(&o.noProbe, "no-probe", false, "start no agent program")
	scheduleFlag(cmd, &o.schedule)
	return cmd
}

func (o installOptions) run(ctx context.Context, a *app) error {
	if strings.HasPrefix(strings.TrimSpace(o.url), "ccp") {
		return fault.Usage.Errorf("a code is never an argument, where other users and the shell's history can read it").
			Hint("run 'ccp install' alone and paste it at the prompt")
	}
	guide, err := contract.ParseGuide(o.url)
	if err != nil {
		return err
	}
	home, err := a.env.CCPHome()
	if err != nil {
		return err
	}
	in := &publisher.Installer{Env: a.env, Home: home, User: a.ui, Transport: a.transport, NoProbe: o.noProbe}
	candidates, err := a.agents(o.clients, o.profile)
	if err != nil {
		return err
	}
	switch preset := presetCode(a.env); {
	case o.dryRun && isInvite(preset):
		return o.runInvite(ctx, a, preset)
	case o.dryRun:
		steps, err := o.preview(ctx, in, guide, candidates)
		if err != nil {
			return err
		}
		return printInstallDryRun(a.ui, guide.Origin(), steps)
	}
	if i := slices.IndexFunc(candidates, publisher.Unfinished); i >= 0 {
		a.ui.Notef("Finishing an earlier install. This run uses no code.")
		out, err := in.Resume(ctx, candidates[i])
		printInstall(a.ui, candidates[i], out)
		return err
	}
	input, err := readCode(ctx, a, "code or invite")
	if err != nil {
		return err
	}
	if isInvite(input) {
		return o.runInvite(ctx, a, input)
	}
	code, err := o.parseCode(input, candidates)
	if err != nil {
		return err
	}
	agent, err := in.ChooseAgent(ctx, candidates)
	if err != nil {
		return err
	}
	out, err := in.Install(ctx, guide, agent, code)
	printInstall(a.ui, agent, out)
	return err
}

func isInvite(input secret.Value) bool { return strings.HasPrefix(input.Reveal(), frost.PrefixInvite) }

// parseCode also refuses the flags that go only with an invite.
func (o installOptions) parseCode(input secret.Value, candidates []clients.Agent) (secret.Value, error) {
	if o.schedule {
		return secret.Value{}, fault.Usage.Errorf("--schedule goes with an invite (ccpi_...), and this is not one").
			Hint("leave it out; the code was not used")
	}
	code, err := contract.ParseCode(input.Reveal())
	if err == nil && len(o.clients) > 0 && len(candidates) > 1 {
		err = fault.Usage.Errorf("a code serves one agent, and %d are named", len(candidates)).
			Hint("pass one --client, and get another code for each other agent")
	}
	return code, err
}

// preview is the dry run for every named agent, or else for the one that is chosen.
func (o installOptions) preview(
	ctx context.Context, in *publisher.Installer, guide contract.Guide, agents []clients.Agent,
) ([]plan.Step, error) {
	if len(o.clients) == 0 {
		agent, err := in.ChooseAgent(ctx, agents)
		if err != nil {
			return nil, err
		}
		agents = []clients.Agent{agent}
	}
	return in.DryRun(ctx, guide, agents)
}

func (o installOptions) runInvite(ctx context.Context, a *app, input secret.Value) error {
	if o.profile != "" {
		return fault.Usage.Errorf("--profile goes with a publisher's code (ccpc_...), and this is an invite").
			Hint("leave it out: every profile is governed, and %s names one that is kept elsewhere; "+
				"the invite was not used", all.ProfileVars())
	}
	if o.url != "" {
		a.ui.Warnf("an invite names its own server, so the URL is not used")
	}
	if !o.dryRun {
		return enrollOptions{clients: o.clients, schedule: o.schedule}.run(ctx, a, input)
	}
	invite, err := frost.ParseInvite(input.Reveal())
	if err != nil {
		return fault.Usage.Wrap(err).Hint("copy the whole invite again")
	}
	machine, err := a.machine()
	if err != nil {
		return err
	}
	steps, err := machine.PreviewHooks(o.clients)
	if err != nil {
		return err
	}
	a.ui.Printf("This would enrol the machine with %s, and add its bundle's skills and servers, which are not shown.\n",
		invite.Server)
	return printInstallDryRun(a.ui, invite.Server, steps)
}

func printInstallDryRun(c *ui.Console, server string, steps []plan.Step) error {
	changes, err := printDiff(c, steps)
	if err != nil {
		return err
	}
	c.Result(struct {
		DryRun  bool     `json:"dry_run"`
		Server  string   `json:"server"`
		Changes []change `json:"changes"`
	}{true, server, changes})
	c.Printf("Dry run: nothing was changed, and no code was used.\n")
	return nil
}

func printInstall(c *ui.Console, agent clients.Agent, out *publisher.Outcome) {
	if out == nil {
		return
	}
	r, changes := out.Record, printSteps(c, out.Steps)
	c.Result(struct {
		Client    string         `json:"client"`
		Config    string         `json:"config"`
		InstallID string         `json:"install_id"`
		Expires   time.Time      `json:"expires_at"`
		Changes   []change       `json:"changes"`
		Checks    []check.Result `json:"checks"`
		Reload    string         `json:"reload"`
	}{agent.ID(), r.Config, r.InstallID, r.Expires, changes, out.Checks, agent.Spec().Reload})
	c.PrintPainted(checkLines(c, out.Checks)...)
	c.Printf("Install %s: the tokens %s.\n", r.InstallID, r.Expiry(time.Now()))
	for _, old := range out.Replaced {
		c.Printf("They replace those of install %s, which the operator can now revoke.\n", old.InstallID)
	}
	c.Printf("%s\n", agent.Spec().Reload)
	if out.Reload != "" && out.Reload != agent.Spec().Reload {
		c.Printf("The publisher adds: %s\n", clients.Brief(out.Reload))
	}
}
