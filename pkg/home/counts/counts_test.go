package counts

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"ccp/pkg/frost"
	"ccp/pkg/testkit/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A server keeps the greatest of each total, as ccpd does.
type server struct {
	t      *testing.T
	mu     sync.Mutex
	totals map[string]int64
}

func newServer(t *testing.T) *server {
	t.Parallel()
	return &server{t: t, totals: map[string]int64{}}
}

func (v *server) take(r *Report) *Report {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, s := range r.Series {
		if !s.Valid() {
			v.t.Errorf("a server would refuse %+v", s)
		}
		for _, c := range s.Counts {
			key := fmt.Sprint(s.ID, c.Day, c.Decision, c.Agent)
			v.totals[key] = max(v.totals[key], c.Calls)
		}
	}
	return r
}

func (v *server) attest(s Store) { v.take(s.Report()).Accepted(frost.NewNonce()) }

func (v *server) has(want int64) {
	v.t.Helper()
	var calls int64
	for _, n := range v.totals {
		calls += n
	}
	if calls != want {
		v.t.Fatalf("the server has %d calls, want %d", calls, want)
	}
}

// longRule fills a journal with few calls.
var longRule = strings.Repeat("r", frost.MaxRuleNameBytes)

func denial() Call {
	return Call{Agent: "claude", Via: ViaHook, Decisions: []frost.Decision{
		{Rule: longRule, Action: "deny", Mode: frost.ModeEnforce},
	}}
}

func add(s Store, calls int) {
	for range calls {
		s.Add(denial())
	}
}

func later(s Store, by time.Duration) Store {
	s.Now = func() time.Time { return time.Now().Add(by) }
	return s
}

// skipUnderWine leaves a test to real systems.
func skipUnderWine(t *testing.T, why string) {
	if os.Getenv("CCP_TEST_WINE") != "" {
		t.Skip(why)
	}
}

func TestParallelHooksAndAttestationsCountEachCallOnce(t *testing.T) {
	skipUnderWine(t, "Wine appends by seeking and then writing, so parallel writers overwrite each other")
	v, s := newServer(t), In(t.TempDir())
	var hooks, attests sync.WaitGroup
	var done atomic.Bool
	for range 8 {
		hooks.Go(func() { add(s, 500) })
	}
	for _, replyLost := range []bool{false, false, true} {
		attests.Go(func() {
			for i := 0; i < 20 && !done.Load(); i++ {
				if r := v.take(s.Report()); !replyLost {
					r.Accepted(frost.NewNonce())
				}
			}
		})
	}
	hooks.Wait()
	done.Store(true)
	attests.Wait()
	v.attest(later(s, time.Hour))
	v.has(4000)
	if r := s.Report(); len(r.Series) != 0 || r.SeriesAfter == (frost.Nonce{}) || r.LastDecided["claude"] == 0 {
		t.Errorf("with no new call, the report is %+v", r)
	}
	v.take(s.WholeReport())
	v.has(4000)
	restored := &server{t: t, totals: map[string]int64{}}
	restored.take(s.WholeReport())
	restored.has(4000)
}

func TestWeeksOfflineTakeLittleDisk(t *testing.T) {
	v, s := newServer(t), In(t.TempDir())
	for day := range 40 {
		add(later(s, time.Duration(day-40)*24*time.Hour), 200)
	}
	var size int64
	for _, path := range append(list(s.journals()), list(s.totalsDir())...) {
		info, err := os.Stat(path)
		must(t, err)
		size += info.Size()
	}
	if written := int64(8000 * len(longRule)); size > written/2 || len(list(s.journals())) > 2 {
		t.Errorf("%d bytes are left of %d, with %d journals", size, written, len(list(s.journals())))
	}
	v.attest(s)
	v.has(8000)
}

func TestTheOldestTotalsGoWhenThereAreTooMany(t *testing.T) {
	t.Parallel()
	s := In(t.TempDir())
	oldest := filepath.Join(s.totalsDir(), "oldest")
	testenv.WriteFile(t, oldest, "")
	must(t, os.Chtimes(oldest, time.Time{}, time.Now().Add(-time.Hour)))
	for i := range maxTotals {
		must(t, os.WriteFile(filepath.Join(s.totalsDir(), fmt.Sprint(i)), nil, 0o600))
	}
	s.compact("")
	if _, err := os.Stat(oldest); err == nil || len(list(s.totalsDir())) != maxTotals {
		t.Errorf("%d are left, and the oldest: %v", len(list(s.totalsDir())), err)
	}
}

func copyHome(t *testing.T, from, to string) {
	original, err := os.Stat(In(from).dir)
	must(t, err)
	must(t, os.RemoveAll(to))
	must(t, os.CopyFS(to, os.DirFS(from)))
	// As cp -a would, once the clock of the file system has moved.
	testenv.WaitFor(t, "a new change time", func() bool {
		must(t, os.Chtimes(In(to).dir, time.Time{}, original.ModTime()))
		info, err := os.Stat(In(to).dir)
		return err == nil && changeTime(info) != changeTime(original)
	})
}

