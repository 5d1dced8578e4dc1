package flow

import (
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

func (s *session) readStatus(r Reply) status {
	switch code := Outcome(r.code()); {
	case code == NotFound && (r.failed() || parse(r.Body).field("artifactId") == nil):
		return status{outcome: NotFound, summary: "the deployer has no status for " + s.Project}
	case code == Unavailable || r.failed():
		if code != Unavailable {
			code = OtherError
		}
		err := s.failure(statusTool, r)
		return status{outcome: code, err: err, summary: err.Error()}
	}
	d := parse(r.Body)
	st := status{project: d.text("projectName"), artifact: d.text("artifactId"), state: d.state(), mode: d.text("recoveryMode")}
	if st.project == "" || st.artifact == "" || st.state == "" || r.code() == string(NotFound) {
		return status{outcome: Malformed, summary: "the status is malformed: it does not give one project, one artifact and one state"}
	}
	st.id = digest(st.project, st.artifact, st.state, d.field("deployedAt"))
	st.summary = s.relay(fmt.Sprintf("the deployer reports %s as %s with artifact %s", st.project, st.state, st.artifact))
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

// refusal explains an outcome that does not go on.
func (st status) refusal(o Outcome, project, artifact string) error {
	var why string
	switch {
	case st.err != nil:
		return st.err.Hint("nothing was renewed; run this again later, or ask the publisher's operator")
	case o == Stable:
		return fault.Failed.Errorf("%s, so the deployment of artifact %s is not taken up again", st.summary, artifact).Hint(escalate).
			Hint("once that is settled, deploy a later version with --input-ref REF --replace --start-over")
	case o == Mismatched && artifact == "":
		why = fmt.Sprintf(", which does not match: this machine retains no receipt for %s", project)
	case o == Mismatched:
		why = fmt.Sprintf(", which does not match %s with artifact %s", project, artifact)
	case o == OperatorRequired:
		why = ", and says that only an operator can recover it"
	case o == BadRecoveryMode:
		why = ", and gives no valid recovery mode"
	}
	return fault.Failed.Errorf("%s%s", st.summary, why).Hint(escalate)
}
