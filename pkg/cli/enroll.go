package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/secret"
	"ccp/pkg/base/ui"
	"ccp/pkg/govern"
	"ccp/pkg/home/identity"
)

type enrollOptions struct {
	server, publisherKey string
	clients              []string
	schedule             bool
}

func (a *app) enrollCommand() *cobra.Command {
	var o enrollOptions
	var printIdentity bool
	cmd := &cobra.Command{
		Use:   "enroll",
		Short: "Redeem an invite from your company's ccpd, then pull and attest",
		Long: `Redeem an invite from your company's ccpd, then pull and attest.

The invite comes from a hidden prompt, standard input or CCP_ACCESS_CODE. It
names the server and its trust root, which this machine pins. The machine's key
is made here and kept in the system keyring, or in a private file where there is
none or CCP_KEYRING is "file". Running this again with the same invite is safe.

With --print-identity nothing is kept here. The key is printed, as one line for a
CI secret store, and jobs get it as CCP_IDENTITY.`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 { // cobra.NoArgs would quote it
				return fault.Usage.Errorf("an invite is never an argument, where other users and the shell's history can read it").
					Hint("run 'ccp enroll' alone and paste it at the prompt")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := noEmptyFlags(cmd, "server", "publisher-key"); err != nil {
				return err
			}
			invite, err := a.readCode(cmd.Context(), "invite")
			if err != nil {
				return err
			}
			if printIdentity {
				return a.printIdentity(cmd.Context(), invite, o)
			}
			return a.enroll(cmd.Context(), invite, o)
		},
	}
	cmd.Flags().StringVar(&o.server, "server", "", "refuse an invite that does not lead to this `URL`")
	cmd.Flags().StringVar(&o.publisherKey, "publisher-key", "", "refuse an invite whose publisher key has another `ID`")
	clientFlag(cmd, &o.clients, "an agent to govern")
	cmd.Flags().BoolVar(&printIdentity, "print-identity", false, "print a secret for CCP_IDENTITY, and keep nothing on this machine")
	scheduleFlag(cmd, &o.schedule)
	a.transportFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("print-identity", "client")
	cmd.MarkFlagsMutuallyExclusive("print-identity", "schedule")
	return cmd
}

// noEmptyFlags keeps an unset variable in a script from switching a check off.
func noEmptyFlags(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if f := cmd.Flag(name); f.Changed && f.Value.String() == "" {
			return fault.Usage.Errorf("--%s is empty", name).Hint("give it a value, or leave it out")
		}
	}
	return nil
}

func (o enrollOptions) expected() govern.EnrollOptions {
	return govern.EnrollOptions{Server: o.server, PublisherKey: o.publisherKey}
}

func (a *app) printIdentity(ctx context.Context, invite secret.Value, o enrollOptions) error {
	h, err := a.governed()
	if err != nil {
		return err
	}
	job, err := h.EnrollJob(ctx, invite, o.expected())
	if err != nil {
		return err
	}
	if a.ui.JSON {
		a.ui.SecretResult(struct {
			identity.Identity
			Floor  int64  `json:"floor"`
			Secret string `json:"identity"`
		}{job.Identity, job.Floor, job.Secret.Reveal()})
	} else if _, err := fmt.Fprintln(a.ui.Out, job.Secret.Reveal()); err != nil {
		return fault.Spent.Errorf("the invite is spent, and the identity could not be written: %w", err).Hint("have the operator revoke %s and make a new invite", job.Name)
	}
	if job.Warning != nil {
		a.warn(job.Warning)
	}
	a.ui.Notef("Enrolled %s with %s, on channel %s. Keep that line as the CI secret %s: it holds the key, and there is no other copy.",
		job.Name, job.Server, job.Channel, host.IdentityVar)
	return nil
}

// enlist picks the agents to govern and gets the user's consent, before anything changes.
func (a *app) enlist(ctx context.Context, ids []string, every bool) (agents []clients.Agent, remember func() error, err error) {
	m, err := a.machine()
	if err != nil {
		return nil, nil, err
	}
	choice, err := m.Choose(ids, every)
	if err != nil {
		return nil, nil, err
	}
	if every && a.ui.Yes {
		choice.AgreeToLater()
	}
	err = choice.Consent(ctx, a.ui)
	return choice.Agents, func() error { return m.Remember(choice) }, err
}

