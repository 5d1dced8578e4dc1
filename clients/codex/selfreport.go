package codex

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/plan"
)

// Sources implements clients.SelfReporter.
func (Client) Sources(a clients.Agent, ranIn []string) clients.Sources {
	s := clients.Sources{VarPrefixes: []string{"CODEX_"}, Paths: []string{
		a.Config.Path, a.EnvFile, filepath.Join(a.Dir, "hooks.json"), filepath.Join(a.Dir, "managed_config.toml"),
		"/Library/Managed Preferences/com.openai.codex.plist",
	}}
	for _, name := range []string{"config.toml", "managed_config.toml", "requirements.toml", "hooks.json"} {
		s.Paths = append(s.Paths, filepath.Join(a.Admin, name))
	}
	var projects []string
	user, profiles := a.ConfigLayer(), profiles(a)
	for _, l := range append([]clients.Layer{user}, profiles...) {
		for dir, project := range clients.Map(l.Get("projects")) {
			if clients.Map(project)["trust_level"] == "trusted" {
				projects = append(projects, dir)
			}
		}
	}
	s.Folders = clients.Folders(a.Env.Dir, projects, ranIn, func(dir string) string {
		var text string
		for _, d := range clients.ProjectDirs(dir) {
			own := filepath.Join(d, ".codex")
			if own == a.Dir || !safefile.Exists(own) {
				continue
			}
			trust := []bool{isTrusted(d, user)}
			for _, profile := range profiles {
				trust = append(trust, isTrusted(d, profile, user))
			}
			for _, name := range []string{"config.toml", "hooks.json"} {
				if data, _ := plan.ReadFile(filepath.Join(own, name)); len(data) > 0 {
					text += fmt.Sprintf("%s %t %q\n", name, trust, data)
				}
			}
		}
		return text
	})
	return s
}

// RecordFolders implements clients.SessionRecorder. There is one for each day.
func (Client) RecordFolders(a clients.Agent) []string {
	folders := []string{filepath.Join(a.Dir, "archived_sessions")}
	for _, year := range clients.Subfolders(filepath.Join(a.Dir, "sessions")) {
		for _, month := range clients.Subfolders(year) {
			folders = append(folders, clients.Subfolders(month)...)
		}
	}
	return folders
}

// ReadRecord implements clients.SessionRecorder.
func (Client) ReadRecord(line []byte) clients.RecordLine {
	var e struct {
		Timestamp time.Time
		Payload   struct {
			Cwd     string
			Session string `json:"session_id"`
			Thread  string `json:"thread_id"`
			Item    struct{ Type string }
			Ended   int64 `json:"completed_at_ms"`
		}
	}
	_ = json.Unmarshal(line, &e) // which skips a field of another type
	if e.Payload.Ended > 0 {     // which stays the same wherever the line is copied
		e.Timestamp = time.UnixMilli(e.Payload.Ended)
	}
	return clients.RecordLine{
		Time: e.Timestamp, Dir: e.Payload.Cwd, Session: cmp.Or(e.Payload.Session, e.Payload.Thread),
		RanCommand: e.Payload.Item.Type == "CommandExecution",
	}
}

// A folderListing is what Codex says of its hooks or its skills in one folder.
type folderListing struct {
	Hooks []struct {
		EventName, Matcher, Command, TrustStatus string
		Enabled, Async, IsManaged                bool
	}
	Skills []struct {
		Path    string
		Enabled bool
	}
	Warnings []string
	Errors   []struct{ Message string }
}

func (s *appServer) list(method string, dirs []string) ([]folderListing, error) {
	var reply struct{ Data []folderListing }
	err := s.call(method, struct {
		Dirs []string `json:"cwds"`
	}{dirs}, &reply)
	if err == nil && len(reply.Data) != len(dirs) {
		err = fmt.Errorf("%s answered for %d of %d folders", method, len(reply.Data), len(dirs))
	}
	return reply.Data, err
}

// quietFlags keep Codex off the network. With plugins on, it would fetch their catalog at every start.
func quietFlags() []string {
	return []string{"-c", "features.plugins=false", "-c", "analytics.enabled=false"}
}

// SelfReport implements clients.SelfReporter. Until a thread is started, the app
// server only reads a folder's settings.
func (Client) SelfReport(ctx context.Context, r *clients.Runner, q clients.Question) (clients.SelfReport, error) {
	var report clients.SelfReport
	outside := *r
	outside.Env.Dir = q.Scratch
	server, err := startAppServer(ctx, &outside, quietFlags()...)
	if err != nil {
		return report, err
	}
	defer server.stop()
	var dirs []string
	for _, f := range q.Folders {
		dirs = append(dirs, cmp.Or(f.Dir, q.Scratch))
	}
	folders, err := server.list("hooks/list", dirs)
	if err != nil {
		return report, err
	}
	here := folders[0]
	for _, warning := range here.Warnings {
		report.Complain(r, "", warning)
	}
	for _, e := range here.Errors {
		report.Complain(r, "", e.Message)
	}
	for i, folder := range folders {
		faults, byAdmin := folder.faults(r.Agent, q.Hook)
		if i > 0 && len(folder.Errors) > 0 {
			faults = nil // Codex does not start in that project, so no call is made there
		}
		report.Faults, report.Admin = append(report.Faults, faults), report.Admin || byAdmin
		report.Instructed = append(report.Instructed, folder.printsInstructions(r.Agent))
		var unmet []string
		if len(folder.Errors) == 0 && len(r.Content.Settings) > 0 {
			if unmet, err = server.unmet(r.Agent, dirs[i]); err != nil {
				return report, err
			}
		}
		report.Unmet = append(report.Unmet, unmet)
	}
	if len(here.Errors) > 0 || len(q.Skills) == 0 {
		return report, nil
	}
	if folders, err = server.list("skills/list", dirs[:1]); err != nil {
		return report, err
	}
	loaded := map[string]bool{}
	for _, skill := range folders[0].Skills {
		path, _ := safefile.Resolve(skill.Path)
		loaded[path] = skill.Enabled
	}
	report.Unloaded = slices.DeleteFunc(slices.Clone(q.Skills), func(name string) bool {
		path, _ := safefile.Resolve(filepath.Join(r.SkillDir(name), "SKILL.md"))
		return loaded[path]
	})
	return report, nil
}

func (l folderListing) faults(a clients.Agent, h clients.Hook) (faults []clients.HookFault, byAdmin bool) {
	if len(l.Errors) > 0 {
		file, _ := explainRefusal(a, l.Errors[0].Message)
		return []clients.HookFault{clients.Refused(a, file)}, false
	}
	faults = []clients.HookFault{clients.NotListed(a, a.Config.Path)}
	for _, hook := range l.Hooks {
		switch {
		case hook.EventName != "preToolUse" || hook.Async || !hook.Enabled:
		case !clients.OneOf("", "*", ".*")(hook.Matcher):
		case hook.IsManaged && h.IsAdminLine(a, hook.Command):
			return nil, true
		case !h.IsLine(a, hook.Command):
		case hook.TrustStatus == "trusted" || hook.IsManaged:
			faults = nil
		case faults != nil:
			faults = []clients.HookFault{{
				Code: clients.HookUntrusted, File: a.Config.Path,
				Detail: "Codex itself does not list the hook as trusted",
				Fix:    fault.Manual("start Codex and trust ccp's hook at its review prompt, or update Codex"),
			}}
		}
	}
	return faults, false
}
