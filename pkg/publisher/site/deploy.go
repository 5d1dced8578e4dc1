package site

import (
	"context"
	"errors"

	"ccp/pkg/base/fault"
)

// An Upload is what the user asks to deploy. The zero value resumes.
type Upload struct {
	InputRef  string
	Replace   bool // it is meant to take the place of a stable site
	StartOver bool // give up an unfinished deployment that is not under way at the deployer
}

// A deployment is one run of [Deploy].
type deployment struct {
	*session
	upload  Upload
	journal journal
	status  status // as last fetched
}

// These two errors start a recovery, and end the run only if they come again.
var (
	errPageExpired    = errors.New("the credential page has expired")
	errReceiptExpired = errors.New("the receipt has expired")
)

func isExpiry(err error) bool {
	return errors.Is(err, errPageExpired) || errors.Is(err, errReceiptExpired)
}

func (d *deployment) run(ctx context.Context) error {
	if err := d.loadJournal(); err != nil {
		return err
	}
	if err := d.start(ctx); err != nil {
		return err
	}
	err := d.attempt(ctx)
	if !isExpiry(err) {
		return err
	}
	if err := d.recoverFrom(ctx, err); err != nil {
		return err
	}
	err = d.attempt(ctx)
	if isExpiry(err) {
		return fault.Failed.Errorf("%w again", err).Hint("run '%s' when you are ready to finish", d.resumeCommand())
	}
	return err
}

// attempt takes a validated upload as far as a stable site.
func (d *deployment) attempt(ctx context.Context) error {
	if err := d.obtainCredentials(ctx); err != nil {
		return err
	}
	shown, err := d.fetchPlan(ctx)
	if err != nil {
		return err
	}
	d.printPlan(d.heading(), []string{"Plan:"}, d.describe(shown.plan))
	if !d.terminal {
		return needsTerminal(d.resumeCommand())
	}
	if err := d.confirm(ctx, "deploy", shown); err != nil {
		return err
	}
	current, err := recheck(ctx, shown, d.fetchStatusAndPlan)
	if err != nil {
		return err
	}
	return d.send(ctx, current)
}

// validate gets a first receipt, or renews the one for the journal's artifact, and saves it.
func (d *deployment) validate(ctx context.Context) error {
	d.useJournal()
	result, body, err := d.query(ctx, validateTool)
	artifact := result.text("artifactId")
	switch {
	case err != nil:
		return err
	case string(result.field("valid")) == "false" || string(result.field("accepted")) == "false":
		d.print(d.describe(body)...)
		return fault.Drifted.Errorf("the validator did not accept the upload").
			Hint("correct the site through your agent")
	case artifact == "" || result.receipt() == nil:
		return malformed(validateTool, "one receipt and one artifactId")
	case d.journal.Artifact != "" && artifact != d.journal.Artifact:
		return fault.Failed.Errorf("the renewed receipt is for artifact %s and not %s, so it was not kept",
			d.excerpt(artifact), d.journal.Artifact).Hint(askOperator)
	}
	if err := d.checkAgrees(validateTool, result, "inputRef"); err != nil {
		return err
	}
	d.journal = journal{
		Project: d.project, InputRef: d.journal.InputRef, Replaces: d.status.id,
		Artifact: artifact, Validation: string(body),
	}
	return d.saveJournal()
}

// fetchPlan checks that the deployer is ready, and asks what it would do.
func (d *deployment) fetchPlan(ctx context.Context) (proposal, error) {
	d.useJournal() // No argument may come from an earlier plan.
	readiness, body, err := d.queryWithReceipt(ctx, readinessTool)
	ready, state := string(readiness.field("ready")), readiness.state()
	switch {
	case err != nil:
		return proposal{}, err
	case ready == "" && state == "":
		return proposal{}, malformed(readinessTool, "one field named ready")
	case ready != "true" && (ready != "" || state != "ready"):
		d.print(d.describe(body)...)
		return proposal{}, fault.Drifted.Errorf("the deployer is not ready for %s", d.project).
			Hint("settle what it lists, then run '%s'", d.resumeCommand())
	}
	plan, body, err := d.queryWithReceipt(ctx, planTool)
	if err != nil {
		return proposal{}, err
	}
	args, err := d.arguments(deployTool)
	terms := newTerms(document{"plan": marshal(plan), "args": args}, d.heading(), d.status.id, d.known)
	return proposal{plan: body, args: args, terms: terms}, err
}

func (d *deployment) fetchStatusAndPlan(ctx context.Context) (proposal, error) {
	outcome, err := d.checkStatus(ctx)
	if err != nil {
		return proposal{}, err
	}
	if !d.mayUseReceipt(outcome) {
		return proposal{}, d.refusal(outcome)
	}
	return d.fetchPlan(ctx)
}

// queryWithReceipt calls a tool that is given the receipt and the credential
// reference, either of which may have expired. Later calls can take arguments from its result.
func (d *deployment) queryWithReceipt(ctx context.Context, t tool) (document, []byte, error) {
	r, err := d.call(ctx, t)
	switch {
	case err != nil:
		return nil, nil, err
	case r.errorMentions("expired") && r.errorMentions("receipt"):
		return nil, nil, errReceiptExpired
	case r.errorMentions("expired"):
		return nil, nil, errPageExpired
	}
	result, err := d.result(t, r, "artifactId", "credentialRef")
	if err != nil {
		return nil, nil, err
	}
	d.results = append([]document{result}, d.results...)
	return result, r.body, nil
}

// send calls deploy_proposal once. The journal says so beforehand, in case the run is killed.
func (d *deployment) send(ctx context.Context, p proposal) error {
	before := d.status
	d.journal.Sent = true
	if err := d.saveJournal(); err != nil {
		return err
	}
	r := d.servers.call(ctx, deployTool, p.args)
	after, err := d.readBack(ctx, deployTool, r, before.stable() && before.artifact == d.journal.Artifact)
	switch {
	case err == nil:
		d.journal = journal{Project: d.project, InputRef: d.journal.InputRef, Artifact: d.journal.Artifact, Done: true}
	case before.stable() && (r.unsent || r.rejected() && after.id == before.id):
		d.journal.Sent = false // The call had no effect, so the site may still be replaced.
	default:
		return err
	}
	if err := d.saveJournal(); err != nil {
		return err
	}
	return err
}

func (d *deployment) heading() []string {
	return []string{
		"Deploy " + d.project + " at " + d.deployer,
		"Upload:   " + d.journal.InputRef,
		"Artifact: " + d.excerpt(d.journal.Artifact),
		"Status:   " + d.status.summary,
	}
}

// resumeCommand returns the command that takes this deployment up again.
func (d *deployment) resumeCommand() string {
	if d.upload.Replace {
		return "ccp site deploy " + d.project + " --replace"
	}
	return "ccp site deploy " + d.project
}
