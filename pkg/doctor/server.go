package doctor

import (
	"context"
	"fmt"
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
	"ccp/pkg/mcp/servercheck"
)

// A subject is a server's name in one agent, and all that is known about it.
type subject struct {
	agent   clients.Agent
	name    string
	found   *clients.Found   // nil if the agent has no such entry
	ignored *check.Result    // if it is in a place that the agent does not read
	grant   *installs.Record // nil unless a code paid for it
	issued  installs.Server
}

// answered reports whether the server answered ccp at all.
func answered(results []check.Result) bool {
	return slices.ContainsFunc(results, func(r check.Result) bool { return r.Layer == check.Network && r.Status != check.Skip && !r.Failed() })
}

func (c *Checker) server(ctx context.Context, s subject, broken bool) []check.Result {
	start := time.Now()
	var results []check.Result
	usable := false
	if broken {
		results = []check.Result{check.Config.Is(check.Skip, "not checked, because the agent cannot use its config")}
	} else {
		results, usable = c.entry(s)
	}
	if !usable {
		results = append(results, servercheck.SkipConnection("it was not contacted")...)
	} else if gate, gated := s.found.Gate(); gated {
		results = append(results, c.gated(ctx, s, gate)...)
	} else {
		var tools []string
		results = append(results, c.connect(ctx, s, func(listed []string) { tools = listed })...)
		results = append(results, c.denied(s, tools)...)
	}
	if r, failed := check.FirstFailure(results); failed && s.found != nil && s.found.Required && s.found.Off == nil {
		lift := r.Layer.Is(check.Fail, "it is marked required, so %s will not start at all while it fails", s.agent.Spec().Label)
		lift.Fix = fault.Remedy{Repair: fault.MakeOptional, Path: s.found.File}
		results = append(results, lift)
	}
	for i := range results {
		results[i].Server = s.name
	}
	results[0].Took = time.Since(start)
	return results
}

// entry checks the config layer, and reports whether the server may be contacted.
func (c *Checker) entry(s subject) (results []check.Result, usable bool) {
	f, ours := s.found, s.grant != nil || slices.Contains(c.Fresh, s.name)
	one := func(r check.Result) ([]check.Result, bool) {
		if ours {
			r.Status = check.Fail
		}
		return []check.Result{r}, false
	}
	switch {
	case f == nil && s.ignored != nil:
		return one(*s.ignored)
	case f == nil:
		return one(check.Config.Is(check.Fail, "the entry that ccp wrote is gone from %s", s.agent.Config.Path).Do("%s", s.renewal()))
	case ours && f.Shadows && len(f.Problems) == 0:
		return one(check.Config.Is(check.Fail, "the %s entry in %s shadows the one that ccp wrote", f.Scope, f.File).
			Do("remove or rename the %s entry in %s", f.Scope, f.File))
	case f.Off != nil && !f.Shadows:
		return one(*f.Off)
	}
	results = slices.Concat(f.Problems, c.credential(s), gateProgram(s))
	if _, failed := check.FirstFailure(results); failed {
		return results, false
	}
	switch {
	case f.Off != nil:
		return one(*f.Off)
	case f.Opaque != "":
		r := check.Config.Is(check.Skip, "ccp cannot connect as the agent does, because %s", f.Opaque)
		if ours {
			r = r.Do("undo that change to the entry in %s", f.File)
		}
		return one(r)
	case !remote(f) && !c.Stdio:
		return append(results, program(s)), false
	case f.Shadows:
		return append(results, check.Config.Is(check.Warn, "the %s entry in %s shadows your own", f.Scope, f.File).Do("rename one of the two, unless that is meant")), true
	}
	return append(results, check.Config.Is(check.OK, "the entry is in %s", f.File)), true
}

func (s subject) renewal() string {
	if s.grant == nil {
		return "add it again"
	}
	return s.grant.Renewal()
}

