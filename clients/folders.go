package clients

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ccp/pkg/base/safefile"
	"ccp/pkg/plan"
)

// A SessionRecorder is an agent that records each session in a file of JSON lines.
type SessionRecorder interface {
	// RecordFolders returns the folders that hold those files.
	RecordFolders(a Agent) []string
	// ReadRecord returns what one line says. A line that is cut short says nothing.
	ReadRecord(line []byte) RecordLine
}

// A RecordLine is one line of a session's record. Any field may be empty.
type RecordLine struct {
	Time       time.Time
	Dir        string // the working directory
	Session    string // as the agent names it to a hook
	RanCommand bool   // a shell command has ended, which no hook had stopped
}

// A Folder is somewhere that the agent may be started. The zero value stands for any
// folder with no settings that bear on the hook.
type Folder struct {
	Dir      string
	Settings string // equal for two folders in which the agent behaves alike
	// Trusting is the agent's [Spec.TrustVar], if the folder is described as it is with that variable.
	Trusting string
}

// In returns the agent as it is when started in a folder.
func (a Agent) In(f Folder) Agent {
	a.Env.Dir = f.Dir
	if f.Trusting != "" {
		a.Env = a.Env.With(f.Trusting + "=true")
	}
	return a
}

// TrustedForOneRun describes those of the folders where the agent has run whose settings apply only
// with its [Spec.TrustVar]. Nothing says whether a run had that variable, so it is taken to have had it.
func (a Agent) TrustedForOneRun(ranIn []string, settings func(there Agent) string) (folders []Folder) {
	a.Env = a.Env.Without(a.Spec().TrustVar)
	seen := map[string]bool{}
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(ranIn))) {
		if !filepath.IsAbs(dir) || !safefile.Exists(dir) {
			continue
		}
		f := Folder{Dir: dir, Trusting: a.Spec().TrustVar}
		f.Settings = settings(a.In(f))
		if f.Settings != "" && !seen[f.Settings] && f.Settings != settings(a.In(Folder{Dir: dir})) {
			seen[f.Settings], folders = true, append(folders, f)
		}
	}
	return folders
}

// Folders describes the working directory, the trusted projects, their git worktrees and the folders
// where the agent has run. It leaves out those that are gone or repeat another's settings.
func Folders(workDir string, trusted, ranIn []string, settings func(dir string) string) []Folder {
	var others []string
	known := slices.Concat(trusted, ranIn)
	slices.Sort(known)
	for _, dir := range slices.Compact(known) {
		if filepath.IsAbs(dir) && safefile.Exists(dir) {
			others = append(append(others, dir), worktrees(dir)...)
		}
	}
	var folders []Folder
	seen := map[string]bool{}
	for _, dir := range append([]string{workDir}, others...) {
		f := Folder{Dir: dir, Settings: settings(dir)}
		if f.Settings == "" {
			f.Dir = ""
		}
		if !seen[f.Settings] {
			seen[f.Settings], folders = true, append(folders, f)
		}
	}
	return folders
}

// Subfolders returns the paths of the folders in dir, and of links, which may lead to one.
func Subfolders(dir string) []string {
	var dirs []string
	entries, _ := os.ReadDir(dir) // what cannot be listed has none
	for _, e := range entries {
		if !e.Type().IsRegular() {
			dirs = append(dirs, filepath.Join(dir, e.Name()))
		}
	}
	return dirs
}

// worktrees returns the folders that 'git worktree add' made for a repository.
func worktrees(repository string) []string {
	var dirs []string
	for _, record := range Subfolders(filepath.Join(repository, ".git", "worktrees")) {
		if link := gitPath(record, "gitdir"); link != "" && safefile.Exists(link) {
			dirs = append(dirs, filepath.Dir(link))
		}
	}
	return dirs
}

// MainWorktree returns the repository to which a linked git worktree belongs, or "" if dir is none.
func MainWorktree(dir string) string {
	records := filepath.Dir(gitPath(dir, ".git"))
	if filepath.Base(records) != "worktrees" {
		return ""
	}
	return filepath.Dir(filepath.Dir(records))
}

// gitPath returns the path that one of git's files in dir holds, or "".
func gitPath(dir, name string) string {
	data, _ := plan.ReadFile(filepath.Join(dir, name))
	path := strings.TrimSpace(strings.TrimPrefix(string(data), "gitdir:"))
	switch {
	case path == "":
		return ""
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
