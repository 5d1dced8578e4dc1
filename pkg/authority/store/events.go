package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"ccp/pkg/frost"
)

// MaxEvents bounds the webhook's queue. Past it, the oldest events are dropped.
const MaxEvents = 10_000

// The types of events.
const (
	EventStateChanged      = "machine.state_changed"
	EventFleetBehind       = "fleet.behind"
	EventApprovalRequested = "approval.requested"
	EventApprovalGranted   = "approval.granted"
	EventApprovalDenied    = "approval.denied"
	EventPublished         = "bundle.published"
)

// An Event is something that the webhook reports. It is queued in the transaction that causes it,
// by whichever process that is, and any server with a webhook delivers it.
type Event struct {
	ID   string     `json:"id"`
	Type string     `json:"type"`
	Time frost.Time `json:"timestamp"`
	Data EventData  `json:"data"`
}

// EventData has the fields of every type of event.
type EventData struct {
	Machine  string `json:"machine,omitempty"`
	From     State  `json:"from,omitempty"`
	To       State  `json:"to,omitempty"`
	Machines int    `json:"machines,omitempty"`
	Request  string `json:"request,omitempty"`
	Rule     string `json:"rule,omitempty"`
	Approver string `json:"approver,omitempty"`
	Channel  string `json:"channel,omitempty"`
	Version  int64  `json:"version,omitempty"`
	Note
}

// queue keeps events for the webhook, if there has ever been one. The database numbers them, since a
// clock may tick slowly, or differ between servers.
func (t tx) queue(events ...Event) error {
	if len(events) == 0 {
		return nil
	}
	inserts := make([]*statement, len(events))
	for i, e := range events {
		e.ID = "evt_" + rand.Text()
		data, err := json.Marshal(e)
		if err != nil {
			return err
		}
		inserts[i] = &statement{query: `INSERT INTO webhook_events (id, arrival, due_at, attempts, event)
			SELECT $1, COALESCE((SELECT MAX(arrival) FROM webhook_events), 0) + 1, 0, 0, $2 FROM webhook`,
			args: []any{e.ID, data}}
	}
	if err := t.execAll(context.Background(), inserts); err != nil || !inserts[0].hit {
		return err
	}
	_, err := t.exec(`DELETE FROM webhook_events
		WHERE arrival <= (SELECT arrival FROM webhook_events ORDER BY arrival DESC LIMIT 1 OFFSET $1)`, MaxEvents)
	return err
}

// A Delivery is one attempt to deliver an event.
type Delivery struct {
	Event
	Attempt int // from 1
}

// MaxEventWait is the longest that an event is put off. One that is due later still was put off
// under a wrong clock.
const MaxEventWait = time.Hour

// TakeEvent returns the oldest event that is due, or [ErrNotFound]. No server is given it again
// before until. It is [ErrConflict] if another server was quicker.
func (s *Store) TakeEvent(ctx context.Context, now, until frost.Time) (d Delivery, err error) {
	var data []byte
	err = s.read.row(ctx, `SELECT event, attempts + 1 FROM webhook_events WHERE due_at NOT BETWEEN $1 AND $2
		ORDER BY arrival LIMIT 1`, now+1, frost.At(now.Time().Add(2*MaxEventWait))).Scan(&data, &d.Attempt)
	if err != nil {
		return d, err
	}
	if err := json.Unmarshal(data, &d.Event); err != nil {
		return d, err
	}
	return d, s.update(ctx, func(t tx) error {
		return t.claim(`UPDATE webhook_events SET attempts = $2, due_at = $3 WHERE id = $1 AND attempts < $2`,
			d.ID, d.Attempt, until)
	})
}

// PutOffEvent makes an event due again at a later time.
func (s *Store) PutOffEvent(ctx context.Context, id string, due frost.Time) error {
	return s.update(ctx, func(t tx) error {
		_, err := t.exec(`UPDATE webhook_events SET due_at = $2 WHERE id = $1`, id, due)
		return err
	})
}

// DeleteEvent takes an event out of the queue.
func (s *Store) DeleteEvent(ctx context.Context, id string) error {
	return s.update(ctx, func(t tx) error {
		_, err := t.exec(`DELETE FROM webhook_events WHERE id = $1`, id)
		return err
	})
}

// CountEvents returns the length of the queue.
func (s *Store) CountEvents(ctx context.Context) (n int, err error) {
	err = s.read.row(ctx, `SELECT COUNT(*) FROM webhook_events`).Scan(&n)
	return n, err
}
