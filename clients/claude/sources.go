package claude

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"ccp/clients"
	"ccp/pkg/base/rawjson"
	"ccp/pkg/base/safefile"
	"ccp/pkg/plan"
)

// Sources implements clients.SelfReporter.
func (Client) Sources(a clients.Agent, ranIn []string) clients.Sources {
	s := clients.Sources{VarPrefixes: []string{"CLAUDE_", "ANTHROPIC_"}, Paths: []string{
		settingsPath(a), a.Skills, filepath.Join(a.Dir, "remote-settings.json"),
		filepath.Join(a.Dir, "plugins", "installed_plugins.json"),
		filepath.Join(a.HookDir(), ".claude-plugin", "plugin.json"),
		filepath.Join(a.HookDir(), "hooks", "hooks.json"),
		filepath.Join(a.InstructionsPath(), instructionsName),
		"/Library/Managed Preferences/com.anthropic.claudecode.plist",
	}}
	for _, l := range managedSettings(a) {
		s.Paths = append(s.Paths, l.Path)
	}
	// Claude Code rewrites this file on each run, so only these parts of it count.
	var state struct {
		Env      json.RawMessage `json:"env"`
		Projects map[string]struct {
			Trusted bool `json:"hasTrustDialogAccepted"`
		} `json:"projects"`
	}
	data, _ := plan.ReadFile(a.Config.Path)
	_ = rawjson.Unmarshal(withoutBOM(data), &state) // a broken file names no projects
	isTrusted := func(dir string) bool { return state.Projects[filepath.ToSlash(dir)].Trusted }
	var projects []string
	for dir, project := range state.Projects {
		dir = filepath.FromSlash(dir)
		if project.Trusted || slices.ContainsFunc(clients.Ancestors(dir), isTrusted) {
			projects = append(projects, dir)
		}
	}
	s.State = string(rawjson.Value(state.Env).OneLine())
	s.Folders = clients.Folders(a.Env.Dir, projects, ranIn, func(dir string) string { return folderSettings(a, dir) })
	return s
}

// RecordFolders implements clients.SessionRecorder.
func (Client) RecordFolders(a clients.Agent) []string {
	return clients.Subfolders(filepath.Join(a.Dir, "projects"))
}

// ReadRecord implements clients.SessionRecorder.
func (Client) ReadRecord(line []byte) clients.RecordLine {
	var e struct {
		Timestamp      time.Time
		Cwd, SessionID string
		ToolUseResult  struct{ Stdout *string }
	}
	_ = json.Unmarshal(line, &e) // which skips a field of another type
	return clients.RecordLine{
		Time: e.Timestamp, Dir: e.Cwd, Session: e.SessionID, RanCommand: e.ToolUseResult.Stdout != nil,
	}
}

// folderSettings returns the text of a folder's settings. Beyond the working directory it
// does so only if they name a switch, so that a user's many projects cost no run of the agent.
func folderSettings(a clients.Agent, dir string) string {
	var text string
	matters := dir == a.Env.Dir
	for _, file := range projectFiles(a, dir) {
		data, err := plan.ReadFile(file.path)
		if err != nil || len(data) == 0 {
			continue
		}
		text += fmt.Sprintf("%s %q\n", file.inCopy, data)
		settings := rawjson.Value(bytes.TrimSpace(withoutBOM(data)))
		matters = matters || bearsOnContent(a, settings) || settings.Get("disableAllHooks") != nil ||
			settings.Get("enabledPlugins", pluginID) != nil || settings.Get("env", shellPrefix) != nil
	}
	if !matters {
		return ""
	}
	return text
}

// A projectFile is one that may hold a folder's settings.
type projectFile struct {
	path   string
	inCopy string // its path below the root of a copy of the project, whose folders are all called "d"
}

func projectFiles(a clients.Agent, dir string) []projectFile {
	if dir == "" {
		return nil
	}
	var files []projectFile
	below := "."
	for _, d := range slices.Backward(clients.ProjectDirs(dir)) {
		for _, name := range []string{"settings.json", "settings.local.json"} {
			if path := filepath.Join(d, ".claude", name); path != settingsPath(a) {
				files = append(files, projectFile{path, filepath.Join(below, ".claude", name)})
			}
		}
		below = filepath.Join(below, "d")
	}
	return files
}

// A projectCopy holds a project's settings and nothing else. Claude Code is asked
// there, since in the project itself it would run what the project tells it to.
type projectCopy struct {
	dir       string            // where to start
	originals map[string]string // the project's file for each of the copy's
}

// original returns the nearest of the project's files that has this name.
func (c projectCopy) original(name string) string {
	for _, dir := range clients.Ancestors(c.dir) {
		if path := filepath.Join(dir, ".claude", name); c.originals[path] != "" && safefile.Exists(path) {
			return c.originals[path]
		}
	}
	return ""
}

func copyProject(a clients.Agent, dir, root string) (projectCopy, error) {
	c := projectCopy{root, map[string]string{}}
	if err := os.MkdirAll(filepath.Join(root, ".git"), 0o700); err != nil {
		return c, err
	}
	for _, file := range projectFiles(a, dir) {
		path := filepath.Join(root, file.inCopy)
		c.dir, c.originals[path] = filepath.Dir(filepath.Dir(path)), file.path
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return c, err
		}
		if data, _ := plan.ReadFile(file.path); len(data) > 0 {
			if err := os.WriteFile(path, disarm(withoutBOM(data)), 0o600); err != nil {
				return c, err
			}
		}
	}
	return c, nil
}

// disarm empties the settings through which a project's code could run although hooks
// and credential helpers are off. A file that is invalid stays so.
func disarm(data []byte) []byte {
	if !json.Valid(data) {
		return []byte("{")
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(data, &members) != nil {
		return data
	}
	for _, key := range []string{"env", "extraKnownMarketplaces"} {
		if rawjson.Value(members[key]).Is('{') {
			members[key] = json.RawMessage("{}")
		}
	}
	data, _ = json.Marshal(members) // it has just been parsed
	return data
}

func withoutBOM(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\ufeff")) }
