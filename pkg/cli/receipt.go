package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ccp/clients/all"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
	"ccp/pkg/govern"
)

type receiptOptions struct {
	trustFile, signingKey, inForceBy string
	subjects                         []string
	expected                         govern.Expectation
}

func receiptCommand(a *app) *cobra.Command {
	var o receiptOptions
	verify := &cobra.Command{
		Use:   "verify FILE",
		Short: "Check a receipt's signature and what it says, offline",
		Long: `Check that a receipt was signed by an authority, without connecting to it.

The exit code is 7 if it was not, and 3 if it was but does not match the other flags.
Without them the verdict does not matter: "drifted" is valid evidence of drift.

--require takes any of:
  compliant         the verdict is compliant, and no agent on the machine was left out
  calls             the hook decided a call in that job, and nothing shows that it missed one
  no-project-hooks  the job's project has no hook that can change a call
  latest            the bundle was the newest of its channel
  asked             each agent's own program answered`,
		Example: "  ccp receipt verify receipt.json --name ci-web --subject commit=4f2a91c --require compliant,calls",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := noEmptyFlags(cmd, "trust", "publisher-key", "name", "channel", "in-force-by"); err != nil {
				return err
			}
			if err := o.parse(); err != nil {
				return err
			}
			return o.run(a, args[0])
		},
	}
	verify.Flags().StringVar(&o.trustFile, "trust", "",
		"a `FILE` with the server's /v1/trust (default: this machine's pinned root)")
	verify.Flags().StringVar(&o.signingKey, "publisher-key", "",
		"refuse a trust root that has no signing key with this `ID`")
	verify.Flags().StringArrayVar(&o.subjects, "subject", nil, "the receipt must have this subject, `KEY=VALUE`")
	verify.Flags().StringArrayVar(&o.expected.Require, "require", nil,
		"`WHAT` the receipt must show: "+strings.Join(govern.Requirements, ", "))
	verify.Flags().StringVar(&o.expected.Name, "name", "", "it must be from the identity with this `NAME`")
	verify.Flags().StringVar(&o.expected.Channel, "channel", "", "its bundle must be of this `CHANNEL`")
	verify.Flags().StringArrayVar(&o.expected.Clients, "client", nil,
		"it must grade the agent with this `ID`; others may then be left out")
	verify.Flags().StringVar(&o.inForceBy, "in-force-by", "",
		"the bundle must have been in force by `TIME`, such as when the agent started: 2027-01-02T15:04:05Z")
	cmd := &cobra.Command{Use: "receipt", Short: "Check a receipt offline"}
	cmd.AddCommand(verify)
	return cmd
}

// parse completes the expectation. An empty value, as from an unset variable, is an error.
func (o *receiptOptions) parse() (err error) {
	e := &o.expected
	for _, list := range []*[]string{&e.Require, &e.Clients} {
		if len(*list) > 0 {
			*list = strings.Split(strings.Join(*list, ","), ",")
		}
	}
	for _, id := range e.Clients {
		if _, err := all.Get(id); err != nil {
			return err
		}
	}
	if o.inForceBy != "" {
		by, err := time.Parse(time.RFC3339, o.inForceBy)
		if err != nil || by.Unix() <= 0 {
			return fault.Usage.Errorf("--in-force-by: %.40q is not a time", o.inForceBy).
				Hint("write it as in 2027-01-02T15:04:05Z")
		}
		e.InForceBy = frost.At(by)
	}
	e.Subjects, err = govern.ParseSubjects(o.subjects)
	return cmp.Or(err, e.Check())
}