// enroll redeems invite, then pulls and attests.
func (a *app) enroll(ctx context.Context, invite secret.Value, o enrollOptions) error {
	h, err := a.governed()
	if err != nil {
		return err
	}
	s, err := a.scheduler()
	if err != nil {
		return err
	}
	agents, remember, err := a.enlist(ctx, o.clients, len(o.clients) == 0)
	if err != nil {
		return err
	}
	var result enrollReport
	if result.Identity, err = h.Enroll(ctx, invite, o.expected()); err != nil {
		return err
	}
	a.ui.Result(&result)
	a.printEnrolled(result.Identity)
	if err := errors.Join(remember(), s.Record()); err != nil {
		return afterEnrolment(err, "run 'ccp enroll' again")
	}
	err = a.firstSync(ctx, h, agents, &result)
	if ctx.Err() != nil {
		return err
	}
	// Also after a failure, which a later sync may well put right.
	var scheduleErr error
	if result.Schedule, scheduleErr = a.offerSchedule(ctx, s, o.schedule); scheduleErr != nil {
		scheduleErr = afterEnrolment(scheduleErr, "run 'ccp schedule'")
	}
	return firstAndSecond(err, scheduleErr)
}

type enrollReport struct {
	Identity *govern.Enrolled `json:"identity"`
	*govern.Pulled
	*verdictReport
	scheduleReport
}

func (a *app) firstSync(ctx context.Context, h *govern.Host, agents []clients.Agent, result *enrollReport) (err error) {
	result.Pulled, err = a.pullInto(ctx, h, govern.PullOptions{Agents: agents})
	empty := errors.Is(err, govern.ErrNothingPublished)
	if err != nil && !empty {
		return afterEnrolment(err, "run 'ccp pull', then 'ccp attest'")
	}
	// Also with nothing published: the operator then sees that the machine is there.
	attested, err := h.Attest(ctx, govern.AttestOptions{Agents: agents})
	if err != nil {
		return afterEnrolment(err, "run 'ccp attest'")
	}
	result.verdictReport = newVerdictReport(attested)
	if empty && attested.Bundle == nil {
		a.ui.Printf("Nothing is published on channel %s yet, so there is no bundle and the verdict is %s.\n"+
			"Once the operator has published one, run 'ccp pull' and 'ccp attest'.\n", result.Identity.Channel, attested.Receipt.Verdict)
		return nil
	}
	return a.printAttested(attested)
}

// afterEnrolment keeps a later failure from reading as a wasted invite.
func afterEnrolment(err error, next string) error {
	code := fault.CodeOf(err)
	if errors.Is(err, govern.ErrLostEnrolment) {
		err, next = errors.New(err.Error()), "run 'ccp enroll' again with the same invite" // without its advice to get another
	}
	return code.Errorf("this machine is enrolled, but: %w", err).Hint("the invite has done its job; to finish, %s", next)
}

func (a *app) printEnrolled(e *govern.Enrolled) {
	if e.ReplacedDamaged {
		a.ui.Warnf("this machine's identity was damaged, so the trust root is pinned anew from this invite")
	}
	a.ui.Printf("Enrolled as %s with %s, on channel %s.\n", e.Name, e.Server, e.Channel)
	a.ui.Printf("  Publisher key  %s (pinned)\n", e.PublisherKey)
	a.ui.Printf("  Machine key    %s, kept in %s\n", e.KeyID, e.Key)
	if !a.ui.JSON && ui.IsTerminal(a.ui.Out) {
		// Past the console, which would mask it. Its shape has been checked.
		_, _ = fmt.Fprintf(a.ui.Out, "  Read token     %s\n", e.ReadToken.Reveal())
		a.ui.Printf("                 It lets a person see this machine's records until %s. ccp keeps no copy.\n",
			e.ReadTokenExpires.Time().Format(time.DateOnly))
	}
}
