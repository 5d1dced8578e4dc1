// Package check is the result type of every diagnosis.
package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"ccp/pkg/base/fault"
)

// A Layer is one kind of fact. A later layer depends on the earlier ones.
type Layer string

// The layers.
const (
	Client     Layer = "client"
	Config     Layer = "config"
	Permission Layer = "permission"
	Network    Layer = "network"
	TLS        Layer = "tls"
	Protocol   Layer = "protocol"
	Auth       Layer = "auth"
	Tools      Layer = "tools"
	Governance Layer = "governance"
	Hook       Layer = "hook"
	Policy     Layer = "policy"
)

// Layers lists the layers in order.
var Layers = []Layer{Client, Config, Permission, Network, TLS, Protocol, Auth, Tools, Governance, Hook, Policy}

// A Status is how a check ended.
type Status string

// The statuses. Skip means that nothing was learned.
const (
	OK   Status = "ok"
	Warn Status = "warn"
	Fail Status = "fail"
	Skip Status = "skip"
)

// A Basis says what a result rests on.
type Basis string

// The bases.
const (
	AgentAnswer Basis = "agent"      // what the agent's own program said
	Files       Basis = "files"      // what ccp read on disk
	Connection  Basis = "connection" // what ccp's own connection showed
)

// A Result is one check. Its text holds no secret.
type Result struct {
	Layer  Layer  `json:"layer"`
	Status Status `json:"status"`
	Client string `json:"client,omitempty"`
	Server string `json:"server,omitempty"`
	Detail string `json:"detail"` // one plain sentence
	// Fix is never empty for a failure.
	Fix fault.Remedy `json:"fix"`
	// Said is what a server or an agent said about it, redacted. Being someone
	// else's text, it stays out of reports.
	Said  string        `json:"said,omitempty"`
	Basis Basis         `json:"basis,omitempty"`
	Took  time.Duration `json:"-"`
	// Leads says that it belongs in a summary although it is not the first failure,
	// as it may be why the agent lacks a server or cannot work.
	Leads bool `json:"-"`
}

// Sort puts results in the order of their layers, so that the first failure is the
// root cause.
func Sort(results []Result) {
	slices.SortStableFunc(results, func(a, b Result) int {
		return slices.Index(Layers, a.Layer) - slices.Index(Layers, b.Layer)
	})
}

// Is returns a result in layer l.
func (l Layer) Is(status Status, format string, args ...any) Result {
	return Result{Layer: l, Status: status, Detail: fmt.Sprintf(format, args...)}
}

// Failure returns a failure in layer l that has err's text and remedies, or the
// given step where err has no remedy.
func (l Layer) Failure(err error, step string) Result {
	r := l.Is(Fail, "%v", err)
	if remedies := fault.Remedies(err); len(remedies) == 1 {
		return r.With(remedies[0])
	}
	return r.Do("%s", cmp.Or(strings.Join(fault.Hints(err), "; "), step))
}

// With returns r with its remedy.
func (r Result) With(fix fault.Remedy) Result {
	r.Fix = fix
	return r
}

// Do returns r with a step for a person as its remedy.
func (r Result) Do(format string, args ...any) Result { return r.With(fault.Manual(format, args...)) }

// Means returns r with what it means for the user put before its detail.
func (r Result) Means(consequence string) Result {
	r.Detail = consequence + ": " + r.Detail
	return r
}

// About returns r as a result about one server.
func (r Result) About(server string) Result {
	r.Server = server
	return r
}

// From returns r with what it rests on.
func (r Result) From(basis Basis) Result {
	r.Basis = basis
	return r
}

// Leading returns r as a result that belongs in a summary.
func (r Result) Leading() Result {
	r.Leads = true
	return r
}

// Failed reports whether r is a failure.
func (r Result) Failed() bool { return r.Status == Fail }

// FirstFailure returns the root cause among results.
func FirstFailure(results []Result) (Result, bool) {
	if i := slices.IndexFunc(results, Result.Failed); i >= 0 {
		return results[i], true
	}
	return Result{}, false
}
