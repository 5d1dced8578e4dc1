package govern

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"ccp/pkg/frost"
	"ccp/pkg/home"
	"ccp/pkg/home/bundle"
	"ccp/pkg/home/identity"
	"ccp/pkg/home/keystore"
	"ccp/pkg/plan"
)

// A Status is what a host's files say. Each part is nil where there is none, or
// where it is damaged, which is then among the Problems.
type Status struct {
	Identity    *identity.Identity `json:"identity"`
	Key         *keystore.Place    `json:"key,omitempty"`
	Bundle      *Bundle            `json:"bundle"`
	LastReceipt *LastReceipt       `json:"last_receipt"`
	LastSync    *LastSync          `json:"last_sync"`
	Problems    []error            `json:"-"` // with their hints
}

// A LastReceipt sums up the newest verified receipt. Its time is the last proven
// contact with the server; its verdict says nothing about the disk since.
type LastReceipt struct {
	Time          frost.Time    `json:"time"`
	Verdict       frost.Verdict `json:"verdict"`
	Findings      int           `json:"findings"`
	BundleVersion int64         `json:"bundle_version"`
	File          string        `json:"file"`
}

// Status reads the host's state, whatever shape it is in. It takes no lock and
// opens neither the keyring nor a connection.
func (h *Host) Status() Status {
	var s Status
	problem := func(err error) bool {
		if err != nil && !errors.Is(err, identity.ErrNotEnrolled) && !errors.Is(err, bundle.ErrNone) {
			s.Problems = append(s.Problems, err)
		}
		return err != nil
	}
	var err error
	s.LastSync, err = h.lastSync()
	problem(err)
	active, err := h.bundles.Active()
	if !problem(err) {
		s.Bundle = describe(active, frost.Verified{})
	}
	e, err := h.identity.Load()
	if problem(err) {
		return s
	}
	s.Identity = &e.Identity
	if e.NeedsTrust {
		return s
	}
	if e.Job == nil {
		if place, err := h.identity.KeyPlace(); !problem(err) {
			s.Key = &place
		}
	}
	if s.Bundle != nil {
		if manifest, err := active.Manifest(e.Trust); !problem(err) {
			s.Bundle = describe(active, manifest)
			problem(expired(manifest, frost.At(h.now())))
		}
	}
	if paths := h.receipts(); len(paths) > 0 {
		s.LastReceipt, err = readReceipt(paths[len(paths)-1], e.Trust)
		problem(err)
	}
	return s
}

func readReceipt(path string, trust frost.Trust) (*LastReceipt, error) {
	r, err := VerifyReceipt(path, trust)
	if err != nil {
		return nil, hint(err, "run 'ccp attest' for a new one")
	}
	return &LastReceipt{r.Time, r.Verdict, len(r.Findings), r.BundleVersion, path}, nil
}

// Purged is the outcome of [Host.Purge].
type Purged struct {
	Identity *identity.Identity // who the host was; nil if not known
	Aside    string             // the folder of set-aside files, which stays; "" if there are none
	Warnings []error
}

// Purge forgets the identity, its key, the pin, the bundles and the receipts, in
// any state. It needs no server, and a locked keyring is only a warning.
func (h *Host) Purge(ctx context.Context) (*Purged, error) {
	out := &Purged{}
	if _, err := os.Stat(h.home); errors.Is(err, fs.ErrNotExist) {
		return out, nil
	}
	unlock, err := h.bundles.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if e, err := h.identity.LoadMachine(); err == nil {
		out.Identity = &e.Identity
	}
	// The pin goes last: until then, a purge that was cut short can be pulled back.
	if out.Aside, err = h.bundles.Purge(ctx, frost.At(h.now())); err != nil {
		return nil, err
	}
	if err := h.identity.DeleteKey(ctx); errors.Is(err, keystore.ErrLocked) {
		out.Warnings = append(out.Warnings, err)
	} else if err != nil {
		return nil, err
	}
	for _, path := range []string{h.receiptsDir(), h.refusalPath(), h.syncPath(), home.Job.In(h.home), home.SpareIdentity.In(h.home), home.Identity.In(h.home)} {
		if err := os.RemoveAll(path); err != nil {
			return nil, err
		}
	}
	h.dropLocks(ctx)
	return out, nil
}

// dropLocks removes the lock files that guard nothing any more, each while it is
// held. Windows refuses that, and they stay.
func (h *Host) dropLocks(ctx context.Context) {
	if ledger, err := plan.Open(ctx, h.home); err == nil {
		if len(ledger.Records) == 0 {
			_ = os.Remove(home.LedgerLock.In(h.home))
		}
		ledger.Close()
	}
	h.bundles.DropLock()
}
