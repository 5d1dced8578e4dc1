package site

import (
	"context"
	"errors"
	"fmt"

	"ccp/pkg/base/fault"
)

// start decides from the status and the journal whether this run may go on. If it
// returns nil, the journal holds a receipt to go on with.
func (d *deployment) start(ctx context.Context) error {
	outcome, err := d.checkStatus(ctx)
	if err != nil {
		return err
	}
	u := d.upload
	idle := outcome == NotFound || outcome == Stable // no deployment is under way at the deployer
	unfinished := d.journal.unfinishedArtifact() != ""
	newUpload := u.InputRef != "" && u.InputRef != d.journal.InputRef
	switch {
	case !idle && outcome != ExactReceipt:
		return d.refusal(outcome)
	case !unfinished && u.InputRef == "":
		return fault.Usage.Errorf("there is nothing to resume for %s, and ccp does not upload: "+
			"the upload is made through your agent", d.project).
			Hint("have the agent upload the site, then pass the inputRef that it gets as --input-ref")
	case outcome == Stable && !u.Replace && (newUpload || unfinished && d.siteUntouched()):
		// Only the user knows that this is a later version, and not a retry of the live one.
		return fault.Failed.Errorf("%s, so nothing was validated or deployed", d.status.summary).
			Hint("if you are recovering a deployment, %s", askOperator).
			Hint("if this upload is a later version of the site, add --replace")
	case !idle && (newUpload || u.StartOver):
		return fault.Usage.Errorf("%s, and only the upload %s can finish that", d.status.summary, d.journal.InputRef).
			Hint("run 'ccp site deploy %s' with no more flags", d.project)
	case newUpload && unfinished && !u.StartOver:
		return fault.Usage.Errorf("the deployment of the upload %s is unfinished, "+
			"and a new upload is no way to recover it", d.journal.InputRef).
			Hint("leave out --input-ref to resume it, or pass --start-over to give it up")
	case newUpload:
		d.journal = journal{Project: d.project, InputRef: u.InputRef, Replaces: d.status.id}
		return d.validate(ctx)
	case outcome == NotFound && (!unfinished || u.StartOver):
		return d.validate(ctx)
	case !unfinished || !d.mayUseReceipt(outcome):
		return d.refusal(outcome)
	}
	return nil
}

// recoverFrom follows the contract's recovery table after the page or the receipt
// has expired. If it returns nil, another attempt will make a new page.
func (d *deployment) recoverFrom(ctx context.Context, expiry error) error {
	outcome, err := d.checkStatus(ctx)
	switch {
	case err != nil:
		return err
	case outcome == NotFound:
		d.print(fmt.Sprintf("Renewing the receipt of the same upload, because %v.", expiry))
		return d.validate(ctx)
	case outcome != ExactReceipt: // Nothing is recovered over a stable site, even with --replace.
		return d.refusal(outcome)
	case errors.Is(expiry, errReceiptExpired):
		return fault.Failed.Errorf("the receipt has expired and may not be renewed, because %s", d.status.summary).
			Hint(askOperator)
	}
	d.print("The credential page has expired, so here is a new one.")
	d.journal.CredentialRef = ""
	return nil
}

// checkStatus fetches the status, and finds its row in the recovery table.
func (d *deployment) checkStatus(ctx context.Context) (Outcome, error) {
	st, err := d.fetchStatus(ctx)
	if err != nil {
		return "", err
	}
	d.status = st
	d.report.Outcome = st.classify(d.project, d.journal.unfinishedArtifact())
	return d.report.Outcome, nil
}

// mayUseReceipt reports whether the retained receipt may be used. The table allows
// that for two outcomes. A replacement that has not been sent yet is a first
// attempt and no recovery, so it may go on too.
func (d *deployment) mayUseReceipt(o Outcome) bool {
	return o == NotFound || o == ExactReceipt || o == Stable && d.upload.Replace && d.siteUntouched()
}

// siteUntouched reports whether nothing was sent, and the site is still the one that the journal began with.
func (d *deployment) siteUntouched() bool {
	return !d.journal.Sent && d.journal.Replaces == d.status.id
}

// refusal explains an outcome that stops the run.
func (d *deployment) refusal(o Outcome) error {
	artifact := d.journal.unfinishedArtifact()
	var why string
	switch {
	case d.status.err != nil:
		return d.status.err.Hint("nothing was renewed; run this again later, or ask the publisher's operator")
	case o == Stable:
		return fault.Failed.
			Errorf("%s, so the deployment of artifact %s is not taken up again", d.status.summary, d.journal.Artifact).
			Hint(askOperator).
			Hint("once that is settled, deploy a later version with --input-ref REF --replace --start-over")
	case o == Mismatched && artifact == "":
		why = fmt.Sprintf(", which does not match: this machine retains no receipt for %s", d.project)
	case o == Mismatched:
		why = fmt.Sprintf(", which does not match %s with artifact %s", d.project, artifact)
	case o == OperatorRequired:
		why = ", and says that only an operator can recover it"
	case o == BadRecoveryMode:
		why = ", and gives no valid recovery mode"
	}
	return fault.Failed.Errorf("%s%s", d.status.summary, why).Hint(askOperator)
}
