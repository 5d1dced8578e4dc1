package doctor

import (
	"context"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/secret"
	"ccp/pkg/home/installs"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/mcp/servercheck"
)

// An entry is a server's name in one agent, and all that is known about it.
type entry struct {
	agent   clients.Agent
	name    string
	found   *clients.Found   // nil if the agent has no such entry
	ignored *check.Result    // if it is in a place that the agent does not read
	record  *installs.Record // nil unless a code paid for it
	issued  installs.Server
}

// checkServer returns a server's results from the config layer on. broken says that its agent's config is.
func (c *checker) checkServer(ctx context.Context, e entry, broken bool) []check.Result {
	start := time.Now()
	ctx, cancel := context.WithDeadline(ctx, c.deadline)
	defer cancel()
	results := []check.Result{check.Config.Is(check.Skip, "not checked, because the agent cannot use its config")}
	usable := false
	if !broken {
		results, usable = c.checkEntry(e)
	}
	if !usable {
		results = append(results, servercheck.Skipped("it was not contacted")...)
	} else if gate, gated := e.found.Gate(); gated {
		results = append(results, c.checkGated(ctx, e, gate)...)
	} else {
		results = append(results, c.checkDirect(ctx, e)...)
	}
	cause, failed := check.FirstFailure(results)
	if failed && e.found != nil && e.found.Required && e.found.Off == nil {
		results = append(results, cause.Layer.Is(check.Fail,
			"it is marked required, so %s will not start at all while it fails", e.agent.Spec().Label).
			With(fault.Remedy{Repair: fault.MakeOptional, Path: e.found.File}))
	}
	for i := range results {
		results[i].Server = e.name
	}
	results[0].Took = time.Since(start)
	return results
}

// checkEntry checks the config layer, and reports whether the server may be contacted.
func (c *checker) checkEntry(e entry) (results []check.Result, usable bool) {
	f, ours := e.found, e.record != nil || slices.Contains(c.written, e.name)
	// What keeps the user's own entry out of use may be their choice. For ccp's it is a failure.
	unused := func(r check.Result) ([]check.Result, bool) {
		if ours {
			r.Status = check.Fail
		}
		return []check.Result{r}, false
	}
	switch {
	case f == nil && e.ignored != nil:
		return unused(*e.ignored)
	case f == nil:
		return unused(check.Config.Is(check.Fail, "the entry that ccp wrote is gone from %s", e.agent.Config.Path).
			Do("%s", e.renewal()))
	case ours && f.Shadows && len(f.Problems) == 0:
		return unused(check.Config.Is(check.Fail, "the %s entry in %s shadows the one that ccp wrote", f.Scope, f.File).
			Do("remove or rename the %s entry in %s", f.Scope, f.File))
	case f.Off != nil && !f.Shadows:
		return unused(*f.Off)
	}
	results = slices.Concat(f.Problems, c.checkToken(e), checkGateProgram(e))
	if _, failed := check.FirstFailure(results); failed {
		return results, false
	}
	switch gate, _ := f.Gate(); {
	case f.Off != nil:
		return unused(*f.Off)
	case f.Opaque != "":
		r := check.Config.Is(check.Skip, "ccp cannot connect as the agent does, because %s", f.Opaque)
		if ours {
			r = r.Do("undo that change to the entry in %s", f.File)
		}
		return unused(r)
	case f.URL == "" && gate.Upstream.URL == "" && !c.stdio:
		return append(results, checkProgram(e)), false
	case f.Shadows:
		r := check.Config.Is(check.Warn, "the %s entry in %s shadows your own", f.Scope, f.File)
		return append(results, r.Do("rename one of the two, unless that is meant")), true
	}
	return append(results, check.Config.Is(check.OK, "the entry is in %s", f.File)), true
}

// renewal returns the step that gets the entry anew.
func (e entry) renewal() string {
	if e.record == nil {
		return "add it again"
	}
	return e.record.Renewal()
}

