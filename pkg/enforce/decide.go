package enforce

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"ccp/clients"
	"ccp/pkg/enforce/hooks"
	"ccp/pkg/frost"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/policy"
)

// A Via is the way by which a call comes to be decided.
type Via string

// The ways, as the log spells them.
const (
	ViaHook   Via = "hook"
	ViaGate   Via = "gate"
	ViaManual Via = "cli"
	viaCheck  Via = "check" // a dry run, which spends and logs nothing
)

// A Caller is what stands between a call and its tool.
type Caller struct {
	Via    Via
	CanAsk bool // it can put a question to the user
	// Met is the strictest action that this very call has satisfied already.
	Met policy.Action
	// Again says that this caller has had the call decided before, so it is counted already.
	Again bool

	// Agent is whose config says where an MCP call leads. A gate has none.
	Agent *clients.Agent
	// Event is what that agent sent to its hook.
	Event []byte
	// HookEntry names the one of the agent's hook entries that got Event.
	HookEntry string
	// MayNotAsk says that the agent may refuse a question by itself, and show it to nobody.
	MayNotAsk bool
	// Entry is the entry that ccp itself will start, in a manual call.
	Entry *clients.Server
	// Server is the server behind a gate. Only a gate has one.
	Server Server
}

// A Server is what a gate can learn from its server, and no other caller can.
type Server interface {
	// Target returns where the server is.
	Target() mcpconn.Target
	// CheckPins fails unless the server defines the called tool as it was pinned.
	CheckPins(ctx context.Context, pins []*policy.Pins) error
	// ReadState makes a read-only call.
	ReadState(ctx context.Context, call policy.StateCall) (json.RawMessage, error)
}

// A Verdict is what the caller must do.
type Verdict struct {
	Action  policy.Action // Approve only in a dry run
	Cause   Cause
	Message string          // for a person: why it is denied or, with Confirm, the question
	Policy  policy.Decision // what the layers say, or a bundle's hook if that is stricter
	Route   Route           // zero if the decision did not depend on it

	RequestID string             // of the approval that was spent or is awaited
	ReadBack  []policy.StateCall // to make after the call

	// Would is what would have happened with the rules of Policy.Audit enforced, if that is set.
	Would policy.Action

	advice string // see [Verdict.ForModel]
	tally  *tally
}

// A judgement is one run of Decide.
type judgement struct {
	Caller
	snapshot
	guard    *Guard
	call     policy.Call
	route    func() Route // reads the agent's config, so it is called only where it matters
	decision policy.Decision

	examined   policy.Examined
	byLayers   policy.Decision // before the built-in layer and the hooks
	hookAnswer hooks.Answer
}

// Decide decides a call by the policy as last read, and logs the verdict. An approval
// is spent last, and durably, before Decide returns Allow. To allow a call that needs
// no approval it uses no network, keyring or lock.
func (g *Guard) Decide(ctx context.Context, call policy.Call, caller Caller) Verdict {
	if !g.filesOnly && g.current().sources == nil {
		_ = g.Refresh(ctx) // the snapshot keeps the error
	}
	if !g.isDraft {
		call.Machine = Machine(g.env)
	}
	call = g.current().layers.WithServer(call)
	j := judgement{Caller: caller, snapshot: g.current(), guard: g, call: call}
	var route Route
	j.route = sync.OnceValue(func() Route {
		route = g.routeOf(call, caller)
		return route
	})
	v := j.judge(ctx)
	v.Would = j.ifEnforced(j.decision)
	v.Policy, v.Route = j.decision, route
	if caller.Via != viaCheck && (len(j.layers) > 0 || v.Action != policy.Allow) {
		g.log(call, caller.Via, v)
		g.startUpdateCheck(v)
	}
	if caller.Via != viaCheck && !caller.Again {
		v.tally = j.tally(v)
	}
	if caller.Via != ViaHook { // which counts all the parts of an event as one call
		g.count(v.tally, caller.Via)
	}
	return v
}

func (j *judgement) judge(ctx context.Context) Verdict {
	if j.err == nil && j.call.Kind == policy.MCP && !j.guard.isDraft {
		j.err = j.locateServer()
	}
	if j.lacksBundle {
		return unchecked(BundleRequired, j.err)
	}
	if j.err != nil {
		return unchecked(PolicyBroken, j.err)
	}
	j.examined = policy.Examine(j.call)
	j.byLayers = j.examined.Decide(j.layers)
	j.decision = stricter(j.byLayers, j.guard.protect(j.call, j.examined))
	if j.guard.isDraft {
		j.decision = j.decision.IfEnforced()
	}
	d := j.decision
	if d.Action == policy.Deny {
		return deniedByRule(d)
	}
	gated, err := j.leftToGate(d)
	if err != nil {
		return unchecked(WrongGate, err)
	}
	if j.lacksGate(d, gated) {
		return j.needsGate()
	}
	if err := j.checkPins(ctx); err != nil {
		return notAsPinned(err)
	}
	answer, err := j.runHooks(ctx)
	if err != nil {
		return unchecked(HookFailed, err)
	}
	j.hookAnswer = answer
	if answer.Action <= d.Action {
		return j.settle(ctx, gated)
	}
	j.decision = policy.Decision{
		Action: answer.Action, Rule: policy.Source{Layer: BundleLayer, File: answer.Hook, Name: answer.Hook},
		Reason: answer.Reason, Facts: d.Facts, NeedsGate: d.NeedsGate, Audit: d.Audit,
	}
	if answer.Action == policy.Deny {
		return deniedByHook(answer)
	}
	if gated, err = j.leftToGate(j.decision); err != nil {
		return unchecked(WrongGate, err)
	}
	return j.settle(ctx, gated)
}

