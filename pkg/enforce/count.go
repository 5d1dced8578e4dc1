package enforce

import (
	"fmt"
	"slices"

	"ccp/pkg/frost"
	"ccp/pkg/home/counts"
	"ccp/pkg/policy"
)

// The names under which calls are counted that the bundle denied without a rule.
const (
	CountedBroken     = "(the bundle does not load)"
	CountedHookFailed = "(a hook failed)"
)

// A tally is what the bundle alone said about a call. The user's own policy, a plugin's limits and the
// built-in layer have no part in it, so that counts tell nothing of them.
type tally struct {
	agent        string
	rule         string
	action       policy.Action
	audited      []policy.RuleSummary
	server       string // of an MCP call
	leftToGate   bool
	event, entry string // see [counts.Call]
	session      string
}

// tally returns nil on a machine that has no bundle.
func (j *judgement) tally(v Verdict) *tally {
	if j.bundle.Root == "" {
		return nil
	}
	t := &tally{agent: string(j.Via), leftToGate: v.Cause == LeftToGate}
	if j.Via == ViaHook {
		t.agent, t.session = j.call.Client, j.call.Session
	}
	if j.call.Kind == policy.MCP {
		t.server = policy.Fold(j.call.Server)
	}
	if len(j.layers) == 0 {
		t.rule, t.action = CountedBroken, policy.Deny
		return t
	}
	layers, d := j.layers[:1], j.byLayers
	if j.err != nil {
		j.examined = policy.Examine(j.call)
	}
	if j.err != nil || len(j.layers) > 1 {
		d = j.examined.Decide(layers)
	}
	t.rule, t.action = layers[0].NameOf(d.Rule), d.Action
	pins := layers.Pins(j.call.Server)
	switch {
	case v.Cause == HookFailed:
		t.rule, t.action = CountedHookFailed, policy.Deny
	case j.hookAnswer.Action > d.Action:
		t.rule, t.action = j.hookAnswer.Hook, j.hookAnswer.Action
	case v.Cause == NotAsPinned && len(pins) == len(j.layers.Pins(j.call.Server)):
		t.rule, t.action = layers[0].NameOf(pins[0].Source), policy.Deny
	case v.Cause == NeedsGate && d.NeedsGate, v.Cause == WrongGate && (d.NeedsGate || d.Action > policy.Allow):
		t.action = policy.Deny
	}
	if d.Audit == nil {
		return t
	}
	t.audited = j.examined.AuditHits(layers[0], t.action)
	would := policy.RuleSummary{Name: layers[0].NameOf(d.Audit.Rule), Action: j.ifEnforced(d)}
	if would.Action > t.action && !slices.Contains(t.audited, would) {
		t.audited = append(t.audited, would)
	}
	return t
}

// merge returns the tally of a tool call that was decided in parts, such as a patch of several files.
func (t *tally) merge(other *tally) *tally {
	if t == nil || other == nil {
		return other
	}
	if other.action > t.action || other.action == t.action && t.rule == "" {
		t, other = other, t
	}
	for _, hit := range other.audited {
		if hit.Action > t.action && !slices.Contains(t.audited, hit) {
			t.audited = append(t.audited, hit)
		}
	}
	return t
}

// count records a tally for the next attestation. An MCP call may be decided by a hook and then by a
// gate. The hook counts it unless it has left the decision to the gate, and the gate looks for its line.
func (g *Guard) count(t *tally, via Via) {
	if t == nil {
		return
	}
	c := counts.Call{
		Agent: t.agent, Via: string(via), Job: counts.Job(g.env), Repeated: t.leftToGate,
		Event: t.event, Entry: t.entry, Session: counts.Session(t.session),
		Decisions: []frost.Decision{{Rule: t.rule, Action: t.action.String(), Mode: frost.ModeEnforce}},
	}
	for _, hit := range t.audited {
		would := frost.Decision{Rule: hit.Name, Action: hit.Action.String(), Mode: frost.ModeAudit}
		c.Decisions = append(c.Decisions, would)
	}
	tag := func(leftToGate bool) string {
		if leftToGate {
			return frost.Sum([]byte(t.server)).Short()
		}
		return frost.Sum(fmt.Append(nil, t.server, t.action)).Short()
	}
	if via == ViaGate {
		g.follower.Add(counts.In(g.home), c, tag(false), tag(true))
		return
	}
	if t.server != "" && (t.leftToGate || t.action == policy.Allow) {
		c.Tag = tag(t.leftToGate)
	}
	counts.In(g.home).Add(c)
}
