package govern

import (
	"errors"

	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
	"ccp/pkg/govern/schedule"
	"ccp/pkg/home/bundle"
	"ccp/pkg/home/identity"
	"ccp/pkg/home/keystore"
)

// A Status is what a host's files say. Each part is nil where there is none, or
// where it is damaged, which is then among the Problems.
type Status struct {
	Identity    *identity.Identity `json:"identity"`
	Key         *keystore.Place    `json:"key,omitempty"`
	Bundle      *Bundle            `json:"bundle"`
	LastReceipt *LastReceipt       `json:"last_receipt"`
	LastSync    *LastSync          `json:"last_sync"`
	Schedule    *schedule.Schedule `json:"schedule"`
	// NeverUpdates is [Host.NeverUpdates].
	NeverUpdates bool    `json:"never_updates"`
	Problems     []error `json:"-"` // with their hints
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

// DriftEnded reports whether the last sync failed only for drift, and the machine has been compliant since.
func (s Status) DriftEnded() bool {
	last, receipt := s.LastSync, s.LastReceipt
	return last != nil && last.Exit == fault.Drifted && last.Verdict == frost.Drifted &&
		receipt != nil && receipt.Verdict == frost.Compliant
}

// Status reads the host's state, whatever shape it is in. It waits for no lock and
// opens neither the keyring nor a connection.
func (h *Host) Status() Status {
	s := Status{NeverUpdates: h.NeverUpdates()}
	report := func(err error) {
		if err != nil && !errors.Is(err, identity.ErrNotEnrolled) && !errors.Is(err, bundle.ErrNone) {
			s.Problems = append(s.Problems, err)
		}
	}
	var err error
	s.LastSync, err = h.lastSync()
	report(err)
	s.Schedule, err = h.scheduler().Intact()
	report(err)
	active, err := h.bundles.Active()
	report(err)
	if err == nil {
		s.Bundle = describe(active, frost.Verified{})
	}
	e, err := h.identity.Load()
	if err != nil {
		report(err)
		return s
	}
	s.Identity = &e.Identity
	if e.NeedsTrust {
		return s
	}
	if e.Job == nil {
		place, err := h.identity.KeyPlace()
		report(err)
		if err == nil {
			s.Key = &place
		}
	}
	if s.Bundle != nil {
		manifest, err := active.Manifest(e.Trust)
		report(err)
		if err == nil {
			s.Bundle = describe(active, manifest)
			report(expired(manifest, frost.At(h.now())))
		}
	}
	if paths := h.receipts(); len(paths) > 0 {
		s.LastReceipt, err = readReceipt(paths[len(paths)-1], e.Trust)
		report(err)
	}
	return s
}

func readReceipt(path string, trust frost.Trust) (*LastReceipt, error) {
	r, err := VerifyReceipt(path, trust)
	if err != nil {
		return nil, hint(err, "run 'ccp attest' for a new one")
	}
	return &LastReceipt{r.Time, r.Verdict, frost.CountFindings(r.Findings), r.BundleVersion, path}, nil
}