func (o receiptOptions) run(a *app, file string) error {
	var result struct {
		Valid      bool              `json:"valid"`
		SigningKey *frost.KeyID      `json:"publisher_key,omitempty"`
		Matches    *bool             `json:"matches,omitempty"` // if anything was expected
		Mismatches []govern.Mismatch `json:"mismatches,omitzero"`
		*frost.Receipt
	}
	a.ui.Result(&result)
	trust, err := o.trustRoot(a)
	if err == nil && o.signingKey != "" {
		trust, err = govern.WithSigningKey(trust, o.signingKey)
	}
	if err != nil {
		return err
	}
	r, err := govern.VerifyReceipt(a.env.Abs(file), trust)
	if errors.Is(err, frost.ErrUntrustedKey) {
		return fault.Refused.Wrap(err).
			Hint("if the server's keys were rotated, pass --trust with its current %s", frost.PathTrust)
	} else if err != nil {
		return err
	}
	r.Findings = append([]frost.Finding{}, r.Findings...)
	result.Valid, result.SigningKey, result.Receipt = true, new(trust.Root().SigningKey.ID()), &r
	a.ui.Printf("The receipt is valid, by the authority with signing key %s.\n", result.SigningKey)
	printReceipt(a.ui, r)
	if o.expected.IsZero() {
		return nil
	}
	result.Mismatches = o.expected.Mismatches(r)
	result.Matches = new(len(result.Mismatches) == 0)
	if *result.Matches {
		a.ui.Printf("It matches all that was required.\n")
		if warning := govern.CallsWarning(r); warning != "" {
			a.ui.Warnf("%s", warning)
		}
		return nil
	}
	var problems []string
	for _, m := range result.Mismatches {
		problems = append(problems, m.Problem)
	}
	return fault.Drifted.Errorf("the receipt does not match: %s", strings.Join(problems, "; "))
}

func (o receiptOptions) trustRoot(a *app) (frost.Trust, error) {
	if o.trustFile != "" {
		return govern.ReadTrust(a.env.Abs(o.trustFile))
	}
	h, err := govern.Open(a.env, a.transport)
	if err != nil {
		return frost.Trust{}, err
	}
	return h.Trust()
}

func printReceipt(c *ui.Console, r frost.Receipt) {
	switch {
	case r.Uninstalled:
		c.Printf("At %s, %s reported that ccp was uninstalled.\n", r.Time, r.Name)
	case r.Verdict == frost.Unknown:
		c.Printf("At %s, the verdict on %s was %s: not a pass and not a failure.\n", r.Time, r.Name, r.Verdict)
	default:
		c.Printf("At %s, %s was %s, by version %d of %s (graded: %s).\n",
			r.Time, r.Name, r.Verdict, r.BundleVersion, r.Channel, graded(r.Places))
	}
	for _, f := range frost.InReadingOrder(r.Findings) {
		c.Printf("  %-13s  %s\n", f.Code, placed(f.Place, f.Path))
	}
	printAgents(c, r.Agents, nil)
	printWork(c, r.Work)
	if r.Verdict == frost.Drifted {
		c.Printf("It is valid evidence of drift, not of compliance.\n")
	}
}

// printWork shows what is the host's own word.
func printWork(c *ui.Console, w frost.Work) {
	if len(w.LeftOut) > 0 {
		c.Printf("  On the machine, and not graded: %s.\n", strings.Join(w.LeftOut, ", "))
	}
	for _, subject := range subjectLines(w.Subjects) {
		c.Printf("  Subject: %s\n", subject)
	}
	if w.InForceSince != 0 {
		c.Printf("  The bundle has been in force since %s.\n", w.InForceSince)
	}
	var calls []string
	for _, action := range slices.Sorted(maps.Keys(w.Actions())) {
		if n := w.Calls[action]; n > 0 {
			calls = append(calls, fmt.Sprint(n, " ", action))
		}
	}
	if len(calls) > 0 {
		c.Printf("  The hook decided %s in this job: %s.\n", ui.Count(int(w.CallCount()), "call"),
			strings.Join(calls, ", "))
	}
	for _, note := range govern.JobNotes(w) {
		c.Printf("  %s%s.\n", strings.ToUpper(note[:1]), note[1:])
	}
}
