package doctor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/ui"
	"ccp/pkg/enforce"
	"ccp/pkg/home"
	"ccp/pkg/home/plugins"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/mcp/servercheck"
	"ccp/pkg/mcp/signin"
	"ccp/pkg/policy"
	"ccp/pkg/policy/pin"
)

// gateEnv returns the environment that an entry's gate runs in.
func gateEnv(env host.Env, gate clients.GateArgs) host.Env {
	for key, value := range gate.Upstream.Env {
		if value.Reveal() != "${"+key+"}" { // a variable that the agent does not have
			env = env.With(key + "=" + value.Reveal())
		}
	}
	if gate.Home != "" {
		env = env.With("CCP_HOME=" + gate.Home)
	}
	return env
}

// Upstream returns the server that an entry leads to: for a gate, the one behind
// it, with the credentials that the gate would send.
func Upstream(d mcpconn.Dialer, entry clients.Server) (mcpconn.Target, error) {
	gate, gated := entry.Gate()
	if !gated {
		return entry.Target, nil
	}
	env, target := gateEnv(d.Env, gate), gate.Upstream
	var err error
	if target.Headers, err = gate.Headers(env); err != nil {
		return target, err
	}
	store, err := signin.Open(env, d.Transport)
	if err != nil {
		return target, err
	}
	store.Attach(gate.Name, &target)
	return target, nil
}

// gateProgram finds the copy of ccp that a gated entry names missing.
func gateProgram(s subject) []check.Result {
	gate, gated := s.found.Gate()
	if !gated || !filepath.IsAbs(s.found.Command[0]) || clients.Exists(s.found.Command[0]) {
		return nil
	}
	program := s.found.Command[0]
	r := check.Config.Is(check.Fail, "the copy of ccp that runs its gate is missing from %s", program).Do("give ccp's path in %s", s.found.File)
	if ccpHome, _ := gateEnv(s.agent.Env, gate).CCPHome(); filepath.Dir(program) == home.Programs.In(ccpHome) {
		r.Fix = fault.Remedy{Repair: fault.CopyProgram, Path: ccpHome}
	}
	return []check.Result{r}
}

// gated checks the server behind a gate as the gate would use it, without starting one.
func (c *Checker) gated(ctx context.Context, s subject, gate clients.GateArgs) []check.Result {
	ctx, cancel := context.WithDeadline(ctx, c.Deadline)
	defer cancel()
	env := gateEnv(c.Dialer.Env, gate)
	target, err := Upstream(c.Dialer, s.found.Server)
	if err != nil {
		return append(servercheck.SkipConnection("it was not contacted"), check.Config.Failure(err, "correct the entry in "+s.found.File))
	}
	if own, ok := target.Auth.(*signin.Authorizer); ok {
		defer own.Settle()
	}
	var tools []string
	server := servercheck.Server{Target: target, Listed: func(listed []string) { tools = listed }}
	if target.Auth != nil {
		server.SignIn = "run '" + signin.LoginCommand(gate.Name) + "'"
	}
	g, loadErr := enforce.Load(ctx, env, nil)
	if loadErr == nil {
		loadErr = g.ForServer(ctx, gate.Name, target.URL)
	}
	var layers policy.Layers
	if loadErr == nil {
		layers = g.Layers()
	}
	// The agent's filters matter only for what gets through the gate.
	server.Hidden = func(tool string) (setting, file string) {
		if setting, file = s.hidden(tool); setting != "" {
			if _, hidden := layers.Hidden(gate.Name, tool); !hidden {
				return setting, file
			}
		}
		return "", ""
	}
	results := server.Run(ctx, c.Dialer)
	if auth := &results[slices.IndexFunc(results, func(r check.Result) bool { return r.Layer == check.Auth })]; server.SignIn != "" && !auth.Failed() {
		*auth = c.signIn(ctx, env, gate.Name, target, *auth)
	}
	if loadErr != nil {
		r := check.Policy.Failure(loadErr, "run 'ccp pull'")
		r.Detail = "its gate denies every call: " + r.Detail
		return append(results, r)
	}
	if tools != nil && len(layers.Pins(gate.Name)) > 0 {
		results = append(results, c.pins(ctx, gate.Name, target, layers)...)
	}
	return append(results, c.denied(s, tools)...)
}

// signIn says what is known of a sign-in that the server has not refused. Some
// servers list their tools to anyone, so that alone proves nothing.
func (c *Checker) signIn(ctx context.Context, env host.Env, name string, target mcpconn.Target, seen check.Result) check.Result {
	login := "run '" + signin.LoginCommand(name) + "'"
	home, _ := env.CCPHome()
	added, _ := plugins.Store{Home: home}.Get(name) // the guard reports a damaged one
	store, err := signin.Open(env, c.Dialer.Transport)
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
	_, err = c.Dialer.Offer(ctx, mcpconn.Target{URL: target.URL})
	if e, ok := errors.AsType[*mcpconn.Error](err); ok && e.Stage == mcpconn.Auth {
		return check.Auth.Is(check.OK, "the server accepts the sign-in")
	}
	return check.Auth.Is(check.Skip, "a sign-in is stored, but not proven: the server lists its tools to anyone, and none was called")
}

// pins names what the gate withholds.
func (c *Checker) pins(ctx context.Context, name string, target mcpconn.Target, layers policy.Layers) []check.Result {
	offer, err := c.Dialer.Offer(ctx, target)
	if err != nil {
		return []check.Result{check.Tools.Failure(err, "try again")}
	}
	pins, digests := layers.Pins(name), pin.OfTools(offer.Tools)
	withheld := []error{enforce.WithheldInstructions(pins, name, pin.OfInstructions(offer.Instructions))}
	passed := 0
	for _, tool := range slices.Sorted(maps.Keys(digests)) {
		if _, hidden := layers.Hidden(name, tool); !hidden {
			withheld, passed = append(withheld, enforce.Withheld(pins, name, tool, digests[tool])), passed+1
		}
	}
	const few = 10
	var results []check.Result
	for _, err := range withheld {
		if err != nil && len(results) < few {
			results = append(results, check.Tools.Is(check.Fail, "%v", err).Do("%s", strings.Join(fault.Hints(err), "; ")))
		}
	}
	if results == nil {
		return []check.Result{check.Policy.Is(check.OK, "the gate passes %s, as pinned", ui.Count(passed, "tool"))}
	}
	return results
}

// remote reports whether checking an entry starts no program.
func remote(f *clients.Found) bool {
	gate, _ := f.Gate()
	return cmp.Or(f.URL, gate.Upstream.URL) != ""
}
