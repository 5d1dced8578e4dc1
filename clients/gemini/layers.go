package gemini

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
)

const (
	settingsName       = "settings.json"
	trustedFoldersName = "trustedFolders.json"
	serverSwitchesName = "mcp-server-enablement.json"
)

// load reads a file of JSON with comments. Gemini refuses the rest of JSON5, a byte order mark and an empty file.
func load(scope clients.Scope, path ...string) clients.Layer {
	l := clients.LoadLayer(scope, splice.JSON5, path...)
	data, err := plan.ReadFile(l.Path)
	if l.Err != nil || err != nil || json.Valid(data) {
		return l
	}
	stringOrComment := regexp.MustCompile(`("(?:[^"\\]|\\.)*")|//.*|(?s:/\*.*?\*/)`)
	switch {
	case bytes.HasPrefix(data, []byte("\ufeff")):
		l.Err = fmt.Errorf("%s starts with a byte order mark", l.Path)
	case l.Doc.Blank():
		l.Err = fmt.Errorf("%s is empty, or has only comments", l.Path)
	case !json.Valid(stringOrComment.ReplaceAll(data, []byte("$1 "))):
		l.Err = fmt.Errorf("%s has a trailing comma, or a key or text that is not in double quotes", l.Path)
	}
	return l
}

// settings is what Gemini reads when it starts in a folder.
type settings struct {
	clients.Agent
	// layers are in force, weakest first. A project's is among them only in a trusted folder.
	layers []clients.Layer
	// project is read in any folder, and stops Gemini if it does not parse.
	project clients.Layer
	folders clients.Layer // which are trusted
	trusted bool
}

func settingsPath(a clients.Agent) string { return filepath.Join(a.Dir, settingsName) }

func systemSettingsPath(a clients.Agent) string {
	return cmp.Or(clients.PathVar(a.Env, systemSettingsVar), filepath.Join(a.Admin, settingsName))
}

// readSettings reads them for the working directory. With none, it reads those of any untrusted folder.
func readSettings(a clients.Agent) settings {
	system := systemSettingsPath(a)
	defaults := filepath.Join(filepath.Dir(system), "system-defaults.json")
	folders := filepath.Join(a.Dir, trustedFoldersName)
	s := settings{
		Agent: a,
		layers: []clients.Layer{
			load(clients.System, cmp.Or(clients.PathVar(a.Env, systemDefaultsVar), defaults)),
			load(clients.User, settingsPath(a)),
			load(clients.Managed, system),
		},
		folders: load(clients.User, cmp.Or(clients.PathVar(a.Env, trustedFoldersVar), folders)),
	}
	return s.in(a.Env.Dir)
}

// in returns the settings for another folder.
func (s settings) in(dir string) settings {
	s.Env.Dir, s.project = realPath(dir), clients.Layer{}
	s.layers = slices.DeleteFunc(slices.Clone(s.layers), func(l clients.Layer) bool {
		return l.Scope == clients.Project
	})
	s.trusted = s.trusts()
	if dir == "" || realPath(filepath.Join(dir, folderName)) == realPath(s.Dir) {
		return s
	}
	s.project = load(clients.Project, s.Env.Dir, folderName, settingsName)
	if s.trusted {
		s.layers = slices.Insert(s.layers, len(s.layers)-1, s.project)
	}
	return s
}

func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil && path != "" {
		return resolved
	}
	return path
}

// trusts reports whether the user trusts the working directory. The longest rule that covers it decides.
func (s settings) trusts() bool {
	switch told := s.Env.Get(trustVar); {
	case told == "false" || s.Env.Get("GEMINI_RESTRICTED_MODE") == "true":
		return false
	case told == "true" || s.isOff("security", "folderTrust", "enabled"):
		return true
	}
	key := func(path string) string {
		if path = realPath(filepath.Clean(path)); s.Env.OS != "linux" {
			path = strings.ToLower(path)
		}
		return path
	}
	above, longest, trusted := clients.Ancestors(key(s.Env.Dir)), 0, false
	for _, rule := range s.folders.Doc.Keys(nil) {
		dir, level := rule, s.folders.Get(rule)
		if level == "TRUST_PARENT" {
			dir = filepath.Dir(rule)
		}
		if len(rule) > longest && slices.Contains(above, key(dir)) {
			longest, trusted = len(rule), level != "DO_NOT_TRUST"
		}
	}
	return trusted
}

// strongest returns the layer whose value of a setting is in force, and that value.
func (s settings) strongest(at ...string) (clients.Layer, any) {
	for _, l := range slices.Backward(s.layers) {
		if value := l.Get(at...); value != nil {
			return l, value
		}
	}
	return clients.Layer{}, nil
}

// isOff reports whether a switch that is on by default has been turned off.
func (s settings) isOff(at ...string) bool {
	_, value := s.strongest(at...)
	return slices.Contains([]string{"false", "0", ""}, strings.ToLower(fmt.Sprint(value)))
}

// listing returns a layer that has a name in a list, for the lists that Gemini joins.
func (s settings) listing(name string, at ...string) (clients.Layer, bool) {
	for _, l := range s.layers {
		value := l.Get(at...)
		if value == name || slices.Contains(clients.Strings(value), name) {
			return l, true
		}
	}
	return clients.Layer{}, false
}

// envFile returns the one .env file that Gemini loads, or "". In an untrusted folder it takes only its own keys.
func (s settings) envFile() string {
	if !s.trusted {
		return ""
	}
	dirs := []string{filepath.Dir(s.Dir)}
	if s.Env.Dir != "" {
		dirs = append(clients.Ancestors(s.Env.Dir), dirs...)
	}
	_, onlyOwn := s.strongest("advanced", "ignoreLocalEnv")
	for _, dir := range dirs {
		if path := filepath.Join(dir, folderName, ".env"); safefile.Exists(path) {
			return path
		}
		path := filepath.Join(dir, ".env")
		if safefile.Exists(path) && (onlyOwn != true || dir == filepath.Dir(s.Dir)) {
			return path
		}
	}
	return ""
}

// variables returns Gemini's environment, in which the shell's values win.
func (s settings) variables() host.Env {
	env := s.Env
	env.Vars = slices.Concat(clients.DotEnv(s.envFile()), env.Vars)
	return env
}

// extensionSwitches reads the file in which 'gemini extensions disable' notes the folders where one is off.
func extensionSwitches(a clients.Agent) clients.Layer {
	return clients.LoadLayer(clients.User, splice.JSON, filepath.Dir(a.HookDir()), "extension-enablement.json")
}

// isEnabled reports whether an extension is on in a folder. The last rule that matches decides.
func isEnabled(switches clients.Layer, extension, dir string) bool {
	dir = strings.TrimSuffix("/"+strings.Trim(filepath.ToSlash(dir), "/"), "/") + "/"
	enabled := true
	for _, rule := range clients.Strings(switches.Get(extension, "overrides")) {
		glob, disables := strings.CutPrefix(rule, "!")
		pattern := strings.NewReplacer(`/\*`, "(/.*)?", `\*`, ".*").Replace(regexp.QuoteMeta(glob))
		if matches, _ := regexp.MatchString("^"+pattern+"$", dir); matches {
			enabled = !disables
		}
	}
	return enabled
}