// checkProgram looks for a stdio server's program without starting it.
func checkProgram(e entry) check.Result {
	name := e.found.Command[0]
	if _, onPath := e.agent.Env.LookPath(name); onPath || clients.Exists(e.agent.Env.Abs(name)) {
		return check.Config.Is(check.Skip, "a stdio server is started only with --stdio")
	}
	name, _, _ = strings.Cut(filepath.Base(name), " ") // the rest of a command line may hold a secret
	return check.Config.Is(check.Warn, "its program, %s, is not on this PATH", name).
		Do("install it, or give its full path in %s", e.found.File)
}

// checkToken finds an entry that would send a publisher's token to a URL that it
// was not issued for, or that no longer has its own.
func (c *checker) checkToken(e entry) []check.Result {
	f := e.found
	role := f.Token().TokenRole()
	if role != "" && installs.IsServer(e.name) && e.name != installs.ServerName(role) {
		return []check.Result{check.Auth.Is(check.Fail, "it has the %s's token: the role tokens are swapped", role).
			Do("swap the two Authorization headers back in %s", f.File)}
	}
	sent := append(slices.Collect(maps.Values(f.Headers)), secret.New(f.URL))
	for _, token := range secret.PublisherTokens(sent...) {
		for _, record := range c.records {
			for _, issued := range record.Servers {
				if issued.Fingerprint != installs.Fingerprint(token) || issued.URL == f.URL {
					continue
				}
				return []check.Result{check.Config.Is(check.Fail,
					"the entry was changed, and would send the %s token to %s, which it was not issued for",
					issued.Role, address(f.URL)).
					Do("set its url back to %s in %s; if the agent has run since, have install %s revoked",
						issued.URL, f.File, record.InstallID)}
			}
		}
	}
	switch {
	case e.record == nil || len(f.Problems) > 0:
	case f.URL != e.issued.URL:
		return []check.Result{check.Config.Is(check.Fail, "the entry was changed, and now leads to %s", address(f.URL)).
			Do("set its url back to %s in %s", e.issued.URL, f.File)}
	case f.Token().IsZero():
		return []check.Result{check.Config.Is(check.Fail, "the entry has lost its Authorization header").
			Do("%s", e.renewal())}
	case !e.hasIssuedToken():
		return []check.Result{check.Config.Is(check.Warn, "the entry's token is not the one that ccp wrote").
			Do("if it does not work, %s", e.renewal())}
	}
	return nil
}

func (e entry) hasIssuedToken() bool {
	return e.record != nil && installs.Fingerprint(e.found.Token()) == e.issued.Fingerprint
}

// address names a URL without its path or query, which may hold a key.
func address(raw string) string {
	if u, err := url.Parse(raw); err == nil && u.Host != "" {
		return "an address on " + u.Host
	}
	return "a local program"
}

// hiddenBy names the agent's setting that keeps a tool from the model, if one does.
func (e entry) hiddenBy(tool string) (setting, file string) {
	for _, filter := range e.found.Filters {
		if filter.Hides(tool) {
			return filter.Setting, filter.File
		}
	}
	return "", ""
}

// checkDirect connects to a server that is behind no gate.
func (c *checker) checkDirect(ctx context.Context, e entry) []check.Result {
	now := time.Now()
	spec := servercheck.Check{
		Target: e.found.Target, Tools: e.issued.Tools, FirstCall: e.issued.FirstCall, HiddenBy: e.hiddenBy,
	}
	if e.record != nil {
		spec.SignIn = e.renewal()
		if c.written != nil {
			spec.SignIn = "ask the operator why the server refuses the tokens of install " + e.record.InstallID
		}
	}
	if e.hasIssuedToken() {
		spec.WhyRefused = "the token is not due to expire, so it was probably revoked"
		if now.After(e.record.Expires) {
			spec.WhyRefused = "the token " + e.record.Expiry(now)
		}
	}
	results, tools := spec.Run(ctx, c.dialer)
	if e.hasIssuedToken() && e.record.Due(now) && results[mcpconn.Auth].Status == check.OK {
		r := check.Auth.Is(check.Warn, "the server accepts the token, but the tokens %s", e.record.Expiry(now))
		results[mcpconn.Auth] = r.Do("%s", e.renewal())
	}
	return append(results, c.deniedTools(e.name, tools)...)
}
