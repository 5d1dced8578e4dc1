package cli

import (
	"context"

	"github.com/spf13/cobra"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
	"ccp/pkg/govern"
)

type attestOptions struct {
	govern.AttestOptions
	receiptFile, junitFile string
	transport              transportOption
}

func attestCommand(a *app) *cobra.Command {
	var o attestOptions
	cmd := &cobra.Command{
		Use:   "attest",
		Short: "Report what is on this machine, and get a signed verdict",
		Long: `Report what is on this machine, and get a signed verdict.

ccp hashes the bundle's files and sends what it saw; the server decides. Each
agent's own program is asked whether it runs the hook and loads the skills. Its
answer is kept until the program or its settings change, and at most a day.

The receipt has the subjects, with those that GitHub Actions or GitLab give, the time
since which the bundle has been in force, and the calls that the hook decided in this job.

Nothing is repaired. The exit code is 0 for compliant, 3 for drifted, 4 for unknown,
5 if the server is unreachable, and 7 if its receipt does not verify.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := noEmptyFlags(cmd, "receipt", "junit"); err != nil {
				return err
			}
			return o.run(cmd.Context(), a)
		},
	}
	clientFlag(cmd, &o.Clients, "an agent to report on; outside CI, all on the machine are too")
	cmd.Flags().StringVar(&o.receiptFile, "receipt", "", "write the signed receipt to `FILE`, whatever the verdict")
	cmd.Flags().StringVar(&o.junitFile, "junit", "", "write a JUnit report to `FILE`, also without a verdict")
	cmd.Flags().BoolVar(&o.NoProbe, "no-probe", false, "start no agent; the receipt says that only files were read")
	cmd.Flags().StringArrayVar(&o.Subjects, "subject", nil, "sign `KEY=VALUE`, such as a commit, into the receipt")
	o.transport.addFlag(cmd)
	return cmd
}

func (o attestOptions) run(ctx context.Context, a *app) error {
	reports, err := govern.NewReportFiles(a.env, o.receiptFile, o.junitFile)
	if err != nil {
		return err
	}
	var attested *govern.Attested
	h, err := o.transport.open(a)
	if err == nil {
		attested, err = h.Attest(ctx, o.AttestOptions)
	}
	if err == nil {
		a.ui.Result(struct {
			*verdictReport
			Bundle *govern.Bundle `json:"bundle"`
		}{newVerdictReport(attested), attested.Bundle})
		printAttested(a.ui, attested)
		err = attested.Err()
	}
	return fault.Join(err, reports.Write(attested, err))
}

// A verdictReport is the JSON form of a receipt. No list in it is null.
type verdictReport struct {
	Verdict       frost.Verdict       `json:"verdict"`
	Findings      []findingReport     `json:"findings"`
	History       []frost.Repair      `json:"history"`
	Places        []frost.Place       `json:"places"`
	Agents        []frost.AgentRecord `json:"agents"`
	LatestVersion int64               `json:"latest_version"`
	ReceiptFile   string              `json:"receipt_file,omitempty"`
	frost.Work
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
	history := append([]frost.Repair{}, r.History...)
	agents := append([]frost.AgentRecord{}, r.Agents...)
	return &verdictReport{r.Verdict, findings, history, r.Places, agents, r.LatestVersion, at.File, r.Work}
}

func printAttested(c *ui.Console, at *govern.Attested) {
	for _, w := range at.Warnings {
		c.Warnf("%s", fault.Describe(w))
	}
	r := at.Receipt
	if r.Verdict == frost.Unknown {
		c.Printf("%s is %s: not a pass and not a failure.\n", r.Name, r.Verdict)
	} else {
		c.Printf("%s is %s, by version %d of %s (graded: %s).\n",
			r.Name, r.Verdict, r.BundleVersion, r.Channel, graded(r.Places))
	}
	printFindings(c, at)
	printAgents(c, r.Agents, at.Said)
	if r.Calls != nil {
		printWork(c, r.Work)
	}
	if n := len(r.History); n > 0 {
		c.Printf("  Reported as history: %s since the last attestation.\n", ui.Count(n, "repair"))
	}
	if r.BundleVersion > 0 && r.LatestVersion > r.BundleVersion {
		c.Printf("  Version %d is published: run 'ccp pull'.\n", r.LatestVersion)
	}
	if at.File != "" {
		c.Printf("  Receipt: %s\n", at.File)
	}
}

// printFindings cuts the unexpected files short, so that they cannot push a changed one off the screen.
func printFindings(c *ui.Console, at *govern.Attested) {
	const shownUnexpected = 20
	left, unexpected := frost.CountFindings(at.Receipt.Findings), 0
	for _, f := range frost.InReadingOrder(at.Receipt.Findings) {
		if f.Code == frost.Unexpected {
			unexpected++
		}
		if unexpected > shownUnexpected || f.Code == frost.MoreFindings {
			break
		}
		c.Printf("  %-13s  %s: %s\n", f.Code, placed(f.Place, f.Path), at.Remedy(f))
		left--
	}
	if left > 0 {
		c.Printf("  And %s.\n", ui.Count(left, "more finding"))
	}
}

// printAgents says what the verdict on each agent rests on.
func printAgents(c *ui.Console, agents []frost.AgentRecord, said map[frost.Place]string) {
	for _, agent := range agents {
		c.Printf("  %s: %s.\n", agent.Name(), agent.Basis())
		if why := said[agent.Place]; why != "" {
			c.Printf("    Why: %s\n", why)
		}
	}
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
