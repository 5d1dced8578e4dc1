// Package store keeps an authority's state in SQL. Every write is durable when
// it returns, and every race is settled by a constraint or a conditional
// statement, never by a lock in this process, so several processes can share
// one database. sqlite.go and postgres.go hold what is particular to an engine.
package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"sync"

	"ccp/pkg/frost"
)

var (
	// ErrNotFound means that no such row exists.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that a write lost to an earlier one and changed nothing.
	ErrConflict = errors.New("conflict")
)

// A Store is an open database. It is safe for concurrent use.
type Store struct {
	read, write *pool
	postgres    bool
	versions    string // the table that lists the applied migrations
	health      health
	endedHere   sync.Map // the sessions whose end could not be stored
	records     batcher[*record]
	standings   batcher[*statement]
}

// Close releases the database. Calls in progress finish or fail.
func (s *Store) Close() error { return errors.Join(s.read.db.Close(), s.write.db.Close()) }

// A pool is a set of connections that prepares each statement once.
type pool struct {
	db         *sql.DB
	postgres   bool     // whose driver decides what to prepare
	statements sync.Map // SQL text to *sql.Stmt
}

func newPool(db *sql.DB, connections int, postgres bool) *pool {
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return &pool{db: db, postgres: postgres}
}

func (p *pool) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	if stmt, ok := p.statements.Load(query); ok {
		return stmt.(*sql.Stmt), nil
	}
	stmt, err := p.db.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	first, raced := p.statements.LoadOrStore(query, stmt)
	if raced {
		err = stmt.Close()
	}
	return first.(*sql.Stmt), err
}

// A row is sql.Row with [ErrNotFound].
type row struct {
	row *sql.Row
	err error
}

func (r row) Scan(dest ...any) error {
	if r.err != nil {
		return r.err
	}
	if err := r.row.Scan(dest...); !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	return ErrNotFound
}

// row looks up one row by key.
func (p *pool) row(ctx context.Context, query string, args ...any) row {
	if err := ctx.Err(); err != nil {
		return row{err: err}
	}
	ctx = context.WithoutCancel(ctx) // watching it costs a goroutine, which is more than the lookup
	if p.postgres {
		return row{row: p.db.QueryRowContext(ctx, query, args...)}
	}
	stmt, err := p.prepare(ctx, query)
	if err != nil {
		return row{err: err}
	}
	return row{row: stmt.QueryRowContext(ctx, args...)}
}

// A tx is a write transaction that prepares each statement once.
type tx struct {
	*sql.Tx
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	postgres   bool
}

// exec runs a statement and reports whether it changed a row.
func (t tx) exec(query string, args ...any) (changed bool, err error) {
	result, err := t.run(query, args)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

func (t tx) run(query string, args []any) (sql.Result, error) {
	if t.postgres { // pgx keeps statements prepared on each connection
		return t.Exec(query, args...)
	}
	stmt, err := t.prepare(query)
	if err != nil {
		return nil, err
	}
	return stmt.Exec(args...)
}

func (t tx) prepare(query string) (stmt *sql.Stmt, err error) {
	stmt = t.statements[query]
	if stmt == nil {
		stmt, err = t.Prepare(query)
		t.statements[query] = stmt
	}
	return stmt, err
}

// claim runs a conditional write, which is [ErrConflict] if it changes nothing.
func (t tx) claim(query string, args ...any) error {
	changed, err := t.exec(query, args...)
	if err == nil && !changed {
		return ErrConflict
	}
	return err
}

func (t tx) row(query string, args ...any) row {
	if t.postgres {
		return row{row: t.QueryRow(query, args...)}
	}
	stmt, err := t.prepare(query)
	if err != nil {
		return row{err: err}
	}
	return row{row: stmt.QueryRow(args...)}
}

// update commits what fn does, or nothing if it fails.
func (s *Store) update(ctx context.Context, fn func(tx) error) error {
	conn, err := s.write.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	var options sql.TxOptions
	if s.postgres {
		options.Isolation = sql.LevelReadCommitted
	}
	t, err := conn.BeginTx(ctx, &options)
	if err != nil {
		return err
	}
	defer t.Rollback() //nolint:errcheck // a no-op after Commit
	if s.postgres {
		if _, err := t.ExecContext(ctx, startWriting, lockWrites); err != nil {
			return err
		}
	}
	if err := fn(tx{t, conn, map[string]*sql.Stmt{}, s.postgres}); err != nil {
		return err
	}
	return t.Commit()
}

// An Authority is what a server needs to start.
type Authority struct {
	URL        string
	ReceiptKey *frost.PrivateKey
	Chain      frost.Chain
}

// CreateAuthority stores a. It is [ErrConflict] if there is one already.
func (s *Store) CreateAuthority(ctx context.Context, a Authority) error {
	return s.update(ctx, func(t tx) error {
		err := t.claim(`INSERT INTO authority (id, url, receipt_key) VALUES (1, $1, $2) ON CONFLICT DO NOTHING`, a.URL,
			a.ReceiptKey.Export())
		if err != nil {
			return err
		}
		return t.addRoots(a.Chain.Roots)
	})
}

// Authority returns what [Store.CreateAuthority] stored.
func (s *Store) Authority(ctx context.Context) (Authority, error) {
	var a Authority
	var key string
	err := s.read.row(ctx, `SELECT url, receipt_key FROM authority`).Scan(&a.URL, &key)
	if err != nil {
		return a, err
	}
	if a.ReceiptKey, err = frost.ParseKey(key); err != nil {
		return a, err
	}
	rows, err := s.read.db.QueryContext(ctx, `SELECT root FROM trust_roots ORDER BY sequence`)
	if err != nil {
		return a, err
	}
	defer rows.Close()
	for rows.Next() {
		var data []byte
		var root frost.Root
		if err := errors.Join(rows.Scan(&data), json.Unmarshal(data, &root)); err != nil {
			return a, err
		}
		a.Chain.Roots = append(a.Chain.Roots, root)
	}
	return a, rows.Err()
}
