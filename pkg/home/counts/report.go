package counts

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
)

const reportedFormat = 1

// keepReported is how long reported totals stay, for a server that is restored from a backup.
const keepReported = 35 * 24 * time.Hour

// reported is what the server is known to have. Losing it only makes the next report longer.
type reported struct {
	After       frost.Nonce           `json:"after"` // the attestation by which it had them
	Names       []string              `json:"names"` // of totals, sorted
	LastDecided map[string]frost.Time `json:"last_decided"`
}

func (s Store) reportedPath() string { return filepath.Join(s.dir, "reported.json") }

// A Report is the counts for one attestation.
type Report struct {
	frost.Counted
	// LastDecided is when each agent's hook last decided a call.
	LastDecided map[string]frost.Time

	store      Store
	had, added []string // the names of the totals that the server has, and of those in this report
}

// Report returns what the server is not known to have.
func (s Store) Report() *Report { return s.report(false) }

// WholeReport returns all that is kept, for a server that has lost some of it.
func (s Store) WholeReport() *Report { return s.report(true) }

func (s Store) report(whole bool) *Report {
	var last reported
	if err := safefile.LoadState(s.reportedPath(), reportedFormat, &last); err != nil || last.LastDecided == nil {
		last = reported{LastDecided: map[string]frost.Time{}}
	}
	if whole {
		last.After, last.Names = frost.Nonce{}, nil
	}
	r := &Report{Counted: frost.Counted{SeriesAfter: last.After}, LastDecided: last.LastDecided, store: s}
	unreported := s.read(func(name string) bool {
		_, had := slices.BinarySearch(last.Names, name)
		if had {
			r.had = append(r.had, name)
		}
		return !had
	})
	now, counts := frost.At(s.Now()), 0
	for _, t := range unreported {
		for _, h := range t.Hooks {
			r.LastDecided[h.Agent] = max(r.LastDecided[h.Agent], h.Last)
		}
		if len(r.Series) == frost.MaxSeries || counts+len(t.Counts) > frost.MaxCounts {
			continue
		}
		r.added = append(r.added, t.name())
		if t.Valid() {
			r.Series, counts = append(r.Series, t.Series), counts+len(t.Counts)
		}
	}
	for agent, at := range r.LastDecided {
		r.LastDecided[agent] = min(at, now) // the clock may have been ahead
	}
	return r
}

// Accepted notes that the server has stored the attestation that carried r, and tidies up.
func (r *Report) Accepted(attestation frost.Nonce) {
	s, ended := r.store, ""
	if len(r.added) > 0 {
		ended, _ = s.current() // saving changes the folder
		names := slices.Sorted(slices.Values(slices.Concat(r.had, r.added)))
		sent := reported{attestation, slices.Compact(names), r.LastDecided}
		_ = safefile.SaveState(s.reportedPath(), reportedFormat, sent)
		for _, name := range r.had {
			if path := filepath.Join(s.totalsDir(), name); age(path, s.Now()) > keepReported {
				_ = os.Remove(path)
			}
		}
	}
	s.compact(ended)
}
