package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"ccp/pkg/frost"
)

// ErrOtherAuthority means that a backup is not of the authority it would replace.
var ErrOtherAuthority = errors.New("it is a backup of another authority")

// DatabaseFile returns the file of the SQLite database in dir.
func DatabaseFile(dir string) string { return filepath.Join(dir, fileName) }

// tables lists what the migrations create, each after those it refers to.
func tables() ([]string, error) {
	files, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return nil, err
	}
	var names []string
	create := regexp.MustCompile(`(?m)^CREATE TABLE (\w+)`)
	for _, file := range files {
		script, err := migrations.ReadFile(file)
		if err != nil {
			return nil, err
		}
		for _, match := range create.FindAllSubmatch(script, -1) {
			names = append(names, string(match[1]))
		}
	}
	return names, nil
}

// Snapshot copies one moment of s into a new SQLite database in dir, whatever
// s's own engine. It does not hold up writers.
func (s *Store) Snapshot(ctx context.Context, dir string) error {
	return s.atOneMoment(ctx, func(moment *sql.Tx) error { return snapshot(ctx, moment, dir) })
}

// A SnapshotFunc does what [Store.Snapshot] does.
type SnapshotFunc func(ctx context.Context, dir string) error

func (s *Store) atOneMoment(ctx context.Context, read func(*sql.Tx) error) error {
	moment, err := s.read.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return err
	}
	defer moment.Rollback() //nolint:errcheck // it only read
	return read(moment)
}

func snapshot(ctx context.Context, moment *sql.Tx, dir string) error {
	to, err := Create(ctx, dir)
	if err != nil {
		return err
	}
	err = to.update(ctx, func(t tx) error { return t.replaceWith(ctx, moment) })
	return errors.Join(err, to.Close())
}

// replaceWith makes every table a copy of what moment sees.
func (t tx) replaceWith(ctx context.Context, moment *sql.Tx) error {
	names, err := tables()
	if err != nil {
		return err
	}
	for _, table := range slices.Backward(names) {
		if _, err := t.exec(`DELETE FROM ` + table); err != nil {
			return err
		}
	}
	for _, table := range names {
		if err := t.copyTable(ctx, moment, table); err != nil {
			return fmt.Errorf("table %s: %w", table, err)
		}
	}
	return nil
}

func (t tx) copyTable(ctx context.Context, from *sql.Tx, table string) error {
	rows, err := from.QueryContext(ctx, `SELECT * FROM `+table) //nolint:gosec // named by a migration
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	values, targets, marks := make([]any, len(columns)), make([]any, len(columns)), make([]string, len(columns))
	for i := range columns {
		targets[i], marks[i] = &values[i], "$"+strconv.Itoa(i+1)
	}
	insert := `INSERT INTO ` + table + ` ("` + strings.Join(columns, `", "`) + `") VALUES (` + strings.Join(marks,
		", ") + `)`
	var pending []*statement
	for size := 0; rows.Next(); {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		for i, value := range values {
			bytes, ok := value.([]byte)
			size += len(bytes)
			if ok && bytes == nil {
				values[i] = []byte{} // empty, which a driver would write as NULL
			}
		}
		pending = append(pending, &statement{query: insert, args: slices.Clone(values)})
		if size >= flushBytes || len(pending) >= flushRows {
			if err := t.execAll(ctx, pending); err != nil {
				return err
			}
			pending, size = nil, 0
		}
	}
	return errors.Join(rows.Err(), t.execAll(ctx, pending))
}

// secrets are the columns of the authority that an operator can replace.
type secrets struct {
	receiptKey        string
	operator, support []byte
}

// carriedOver is what a restore keeps from the database that it replaces,
// because losing it would make a retired key or token valid again, or leave a machine on
// another channel than the server has for it.
type carriedOver struct {
	secrets
	roots   []frost.Root
	revoked map[string]frost.Time // by key id
	moves   []*statement
	floor   int64
}

