package counts

import (
	"slices"
	"time"
)

// entriesWithin is how far apart two hook entries may decide one event. Each has under 15 seconds.
const entriesWithin = 30 * time.Second

// A seenEvent is one call, and the hook entries that have decided it.
type seenEvent struct {
	time    time.Time
	journal string // the path of the one that counts it
	entries []string
}

// seenEvents are the recent calls of the journals, by [Call.Event].
type seenEvents map[string][]seenEvent

// add takes in the next line, which is of the journal at a path. If another entry has counted that call,
// it returns the journal with that entry's line. The same event at the same entry is always a new call.
func (s seenEvents) add(c Call, journal string) (countedIn string) {
	if c.Event == "" {
		return ""
	}
	recent := slices.DeleteFunc(s[c.Event], func(e seenEvent) bool { return c.time.Sub(e.time).Abs() > entriesWithin })
	i := slices.IndexFunc(recent, func(e seenEvent) bool { return !slices.Contains(e.entries, c.Entry) })
	if i < 0 {
		recent = append(recent, seenEvent{c.time, journal, []string{c.Entry}})
	} else {
		recent[i].entries = append(recent[i].entries, c.Entry)
		countedIn = recent[i].journal
	}
	s[c.Event] = recent
	return countedIn
}
