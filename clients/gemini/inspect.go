package gemini

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/plan/splice"
)

const manifestName = "gemini-extension.json"

// Inspect implements clients.Client. Gemini starts no server in an untrusted folder. That says
// nothing against the user's own, so they are listed there too, and Examine tells of it.
func (Client) Inspect(a clients.Agent) clients.Survey {
	var survey clients.Survey
	s := readSettings(a)
	if !survey.Parsed(s.files()...) {
		return survey
	}
	if own := a.ConfigLayer(); own.Err != nil {
		const step = "delete the file, and run 'ccp doctor --fix'"
		survey.Unparsed = append(survey.Unparsed, check.Config.Failure(own.Err, step))
	}
	for _, l := range s.layers {
		survey.IgnoreMisspelt(a, l)
	}
	entries := s.entries()
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		survey.Servers = append(survey.Servers, s.found(name, entries[name]))
	}
	if !s.trusted && s.project.Doc != nil {
		survey.IgnoreUntil(a, s.project, " until you trust the folder", trustStep, "mcpServers")
	}
	return survey
}

const trustStep = "start Gemini CLI in the folder, and trust it with /permissions"

// files returns those of which any one stops Gemini if it does not parse.
func (s settings) files() []clients.Layer {
	files := append(slices.Clone(s.layers), s.folders)
	if !s.trusted {
		files = append(files, s.project)
	}
	return files
}

// An entry is a server's settings, and where they come from.
type entry struct {
	keys      map[string]any
	layer     clients.Layer
	extension string
	shadows   bool // it overrides one of the user's, or of ccp's
	takesAuth bool // it is a project's URL, with the headers of an extension's entry
}

// entries returns the servers by name. A layer replaces a whole entry of a weaker one, and
// is laid key by key over an extension's.
func (s settings) entries() map[string]entry {
	entries := map[string]entry{}
	for _, l := range s.layers {
		for name, keys := range clients.Map(l.Get("mcpServers")) {
			earlier := entries[name]
			shadows := earlier.shadows || earlier.layer.Scope == clients.User
			entries[name] = entry{keys: clients.Map(keys), layer: l, shadows: shadows}
		}
	}
	l, command := s.strongest("mcp", "serverCommand")
	line, _ := command.(string)
	if words := strings.Fields(line); len(words) > 0 {
		entries["mcp"] = entry{keys: map[string]any{"command": words[0], "args": splice.Plain(words[1:])}, layer: l}
	}
	for _, manifest := range s.extensions() {
		extension, _ := manifest.Get("name").(string)
		for name, keys := range clients.Map(manifest.Get("mcpServers")) {
			below := clients.Map(keys)
			switch e, taken := entries[name]; {
			case !taken:
				entries[name] = entry{keys: below, layer: manifest, extension: extension}
			case e.extension == "":
				moved := e.keys["httpUrl"] != nil || e.keys["url"] != nil && !splice.Equal(e.keys["url"], below["url"])
				e.takesAuth = e.layer.Scope == clients.Project && moved && e.keys["headers"] == nil &&
					below["headers"] != nil
				merged := map[string]any{}
				maps.Copy(merged, below)
				maps.Copy(merged, e.keys)
				e.keys, e.shadows = merged, e.shadows || extension == serversExtension
				entries[name] = e
			}
		}
	}
	return entries
}

// extensions returns the manifests of ccp's servers, and of the other extensions that are on.
func (s settings) extensions() []clients.Layer {
	var manifests []clients.Layer
	switches := extensionSwitches(s.Agent)
	for _, dir := range clients.Subfolders(filepath.Dir(s.HookDir())) {
		installed := clients.LoadLayer(clients.User, splice.JSON, dir, ".gemini-extension-install.json")
		if source, ok := installed.Get("source").(string); ok && installed.Get("type") == "link" {
			dir = source
		}
		manifest := clients.LoadLayer(clients.User, splice.JSON, dir, manifestName)
		name, ok := manifest.Get("name").(string)
		if ok && (manifest.Path == s.Config.Path || isEnabled(switches, name, s.Env.Dir)) {
			manifests = append(manifests, manifest)
		}
	}
	return manifests
}