func program(s subject) check.Result {
	name := s.found.Command[0]
	if _, onPath := s.agent.Env.LookPath(name); !onPath && !clients.Exists(s.agent.Env.Abs(name)) {
		// The rest of a command line may hold a secret.
		name, _, _ = strings.Cut(filepath.Base(name), " ")
		return check.Config.Is(check.Warn, "its program, %s, is not on this PATH", name).Do("install it, or give its full path in %s", s.found.File)
	}
	return check.Config.Is(check.Skip, "a stdio server is started only with --stdio")
}

// credential finds an entry that would send a publisher's token to a URL that it
// was not issued for, or that no longer has its own.
func (c *Checker) credential(s subject) []check.Result {
	f := s.found
	fail := func(layer check.Layer, fix, format string, args ...any) []check.Result {
		return []check.Result{layer.Is(check.Fail, format, args...).Do("%s", fix)}
	}
	if role := f.Token().TokenRole(); role != "" && installs.IsServer(s.name) && s.name != installs.ServerName(role) {
		return fail(check.Auth, "swap the two Authorization headers back in "+f.File, "it has the %s's token: the role tokens are swapped", role)
	}
	for _, token := range secret.PublisherTokens(append(slices.Collect(maps.Values(f.Headers)), secret.New(f.URL))...) {
		for _, g := range c.Grants {
			for _, issued := range g.Servers {
				if issued.Fingerprint == installs.Fingerprint(token) && issued.URL != f.URL {
					return fail(check.Config, fmt.Sprintf("set its url back to %s in %s; if the agent has run since, have install %s revoked", issued.URL, f.File, g.InstallID),
						"the entry was changed, and would send the %s token to %s, which it was not issued for", issued.Role, address(f.URL))
				}
			}
		}
	}
	switch {
	case s.grant == nil || len(f.Problems) > 0:
	case f.URL != s.issued.URL:
		return fail(check.Config, "set its url back to "+s.issued.URL+" in "+f.File, "the entry was changed, and now leads to %s", address(f.URL))
	case f.Token().IsZero():
		return fail(check.Config, s.renewal(), "the entry has lost its Authorization header")
	case installs.Fingerprint(f.Token()) != s.issued.Fingerprint:
		return []check.Result{check.Config.Is(check.Warn, "the entry's token is not the one that ccp wrote").Do("if it does not work, %s", s.renewal())}
	}
	return nil
}

// address names a URL without its path or query, which may hold a key.
func address(raw string) string {
	if u, err := url.Parse(raw); err == nil && u.Host != "" {
		return "an address on " + u.Host
	}
	return "a local program"
}

// hidden names the agent's setting that keeps a tool from the model, if one does.
func (s subject) hidden(tool string) (setting, file string) {
	for _, filter := range s.found.Filters {
		if filter.Hides(tool) {
			return filter.Setting, filter.File
		}
	}
	return "", ""
}

func (c *Checker) connect(ctx context.Context, s subject, listed func([]string)) []check.Result {
	ctx, cancel := context.WithDeadline(ctx, c.Deadline)
	defer cancel()
	server := servercheck.Server{Target: s.found.Target, Tools: s.issued.Tools, FirstCall: s.issued.FirstCall, Listed: listed, Hidden: s.hidden}
	if s.grant == nil {
		return server.Run(ctx, c.Dialer)
	}
	server.SignIn = s.renewal()
	if c.Fresh != nil {
		server.SignIn = "ask the operator why the server refuses the tokens of install " + s.grant.InstallID
	}
	results := server.Run(ctx, c.Dialer)
	auth, now := &results[slices.IndexFunc(results, func(r check.Result) bool { return r.Layer == check.Auth })], time.Now()
	switch expired := now.After(s.grant.Expires); {
	case installs.Fingerprint(s.found.Token()) != s.issued.Fingerprint || auth.Status == check.Skip:
	case auth.Failed() && expired:
		auth.Detail = "the server refuses the token, which " + s.grant.Expiry(now)
	case auth.Failed():
		auth.Detail = strings.Replace(auth.Detail, servercheck.TokenRefused, "the token is not due to expire, so it was probably revoked", 1)
	case s.grant.Due(now):
		*auth = check.Auth.Is(check.Warn, "the server accepts the token, but the tokens %s", s.grant.Expiry(now)).Do("%s", s.renewal())
	}
	return results
}
