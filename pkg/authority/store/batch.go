package store

import (
	"context"
	"database/sql"
	"errors"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// A batcher runs one group of items at a time. Items that arrive meanwhile form the
// next group, so a busy server makes one round trip or disk sync for many items.
// On an idle server an item runs at once.
type batcher[T any] struct {
	running sync.Mutex
	mu      sync.Mutex
	next    *group[T]
}

type group[T any] struct {
	items []T
	done  chan struct{}
	err   error
}

// do returns the result of a run that started after the call and had item
// among its items. Every caller must pass the same kind of run.
func (c *batcher[T]) do(ctx context.Context, item T, run func(context.Context, []T) error) error {
	c.mu.Lock()
	leader := c.next == nil
	if leader {
		c.next = &group[T]{done: make(chan struct{}), err: errors.New("the database call did not finish")}
	}
	g := c.next
	g.items = append(g.items, item)
	c.mu.Unlock()
	if !leader {
		<-g.done
		return g.err
	}

	defer close(g.done)
	c.running.Lock()
	defer c.running.Unlock()
	c.mu.Lock()
	c.next = nil
	c.mu.Unlock()
	g.err = run(context.WithoutCancel(ctx), g.items) // the group must not fail because its leader's client left
	return g.err
}

// A statement is one of several that go to the database together.
type statement struct {
	query string
	args  []any
	into  []any // for a read: where its one row goes
	hit   bool  // set if it found or changed a row
}

// scan takes the result of a read, which may have no row.
func (s *statement) scan(r row) error {
	err := r.Scan(s.into...)
	s.hit = err == nil
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// execAll runs statements in order. PostgreSQL gets them in one round trip.
func (t tx) execAll(ctx context.Context, statements []*statement) (err error) {
	if t.postgres {
		return pipeline(ctx, t.conn, statements)
	}
	for _, s := range statements {
		if s.into != nil {
			err = s.scan(t.row(s.query, s.args...))
		} else {
			s.hit, err = t.exec(s.query, s.args...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readAll runs reads of one row at most. PostgreSQL gets them in one round trip.
func (s *Store) readAll(ctx context.Context, statements []*statement) error {
	if s.postgres {
		conn, err := s.read.db.Conn(ctx)
		if err != nil {
			return err
		}
		defer conn.Close()
		return pipeline(ctx, conn, statements)
	}
	for _, read := range statements {
		if err := read.scan(s.read.row(ctx, read.query, read.args...)); err != nil {
			return err
		}
	}
	return nil
}

func pipeline(ctx context.Context, conn *sql.Conn, statements []*statement) error {
	var batch pgx.Batch
	for _, s := range statements {
		batch.Queue(s.query, s.args...).Query(func(rows pgx.Rows) error {
			if rows.Next() && s.into != nil {
				if err := rows.Scan(s.into...); err != nil {
					return err
				}
			}
			rows.Close()
			s.hit = rows.CommandTag().RowsAffected() > 0
			return rows.Err()
		})
	}
	return conn.Raw(func(driver any) error { return driver.(*stdlib.Conn).Conn().SendBatch(ctx, &batch).Close() })
}
