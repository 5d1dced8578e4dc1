package bundle

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
)

// What a host reports about its own store.
const (
	// CodeStateDamaged names a record, manifest or index that did not check out.
	CodeStateDamaged frost.Code = frost.CodePrefixCCP + "state_damaged"
	// CodeFloorReset records a use of [Offer.ResetFloor].
	CodeFloorReset frost.Code = frost.CodePrefixCCP + "floor_reset"
)

// AddHistory keeps repairs for the next attestation. It gives each pull files of its
// own, so that an attestation can clear exactly what it sent without a lock.
func (s Store) AddHistory(repairs []frost.Repair) error {
	repairs = repairs[:min(len(repairs), frost.MaxHistory)]
	pull := rand.Text()[:8]
	for part := 0; len(repairs) > 0; part++ {
		n := max(1, fitting(repairs))
		name := fmt.Sprintf("%d-%s-%03d.json", repairs[0].Time, pull, part)
		if err := safefile.SaveState(filepath.Join(s.historyDir(), name), format, repairs[:n]); err != nil {
			return err
		}
		repairs = repairs[n:]
	}
	return nil
}

// fitting returns how many of the repairs one attestation carries, and still passes a proxy's limit of 1 MB.
func fitting(repairs []frost.Repair) int {
	room := 512 << 10
	for i, r := range repairs {
		room -= 100 + len(r.Path)
		if room < 0 {
			return i
		}
	}
	return len(repairs)
}

// A History is the repairs that no attestation has reported yet, oldest first.
type History struct {
	Repairs []frost.Repair
	files   []string
}

// History returns as many unreported repairs as one attestation holds. A damaged
// file is reported as such, at the time now.
func (s Store) History(now frost.Time) (History, error) {
	var h History
	entries, err := os.ReadDir(s.historyDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return h, err
	}
	for _, e := range entries {
		if !e.Type().IsRegular() || !strings.HasSuffix(e.Name(), ".json") {
			continue
		}
		var repairs []frost.Repair
		path := filepath.Join(s.historyDir(), e.Name())
		switch err := safefile.LoadState(path, format, &repairs); {
		case errors.Is(err, fs.ErrNotExist):
			continue // another attestation has just reported it
		case errors.Is(err, safefile.ErrCorrupt), err == nil && !reportable(repairs):
			repairs = []frost.Repair{{Time: now, Code: CodeStateDamaged, Path: "history", Place: frost.PlaceBundle}}
		case err != nil:
			return h, err
		}
		all := append(h.Repairs, repairs...) //nolint:gocritic // it is kept only if it fits
		if len(h.Repairs) > 0 && fitting(all) < len(all) {
			break
		}
		h.Repairs, h.files = all, append(h.files, path)
	}
	return h, nil
}

// reportable reports whether an otherwise valid attestation can carry repairs.
func reportable(repairs []frost.Repair) bool {
	a := frost.Attestation{
		Format: frost.Format, Authority: frost.Digest{1}, Nonce: frost.Nonce{1}, Time: 1, Channel: frost.DefaultChannel,
		History: repairs,
	}
	return a.Validate() == nil
}

// Reported forgets the repairs, once a receipt holds them.
func (h History) Reported() {
	for _, path := range h.files {
		_ = os.Remove(path) // at worst they are reported twice
	}
}