func TestCopiesOfAHomeCountEachCallOnce(t *testing.T) {
	skipUnderWine(t, "Wine keeps no creation time that tells a copied folder from its original")
	v, home, clone, backup := newServer(t), t.TempDir(), t.TempDir(), t.TempDir()
	add(In(home), 10) // which all copies hold, unreported
	copyHome(t, home, clone)
	copyHome(t, home, backup)
	add(In(home), 5)
	add(In(clone), 3)
	v.attest(In(home))
	v.attest(In(clone))
	v.has(18)
	copyHome(t, backup, home)
	add(In(home), 2)
	v.attest(In(home))
	v.has(20)
}

func TestAClockSetBackLosesNothing(t *testing.T) {
	v, s := newServer(t), In(t.TempDir())
	for i, by := range []time.Duration{0, -48 * time.Hour, 0, -70 * 365 * 24 * time.Hour, time.Hour} {
		add(later(s, by), 3)
		v.attest(later(s, by))
		v.has(int64(3 * (i + 1)))
	}
}

func TestWhatAKillOrAFullDiskLeavesCountsOnce(t *testing.T) {
	v, s := newServer(t), In(t.TempDir())
	add(s, 2)
	journal, err := s.current()
	must(t, err)
	whole, err := os.ReadFile(journal)
	must(t, err)
	line := denial().line()
	must(t, os.WriteFile(journal, append(append(whole, "\x00\x00"...), line[:len(line)-3]...), 0o600))
	add(s, 1)
	v.attest(s)
	v.has(3)

	// The totals were written and the journal was not removed, and what was reported is forgotten.
	whole, err = os.ReadFile(journal)
	must(t, err)
	v.attest(later(s, time.Hour))
	if len(list(s.journals())) != 0 {
		t.Fatal("the journal was not replaced by its totals")
	}
	must(t, os.WriteFile(journal, whole, 0o600))
	must(t, os.WriteFile(s.reportedPath(), []byte("{"), 0o600))
	add(s, 1)
	v.attest(s)
	v.has(4)
	if calls, earlier := s.HookCalls("", time.Time{}, time.Time{}); calls["deny"] != 4 || earlier != 0 {
		t.Errorf("the hooks decided %v, and %d earlier", calls, earlier)
	}
}

func TestAnAttestationBetweenTwoEntriesCountsTheirCallOnce(t *testing.T) {
	v, s := newServer(t), In(t.TempDir())
	clock := time.Now()
	s.Now = func() time.Time { return clock }
	through := func(entry string) {
		c := denial()
		c.Event, c.Entry = "e", entry
		clock = clock.Add(time.Second)
		s.Add(c)
	}
	through("admin")
	v.attest(s)
	s.Divide()
	through("user")
	v.take(s.Report())
	v.has(1)

	clock = clock.Add(2 * settle) // The first journal has settled, and the second is still current.
	s.compact("")
	v.attest(s)
	v.has(1)

	s.Divide()
	clock = clock.Add(2 * settle)
	s.compact("")
	v.take(s.WholeReport())
	v.has(1)
	if left := list(s.journals()); len(left) > 0 {
		t.Errorf("%q are left", left)
	}
}

func TestAGateFindsItsHooksLineAcrossJournals(t *testing.T) {
	v, s := newServer(t), In(t.TempDir())
	hook, gate := denial(), denial()
	hook.Tag, gate.Via, gate.Agent = "tag", ViaGate, ViaGate
	var first, second Follower
	first.Add(s, gate, "tag")
	s.Add(hook)
	v.attest(s)
	first.Add(s, gate, "tag")
	v.attest(s)
	v.has(2)
	second.Add(s, gate, "tag") // the hook's line is taken
	first.Add(s, gate, "tag")
	v.attest(s)
	v.has(4)
}

func TestLinesAndTotalsOfFormat1Open(t *testing.T) {
	s := In(t.TempDir())
	testenv.WriteFile(t, filepath.Join(s.journals(), "old"),
		"\n1\t1700000000000\tab\tcodex\thook\t\tfalse\t\tcodex 12\tcodex\tpush\tdeny\tenforce\t.")
	testenv.WriteFile(t, filepath.Join(s.totalsDir(), "old.json"), `{"format":1,"data":{"lines":2,"hooks":[`+
		`{"agent":"codex","action":"allow","first":"2023-11-14T22:13:20Z","calls":2}]}}`)
	if calls, _ := s.HookCalls("", time.Time{}, time.Time{}); calls["deny"] != 1 || calls["allow"] != 2 {
		t.Errorf("the hooks decided %v", calls)
	}
}
