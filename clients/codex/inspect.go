package codex

import (
	"maps"
	"path/filepath"
	"slices"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/secret"
	"ccp/pkg/plan/splice"
)

// Inspect implements clients.Client.
func (c Client) Inspect(a clients.Agent) clients.Survey {
	var s clients.Survey
	if a.Env.Get("CODEX_HOME") != "" && !clients.Exists(a.Dir) {
		s.Problems = append(s.Problems, check.Client.Is(check.Fail,
			"CODEX_HOME names %s, which does not exist, so Codex will not start", a.Dir).
			Do("create that folder, or unset CODEX_HOME"))
	}
	configs, user := layers(a)
	pinned := requirements(a)
	if !s.Parsed(append(configs, pinned)...) {
		return s
	}
	d := c.Spec().Dialect
	s.Servers = clients.Merged(d, configs, func(f *clients.Found, entry map[string]any) {
		if cause := invalid(d, entry); cause != "" {
			s.Fail("correct or remove "+d.At(f.Name).String()+" in "+f.File,
				"Codex refuses its whole config, because %s in %s %s", d.At(f.Name), f.File, cause)
		}
		credentials(a, f, entry)
		f.Required = entry["required"] == true
		f.Filter("enabled_tools", setIn(configs, d.At(f.Name), "enabled_tools"), true, "", entry["enabled_tools"])
		f.Filter("disabled_tools", setIn(configs, d.At(f.Name), "disabled_tools"), false, "", entry["disabled_tools"])
		if entry["enabled"] == false {
			file := setIn(configs, d.At(f.Name), "enabled")
			f.SwitchOff("remove enabled = false from its entry in "+file, "it is disabled in %s", file)
		} else if !allowed(pinned, f) {
			f.SwitchOff("ask your admin to add it to mcp_servers in "+pinned.Path,
				"the admin's allowlist in %s leaves it out", pinned.Path)
		}
	})
	ignored(&s, a, configs, user)
	return s
}

// setIn returns the strongest file that sets a key of an entry.
func setIn(configs []clients.Layer, entry splice.Path, key string) string {
	for _, l := range configs {
		if l.Get(append(entry, key)...) != nil {
			return l.Path
		}
	}
	return ""
}

func invalid(d clients.Dialect, entry map[string]any) string {
	switch url, command := entry["url"] != nil, entry["command"] != nil; {
	case entry["bearer_token"] != nil:
		return "has bearer_token, where Codex wants http_headers or bearer_token_env_var"
	case url && command:
		return "has both a url and a command"
	case !url && !command:
		return "has neither a url nor a command"
	}
	text := clients.Is[string]
	number := func(v any) bool { return clients.Is[int64](v) || clients.Is[float64](v) }
	shapes := map[string]clients.Shape{
		"url": text, "command": text, "args": clients.ListOf(text),
		"env": clients.MapOf(text), d.Headers: clients.MapOf(text),
		"enabled": clients.Is[bool], "required": clients.Is[bool], "startup_timeout_sec": number,
		"tool_timeout_sec": number,
	}
	for _, key := range slices.Sorted(maps.Keys(shapes)) {
		if value, set := entry[key]; set && !shapes[key](value) {
			return "has the wrong type for " + key
		}
	}
	return ""
}

// credentials adds the headers that Codex takes from variables. It expands no ${VAR}.
func credentials(a clients.Agent, f *clients.Found, entry map[string]any) {
	for header, name := range clients.Map(entry["env_http_headers"]) {
		if name, _ := name.(string); a.Env.Get(name) == "" {
			f.Unset(name, clients.InShell)
		} else {
			f.Headers[header] = secret.New(a.Env.Get(name))
		}
	}
	if name, ok := entry["bearer_token_env_var"].(string); ok && a.Env.Get(name) == "" {
		f.Unset(name, clients.InShell)
	} else if ok {
		f.Server = f.WithToken(secret.New(a.Env.Get(name)))
	}
	if entry["headers"] != nil && len(f.Headers) == 0 {
		f.Fail("rename headers to http_headers in "+f.File, "Codex ignores the key headers, so it sends none")
	}
	if token := f.Token().Reveal(); len(token) > 2 && token[:2] == "${" {
		f.Fail("name the variable in bearer_token_env_var in "+f.File,
			"Codex does not expand a ${VAR} in http_headers, and sends it as it stands")
	}
}

func allowed(pinned clients.Layer, f *clients.Found) bool {
	list := clients.Map(pinned.Get("mcp_servers"))
	if list == nil {
		return true
	}
	identity := clients.Map(clients.Map(list[f.Name])["identity"])
	if url, exact := identity["url"].(string); exact {
		return url == f.URL
	}
	if command, exact := identity["command"].(string); exact {
		return len(f.Command) > 0 && command == f.Command[0]
	}
	return list[f.Name] != nil
}

func ignored(s *clients.Survey, a clients.Agent, configs []clients.Layer, user clients.Layer) {
	s.IgnoreMisspelt(a, user)
	for _, name := range []string{"config.json", "mcp.json"} {
		s.Ignore(a, clients.LoadLayer(clients.User, splice.JSON, a.Dir, name), "", "mcpServers")
	}
	unread := func(dir, why string) {
		path := filepath.Join(dir, ".codex", "config.toml")
		if !slices.ContainsFunc(configs, func(l clients.Layer) bool { return l.Path == path }) {
			s.Ignore(a, clients.LoadLayer(clients.Project, splice.TOML, path), why, "mcp_servers")
		}
	}
	for _, dir := range clients.ProjectDirs(a.Env.Dir) {
		unread(dir, " until you trust that project")
	}
	if home, err := a.Env.Home(); err == nil {
		unread(home, " while CODEX_HOME is set")
	}
}
