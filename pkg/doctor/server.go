package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"ccp/clients"
	"ccp/pkg/base/check"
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
	gated   bool // it runs ccp's gate
	gate    clients.GateArgs
}

// An access says how far an entry may be checked.
type access int

const (
	leftAlone  access = iota // it is unused, or unsafe to contact
	notStarted               // a stdio server, without --stdio
	agentOnly                // ccp cannot connect as the agent does
	connect
)

// checkServer makes ccp's own checks of an entry whose config has been checked.
func (c *checker) checkServer(ctx context.Context, s *serverCheck) {
	start := time.Now()
	if s.access > leftAlone && s.startsProgram() && s.found.Plugin == "" {
		if r, failed := s.checkProgram(); failed {
			s.results[len(s.results)-1] = r
		}
	}
	if s.access == connect {
		s.results = append(s.results, c.connect(ctx, s)...)
	} else {
		s.results = append(s.results, servercheck.Skipped("it was not contacted")...)
	}
	if s.access > leftAlone && s.tools == nil {
		s.results = append(s.results, s.allHidden()...)
	}
	for i := range s.results {
		s.results[i].Server = s.name
	}
	s.results[0].Took = time.Since(start)
}

// connect gives a server as long as its agent would, unless the user has set a limit.
func (c *checker) connect(ctx context.Context, s *serverCheck) (results []check.Result) {
	limit := s.agent.StartupTimeout(s.found)
	deadline := cmp.Or(c.deadline, time.Now().Add(limit))
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if s.gated {
		results, s.tools = c.checkGated(ctx, s.entry)
	} else {
		results, s.tools = c.checkDirect(ctx, s)
	}
	i := slices.IndexFunc(results, check.Result.Failed)
	s.timedOut = i >= 0 && !time.Now().Before(deadline)
	if s.timedOut && c.deadline.IsZero() && (s.startsProgram() || s.found.StartupTimeout > 0) {
		results[i] = results[i].Means(fmt.Sprintf("%s waits %v for it", s.agent.Spec().Label, limit)).
			Do("if it is only slow, %s; otherwise %s", s.waitLonger(), results[i].Fix.Step)
	}
	return append(results, c.deniedTools(s.entry, s.tools)...)
}

// checkTransport fails the config of an entry whose agent would use another transport than
// the one that ccp has found the server to speak.
func (s *serverCheck) checkTransport(conn *mcpconn.Conn) {
	var r check.Result
	s.overSSE = conn.OverSSE()
	switch f := s.found; {
	case f.URL == "":
		return
	case f.LeaveSSE != "" && !conn.OverSSE():
		r = check.Config.Is(check.Fail, "the entry uses legacy SSE, but the server speaks streamable HTTP").
			Do("%s", f.LeaveSSE)
	case f.LeaveSSE == "" && !f.TriesSSE && conn.OverSSE():
		r = s.needsSSE()
	default:
		return
	}
	s.results[len(s.results)-1] = r.From(check.Connection)
}

// needsSSE is the failure of an entry whose server speaks only legacy SSE. A gate speaks it for any agent.
func (e entry) needsSSE() check.Result {
	r := check.Config.Is(check.Fail, "the entry uses streamable HTTP, but the server speaks only legacy SSE")
	if e.found.UseSSE != "" {
		return r.Do("%s", e.found.UseSSE)
	}
	spec := e.agent.Spec()
	step := fmt.Sprintf(`%s has no SSE, so replace the url in %s with command = "ccp" and `+
		`args = ["gate", %q, "--url", "THE URL"]`, spec.Label, e.found.File, e.name)
	if len(e.found.Headers) > 0 {
		step += `; in place of its headers, add "--header-env", "NAME=VAR" to args and VAR to ` +
			cmp.Or(spec.Dialect.PassEnv, "env")
	}
	return r.Do("%s; a bundle does this with gate = true", step)
}

