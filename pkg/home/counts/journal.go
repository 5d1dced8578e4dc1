// Package counts keeps count of what the bundle decided, for attestations to report.
//
// Whoever decides a call appends a line to the current journal, with no lock. Each journal is one
// [frost.Series], named by its first line, and a server keeps the greatest totals that it has seen of a
// series. So reading or sending a journal twice, or from two copies of CCP_HOME, counts nothing twice.
//
// The current journal's name comes from the time at which the store's folder last changed, which no copy
// preserves. A report, a full journal and a restored or cloned CCP_HOME therefore all start a new one.
// A journal that is no longer written to is replaced by its totals.
package counts

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
	"ccp/pkg/home"
)

const (
	format          = 2 // of lines and totals; 1 had no sessions
	maxJournalBytes = 256 << 10
	fixedFields     = 11 // of a line, before its decisions
)

// A Store is the counts in one CCP_HOME.
type Store struct {
	dir string
	Now func() time.Time
}

// In returns the store of a CCP_HOME.
func In(ccpHome string) Store { return Store{dir: home.Counts.In(ccpHome), Now: time.Now} }

// A Call is one line of a journal.
type Call struct {
	Agent string
	Via   string // [ViaHook] if an agent's hook decided it
	Job   string // see [Job]
	// Repeated says that the call is counted by another line: that of its hook, or of its gate.
	Repeated bool
	// Tag lets a gate find the line of the hook that stood before it. It never leaves the machine.
	Tag string
	// Event is a digest of what the agent sent to its hook, and Entry says which of the agent's hook entries
	// got it. An event that several entries get is one call. Neither leaves the machine.
	Event, Entry string
	Session      string           // see [Session]; it never leaves the machine
	Decisions    []frost.Decision // the first is the one in enforce mode

	time time.Time
}

// The values of [Call.Via] that this package tells apart.
const (
	ViaHook = "hook"
	ViaGate = "gate"
)

// RuleName returns a rule's name as it is counted.
func RuleName(name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, name)
	return strings.ToValidUTF8(name[:min(len(name), frost.MaxRuleNameBytes)], "")
}

// line starts with a line break, so that it does not join the remains of a failed write. Its random
// number makes the first line of each journal unique.
func (c Call) line() []byte {
	line := fmt.Appendf(nil, "\n%d\t%d\t%x\t%s\t%s\t%s\t%t\t%s\t%s\t%s\t%s", format, c.time.UnixMilli(),
		rand.Uint64(), //nolint:gosec // seeded by the system
		c.Agent, c.Via, c.Job, c.Repeated, c.Tag, c.Event, c.Entry, c.Session)
	for _, d := range c.Decisions {
		line = fmt.Appendf(line, "\t%s\t%s\t%s", RuleName(d.Rule), d.Action, d.Mode)
	}
	return append(line, "\t."...)
}

// parseLine is false for a line that is damaged, or not all written yet.
func parseLine(line []byte) (c Call, ok bool) {
	text, whole := strings.CutSuffix(string(bytes.TrimRight(line, "\x00")), "\t.")
	f := strings.Split(text, "\t")
	if f[0] == "1" && len(f) >= fixedFields {
		f = slices.Insert(f, fixedFields-1, "")
	} else if f[0] != strconv.Itoa(format) {
		return c, false
	}
	if !whole || len(f) <= fixedFields || (len(f)-fixedFields)%3 != 0 {
		return c, false
	}
	millis, err := strconv.ParseInt(f[1], 10, 64)
	c = Call{Agent: f[3], Via: f[4], Job: f[5], Repeated: f[6] == "true", Tag: f[7], Event: f[8], Entry: f[9]}
	c.Session, c.time = f[10], time.UnixMilli(max(millis, 0))
	for f = f[fixedFields:]; len(f) > 0; f = f[3:] {
		c.Decisions = append(c.Decisions, frost.Decision{Rule: f[0], Action: f[1], Mode: f[2]})
	}
	return c, err == nil
}

func (s Store) journals() string { return filepath.Join(s.dir, "journals") }

// current returns the path of the journal to write to.
func (s Store) current() (string, error) {
	info, err := os.Stat(s.dir)
	if err != nil {
		return "", err
	}
	host, _ := os.Hostname() // which tells apart the clones of a whole disk
	stamp := frost.Sum(fmt.Appendf(nil, "%s %d %d", host, info.ModTime().UnixNano(), changeTime(info)))
	return filepath.Join(s.journals(), stamp.Short()), nil
}

func (s Store) openCurrent() (*os.File, error) {
	path, err := s.current()
	if err != nil {
		return nil, err
	}
	return safefile.Append(path)
}

// Add records a call with one write. A full disk must not block calls, so it reports no failure.
func (s Store) Add(c Call) {
	f, err := s.openCurrent()
	if err != nil && os.MkdirAll(s.journals(), 0o700) == nil {
		f, err = s.openCurrent()
	}
	if err != nil {
		return
	}
	c.time = s.Now()
	_, _ = f.Write(c.line())
	info, err := f.Stat()
	_ = f.Close()
	if err == nil && info.Size() >= maxJournalBytes {
		s.Divide()
		s.compact(f.Name())
	}
}
