package site

import (
	"errors"
	"fmt"
	"io/fs"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
)

const journalFormat = 1

// A journal is what outlives a run of [Deploy].
type journal struct {
	Project       string `json:"project"`
	InputRef      string `json:"input_ref"`
	Artifact      string `json:"artifact"`
	Validation    string `json:"validation,omitempty"` // the validator's answer as it came, with the receipt
	CredentialRef string `json:"credential_ref,omitempty"`
	Replaces      string `json:"replaces,omitempty"` // the id of the stable status that was there at the start
	Sent          bool   `json:"sent,omitempty"`     // deploy_proposal may have taken effect
	Done          bool   `json:"done,omitempty"`
}

// unfinishedArtifact returns the artifact whose receipt the journal retains, or "".
func (j journal) unfinishedArtifact() string {
	if j.Done {
		return ""
	}
	return j.Artifact
}

// loadJournal leaves the journal zero if there is none.
func (d *deployment) loadJournal() error {
	j := &d.journal
	err := safefile.LoadState(d.journalPath, journalFormat, j)
	complete := j.Project == d.project && j.Artifact != "" && parse([]byte(j.Validation)).receipt() != nil
	switch {
	case errors.Is(err, safefile.ErrCorrupt):
		return fault.Failed.Wrap(err).Hint("it held the receipt of a deployment; " +
			"ask the publisher's operator whether one is under way, then remove the file")
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case !j.Done && j.InputRef != "" && !complete:
		return fault.Failed.Errorf("the record of the unfinished deployment of %s is damaged", d.project).
			Hint(askOperator)
	}
	d.useJournal()
	return nil
}

func (d *deployment) saveJournal() error {
	d.useJournal()
	if err := safefile.SaveState(d.journalPath, journalFormat, d.journal); err != nil {
		return fmt.Errorf("record the deployment: %w", err)
	}
	return nil
}

// useJournal makes the journal the only source of arguments.
func (d *deployment) useJournal() {
	j, validation := d.journal, parse([]byte(d.journal.Validation))
	d.report.Artifact = j.Artifact
	d.resetArguments()
	d.results = []document{validation}
	d.known["receipt"] = validation.receipt()
	stored := map[string]string{"inputRef": j.InputRef, "artifactId": j.Artifact, "credentialRef": j.CredentialRef}
	for name, value := range stored {
		if value != "" {
			d.known[name] = quote(value)
		}
	}
	if receipt := text(validation.receipt()); receipt != "" {
		d.secrets = append(d.secrets, receipt)
	}
}