// allHidden finds the settings that hide every tool, which takes no list of tools to see.
func (e entry) allHidden() []check.Result {
	var results []check.Result
	for _, f := range e.found.Filters {
		// No tool is called *, so only a pattern for all of them matches it.
		if f.Only && len(f.Patterns) == 0 || !f.Only && !f.Exact && f.Hides("*") {
			results = append(results, hidesAll(f))
		}
	}
	return results
}

func hidesAll(f clients.Filter) check.Result {
	return check.Tools.Is(check.Fail, "%s hides all of its tools from the model", f.Setting).
		Do("change %s in %s", f.Setting, f.Place()).From(check.Files)
}

// checkEntry checks the config layer. The last result says how far the server can be checked.
func (c *checker) checkEntry(e entry) ([]check.Result, access) {
	f, ours := e.found, e.record != nil || slices.Contains(c.written, e.name)
	// What keeps the user's own entry out of use may be their choice. For ccp's it is a failure.
	unused := func(r check.Result) ([]check.Result, access) {
		if ours {
			r.Status = check.Fail
		}
		return []check.Result{r}, leftAlone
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
	results := slices.Concat(f.Problems, c.checkToken(e), checkGateProgram(e))
	if _, failed := check.FirstFailure(results); failed {
		return results, leftAlone
	}
	last, how := check.Config.Is(check.OK, "the entry is in %s", f.File), connect
	switch {
	case f.Off != nil:
		return unused(*f.Off)
	case f.URL == "" && len(f.Command) == 0:
		return unused(check.Config.Is(check.Skip, "the entry has neither a url nor a command"))
	case f.URL != "" && f.ExposesCredential():
		last, how = check.TLS.Is(check.Warn, "it sends a credential over plain http to another machine, "+
			"so ccp did not contact it").Do("use the server's https URL").From(check.Files), leftAlone
	case e.startsProgram() && !c.stdio:
		last, how = check.Config.Is(check.Skip, "a stdio server is started only with --stdio").
			With(startStdio), notStarted
		if f.Required {
			last = last.Means(e.requiredNote("if")).Leading()
		}
	case f.Opaque != "":
		last, how = check.Config.Is(check.Skip, "ccp cannot connect as the agent does, because %s",
			f.Opaque), agentOnly
	case f.Shadows:
		results = append(results, check.Config.Is(check.Warn, "the %s entry in %s shadows your own", f.Scope, f.File).
			Do("rename one of the two, unless that is meant"))
	}
	return append(results, last), how
}

// requiredNote says what a required entry means for its agent, if or while it fails.
func (e entry) requiredNote(when string) string {
	return "it is marked required, so " + e.agent.Spec().Label + " will not start at all " + when + " it fails"
}

// renewal returns the step that gets the entry anew.
func (e entry) renewal() string {
	if e.record == nil {
		return "add it again"
	}
	return e.record.Renewal()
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
	case len(f.Suspects) > 0:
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
			return filter.Setting, filter.Place()
		}
	}
	return "", ""
}

// checkDirect connects to a server that is behind no gate.
func (c *checker) checkDirect(ctx context.Context, s *serverCheck) (results []check.Result, tools []string) {
	e, now := s.entry, time.Now()
	spec := servercheck.Check{
		Target: e.found.Target, Tools: e.issued.Tools, FirstCall: e.issued.FirstCall, HiddenBy: e.hiddenBy,
		Opened: s.checkTransport, MayHide: c.written != nil, // The user's own filter does not fail an install.
	}
	spec.SSEFirst = e.found.LeaveSSE != ""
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
	for _, suspect := range slices.Backward(e.found.Suspects) { // The first is the one that is blamed.
		if slices.Contains(suspect.Explains, check.Auth) {
			spec.WhyRefused, spec.SignIn = "the credential was not sent as it was meant to be", suspect.Fix.Step
		}
	}
	results, tools = spec.Run(ctx, c.dialer)
	if e.hasIssuedToken() && e.record.Due(now) && results[mcpconn.Auth].Status == check.OK {
		r := check.Auth.Is(check.Warn, "the server accepts the token, but the tokens %s", e.record.Expiry(now))
		results[mcpconn.Auth] = r.Do("%s", e.renewal())
	}
	return results, tools
}