// settle gets the confirmation or approval that a call needs, once nothing denies it.
func (j *judgement) settle(ctx context.Context, gated bool) Verdict {
	action := j.decision.Action
	met := action <= j.Met
	switch {
	case j.Via == viaCheck:
		return Verdict{Action: action}
	case gated:
		return Verdict{Cause: LeftToGate}
	case action == policy.Allow:
		return Verdict{}
	case met && action == policy.Confirm:
		return Verdict{Cause: Confirmed}
	case met:
		return Verdict{Cause: Approved}
	case action == policy.Confirm:
		return j.confirm(ctx)
	}
	return j.spendApproval(ctx)
}

// lacksGate reports whether a decision needs a gate that the call does not go through.
func (j *judgement) lacksGate(d policy.Decision, gated bool) bool {
	// A dry run of files, or with no entry to go by, only reports that a gate is needed.
	gateUnknown := j.Via == viaCheck && (j.Agent == nil || j.guard.filesOnly)
	return d.NeedsGate && !gated && j.Server == nil && !gateUnknown
}

// ifEnforced returns the action that the rules in audit mode would lead to.
func (j *judgement) ifEnforced(decision policy.Decision) policy.Action {
	d := decision.IfEnforced()
	if decision.Audit == nil || !d.NeedsGate {
		return d.Action
	}
	if gated, _ := j.leftToGate(d); j.lacksGate(d, gated) { // a faulty gate is no gate
		return policy.Deny
	}
	return d.Action
}

// locateServer gives the call its server's address, and takes in the plugin's layer.
func (j *judgement) locateServer() error {
	if j.call.NotTool { // A plugin's layer is about its tools alone.
		j.layers = WithoutPlugin(j.layers)
		j.call.Upstream = j.route().Upstream()
		return nil
	}
	if j.Server != nil { // a gate's guard has that layer already
		j.call.Upstream = j.route().Upstream()
		return nil
	}
	// The hook must be quick, so it leaves a plugin whose record is lost to the gate.
	mayBePlugin := j.Via != ViaHook || hasPlugin(j.guard.home, j.call.Server) && !j.nameInexact()
	if mayBePlugin || j.layers.NeedsUpstream(j.call.Server) {
		j.call.Upstream = j.route().Upstream()
	}
	if !mayBePlugin || j.guard.filesOnly {
		return nil
	}
	return j.add(newPluginServer(j.guard.home, j.route().name, j.route().target.URL).layer())
}

// nameInexact reports whether the agent may have shortened the tool's name. Only the
// gate can then find it in a list of tools.
func (j *judgement) nameInexact() bool {
	const safeLength = 56 // agents cut a name at 64 characters, with their own prefix
	return j.Via == ViaHook && (j.call.Cut || len(j.call.Server)+len(j.call.Tool) > safeLength)
}

// leftToGate reports whether a gate will decide the call again. That gate is then the
// one to ask the user and to spend an approval.
func (j *judgement) leftToGate(d policy.Decision) (bool, error) {
	if j.call.Kind != policy.MCP || j.Server != nil {
		return false, nil
	}
	if d.Action == policy.Allow && !d.NeedsGate {
		return false, nil
	}
	route := j.route()
	// A manual call starts a gate of its own, but cannot see past a program that poses as one.
	ownGate := j.Via == ViaManual && d.NeedsGate && route.notCCP == ""
	return route.Gated || ownGate, route.fault
}

func (j *judgement) checkPins(ctx context.Context) error {
	if j.call.Kind != policy.MCP || j.call.NotTool || j.nameInexact() {
		return nil
	}
	pins := j.layers.Pins(j.call.Server)
	if len(pins) > 0 && j.Server != nil {
		return j.Server.CheckPins(ctx, pins)
	}
	return neverPinned(pins, j.call.Server, j.call.Tool)
}

// runHooks checks the digests of the bundle's hooks, and shows each of them the call.
// A gate runs them too, since it cannot know that an agent's hook stands before it.
func (j *judgement) runHooks(ctx context.Context) (hooks.Answer, error) {
	isHook := func(file frost.Artifact) bool { return file.Kind == frost.KindHook }
	if !slices.ContainsFunc(j.artifacts, isHook) {
		return hooks.Answer{}, nil
	}
	// Only now are there children to end, and watching for signals costs a thread.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	for _, file := range j.artifacts {
		if !isHook(file) {
			continue
		}
		if err := j.bundle.Copy(ctx, io.Discard, file); err != nil {
			return hooks.Answer{}, err
		}
	}
	set := hooks.Set{
		Env: j.guard.env, Root: j.bundle.Root, Files: j.artifacts, DryRun: j.Via == viaCheck, AgentEvent: j.Event,
		HyphensLost: j.Via == ViaHook && j.Agent != nil && j.Agent.Spec().Dialect.LosesHyphens,
	}
	return set.Run(ctx, j.call)
}
