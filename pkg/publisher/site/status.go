package site

import (
	"context"
	"fmt"

	"ccp/pkg/base/fault"
)

// An Outcome is a row of the contract's recovery table, in the contract's spelling.
type Outcome string

// The nine outcomes. Only the first two go on, and only the first may renew a receipt.
const (
	NotFound         Outcome = "STATUS_NOT_FOUND"
	ExactReceipt     Outcome = "matchingNonterminalExactReceipt"
	OperatorRequired Outcome = "operatorRequired"
	BadRecoveryMode  Outcome = "missingOrInvalidRecoveryMode"
	Unavailable      Outcome = "SERVICE_UNAVAILABLE"
	OtherError       Outcome = "otherError"
	Stable           Outcome = "stable"
	Mismatched       Outcome = "mismatched"
	Malformed        Outcome = "malformed"
)

const (
	exactMode    = "exact-receipt"
	operatorMode = "operator-required"
)

// A status is an answer of get_deployment_status.
type status struct {
	outcome                        Outcome // set where the answer alone decides it
	project, artifact, state, mode string
	id                             string // changes when the deployment does
	summary                        string
	err                            *fault.Error
}

func (st status) stable() bool { return st.state == string(Stable) }

// isFor reports whether the status is a well-formed one about this project and artifact.
func (st status) isFor(project, artifact string) bool {
	return st.outcome == "" && st.project == project && st.artifact == artifact
}

func (s *session) fetchStatus(ctx context.Context) (status, error) {
	r, err := s.call(ctx, statusTool)
	if err != nil {
		return status{}, err
	}
	return s.parseStatus(r), nil
}

func (s *session) parseStatus(r reply) status {
	switch code := Outcome(r.code()); {
	case code == NotFound && (r.failed() || parse(r.body).field("artifactId") == nil):
		return status{outcome: NotFound, summary: "the deployer has no status for " + s.project}
	case code == Unavailable || r.failed():
		if code != Unavailable {
			code = OtherError
		}
		err := s.failure(statusTool, r)
		return status{outcome: code, err: err, summary: err.Error()}
	}
	d := parse(r.body)
	st := status{
		project: d.text("projectName"), artifact: d.text("artifactId"),
		state: d.state(), mode: d.text("recoveryMode"),
	}
	if st.project == "" || st.artifact == "" || st.state == "" || r.code() == string(NotFound) {
		const summary = "the status is malformed: it does not give one project, one artifact and one state"
		return status{outcome: Malformed, summary: summary}
	}
	st.id = digest(st.project, st.artifact, st.state, d.field("deployedAt"))
	st.summary = s.excerpt(
		fmt.Sprintf("the deployer reports %s as %s with artifact %s", st.project, st.state, st.artifact))
	return st
}

// classify finds the table's row, given the project and the artifact whose
// receipt is retained, if there is one.
func (st status) classify(project, artifact string) Outcome {
	switch {
	case st.outcome != "":
		return st.outcome
	case st.project != project:
		return Mismatched
	case st.stable():
		return Stable
	case st.artifact != artifact:
		return Mismatched
	case st.mode == exactMode:
		return ExactReceipt
	case st.mode == operatorMode:
		return OperatorRequired
	}
	return BadRecoveryMode
}
