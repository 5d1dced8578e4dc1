package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
	"ccp/pkg/govern"
)

type receiptOptions struct{ trustFile, signingKey string }

func receiptCommand(a *app) *cobra.Command {
	var o receiptOptions
	verify := &cobra.Command{
		Use:   "verify FILE",
		Short: "Check a receipt's signature, offline",
		Long: `Check that a receipt was signed by an authority, without connecting to it.

The exit code is 0 if it was, and 7 if not. It does not depend on the verdict: a
valid receipt that says "drifted" is valid evidence of drift.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := noEmptyFlags(cmd, "trust", "publisher-key"); err != nil {
				return err
			}
			return o.run(a, args[0])
		},
	}
	verify.Flags().StringVar(&o.trustFile, "trust", "",
		"a `FILE` with the server's /v1/trust (default: this machine's pinned root)")
	verify.Flags().StringVar(&o.signingKey, "publisher-key", "",
		"refuse a trust root that has no signing key with this `ID`")
	cmd := &cobra.Command{Use: "receipt", Short: "Check a receipt offline"}
	cmd.AddCommand(verify)
	return cmd
}

func (o receiptOptions) run(a *app, file string) error {
	var result struct {
		Valid      bool         `json:"valid"`
		SigningKey *frost.KeyID `json:"publisher_key,omitempty"`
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
	return nil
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
	if r.Verdict == frost.Unknown {
		c.Printf("At %s, the verdict on %s was %s: not a pass and not a failure.\n", r.Time, r.Name, r.Verdict)
	} else {
		c.Printf("At %s, %s was %s, by version %d of %s (graded: %s).\n",
			r.Time, r.Name, r.Verdict, r.BundleVersion, r.Channel, graded(r.Places))
	}
	for _, f := range frost.InReadingOrder(r.Findings) {
		c.Printf("  %-13s  %s\n", f.Code, placed(f.Place, f.Path))
	}
	printAgents(c, r.Agents)
	if r.Verdict == frost.Drifted {
		c.Printf("It is valid evidence of drift, not of compliance.\n")
	}
}
