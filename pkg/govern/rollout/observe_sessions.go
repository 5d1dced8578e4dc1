package rollout

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"ccp/clients"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/home/counts"
)

const (
	sessionsFormat = 1
	// recordDelay is how long an agent may take from making a record to naming its folder in it.
	recordDelay = time.Minute
	// maxRecordHead bounds what is read of one record. A pasted prompt can come before the folder.
	maxRecordHead = 16 << 20
)

// A recordFolder is what was read from one folder of session records.
type recordFolder struct {
	Changed int64    `json:"changed"` // the folder's time then; 0 if it was still being written
	Dirs    []string `json:"dirs"`
}

// ranIn returns the folders in which an agent's recorded sessions started. There may be
// thousands of records, so a folder of them is read again only once it has changed.
func (m Machine) ranIn(agent clients.Agent) []string {
	recorder, ok := agent.Client.(clients.SessionRecorder)
	if !ok {
		return nil
	}
	path := m.answerPath(agent, "-sessions")
	var kept map[string]recordFolder
	if safefile.LoadState(path, sessionsFormat, &kept) != nil {
		kept = nil
	}
	var dirs []string
	current, isNew := map[string]recordFolder{}, false
	for _, folder := range recorder.RecordFolders(agent) {
		info, err := os.Stat(folder)
		if err != nil {
			continue
		}
		f, found := kept[folder]
		if changed := info.ModTime(); !found || f.Changed != changed.UnixNano() {
			f = recordFolder{Dirs: readRecords(recorder, folder)}
			if time.Since(changed).Abs() > recordDelay {
				f.Changed, isNew = changed.UnixNano(), true
			}
		}
		current[folder], dirs = f, append(dirs, f.Dirs...)
	}
	if isNew && safefile.Exists(m.Home) {
		_ = safefile.SaveState(path, sessionsFormat, current) // at worst the records are read again
	}
	return dirs
}

// jobDirs returns the working directory of a CI job. Its agent runs there, but may keep its records elsewhere.
func (m Machine) jobDirs() []string {
	if counts.Job(m.Env) == "" && m.Env.Get(host.IdentityVar) == "" && !clients.IsOn(m.Env.Get("CI")) {
		return nil
	}
	return []string{m.Env.Dir}
}

func readRecords(recorder clients.SessionRecorder, folder string) []string {
	var dirs []string
	entries, _ := os.ReadDir(folder) // what cannot be listed names no folder
	for _, e := range entries {
		if !e.Type().IsRegular() || filepath.Ext(e.Name()) != ".jsonl" {
			continue
		}
		if dir := startedIn(recorder, filepath.Join(folder, e.Name())); dir != "" {
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

func startedIn(recorder clients.SessionRecorder, record string) string {
	file, err := os.Open(record)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	lines := bufio.NewScanner(io.LimitReader(file, maxRecordHead))
	lines.Buffer(nil, maxRecordHead)
	for lines.Scan() {
		if dir := recorder.StartedIn(lines.Bytes()); dir != "" {
			return dir
		}
	}
	return ""
}
