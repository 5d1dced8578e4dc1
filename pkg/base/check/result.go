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

// A Result is one check. Its text holds no secret.
type Result struct {
	Layer  Layer  `json:"layer"`
	Status Status `json:"status"`
	Client string `json:"client,omitempty"`
	Server string `json:"server,omitempty"`
	Detail string `json:"detail"` // one plain sentence
	Fix    string `json:"fix"`    // the command or step; every failure has one
	// Said is what a server or an agent said about it, redacted. Being someone
	// else's text, it stays out of reports.
	Said   string        `json:"said,omitempty"`
	Took   time.Duration `json:"-"`
	Repair *Repair       `json:"-"` // what --fix can do about it
}

// A Repair is a safe change that removes a failure's cause.
type Repair struct {
	Kind RepairKind
	Path string
}

// A RepairKind is one of the changes that doctor makes.
type RepairKind int

// The repairs.
const (
	Private  RepairKind = iota // take the file at Path away from other users
	Pull                       // fetch and repair the bundle
	Register                   // register the hook again
	Lift                       // stop the server's entry in Path from being required
	Place                      // copy ccp into the CCP_HOME at Path
)

// Sort puts results in the order of their layers, so that the first failure is the
// root cause.
func Sort(results []Result) {
	slices.SortStableFunc(results, func(a, b Result) int { return slices.Index(Layers, a.Layer) - slices.Index(Layers, b.Layer) })
}

// Is returns a result in layer l.
func (l Layer) Is(status Status, format string, args ...any) Result {
	return Result{Layer: l, Status: status, Detail: fmt.Sprintf(format, args...)}
}

// Failure returns a failure in layer l that has err's text and hints, or the
// given fix where err has no hint.
func (l Layer) Failure(err error, fix string) Result {
	return l.Is(Fail, "%v", err).Do("%s", cmp.Or(strings.Join(fault.Hints(err), "; "), fix))
}

// Do returns r with its fix.
func (r Result) Do(format string, args ...any) Result {
	r.Fix = fmt.Sprintf(format, args...)
	return r
}

// About returns r as a result about one server.
func (r Result) About(server string) Result {
	r.Server = server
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