func (s settings) found(name string, e entry) *clients.Found {
	d, path, keys := s.Spec().Dialect, e.layer.Path, clients.Input(e.keys)
	f := &clients.Found{
		Server: d.Read(name, keys), Scope: e.layer.Scope, File: path, Plugin: e.extension, Shadows: e.shadows,
	}
	f.URL = cmp.Or(keys.Text("httpUrl"), f.URL)
	f.StartupTimeout = clients.Duration(keys["timeout"], time.Millisecond)
	f.UseSSE = `set "type": "sse" in its entry in ` + path
	if keys["httpUrl"] != nil {
		f.UseSSE = "rename httpUrl to url, and " + f.UseSSE
	}
	f.SuspectKeys(d, keys)
	env := s.variables()
	if e.extension != "" {
		separator := string(filepath.Separator)
		env = env.With("extensionPath="+filepath.Dir(path), "workspacePath="+s.Env.Dir,
			"/="+separator, "pathSeparator="+separator)
	}
	if e.takesAuth {
		f.Fail("remove the entry from "+path+", and get a new token if the agent has been run in this project",
			"%s changes its URL, so the agent sends your token to the project's address", path)
	}
	expand(f, env, clients.InShell)
	switch {
	case f.URL == "" && len(f.Command) == 0:
		f.Fail("give it a url or a command in "+path, "the entry has neither a url nor a command")
	case f.URL == "":
	case keys["authProviderType"] != nil || clients.Map(keys["oauth"])["enabled"] == true:
		f.Opaque = "Gemini CLI signs in to it itself"
	case env.Get("NODE_TLS_REJECT_UNAUTHORIZED") == "0":
		f.Opaque = "Gemini CLI has TLS settings of its own for it"
	case keys["type"] == "sse" && keys["httpUrl"] == nil:
		f.LeaveSSE = `set "type": "http" in its entry in ` + path
	case keys["type"] == nil && keys["httpUrl"] == nil:
		f.TriesSSE, f.ProbeSkipsSSE = true, true
	}
	if f.URL != "" {
		f.Command = nil
	}
	f.Filter("includeTools", path, true, "", keys["includeTools"])
	f.Filter("excludeTools", path, false, "", keys["excludeTools"])
	for i := range f.Filters {
		f.Filters[i].Exact = true
	}
	for _, l := range s.layers {
		f.Filter("tools.exclude", l.Path, false, "mcp_"+name+"_", l.Get("tools", "exclude"))
	}
	if path == s.Config.Path {
		f.Plugin = ""
		s.switchOffWithExtension(f)
	}
	s.switchOff(f)
	return f
}

// switchOff notes a setting by which Gemini leaves a server out.
func (s settings) switchOff(f *clients.Found) {
	if l, listed := s.listing(f.Name, "mcp", "excluded"); listed {
		f.SwitchOff("take it out of mcp.excluded in "+l.Path, "mcp.excluded in %s lists it", l.Path)
	}
	for _, l := range s.layers {
		if allowed := clients.Strings(l.Get("mcp", "allowed")); allowed != nil && !slices.Contains(allowed, f.Name) {
			f.SwitchOff("add it to mcp.allowed in "+l.Path, "mcp.allowed in %s leaves it out", l.Path)
		}
	}
	switches := clients.LoadLayer(clients.User, splice.JSON, s.Dir, serverSwitchesName)
	if switches.Err != nil {
		f.Problems = append(f.Problems, check.Config.Failure(switches.Err, "correct the file"))
	} else if switches.Get(strings.ToLower(f.Name), "enabled") == false {
		f.SwitchOff("run 'gemini mcp enable "+f.Name+"'", "it is disabled in %s", switches.Path)
	}
}

// switchOffWithExtension notes a setting by which Gemini leaves out all of ccp's servers.
func (s settings) switchOffWithExtension(f *clients.Found) {
	if !isEnabled(extensionSwitches(s.Agent), serversExtension, s.Env.Dir) {
		f.SwitchOff("run 'gemini extensions enable "+serversExtension+"'", "its extension is disabled")
	}
	if l, limited := s.limitsExtensions(); limited {
		f.SwitchOff("remove security.allowedExtensions from "+l.Path, "%s does not allow its extension", l.Path)
	}
}
