package openclaw

import (
	"maps"
	"path/filepath"
	"slices"
	"time"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/safefile"
	"ccp/pkg/plan/splice"
)

// Inspect implements clients.Client.
func (Client) Inspect(a clients.Agent) clients.Survey {
	var s clients.Survey
	user := clients.LoadLayer(clients.User, splice.JSON5, a.Config.Path)
	if !s.Parsed(user) {
		return s
	}
	c := load(a)
	if c.err != nil {
		s.Problems = append(s.Problems, check.Config.Failure(c.err, "correct the file"))
		c.root = clients.Map(user.Get())
	}
	invalid := func(fix, cause string) {
		s.Fail(fix+" in "+user.Path, "OpenClaw refuses its whole config, because %s", cause)
	}
	if safefile.Exists(user.Path) && user.Doc.Blank() {
		invalid("write {}", "the file is empty, or has only comments")
	}
	if len(clients.List(c.get("tools", "allow"))) > 0 && len(clients.List(c.get("tools", "alsoAllow"))) > 0 {
		invalid("move the names in tools.alsoAllow to tools.allow", "tools has both allow and alsoAllow")
	}
	for _, key := range []string{"mcpServers", "mcp_servers"} {
		if _, set := c.root[key]; set {
			invalid("move the entries of "+key+" under mcp.servers", key+" is not one of its keys")
		}
	}
	mcp := clients.Map(c.get("mcp"))
	if _, set := c.root["mcp"]; set && mcp == nil {
		invalid("make mcp an object", "mcp is not an object")
	}
	for _, key := range slices.Sorted(maps.Keys(mcp)) {
		if !slices.Contains([]string{"servers", "apps", "sessionIdleTtlMs", includeKey}, key) {
			invalid("move mcp."+key+" under mcp.servers, or remove it", "mcp."+key+" is not one of its keys")
		} else if key == "servers" && clients.Map(mcp[key]) == nil {
			invalid("make mcp.servers an object", "mcp.servers is not an object")
		}
	}
	servers := clients.Map(mcp["servers"])
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		if cause, fix := invalidEntry(clients.Map(servers[name])); cause != "" {
			invalid(fix, "mcp.servers."+name+" "+cause)
		}
		s.Servers = append(s.Servers, found(a, c, name, clients.Map(servers[name])))
	}
	if legacy := filepath.Join(a.Dir, "clawdbot.json"); legacy != user.Path {
		s.Ignore(a, clients.LoadLayer(clients.User, splice.JSON5, legacy),
			" now that "+filepath.Base(user.Path)+" exists", "mcp", "servers")
	}
	return s
}

func invalidEntry(entry map[string]any) (cause, fix string) {
	for _, rename := range [][2]string{
		{"timeout", "requestTimeoutMs"}, {"connectTimeout", "connectionTimeoutMs"}, {"disabled", "enabled"},
	} {
		if _, set := entry[rename[0]]; set {
			return "has the key " + rename[0], "use " + rename[1] + " in place of " + rename[0]
		}
	}
	if entry["transport"] == "http" {
		return `has transport "http"`, `write transport: "streamable-http"`
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(clients.Map(entry["headers"]))), clients.Is[map[string]any]) {
		return "has an object as a header", "write the header as text, with ${VAR} for a secret"
	}
	return "", ""
}

func found(a clients.Agent, c config, name string, entry map[string]any) *clients.Found {
	path := a.Config.Path
	f := &clients.Found{Server: a.Spec().Dialect.Read(name, entry), Scope: clients.User, File: path}
	env := a.Env
	env.Vars = slices.Concat(clients.DotEnv(a.EnvFile), env.Vars)
	f.Expand(env, clients.Syntax{Escape: true, UpperOnly: true}, "in "+a.EnvFile)
	f.StartupTimeout = clients.Duration(entry["connectionTimeoutMs"], time.Millisecond)
	f.UseSSE = `set transport: "sse" in its entry in ` + path
	if entry["type"] != nil {
		f.UseSSE = "remove type, and " + f.UseSSE
	}
	streams := entry["transport"] == "streamable-http" || clients.OneOf("http", "streamable-http")(entry["type"])
	switch {
	case f.URL == "" && len(f.Command) == 0:
		f.Fail("give it a url or a command in "+path, "the entry has neither a url nor a command")
	case len(f.Command) > 0:
		f.URL = ""
	case entry["auth"] == "oauth" && !f.Token().IsZero():
		f.Fail("remove auth from its entry in "+path,
			`auth: "oauth" makes OpenClaw drop the entry's Authorization header`)
	case entry["auth"] == "oauth":
		f.Opaque = "OpenClaw signs in to it by OAuth"
	case entry["sslVerify"] == false || entry["clientCert"] != nil || env.Get("NODE_TLS_REJECT_UNAUTHORIZED") == "0":
		f.Opaque = "OpenClaw has TLS settings of its own for it"
	case !streams:
		f.LeaveSSE = `set transport: "streamable-http" in its entry in ` + path
	}
	if entry["enabled"] == false {
		f.SwitchOff("remove enabled from its entry in "+path, "it is disabled in %s", path)
	}
	f.Filter("toolFilter.include", path, true, "", clients.Map(entry["toolFilter"])["include"])
	f.Filter("toolFilter.exclude", path, false, "", clients.Map(entry["toolFilter"])["exclude"])

	// OpenClaw's own probe ignores these.
	prefix := name[:min(len(name), maxServerName)] + "__"
	patterns := func(at ...string) []any {
		list := slices.Clone(clients.List(c.get(at...)))
		if slices.ContainsFunc(list, clients.OneOf("bundle-mcp", "group:plugins")) {
			return []any{"*"}
		}
		return list
	}
	f.Filter("tools.deny", path, false, prefix, patterns("tools", "deny"))
	if allow := patterns("tools", "allow"); len(allow) > 0 {
		f.Filter("tools.allow", path, true, prefix, allow)
	}
	// A sandbox's default list has no MCP tools, and an empty one allows everything.
	sandboxed := c.get("agents", "defaults", "sandbox", "mode") == "all"
	if allow := patterns("tools", "sandbox", "tools", "allow"); sandboxed && (allow == nil || len(allow) > 0) {
		f.Filter("tools.sandbox.tools", path, true, prefix,
			append([]any{}, slices.Concat(allow, patterns("tools", "sandbox", "tools", "alsoAllow"))...))
	}
	if c.get("tools", "profile") == "minimal" {
		f.Filter(`tools.profile "minimal"`, path, true, prefix, append([]any{}, patterns("tools", "alsoAllow")...))
	}
	return f
}
