package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/ui"
	"ccp/pkg/enforce"
	"ccp/pkg/home"
	"ccp/pkg/home/plugins"
	"ccp/pkg/home/program"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/mcp/servercheck"
	"ccp/pkg/mcp/signin"
	"ccp/pkg/policy"
	"ccp/pkg/policy/pin"
)

// Upstream returns the server that an entry leads to: for a gate, the one behind
// it, with the credentials that the gate would send.
func Upstream(d mcpconn.Dialer, entry clients.Server) (mcpconn.Target, error) {
	gate, gated := gateOf(d.Env, entry)
	if !gated {
		return entry.Target, nil
	}
	env, target := gate.Env(d.ProgramEnv(mcpconn.Target{Agent: entry.Agent})), gate.Upstream
	target.Agent = all.GateReach().Network("the gate", env, target.URL)
	if target.URL == "" {
		target.Agent.Env = env.Without(gate.Withhold...)
	}
	var err error
	if target.Headers, err = gate.Headers(env); err != nil {
		return target, err
	}
	store, err := signin.Open(env, all.GateTransport(env, d.Transport))
	if err != nil {
		return target, err
	}
	store.Attach(gate.Name, &target)
	return target, nil
}

// gateOf returns the arguments of an entry that runs this ccp's gate, under whatever name, or
// would if its program were not missing. Any other program is a server like the rest.
func gateOf(env host.Env, entry clients.Server) (clients.GateArgs, bool) {
	gate, ok := entry.GateArgs()
	if !ok {
		return gate, false
	}
	path := entry.Command[0]
	if filepath.Base(path) == path {
		path, _ = mcpconn.Dialer{Env: env}.ProgramEnv(entry.Target).LookPath(path)
	}
	if !filepath.IsAbs(path) {
		return gate, false
	}
	if !safefile.Exists(path) {
		return entry.Gate()
	}
	ccpHome, _ := env.CCPHome()
	return gate, program.IsCCP(ccpHome, env.OS, path)
}

// checkGateProgram fails if a gated entry cannot start: it is another home's, or its copy of ccp is missing.
func checkGateProgram(e entry) []check.Result {
	if err := enforce.CheckGateNeeds(e.gate.Env(e.agent.Env), e.gate); err != nil {
		return []check.Result{check.Config.Failure(err, "run 'ccp pull'")}
	}
	if !e.gated || !filepath.IsAbs(e.found.Command[0]) || safefile.Exists(e.found.Command[0]) {
		return nil
	}
	path := e.found.Command[0]
	r := check.Config.Is(check.Fail, "the copy of ccp that runs its gate is missing from %s", path)
	if ccpHome, _ := e.gate.Env(e.agent.Env).CCPHome(); filepath.Dir(path) == home.Programs.In(ccpHome) {
		return []check.Result{r.With(fault.Remedy{Repair: fault.CopyProgram, Path: ccpHome})}
	}
	return []check.Result{r.Do("give ccp's path in %s", e.found.File)}
}

// checkGated checks the server behind a gate as the gate would use it, without starting one.
func (c *checker) checkGated(ctx context.Context, e entry) (results []check.Result, tools []string) {
	gate := e.gate
	target, err := Upstream(c.dialer, e.found.Server)
	if err != nil {
		failure := check.Config.Failure(err, "correct the entry in "+e.found.File)
		return append(servercheck.Skipped("it was not contacted"), failure), nil
	}
	defer settle(target)
	env := gate.Env(e.found.Agent.Env)
	layers, policyErr := gatePolicy(ctx, env, gate.Name, target.URL)
	spec := servercheck.Check{Target: target, HiddenBy: func(tool string) (setting, file string) {
		if _, hidden := layers.Hidden(gate.Name, tool); hidden {
			return "", "" // the agent's filters matter only for what gets through the gate
		}
		return e.hiddenBy(tool)
	}}
	if target.Auth != nil {
		spec.SignIn = loginStep(gate.Name)
	}
	results, tools = spec.Run(ctx, c.dialer)
	if target.Auth != nil && !results[mcpconn.Auth].Failed() {
		results[mcpconn.Auth] = c.checkSignIn(ctx, env, gate.Name, target, results[mcpconn.Auth])
	}
	if policyErr != nil {
		r := check.Policy.Failure(policyErr, "run 'ccp pull'").Means("its gate denies every call")
		return append(results, r), tools
	}
	if tools != nil && len(layers.Pins(gate.Name)) > 0 {
		results = append(results, c.checkPins(ctx, gate.Name, target, layers, tools)...)
	}
	return results, tools
}

