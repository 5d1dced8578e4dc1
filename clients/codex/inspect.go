package codex

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/secret"
	"ccp/pkg/plan/splice"
)

// Inspect implements clients.Client.
func (c Client) Inspect(a clients.Agent) clients.Survey {
	var s clients.Survey
	if a.Env.Get("CODEX_HOME") != "" && !safefile.Exists(a.Dir) {
		s.Problems = append(s.Problems, check.Client.Is(check.Fail,
			"CODEX_HOME names %s, which does not exist, so Codex will not start", a.Dir).
			Do("create that folder, or unset CODEX_HOME"))
	}
	configs, user := layers(a)
	pinned := requirements(a)
	if !s.Parsed(append(configs, pinned)...) {
		return s
	}
	own := ownVariables(a)
	d, env, files := c.Spec().Dialect, a.Env.With(own...), map[string]string{}
	for _, pair := range own {
		name, _, _ := strings.Cut(pair, "=")
		files[name] = a.EnvFile
	}
	s.Problems = append(s.Problems, providerKey(env, configs)...)
	s.Servers = clients.Merged(d, configs, func(f *clients.Found, entry map[string]any) {
		if cause := invalid(d, entry); cause != "" {
			s.Fail("correct or remove "+d.At(f.Name).String()+" in "+f.File,
				"Codex refuses its whole config, because %s in %s %s", d.At(f.Name), f.File, cause)
		}
		f.Expand(env, clients.Syntax{None: &d}, clients.InShell)
		f.VarFiles = files
		credentials(env, f, entry)
		f.StartupTimeout = cmp.Or(f.StartupTimeout, clients.Duration(entry["startup_timeout_ms"], time.Millisecond))
		if entry["http_headers_helper"] != nil {
			f.Opaque = "its headers come from a program"
		}
		f.Required = entry["required"] == true
		f.Filter("enabled_tools", setIn(configs, d.At(f.Name), "enabled_tools"), true, "", entry["enabled_tools"])
		f.Filter("disabled_tools", setIn(configs, d.At(f.Name), "disabled_tools"), false, "", entry["disabled_tools"])
		for i := range f.Filters {
			f.Filters[i].Exact = true
		}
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

// providerKey warns if the variable with the model provider's key is not set. That is no
// failure, as Codex may be started with other variables than doctor.
func providerKey(env host.Env, configs []clients.Layer) []check.Result {
	text := func(at ...string) string {
		for _, l := range configs {
			if value, ok := l.Get(at...).(string); ok {
				return value
			}
		}
		return ""
	}
	provider := text("model_provider")
	name := text("model_providers", provider, "env_key")
	if name == "" || strings.TrimSpace(env.Get(name)) != "" {
		return nil
	}
	step := "set " + name + " " + clients.InShell
	if variableName(name) != name {
		name, step = "that it names", "give env_key the bare name of a variable that is set"
	}
	r := check.Config.Is(check.Warn, "Codex cannot reach its model from this shell: the provider %s has an env_key, "+
		"and the variable %s is not set", provider, name)
	return []check.Result{r.Do("%s", step).Leading()}
}

// ownVariables returns the pairs of Codex's .env file, less those that start with CODEX_, which it ignores there.
func ownVariables(a clients.Agent) []string {
	return slices.DeleteFunc(clients.DotEnv(a.EnvFile), func(pair string) bool {
		return strings.HasPrefix(strings.ToUpper(pair), "CODEX_")
	})
}

// credentials adds the headers that Codex takes from variables.
func credentials(env host.Env, f *clients.Found, entry map[string]any) {
	refusal := clients.Suspect{Explains: []check.Layer{check.Auth}}
	for header, name := range clients.Map(entry["env_http_headers"]) {
		if name, _ := name.(string); env.Get(name) != "" {
			f.Headers[header] = secret.New(env.Get(name))
		} else {
			name = variableName(name)
			f.Suspect(refusal, "set "+name+" "+clients.InShell,
				"its %s header is left out, because the variable %s is not set", header, name)
		}
	}
	if name, ok := entry["bearer_token_env_var"].(string); ok && env.Get(name) != "" {
		f.Server = f.WithToken(secret.New(env.Get(name)))
		if strings.HasPrefix(strings.ToLower(env.Get(name)), "bearer ") {
			f.Suspect(refusal, `remove "Bearer " from the value of `+name+" in "+cmp.Or(f.VarFiles[name], "the shell"),
				`the variable %s starts with "Bearer", which Codex adds itself`, name)
		}
	} else if ok && variableName(name) != name {
		f.Fail("give a variable's bare name as bearer_token_env_var in "+f.File,
			"bearer_token_env_var does not name a variable that is set")
	} else if ok {
		f.Unset(name, clients.InShell)
	}
	if entry["headers"] != nil && len(f.Headers) == 0 {
		f.Suspect(refusal, "rename headers to http_headers in "+f.File,
			"Codex ignores the key headers, so it sends none")
	}
}

// variableName returns name, unless it may be a token that was put in a name's place.
func variableName(name string) string {
	if strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != "" || secret.WorthHiding("", name) {
		return "that the entry names"
	}
	return name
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
	for _, l := range configs {
		s.IgnoreMisspelt(a, l)
	}
	unread := func(dir, why, step string) {
		path := filepath.Join(dir, ".codex", "config.toml")
		if !slices.ContainsFunc(configs, func(l clients.Layer) bool { return l.Path == path }) {
			s.IgnoreUntil(a, clients.LoadLayer(clients.Project, splice.TOML, path), why, step, "mcp_servers")
		}
	}
	if home, err := a.Env.Home(); err == nil {
		unread(home, " while CODEX_HOME is set", "move the entry to "+user.Path+", or unset CODEX_HOME")
	}
	for _, dir := range clients.ProjectDirs(a.Env.Dir) {
		unread(dir, " until you trust that project", "start Codex there, and trust the project when it asks")
	}
}
