// Package installs keeps a record of each redeemed code: which agent has tokens, for
// which URLs, and until when. The tokens themselves are only in the agent's config.
package installs

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"time"

	"ccp/pkg/base/safefile"
	"ccp/pkg/base/secret"
	"ccp/pkg/home"
)

const (
	format       = 1
	expiryNotice = 14 * 24 * time.Hour
)

// A Record describes what one redeemed code yielded.
type Record struct {
	Agent     home.AgentRef `json:"agent"`
	Config    string        `json:"config"` // the file that holds the tokens
	Guide     string        `json:"guide"`
	InstallID string        `json:"install_id"`
	Expires   time.Time     `json:"expires_at"`
	Servers   []Server      `json:"servers"`
}

// A Server is what a token was issued for.
type Server struct {
	Name        string   `json:"name"`
	Role        string   `json:"role"`
	URL         string   `json:"url"`
	Fingerprint string   `json:"fingerprint"` // of its token
	Tools       []string `json:"tools"`
	FirstCall   string   `json:"first_call"`
}

// Fingerprint identifies a code or a token. Both are too long and random to be
// guessed from it.
func Fingerprint(v secret.Value) string {
	sum := sha256.Sum256([]byte(v.Reveal()))
	return hex.EncodeToString(sum[:])
}

// Due reports whether the tokens have expired or will within 14 days.
func (r Record) Due(now time.Time) bool { return r.Expires.Sub(now) <= expiryNotice }

// Expiry says when the tokens expire, to follow "the tokens".
func (r Record) Expiry(now time.Time) string {
	if now.After(r.Expires) {
		return "expired on " + r.Expires.Local().Format(time.DateOnly)
	}
	return "expire on " + r.Expires.Local().Format(time.DateOnly)
}

// Renewal returns the step that replaces the tokens.
func (r Record) Renewal() string {
	command := "ccp install"
	if r.Guide != "" {
		command += " " + r.Guide
	}
	command += " --client " + r.Agent.Client
	if r.Agent.Profile != "" {
		command += " --profile " + r.Agent.Profile
	}
	return "get a new code from the operator and run '" + command + "'"
}

// A Store holds the install records of a CCP_HOME. Its writers must hold the plan's ledger open.
type Store struct{ Home string }

func (s Store) path() string { return home.Installs.In(s.Home) }

// All returns every record.
func (s Store) All() ([]Record, error) {
	var records []Record
	if err := safefile.LoadState(s.path(), format, &records); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return records, nil
}

// Put stores r in place of the record for the same config, which it returns.
func (s Store) Put(r Record) (replaced []Record, err error) {
	return s.change(func(old Record) bool { return old.Config == r.Config }, r)
}

// Drop forgets the records that match, and returns them.
func (s Store) Drop(match func(Record) bool) ([]Record, error) { return s.change(match) }

func (s Store) change(drop func(Record) bool, add ...Record) (dropped []Record, err error) {
	records, err := s.All()
	if err != nil && !errors.Is(err, safefile.ErrCorrupt) {
		return nil, err
	}
	var kept []Record
	for _, r := range records {
		if drop(r) {
			dropped = append(dropped, r)
		} else {
			kept = append(kept, r)
		}
	}
	kept = append(kept, add...)
	if len(kept) > 0 {
		return dropped, safefile.SaveState(s.path(), format, kept)
	}
	return dropped, os.RemoveAll(s.path())
}