// gatePolicy loads the policy as a server's gate does.
func gatePolicy(ctx context.Context, env host.Env, name, url string) (policy.Layers, error) {
	g, err := enforce.Load(ctx, env, nil)
	if err != nil {
		return nil, err
	}
	if err := g.ForServer(ctx, name, url); err != nil {
		return nil, err
	}
	return g.Layers(), nil
}

func loginStep(name string) string { return "run '" + signin.LoginCommand(name) + "'" }

// checkSignIn says what is known of a sign-in that the server has not refused. Some
// servers list their tools to anyone, so the result seen so far proves nothing.
func (c *checker) checkSignIn(
	ctx context.Context, env host.Env, name string, target mcpconn.Target, seen check.Result,
) check.Result {
	login := loginStep(name)
	ccpHome, _ := env.CCPHome()
	added, _ := plugins.Store{Home: ccpHome}.Get(name) // a damaged record keeps the policy from loading
	store, err := signin.Open(env, c.dialer.Transport)
	if err != nil {
		return check.Auth.Failure(err, login)
	}
	status, err := store.Status(name)
	switch none := errors.Is(err, signin.ErrNone) || err == nil && status.URL != target.URL; {
	case none && (added == nil || added.URL != target.URL || added.Auth == plugins.NoAuth):
		return seen
	case none:
		return check.Auth.Is(check.Fail, "there is no sign-in for it").Do("%s", login)
	case err != nil:
		return check.Auth.Failure(err, login)
	case status.Expired():
		return check.Auth.Is(check.Fail, "the sign-in has expired").Do("%s", login)
	case seen.Status == check.Skip:
		return seen
	}
	if token := target.Auth.Token(ctx); token.IsZero() { // as when the keyring is locked
		return check.Auth.Failure(target.Auth.GiveUp(token, nil), login)
	}
	_, err = c.dialer.Offer(ctx, mcpconn.Target{URL: target.URL, Agent: target.Agent})
	if e, ok := errors.AsType[*mcpconn.Error](err); ok && e.Stage == mcpconn.Auth {
		return check.Auth.Is(check.OK, "the server accepts the sign-in")
	}
	return check.Auth.Is(check.Skip,
		"a sign-in is stored, but not proven: the server lists its tools to anyone, and none was called")
}

// checkPins names the first few things that the gate withholds. Listed is what a plain client is shown.
func (c *checker) checkPins(
	ctx context.Context, name string, target mcpconn.Target, layers policy.Layers, listed []string,
) []check.Result {
	const few = 10
	offer, err := c.dialer.Offer(ctx, target)
	if err != nil {
		return []check.Result{check.Tools.Failure(err, "try again")}
	}
	pins, digests := layers.Pins(name), pin.OfTools(offer.Tools)
	withheld := []error{enforce.WithheldInstructions(pins, name, pin.OfInstructions(offer.Instructions))}
	visible, unlisted := 0, 0
	for _, tool := range slices.Sorted(maps.Keys(digests)) {
		if _, hidden := layers.Hidden(name, tool); !hidden {
			withheld = append(withheld, enforce.Withheld(pins, name, tool, digests[tool]))
			visible++
			if !slices.Contains(listed, tool) {
				unlisted++
			}
		}
	}
	var results []check.Result
	for _, err := range withheld {
		if err != nil && len(results) < few {
			results = append(results, check.Tools.Failure(err, "run 'ccp mcp accept "+name+"'"))
		}
	}
	if results != nil {
		return results
	}
	r := check.Policy.Is(check.OK, "the gate passes %s, as pinned", ui.Count(visible, "tool"))
	if unlisted > 0 {
		r.Detail += fmt.Sprintf("; the server lists %d of them only to agents with elicitation, roots or sampling",
			unlisted)
	}
	return []check.Result{r}
}
