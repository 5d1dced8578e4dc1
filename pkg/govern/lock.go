package govern

import (
	"context"
	"errors"
	"os"

	"ccp/pkg/home"
	"ccp/pkg/home/identity"
)

// lock takes the bundle store's lock, unless this host holds it already. Enrolling, pulling,
// attesting, scheduling and uninstalling each hold it from their first read to their last write,
// so none undoes another. No question is asked under it.
func (h *Host) lock(ctx context.Context) (unlock func(), err error) {
	if h.locked {
		return func() {}, nil
	}
	release, err := h.bundles.Lock(ctx)
	if err != nil {
		return nil, err
	}
	h.locked = true
	return func() {
		h.locked = false
		release()
		for _, lock := range h.spentLocks {
			_ = os.Remove(lock.In(h.home))
		}
		h.spentLocks = nil
	}, nil
}

// lockEnrolled is [Host.lock] for work that needs an enrolment, which it returns. Where there
// is none it leaves no file, even if a purge ended the enrolment while it waited.
func (h *Host) lockEnrolled(ctx context.Context) (e *identity.Enrolment, unlock func(), err error) {
	if _, err := h.enrolled(ctx); err != nil {
		return nil, nil, err
	}
	if unlock, err = h.lock(ctx); err != nil {
		return nil, nil, err
	}
	e, err = h.enrolment()
	if errors.Is(err, identity.ErrNotEnrolled) {
		h.dropLock(home.BundleLock)
	}
	if err != nil {
		unlock()
		return nil, nil, err
	}
	return e, unlock, nil
}