// Restore replaces everything in s with backup's, all or nothing. Open invites,
// approvals and read tokens are void afterwards, and the version floor is past
// any version that can have been issued. If s holds the authority already, its
// rotations, revocations, moves and staff tokens are kept, and save is called first. Every other write
// waits from before that call until the end, so save can copy all that was ever acknowledged.
func (s *Store) Restore(ctx context.Context, backup *Store, now time.Time, save func(SnapshotFunc) error) error {
	restored, err := backup.Authority(ctx)
	if err != nil {
		return err
	}
	live, err := s.Authority(ctx)
	exists := err == nil
	if !exists && !errors.Is(err, ErrNotFound) {
		return err
	} else if exists && live.Chain.Roots[0].Digest() != restored.Chain.Roots[0].Digest() {
		return ErrOtherAuthority
	}
	return s.update(ctx, func(t tx) error {
		if err := t.excludeWriters(); err != nil {
			return err
		}
		var kept carriedOver
		if exists {
			// It reads in this transaction, as waiting writers may have every other session of a pooler.
			err := save(func(ctx context.Context, dir string) error { return snapshot(ctx, t.Tx, dir) })
			if err != nil {
				return err
			}
			if kept, err = t.carriedOver(live.Chain.Roots); err != nil {
				return err
			}
		}
		err := backup.atOneMoment(ctx, func(moment *sql.Tx) error { return t.replaceWith(ctx, moment) })
		if err != nil {
			return err
		}
		if exists {
			if len(kept.roots) < len(restored.Chain.Roots) {
				kept.roots, kept.receiptKey = restored.Chain.Roots, restored.ReceiptKey.Export()
			}
			if err := t.execAll(ctx, kept.moves); err != nil {
				return err
			}
			if err := t.carryOver(kept); err != nil {
				return err
			}
		}
		for _, void := range []string{
			`invites WHERE key_id IS NULL`, `approval_requests`, `approval_grants`, `read_tokens`, `fleet_sessions`,
			`webhook_events`,
		} {
			if _, err := t.exec(`DELETE FROM ` + void); err != nil {
				return err
			}
		}
		// Versions rise by one, from 0 or from an earlier restore's clock, and no
		// channel takes a thousand publishes a second: so none has reached the clock.
		highest, err := t.highestVersion()
		if err != nil {
			return err
		}
		return t.claim(`UPDATE authority SET version_floor = $1, next_receipt_key = ''`,
			max(now.UnixMilli(), highest+1, kept.floor+1))
	})
}

// EnrolledSince names the machines of s that are not revoked, and whose keys the backup does not know.
func (s *Store) EnrolledSince(ctx context.Context, backup *Store) (names []string, err error) {
	const query = `SELECT key_id, name FROM identities WHERE revoked_at = 0 ORDER BY name_key`
	each := func(from *Store, use func(keyID, name string)) error {
		return from.read.scan(ctx, query, nil, func(rows *sql.Rows) error {
			var keyID []byte
			var name string
			err := rows.Scan(&keyID, &name)
			use(string(keyID), name)
			return err
		})
	}
	known := map[string]bool{}
	if err := each(backup, func(keyID, _ string) { known[keyID] = true }); err != nil {
		return nil, err
	}
	err = each(s, func(keyID, name string) {
		if !known[keyID] {
			names = append(names, name)
		}
	})
	return names, err
}

// excludeWriters makes every other write wait for this transaction, however long it pauses.
func (t tx) excludeWriters() error {
	if t.postgres {
		if _, err := t.Exec(`SET LOCAL idle_in_transaction_session_timeout = 0`); err != nil {
			return err
		}
	}
	return t.exclude(lockWrites)
}

// CorrectFloor lowers a version floor that a restore took from a clock that was far ahead.
func (s *Store) CorrectFloor(ctx context.Context, now time.Time) error {
	epoch, err := s.Epoch(ctx)
	if err != nil || epoch.Floor <= now.AddDate(0, 1, 0).UnixMilli() {
		return err
	}
	return s.update(ctx, func(t tx) error {
		_, err := t.exec(`UPDATE authority SET version_floor = $1 WHERE version_floor = $2`,
			now.UnixMilli(), epoch.Floor)
		return err
	})
}

func (t tx) highestVersion() (int64, error) {
	var floor, version int64
	err := t.row(`SELECT version_floor, (SELECT COALESCE(MAX(version), 0) FROM bundles) FROM authority`).
		Scan(&floor, &version)
	return max(floor, version), err
}

func (t tx) carriedOver(roots []frost.Root) (kept carriedOver, err error) {
	kept.roots, kept.revoked = roots, map[string]frost.Time{}
	if err := t.lockAuthority(roots[len(roots)-1].Digest()); err != nil {
		return kept, err
	}
	if kept.floor, err = t.highestVersion(); err != nil {
		return kept, err
	}
	if kept.moves, err = t.movesToRepeat(); err != nil {
		return kept, err
	}
	if err := t.row(`SELECT receipt_key, operator_hash, support_hash FROM authority`).
		Scan(&kept.receiptKey, &kept.operator, &kept.support); err != nil {
		return kept, err
	}
	rows, err := t.Query(`SELECT key_id, revoked_at FROM identities WHERE revoked_at <> 0`)
	if err != nil {
		return kept, err
	}
	defer rows.Close()
	for rows.Next() {
		var keyID []byte
		var at frost.Time
		if err := rows.Scan(&keyID, &at); err != nil {
			return kept, err
		}
		kept.revoked[string(keyID)] = at
	}
	return kept, rows.Err()
}

func (t tx) carryOver(kept carriedOver) error {
	if _, err := t.exec(`DELETE FROM trust_roots`); err != nil {
		return err
	}
	if err := t.addRoots(kept.roots); err != nil {
		return err
	}
	for keyID, at := range kept.revoked {
		if _, err := t.revokeKey([]byte(keyID), at); err != nil {
			return err
		}
	}
	return t.claim(`UPDATE authority SET receipt_key = $1, operator_hash = $2, support_hash = $3`, kept.receiptKey,
		kept.operator, kept.support)
}
