package rollout

import (
	"bufio"
	"cmp"
	"io"
	"iter"
	"math"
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
	// maxRecordHead bounds the search for a record's folder. A pasted prompt can come before the folder.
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

// readRecords returns the folders in which the sessions of one folder of records started.
func readRecords(recorder clients.SessionRecorder, folder string) []string {
	var dirs []string
	for _, record := range recordsIn(folder) {
		for line := range recordLines(recorder, record, maxRecordHead) {
			if line.Dir != "" {
				dirs = append(dirs, line.Dir)
				break
			}
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

func recordsIn(folder string) (records []string) {
	entries, _ := os.ReadDir(folder) // what cannot be listed has none
	for _, e := range entries {
		if e.Type().IsRegular() && filepath.Ext(e.Name()) == ".jsonl" {
			records = append(records, filepath.Join(folder, e.Name()))
		}
	}
	return records
}

// recordLines reads a record, up to a limit in bytes.
func recordLines(recorder clients.SessionRecorder, record string, limit int) iter.Seq[clients.RecordLine] {
	return func(yield func(clients.RecordLine) bool) {
		file, err := os.Open(record)
		if err != nil {
			return
		}
		defer func() { _ = file.Close() }()
		lines := bufio.NewScanner(io.LimitReader(file, int64(limit)))
		lines.Buffer(nil, limit)
		for lines.Scan() {
			if !yield(recorder.ReadRecord(lines.Bytes())) {
				return
			}
		}
	}
}

// A jobSession is what an agent recorded of one session in a job's checkout.
type jobSession struct {
	record, dir string
	unhooked    int64 // the commands that it ran before the hook first decided a call of it
}

// jobSessions reads the records that were written from a time on, of sessions in the working directory's
// checkout. Those elsewhere may be another job's.
func (m Machine) jobSessions(agent clients.Agent, from time.Time) (sessions []jobSession) {
	recorder, ok := agent.Client.(clients.SessionRecorder)
	if !ok {
		return nil
	}
	hooked, known := counts.In(m.Home).HookSessions(agent.ID(), from)
	checkout := realDir(m.checkout())
	for _, folder := range recorder.RecordFolders(agent) {
		for _, record := range recordsIn(folder) {
			if info, err := os.Stat(record); err != nil || info.ModTime().Before(from.Add(-recordDelay)) {
				continue
			}
			s := readSession(recorder, record, from, hooked)
			if !known {
				s.unhooked = 0
			}
			if slices.Contains(clients.Ancestors(realDir(s.dir)), checkout) {
				sessions = append(sessions, s)
			}
		}
	}
	return sessions
}

// readSession has no folder in its result if the session did nothing from that time on.
func readSession(
	recorder clients.SessionRecorder, record string, from time.Time, hooked map[string]time.Time,
) jobSession {
	s := jobSession{record: record}
	var dir string
	var firstHooked time.Time
	for line := range recordLines(recorder, record, math.MaxInt) {
		dir = cmp.Or(dir, line.Dir)
		if firstHooked.IsZero() {
			firstHooked = hooked[counts.Session(line.Session)]
		}
		if line.Time.Before(from) {
			continue
		}
		s.dir = dir
		if !line.RanCommand {
			continue
		}
		if !firstHooked.IsZero() && !line.Time.Before(firstHooked) {
			break
		}
		s.unhooked++
	}
	return s
}

// realDir resolves links, as agents do, unless the folder is gone.
func realDir(dir string) string {
	resolved, _ := filepath.EvalSymlinks(dir)
	return cmp.Or(resolved, dir)
}
