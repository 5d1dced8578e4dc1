// Package installs remembers what publishers have granted this machine: which agent
// has tokens, for which URLs, and until when. The tokens themselves are only in
// the agent's config.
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
	format = 1
	notice = 14 * 24 * time.Hour
)

// A Grant is the outcome of one redeemed code.
type Grant struct {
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
func (g Grant) Due(now time.Time) bool { return g.Expires.Sub(now) <= notice }

// Expiry says when the tokens expire, to follow "the tokens".
func (g Grant) Expiry(now time.Time) string {
	if now.After(g.Expires) {
		return "expired on " + g.Expires.Local().Format(time.DateOnly)
	}
	return "expire on " + g.Expires.Local().Format(time.DateOnly)
}

// Renewal returns the step that replaces the tokens.
func (g Grant) Renewal() string {
	command := "ccp install"
	if g.Guide != "" {
		command += " " + g.Guide
	}
	command += " --client " + g.Agent.Client
	if g.Agent.Profile != "" {
		command += " --profile " + g.Agent.Profile
	}
	return "get a new code from the operator and run '" + command + "'"
}

// A Store is the grants in a CCP_HOME. Writers hold the plan's ledger open.
type Store struct{ Home string }

func (s Store) path() string { return home.Installs.In(s.Home) }

// All returns every grant.
func (s Store) All() ([]Grant, error) {
	var grants []Grant
	if err := safefile.LoadState(s.path(), format, &grants); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return grants, nil
}

// Put stores g in place of the grant for the same config, which it returns.
func (s Store) Put(g Grant) (replaced []Grant, err error) {
	return s.change(func(old Grant) bool { return old.Config == g.Config }, g)
}

// Drop forgets the grants that match, and returns them.
func (s Store) Drop(match func(Grant) bool) ([]Grant, error) { return s.change(match) }

func (s Store) change(drop func(Grant) bool, add ...Grant) (dropped []Grant, err error) {
	grants, err := s.All()
	if err != nil && !errors.Is(err, safefile.ErrCorrupt) {
		return nil, err
	}
	var kept []Grant
	for _, g := range grants {
		if drop(g) {
			dropped = append(dropped, g)
		} else {
			kept = append(kept, g)
		}
	}
	if kept = append(kept, add...); len(kept) > 0 {
		return dropped, safefile.SaveState(s.path(), format, kept)
	}
	return dropped, os.RemoveAll(s.path())
}
