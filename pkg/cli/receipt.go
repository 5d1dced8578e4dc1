package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
	"ccp/pkg/govern"
)

func (a *app) receiptCommand() *cobra.Command {
	var trustFile, publisherKey string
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
			var result struct {
				Valid        bool         `json:"valid"`
				PublisherKey *frost.KeyID `json:"publisher_key,omitempty"`
				*frost.Receipt
			}
			a.ui.Result(&result)
			trust, err := a.trustRoot(trustFile, publisherKey)
			if err != nil {
				return err
			}
			r, err := govern.VerifyReceipt(a.env.Abs(args[0]), trust)
			if errors.Is(err, frost.ErrUntrustedKey) {
				return fault.Refused.Wrap(err).Hint("if the server's keys were rotated, pass --trust with its current %s", frost.PathTrust)
			} else if err != nil {
				return err
			}
			r.Findings = append([]frost.Finding{}, r.Findings...)
			result.Valid, result.PublisherKey, result.Receipt = true, new(trust.Root().PublisherKey.ID()), &r
			a.ui.Printf("The receipt is valid, by the authority with publisher key %s.\n", result.PublisherKey)
			a.printReceipt(r)
			return nil
		},
	}
	verify.Flags().StringVar(&trustFile, "trust", "", "a `FILE` with the server's /v1/trust (default: this machine's pinned root)")
	verify.Flags().StringVar(&publisherKey, "publisher-key", "", "refuse a trust root that has no publisher key with this `ID`")
	cmd := &cobra.Command{Use: "receipt", Short: "Check a receipt offline"}
	cmd.AddCommand(verify)
	return cmd
}

func (a *app) trustRoot(file, publisherKey string) (trust frost.Trust, err error) {
	if file != "" {
		trust, err = govern.ReadTrust(a.env.Abs(file))
	} else if h, openErr := a.governed(); openErr != nil {
		err = openErr
	} else {
		trust, err = h.Trust()
	}
	if err != nil || publisherKey == "" {
		return trust, err
	}
	id, err := frost.ParseKeyID(publisherKey)
	if err != nil {
		return trust, fault.Usage.Errorf("--publisher-key: %w", err)
	}
	if trust, err = frost.VerifyTrustKey(trust.Chain(), id); err != nil {
		return trust, fault.Refused.Errorf("the trust root is not that of publisher key %s: %w", id, err).Hint("ask the operator which is right")
	}
	return trust, nil
}

func (a *app) printReceipt(r frost.Receipt) {
	if r.Verdict == frost.Unknown {
		a.ui.Printf("At %s, the verdict on %s was %s: not a pass and not a failure.\n", r.Time, r.Name, r.Verdict)
	} else {
		a.ui.Printf("At %s, %s was %s, by version %d of %s (graded: %s).\n", r.Time, r.Name, r.Verdict, r.BundleVersion, r.Channel, graded(r.Places))
	}
	for _, f := range r.Findings {
		a.ui.Printf("  %-13s  %s\n", f.Code, placed(f.Place, f.Path))
	}
	if r.Verdict == frost.Drifted {
		a.ui.Printf("It is valid evidence of drift, not of compliance.\n")
	}
}
