package approval

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
)

// confirmationLife is how long the user's yes waits for the call to be made again.
const confirmationLife = 10 * time.Minute

// OpenConfirmations returns the store of calls that wait for the machine's own user.
// They are spent as approvals are, but name no approver and never leave the machine.
func OpenConfirmations(env host.Env) (*Store, error) {
	s, err := Open(env, nil)
	if err != nil {
		return nil, err
	}
	return &Store{dir: filepath.Join(s.dir, "confirmations"), byUser: true, now: s.now}, nil
}

// dropOldest makes room for one more confirmation. Most are never answered, and those
// must not keep the user from confirming a later call.
func (v *lockedStore) dropOldest() error {
	oldest := slices.MinFunc(slices.Collect(maps.Values(v.open)), byAge)
	call := digestOf(oldest.doc.call)
	delete(v.open, call)
	return os.Remove(v.path(call))
}

// newestWaiting returns the last of requests that has no yes, or nil.
func newestWaiting(requests []*Request) *Request {
	for _, r := range slices.Backward(requests) {
		if len(r.grants) == 0 {
			return r
		}
	}
	return nil
}

// Confirm shows a call at the user's terminal and, after a yes, lets it through once. With no id
// it is the newest call that waits. It returns the call's id, and when that yes expires.
func Confirm(ctx context.Context, env host.Env, console *ui.Console, id string) (string, frost.Time, error) {
	if !console.Interactive() {
		return "", 0, fault.Usage.Errorf("only a person at a terminal can confirm a call").
			Hint("run this in a terminal of your own; --yes and standard input do not answer")
	}
	store, err := OpenConfirmations(env)
	if err != nil {
		return "", 0, err
	}
	requests, err := store.List(ctx)
	if err != nil {
		return "", 0, err
	}
	r := Find(requests, id)
	if id == "" {
		r = newestWaiting(requests)
	}
	if r == nil && id == "" {
		return "", 0, fault.Usage.Errorf("no call waits for a confirmation").Hint("have the agent try the call again")
	} else if r == nil {
		return "", 0, fault.Usage.Errorf("no call waits for a confirmation under that id").
			Hint("it may be used or expired: have the agent try the call again, and copy the id from its answer")
	}
	for _, line := range r.Lines() {
		console.Notef("%s", line)
	}
	yes, err := console.AskYes(ctx, "Let this call through once?")
	if err != nil {
		return "", 0, err
	}
	if !yes {
		return "", 0, fault.Failed.Errorf("the call was not confirmed")
	}
	// The user has no key. A key made for this one grant binds it to the request and its time.
	expires, err := store.sign(ctx, r, frost.NewKey())
	return r.ID(), expires, err
}
