package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite" // the database/sql driver

	"ccp/pkg/base/safefile"
)

const (
	fileName = "ccpd.db"
	readers  = 8
	// synchronous=FULL makes a commit survive power loss; macOS also needs fullfsync.
	options = "mode=rw&_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=foreign_keys(1)" +
		"&_pragma=synchronous(FULL)&_pragma=fullfsync(1)&_pragma=journal_size_limit(67108864)"
)

// Create is [Open] after making dir and an empty database, where they are
// missing, for their owner alone.
func Create(ctx context.Context, dir string) (*Store, error) {
	// SQLite's other files get the permissions of the database's, or on Windows those of the folder.
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		err := cmp.Or(os.MkdirAll(filepath.Dir(filepath.Clean(dir)), 0o700), safefile.MkdirPrivate(dir))
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	path := filepath.Join(dir, fileName)
	if err := safefile.Stage(path, path, nil, safefile.Private); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	if err := errors.Join(safefile.SyncDir(dir), safefile.MakePrivate(path)); err != nil {
		return nil, err
	}
	return Open(ctx, dir)
}

// Open opens the database in dir and brings its schema up to date. It is
// [ErrNotFound] if there is none, and refuses a newer schema.
func Open(ctx context.Context, dir string) (*Store, error) {
	path, err := filepath.Abs(filepath.Join(dir, fileName))
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotFound
	} else if err != nil {
		return nil, err
	}
	// SQLite has one writer at a time; waiting in Go is cheaper than in its busy loop.
	// Attestations touch index pages at random: 16 MB of cache and 32 MB between
	// checkpoints spare reading and copying the same ones again and again.
	write, err := openPool(path,
		"&_pragma=journal_mode(WAL)&_pragma=cache_size(-16000)&_pragma=wal_autocheckpoint(8000)", 1)
	if err != nil {
		return nil, err
	}
	read, err := openPool(path, "&_pragma=query_only(1)", readers)
	if err != nil {
		return nil, errors.Join(err, write.db.Close())
	}
	s := &Store{read: read, write: write, versions: plainVersions}
	if err := s.migrate(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), s.Close())
	}
	return s, nil
}

func openPool(path, more string, connections int) (*pool, error) {
	dsn := url.URL{
		Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options + more,
	}
	db, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, err
	}
	return newPool(db, connections, false), nil
}
