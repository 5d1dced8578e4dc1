package copilot

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"ccp/clients"
	"ccp/pkg/home/program"
	"ccp/pkg/plan"
)

// Sources implements clients.SelfReporter.
func (Client) Sources(a clients.Agent, ranIn []string) clients.Sources {
	state := state(a)
	trusted := clients.Strings(state.Get("trustedFolders"))
	var modes []os.FileMode // Copilot skips a policy that others may write to.
	for _, path := range policyFiles(a) {
		if info, err := os.Stat(path); err == nil {
			modes = append(modes, info.Mode())
		}
	}
	settings := func(there clients.Agent) (text string) {
		for i, l := range projectSettings(there, state, there.Env.Dir) {
			if data, _ := plan.ReadFile(l.Path); len(data) > 0 {
				text += fmt.Sprintf("%d %q\n", i, data)
			}
		}
		return text
	}
	return clients.Sources{
		Paths: append(policyFiles(a), policyDir(a), managedSettings(a).Path, settingsPath(a),
			filepath.Join(a.HookDir(), hookFile), instructionsFile(a)),
		VarPrefixes: []string{"COPILOT_"},
		// Earlier releases kept settings with their state.
		State: fmt.Sprint(modes, trusted, mayHaveSandbox(a), state.Get("disabledHooks"), state.Get("disabledSkills")),
		Folders: clients.Folders(a.Env.Dir, trusted, ranIn, func(dir string) string {
			return settings(a.In(clients.Folder{Dir: dir}))
		}),
		Unasked: a.TrustedForOneRun(ranIn, settings),
	}
}

const sessionsDir = "session-state"

// RecordFolders implements clients.SessionRecorder. There is one for each session.
func (Client) RecordFolders(a clients.Agent) []string {
	return clients.Subfolders(filepath.Join(a.Dir, sessionsDir))
}

// ReadRecord implements clients.SessionRecorder.
func (Client) ReadRecord(line []byte) clients.RecordLine {
	var e struct {
		Timestamp time.Time
		Data      struct {
			SessionID      string
			Context        struct{ Cwd string }
			ShellExecution *struct{}
		}
	}
	_ = json.Unmarshal(line, &e) // which skips a field of another type
	return clients.RecordLine{
		Time: e.Timestamp, Dir: e.Data.Context.Cwd, Session: e.Data.SessionID, RanCommand: e.Data.ShellExecution != nil,
	}
}

// A hookList is what Copilot says of the hooks in one folder. It takes no account of managed settings.
type hookList struct {
	Hooks []struct {
		HookType, Source, DisableKey string
		Enabled                      bool
	}
	Warnings, Errors []string
}

// SelfReport implements clients.SelfReporter. Until a session is opened, Copilot only reads files.
func (c Client) SelfReport(ctx context.Context, r *clients.Runner, q clients.Question) (clients.SelfReport, error) {
	var report clients.SelfReport
	outside := *r
	outside.Env.Dir = q.Scratch
	s, err := start(ctx, &outside)
	if err != nil {
		return report, err
	}
	defer s.stop()
	var managed struct {
		SettingsJSON clients.Input
		ErrorMessage string
	}
	if err := s.call("managedSettings.read", params{}, &managed); err != nil {
		return report, err
	}
	if managed.ErrorMessage != "" {
		report.Complain(r, managedSettings(r.Agent).Path, managed.ErrorMessage)
	}
	canSandbox, err := s.reportSandbox(r, managed.SettingsJSON, &report)
	if err != nil {
		return report, err
	}
	adminFile := c.adminFile(r.Agent, q.Hook)
	for i, folder := range q.Folders {
		var list hookList
		project := params{Projects: []string{cmp.Or(folder.Dir, q.Scratch)}}
		if err := s.call("hooks.discover", project, &list); err != nil {
			return report, err
		}
		if i == 0 {
			for _, complaint := range slices.Concat(list.Warnings, list.Errors) {
				report.Complain(r, "", complaint)
			}
		}
		var faults []clients.HookFault
		if enabled, _ := list.find(adminFile); enabled {
			report.Admin = true
		} else {
			faults = settingFaults(r.Agent, q.Hook, managed.SettingsJSON, canSandbox)
			faults = append(faults, list.faults(r.Agent, q.Hook)...)
		}
		report.Faults = append(report.Faults, faults)
	}
	if len(r.Content.Settings) > 0 {
		if err := s.reportSettings(r, q, &report); err != nil {
			return report, err
		}
	}
	if r.Content.Instructions != "" {
		loaded, err := s.loadsInstructions(r.Agent)
		if err != nil {
			return report, err
		}
		report.Instructed = slices.Repeat([]bool{loaded}, len(q.Folders))
	}
	if restricts(managed.SettingsJSON[pluginOnly], "skills") {
		report.Unloaded = q.Skills
		return report, nil
	}
	report.Unloaded, err = s.unloadedSkills(r.Agent, q)
	return report, err
}

// find says whether the hook in a file is enabled, and gives the key by which a user switches it off.
func (l hookList) find(file string) (enabled bool, disableKey string) {
	for _, hook := range l.Hooks {
		if hook.HookType == hookEvent && program.SameFile(hook.Source, file) {
			return hook.Enabled, hook.DisableKey
		}
	}
	return false, ""
}

func (l hookList) faults(a clients.Agent, h clients.Hook) []clients.HookFault {
	settings := settingsPath(a)
	switch enabled, key := l.find(filepath.Join(a.HookDir(), hookFile)); {
	case !a.FolderHolds(ownFiles(a, h)): // The list does not say what a hook runs.
		return []clients.HookFault{clients.Unregistered(a.HookDir())}
	case enabled:
		return nil
	case key != "":
		return []clients.HookFault{switchedOff(settings, "disabledHooks", "remove "+key+" from disabledHooks")}
	}
	return []clients.HookFault{clients.NotListed(a, settings)}
}

func (s *headless) unloadedSkills(a clients.Agent, q clients.Question) ([]string, error) {
	type skill struct {
		Path    string
		Enabled bool
	}
	var list struct{ Skills []skill }
	err := s.call("skills.discover", params{Projects: []string{cmp.Or(q.Folders[0].Dir, q.Scratch)}}, &list)
	return slices.DeleteFunc(slices.Clone(q.Skills), func(name string) bool {
		return slices.ContainsFunc(list.Skills, func(s skill) bool {
			return s.Enabled && program.SameFile(s.Path, filepath.Join(a.SkillDir(name), "SKILL.md"))
		})
	}), err
}
