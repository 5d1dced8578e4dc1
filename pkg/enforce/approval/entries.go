package approval

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
)

// An agent may show one call to several of ccp's hook entries, such as an admin's and the user's, and makes
// it only if all allow it. No entry can stand back, since none can be sure that another runs. So what one
// has spent on an event also passes that same event at each other entry, once.

// entriesWithin is how long after one entry another may get the event. Other hooks can run in between.
const entriesWithin = 2 * frost.Time(time.Minute/time.Second)

// A passedEvent is a call of an event for which a request was spent.
type passedEvent struct {
	Event   frost.Digest `json:"event"`
	Call    frost.Digest `json:"call"`
	Request string       `json:"request"`
	Entries []string     `json:"entries"` // those that have allowed it
	Until   frost.Time   `json:"until"`
}

func (v *lockedStore) passedPath() string { return filepath.Join(v.dir, "passed.json") }

func (v *lockedStore) passedEvents() []passedEvent {
	var passed []passedEvent
	if safefile.LoadState(v.passedPath(), format, &passed) != nil {
		return nil // which passes nothing
	}
	return slices.DeleteFunc(passed, func(p passedEvent) bool { return v.now >= p.Until })
}

// notePassed records that request was spent on a call of n's event. If that fails, other entries deny it.
func (v *lockedStore) notePassed(n Need, call frost.Digest, request string) {
	if n.Entry == "" {
		return
	}
	p := passedEvent{n.Event, call, request, []string{n.Entry}, v.now + entriesWithin}
	_ = safefile.SaveState(v.passedPath(), format, append(v.passedEvents(), p))
}

// passAgain returns the request that another entry has spent on a call of n's event, or "".
func (v *lockedStore) passAgain(n Need, call frost.Digest) (request string, err error) {
	if n.Entry == "" {
		return "", nil
	}
	passed := v.passedEvents()
	for i, p := range passed {
		if p.Event == n.Event && p.Call == call && !slices.Contains(p.Entries, n.Entry) {
			passed[i].Entries = append(passed[i].Entries, n.Entry)
			return p.Request, safefile.SaveState(v.passedPath(), format, passed)
		}
	}
	return "", nil
}

// awaitOtherEntries keeps entries that run at once from asking ccpd at once: it hands a grant to only one,
// and the other would deny the call. The wait is short, since a call is safe without it.
func (s *Store) awaitOtherEntries(ctx context.Context) (done func()) {
	ctx, cancel := context.WithTimeout(ctx, fileTimeout)
	defer cancel()
	unlock, err := safefile.Lock(ctx, filepath.Join(s.dir, "filing.lock"))
	if err != nil {
		return func() {}
	}
	return unlock
}
