package counts

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
)

const (
	// settle is how long a journal stays after the next has begun, for a slow writer or a gate.
	settle = 10 * time.Minute
	// maxTotals bounds the disk of a machine that never attests. It is over 10 million calls.
	maxTotals = 4000
)

// totals is what a journal adds up to.
type totals struct {
	frost.Series
	Lines int         `json:"lines"`
	Hooks []hookCalls `json:"hooks"`
}

// hookCalls are the calls that one agent's hook decided in one way.
type hookCalls struct {
	Agent  string     `json:"agent"`
	Job    string     `json:"job,omitempty"`
	Action string     `json:"action"`
	First  time.Time  `json:"first"`
	Last   frost.Time `json:"last"`
	Calls  int64      `json:"calls"`
	// Sessions are those that made the calls. See [Session].
	Sessions []string `json:"sessions,omitempty"`
}

// name differs for each series, and for each length of it.
func (t totals) name() string { return fmt.Sprintf("%s-%d.json", t.ID, t.Lines) }

// A journal is one file of lines, as it was read.
type journal struct {
	path   string
	data   []byte
	start  time.Time
	totals totals
	needs  []string // the journals that count a call for which this one has a line too
}

// readJournals adds up the journals, oldest first, as a new one may begin between two entries of one call.
func (s Store) readJournals() []*journal {
	var all []*journal
	for _, path := range list(s.journals()) {
		data, err := os.ReadFile(path)
		if err != nil {
			continue
		}
		j := &journal{path: path, data: data}
		for line := range bytes.SplitSeq(data, []byte("\n")) {
			if c, ok := parseLine(line); ok {
				j.start = c.time
				break
			}
		}
		all = append(all, j)
	}
	slices.SortStableFunc(all, func(a, b *journal) int { return a.start.Compare(b.start) })
	events := seenEvents{}
	for _, j := range all {
		j.addUp(events)
	}
	return all
}

func (j *journal) addUp(events seenEvents) {
	t, calls := &j.totals, map[frost.Count]int64{}
	for line := range bytes.SplitSeq(j.data, []byte("\n")) {
		c, ok := parseLine(line)
		if !ok {
			continue
		}
		if t.Lines == 0 {
			sum := frost.Sum(bytes.TrimRight(line, "\x00"))
			copy(t.ID[:], sum[:])
		}
		t.Lines++
		if countedIn := events.add(c, j.path); countedIn != "" {
			j.needs = append(j.needs, countedIn)
			continue
		}
		if c.Via == ViaHook {
			t.addHookCall(c)
		}
		if c.Repeated {
			continue
		}
		for _, d := range c.Decisions {
			calls[frost.Count{Day: frost.At(c.time).Day(), Decision: d, Agent: c.Agent}]++
		}
	}
	for count, n := range calls {
		count.Calls = n
		if count.Valid() {
			t.Counts = append(t.Counts, count)
		}
	}
	slices.SortFunc(t.Counts, frost.Count.Compare)
	t.Counts = t.Counts[:min(len(t.Counts), frost.MaxCounts)]
}

func (t *totals) addHookCall(c Call) {
	at, action := frost.At(c.time), c.Decisions[0].Action
	i := slices.IndexFunc(t.Hooks, func(h hookCalls) bool {
		return h.Agent == c.Agent && h.Job == c.Job && h.Action == action
	})
	if i < 0 {
		i, t.Hooks = len(t.Hooks), append(t.Hooks, hookCalls{Agent: c.Agent, Job: c.Job, Action: action, First: c.time})
	}
	h := &t.Hooks[i]
	h.Last, h.Calls = max(h.Last, at), h.Calls+1
	if c.Session != "" && !slices.Contains(h.Sessions, c.Session) {
		h.Sessions = append(h.Sessions, c.Session)
	}
}

func (s Store) totalsDir() string { return filepath.Join(s.dir, "totals") }

// list returns the paths in a folder, which need not exist, without half-written files.
func list(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if e.Type().IsRegular() && !strings.HasPrefix(e.Name(), ".") {
			paths = append(paths, filepath.Join(dir, e.Name()))
		}
	}
	return paths
}

// read returns the totals of each series whose name is wanted. What is damaged is left out.
func (s Store) read(wanted func(name string) bool) []totals {
	var all []totals
	add := func(t totals) { // a kill may have left both a journal and its totals
		i := slices.IndexFunc(all, func(o totals) bool { return o.ID == t.ID })
		if i < 0 {
			all = append(all, t)
		} else if t.Lines > all[i].Lines {
			all[i] = t
		}
	}
	for _, j := range s.readJournals() { // first, as one may become totals meanwhile
		if t := j.totals; t.Lines > 0 && wanted(t.name()) {
			add(t)
		}
	}
	for _, path := range list(s.totalsDir()) {
		var t totals
		if wanted(filepath.Base(path)) && safefile.LoadState(path, format, &t) == nil {
			add(t)
		}
	}
	return all
}

// compact replaces each journal that has settled by its totals. The journal at ended was current until
// now. Several processes may do this at once, since each writes the same.
func (s Store) compact(ended string) {
	now := s.Now()
	_ = os.Chtimes(ended, time.Time{}, now)
	current, _ := s.current()
	settled := slices.DeleteFunc(list(s.journals()), func(path string) bool {
		return path == current || age(path, now).Abs() < settle
	})
	if len(settled) > 0 {
		s.replaceByTotals(settled)
	}
	kept := list(s.totalsDir())
	if len(kept) <= maxTotals {
		return
	}
	ages := map[string]time.Duration{}
	for _, path := range kept {
		ages[path] = age(path, now)
	}
	slices.SortFunc(kept, func(a, b string) int { return cmp.Compare(ages[a], ages[b]) })
	for _, path := range kept[maxTotals:] {
		_ = os.Remove(path)
	}
}

// replaceByTotals leaves any journal that a remaining one needs, so that the totals of each stay the same.
func (s Store) replaceByTotals(paths []string) {
	var needed []string
	for _, j := range slices.Backward(s.readJournals()) {
		if !slices.Contains(paths, j.path) || slices.Contains(needed, j.path) {
			needed = append(needed, j.needs...)
			continue
		}
		if t := j.totals; t.Lines > 0 {
			if err := safefile.SaveState(filepath.Join(s.totalsDir(), t.name()), format, t); err != nil {
				return
			}
		}
		_ = os.Remove(j.path)
	}
}

// age returns how long ago a file was written, or 0 if it is gone.
func age(path string, now time.Time) time.Duration {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return now.Sub(info.ModTime())
}
