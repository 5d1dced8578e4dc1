// Package flow is the publisher contract's rules for deploying, recovering and
// rolling back, as a state machine with no I/O.
//
// [Deploy] and [Rollback] return a first [Step]. A driver carries it out and hands
// what came of it to the step's Then, which returns the next, up to an [End]. A
// driver that cannot carry out a step stops there. docs/site.md lists what is
// assumed where the contract is silent.
package flow

import (
	"encoding/json"
	"time"

	"ccp/pkg/base/secret"
)

// A Step is one of the types below.
type Step interface{ step() }

// List asks for the input schemas of a role's tools, by their names.
type List struct {
	Role string
	Then func(schemas map[string]json.RawMessage) Step
}

// Call calls a tool, once.
type Call struct {
	Role, Tool string
	Args       json.RawMessage
	Confirmed  bool // the user has just typed a confirmation of this very call
	Then       func(Reply) Step
}

// A Reply is what came of a [Call].
type Reply struct {
	Body    []byte // the result or the server's error, as JSON or other text
	Err     error  // nil if the tool succeeded
	Refused bool   // Err is the tool's own answer, which is in Body
	Unsent  bool   // Err came before the call left this machine
}

// Save makes the journal durable.
type Save struct {
	Journal Journal
	Then    func() Step
}

// Visit sends the user to a credential page whose URL has been checked.
type Visit struct {
	URL  secret.Value
	Then func(reached bool) Step
}

// Sleep waits.
type Sleep struct {
	For  time.Duration
	Then func(now time.Time) Step
}

// Show displays lines of outside text.
type Show struct {
	Lines []string
	Then  func() Step
}

// Ask reads a line that a person types at a terminal, after the question appears.
type Ask struct {
	Question string
	Then     func(typed string) Step
}

// End is the last step.
type End struct {
	Report Report
	Err    error
}

func (List) step()  {}
func (Call) step()  {}
func (Save) step()  {}
func (Visit) step() {}
func (Sleep) step() {}
func (Show) step()  {}
func (Ask) step()   {}
func (End) step()   {}

// A Request is what both commands start from.
type Request struct {
	Project  string
	Deployer string        // the URL of its endpoint
	Terminal bool          // a person can be asked
	Patience time.Duration // for credentials to be entered, and for a site to become stable
}

// A Report says how far a run got. It holds no receipt and no page's URL.
type Report struct {
	Project    string      `json:"project"`
	Outcome    Outcome     `json:"recovery,omitempty"`
	Artifact   string      `json:"artifact,omitempty"`
	Plan       []string    `json:"plan,omitempty"` // as last shown
	Candidates []Candidate `json:"candidates,omitempty"`
	Done       bool        `json:"done"` // the status was read back as stable, with Artifact
}

// A Journal is what outlives a run of [Deploy].
type Journal struct {
	Project       string `json:"project"`
	InputRef      string `json:"input_ref"`
	Artifact      string `json:"artifact"`
	Validation    string `json:"validation,omitempty"` // the validator's answer as it came, with the receipt
	CredentialRef string `json:"credential_ref,omitempty"`
	Replaces      string `json:"replaces,omitempty"` // identifies the stable deployment that was there at the start
	Sent          bool   `json:"sent,omitempty"`     // deploy_proposal may have taken effect
	Done          bool   `json:"done,omitempty"`
}
