package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
	"ccp/pkg/govern"
)

func (a *app) attestCommand() *cobra.Command {
	var ids []string
	var receiptFile, junitFile string
	cmd := &cobra.Command{
		Use:   "attest",
		Short: "Report what is on this machine, and get a signed verdict",
		Long: `Report what is on this machine, and get a signed verdict.

ccp hashes the bundle's files and sends what it saw; the server decides. Nothing
is repaired. The exit code is 0 for compliant, 3 for drifted, 4 for unknown, 5 if
the server is unreachable, and 7 if its receipt does not verify.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := noEmptyFlags(cmd, "receipt", "junit"); err != nil {
				return err
			}
			if receiptFile != "" && junitFile != "" && a.env.Abs(receiptFile) == a.env.Abs(junitFile) {
				return fault.Usage.Errorf("--receipt and --junit name the same file").Hint("give each its own")
			}
			var attested *govern.Attested
			h, err := a.governed()
			if err == nil {
				attested, err = a.attest(cmd.Context(), h, ids)
			}
			if err == nil {
				a.ui.Result(struct {
					*verdictReport
					Bundle *govern.Bundle `json:"bundle"`
				}{newVerdictReport(attested), attested.Bundle})
				err = a.printAttested(attested)
			}
			return firstAndSecond(err, errors.Join(a.writeReceipt(receiptFile, attested), a.writeJUnit(junitFile, attested, err)))
		},
	}
	clientFlag(cmd, &ids, "an agent to report on")
	cmd.Flags().StringVar(&receiptFile, "receipt", "", "write the signed receipt to `FILE`, whatever the verdict")
	cmd.Flags().StringVar(&junitFile, "junit", "", "write a JUnit report to `FILE`, also without a verdict")
	a.transportFlag(cmd)
	return cmd
}

// attest reports on the named agents or, with none, those that this machine
// governs. A job's are only ever those that it names.
func (a *app) attest(ctx context.Context, h *govern.Host, ids []string) (*govern.Attested, error) {
	if h.IsJob() && len(ids) == 0 {
		return h.Attest(ctx, govern.AttestOptions{})
	}
	m, err := a.machine()
	if err != nil {
		return nil, err
	}
	choice, err := m.Choose(ids, false)
	if err != nil {
		return nil, err
	}
	return h.Attest(ctx, govern.AttestOptions{Agents: choice.Agents, Named: len(ids) > 0})
}

func (a *app) writeReceipt(file string, at *govern.Attested) error {
	switch {
	case file == "":
		return nil
	case at != nil:
		data, err := json.MarshalIndent(at.Receipt, "", "  ")
		return cmp.Or(err, a.writeReport(file, append(data, '\n')))
	case govern.IsReceipt(a.env.Abs(file)):
		// An earlier run's receipt must not pass for this one's.
		return os.Remove(a.env.Abs(file))
	}
	return nil
}

func (a *app) writeJUnit(file string, at *govern.Attested, failure error) error {
	if file == "" {
		return nil
	}
	data, err := govern.JUnit(at, failure)
	if err != nil {
		return err
	}
	return a.writeReport(file, data)
}

// writeReport writes in place, as a shell's redirection would, so file may be a pipe.
func (a *app) writeReport(file string, data []byte) error {
	file = a.env.Abs(file)
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o644)
}

// A verdictReport is the JSON form of a receipt. No list in it is null.
type verdictReport struct {
	Verdict       frost.Verdict   `json:"verdict"`
	Findings      []findingReport `json:"findings"`
	History       []frost.Repair  `json:"history"`
	Places        []frost.Place   `json:"places"`
	LatestVersion int64           `json:"latest_version"`
	ReceiptFile   string          `json:"receipt_file,omitempty"`
}

type findingReport struct {
	frost.Finding
	Remedy string `json:"remedy"`
}

func newVerdictReport(at *govern.Attested) *verdictReport {
	r := at.Receipt
	findings := make([]findingReport, len(r.Findings))
	for i, f := range r.Findings {
		findings[i] = findingReport{f, at.Remedy(f)}
	}
	return &verdictReport{r.Verdict, findings, append([]frost.Repair{}, r.History...), r.Places, r.LatestVersion, at.File}
}

// printAttested shows a verdict, and returns an error for any but compliant.
func (a *app) printAttested(at *govern.Attested) error {
	for _, w := range at.Warnings {
		a.ui.Warnf("%v", w)
	}
	r := at.Receipt
	if r.Verdict == frost.Unknown {
		a.ui.Printf("%s is %s: not a pass and not a failure.\n", r.Name, r.Verdict)
	} else {
		a.ui.Printf("%s is %s, by version %d of %s (graded: %s).\n", r.Name, r.Verdict, r.BundleVersion, r.Channel, graded(r.Places))
	}
	for _, f := range r.Findings {
		a.ui.Printf("  %-13s  %s: %s\n", f.Code, placed(f.Place, f.Path), at.Remedy(f))
	}
	if n := len(r.History); n > 0 {
		a.ui.Printf("  Reported as history: %s since the last attestation.\n", ui.Count(n, "repair"))
	}
	if r.BundleVersion > 0 && r.LatestVersion > r.BundleVersion {
		a.ui.Printf("  Version %d is published: run 'ccp pull'.\n", r.LatestVersion)
	}
	if at.File != "" {
		a.ui.Printf("  Receipt: %s\n", at.File)
	}
	switch {
	case r.Verdict == frost.Compliant:
		return nil
	case r.Verdict == frost.Drifted:
		return fault.Drifted.Errorf("drifted, with %s", ui.Count(len(r.Findings), "finding")).Hint("apply the remedy beside each finding, then run 'ccp attest'")
	case r.LatestVersion == 0:
		return fault.Unknown.Errorf("no verdict: nothing is published on channel %s", r.Channel).
			Hint("once the operator has run 'ccpd publish', run 'ccp pull'")
	case at.Bundle == nil:
		return fault.Unknown.Errorf("no verdict: this machine has no bundle").Hint("run 'ccp pull', then 'ccp attest'")
	}
	return fault.Unknown.Errorf("no verdict: the server has no record of this machine's bundle, version %d", at.Bundle.Version).
		Hint("run 'ccp pull', then 'ccp attest'")
}

// placed names a path for people: with its agent, unless it is in the bundle root.
func placed(place frost.Place, path string) string {
	if place == frost.PlaceBundle {
		return path
	}
	return path + " in " + string(place)
}

func graded(places []frost.Place) string {
	text := "the bundle root"
	for _, place := range places {
		if place != frost.PlaceBundle {
			text += ", " + string(place)
		}
	}
	if len(places) == 1 {
		text += " only"
	}
	return text
}
