package store

import (
	"context"
	"crypto/rand"
	"time"

	"ccp/pkg/frost"
)

// SessionLifetime is how long a browser stays signed in.
const SessionLifetime = 12 * time.Hour

// liveSessions returns when the sessions that are live at now can have started. One from
// the future was started under a wrong clock.
func liveSessions(now frost.Time) (from, to frost.Time) {
	return frost.At(now.Time().Add(-SessionLifetime)), frost.At(now.Time().Add(frost.MaxClockSkew))
}

// NewSession returns what a browser keeps in place of a staff token. It ends on every replica after
// [SessionLifetime], with [Store.EndSession], or when the token is replaced.
func (s *Store) NewSession(ctx context.Context, token string, now frost.Time) (string, error) {
	session := rand.Text()
	from, to := liveSessions(now)
	return session, s.update(ctx, func(t tx) error {
		if _, err := t.exec(`DELETE FROM fleet_sessions WHERE started_at NOT BETWEEN $1 AND $2`, from, to); err != nil {
			return err
		}
		return t.claim(`INSERT INTO fleet_sessions (session_hash, token_hash, started_at) VALUES ($1, $2, $3)`,
			hash(session), hash(token), now)
	})
}

// IsSession reports whether text is from [Store.NewSession], and has not ended.
func (s *Store) IsSession(ctx context.Context, text string, now frost.Time) (bool, error) {
	if _, ended := s.endedHere.Load(text); ended {
		return false, nil
	}
	var n int
	from, to := liveSessions(now)
	err := s.read.row(ctx, `SELECT count(*) FROM fleet_sessions s, authority a WHERE s.session_hash = $1
		AND s.started_at BETWEEN $2 AND $3 AND s.token_hash IN (a.operator_hash, a.support_hash)`,
		hash(text), from, to).Scan(&n)
	return n > 0, err
}

// EndSession signs a browser out. If that cannot be stored, it holds for this process alone.
func (s *Store) EndSession(ctx context.Context, text string) error {
	err := s.update(ctx, func(t tx) error {
		_, err := t.exec(`DELETE FROM fleet_sessions WHERE session_hash = $1`, hash(text))
		return err
	})
	if err != nil {
		s.endedHere.Store(text, true)
	}
	return err
}
