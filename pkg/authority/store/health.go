package store

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	// probeBytes is more than a usual attestation writes.
	probeBytes   = 64 << 10
	probeEvery   = 5 * time.Second
	probeTimeout = 10 * time.Second
)

// health is what is known of whether writes succeed.
type health struct {
	probing sync.Mutex
	stored  atomic.Pointer[time.Time] // when an attestation or a probe was last stored; nil after a failure
}

func (h *health) note(err error) error {
	if err == nil {
		h.stored.Store(new(time.Now()))
	} else {
		h.stored.Store(nil)
	}
	return err
}

// Ping checks that the database could store an attestation. It writes only if the last
// write failed or was some seconds ago.
func (s *Store) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var id int
	if err := s.read.row(ctx, `SELECT id FROM authority`).Scan(&id); err != nil {
		return err
	}
	s.health.probing.Lock()
	defer s.health.probing.Unlock()
	if last := s.health.stored.Load(); last != nil && time.Since(*last) < probeEvery {
		return nil
	}
	data := make([]byte, probeBytes)
	rand.Read(data) // an engine may compress, or skip a page that is unchanged
	return s.health.note(s.update(ctx, func(t tx) error {
		return t.claim(`INSERT INTO health_probe (id, data) VALUES (1, $1) ON CONFLICT (id) DO UPDATE SET data = $1`,
			data)
	}))
}

// MayBeFull reports whether err is one that a full disk causes.
func MayBeFull(err error) bool {
	if failed, ok := errors.AsType[*sqlite.Error](err); ok {
		code := failed.Code()
		return code == sqlite3.SQLITE_FULL || code == sqlite3.SQLITE_IOERR_SHMSIZE || code == sqlite3.SQLITE_IOERR_WRITE
	}
	if failed, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failed.Code == "53100" // disk_full
	}
	return errors.Is(err, syscall.ENOSPC)
}
