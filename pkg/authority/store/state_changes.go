package store

import (
	"context"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"

	"ccp/pkg/frost"
)

// A watchedHost is what the webhook needs to know of a name. Its states are "" until it has
// attested or is revoked, as it is no news before that.
type watchedHost struct {
	name, nameKey, channel string
	state                  State
	reported               State // what the webhook takes it to be
}

const silentAfter = `(SELECT silent_after FROM authority WHERE id = 1)`

// watchedHosts selects each name's newest key. $1 is the time, and $2 its [latestPlausible].
func watchedHosts() string {
	const behind = `h.attested_channel <> h.channel
		OR EXISTS (SELECT 1 FROM bundles b WHERE b.channel = h.channel AND b.version > h.attested_version)`
	return `SELECT h.key_id, h.name, h.name_key, h.channel,
		CASE WHEN h.attested_at <> 0 OR h.revoked_at <> 0
		THEN ` + stateSQL(`$1 - `+silentAfter, `$2`, behind) + ` ELSE '' END,
		COALESCE((SELECT w.state FROM webhook_states w WHERE w.name_key = h.name_key), ''),
		h.attested_at <> 0 AND (` + behind + `)
		FROM identities h WHERE ` + isNewestKey
}

func scanWatched(rows *sql.Rows) (key frost.KeyID, h watchedHost, err error) {
	var keyID []byte
	var letter string
	var behind bool
	err = rows.Scan(&keyID, &h.name, &h.nameKey, &h.channel, &letter, &h.reported, &behind)
	copy(key[:], keyID)
	h.state = stateOf(letter)
	// Every publish takes each machine to behind and back, which is therefore not stored.
	if isInOrder(h.reported) {
		h.reported = Compliant
		if behind {
			h.reported = Behind
		}
	}
	return key, h, err
}

func isInOrder(s State) bool { return s == Compliant || s == Behind }

// lockInOrder ends a PostgreSQL query, and locks the rows of some keys in the order that attestations do.
func lockInOrder(keys string) string {
	return `h.key_id = ANY(` + keys + `) ORDER BY h.key_id FOR NO KEY UPDATE OF h`
}

// lockWatched reads the hosts with these keys, and keeps others from changing them.
func (t tx) lockWatched(keys []frost.KeyID, now frost.Time) (map[frost.KeyID]watchedHost, error) {
	raw, text := make([][]byte, len(keys)), make([]string, len(keys))
	for i := range keys {
		raw[i], text[i] = keys[i][:], hex.EncodeToString(keys[i][:])
	}
	var list any = raw
	picked := ` AND ` + lockInOrder("$3")
	if !t.postgres {
		array, err := json.Marshal(text)
		if err != nil {
			return nil, err
		}
		list, picked = string(array), ` AND h.key_id IN (SELECT unhex(value) FROM json_each($3))`
	}
	rows, err := t.Query(watchedHosts()+picked, int64(now), latestPlausible(now), list)
	if err != nil {
		return nil, err
	}
	hosts := make(map[frost.KeyID]watchedHost, len(keys))
	return hosts, eachRow(rows, func(rows *sql.Rows) (err error) {
		key, h, err := scanWatched(rows)
		hosts[key] = h
		return err
	})
}

// reportChanges calls write, and queues an event for each change of state of the hosts with these
// keys: first for one that time has caused, and then for the one that write causes.
func (t tx) reportChanges(ctx context.Context, keys []frost.KeyID, now frost.Time, write func() error) error {
	before, err := t.lockWatched(keys, now)
	if err != nil {
		return err
	}
	if err := write(); err != nil {
		return err
	}
	after, err := t.lockWatched(keys, now)
	if err != nil {
		return err
	}
	var events []Event
	var notes []*statement
	behind := 0
	for _, key := range keys {
		h, earlier := after[key], before[key]
		delete(after, key) // it may be listed twice
		// Only the second read is sure to see what was reported while the first waited for its lock.
		from := h.reported
		if isInOrder(from) && isInOrder(earlier.reported) {
			from = earlier.reported
		}
		for _, to := range []State{earlier.state, h.state} {
			switch {
			case h.state == "" || to == "" || to == from:
				continue
			case from == Compliant && to == Behind:
				behind++
			case from != Behind || to != Compliant:
				change := EventData{Machine: h.name, From: from, To: to, Channel: h.channel}
				events = append(events, Event{Type: EventStateChanged, Time: now, Data: change})
			}
			from = to
		}
		if h.isNews() {
			notes = append(notes, &statement{query: `INSERT INTO webhook_states (name_key, state) VALUES ($1, $2)
				ON CONFLICT (name_key) DO UPDATE SET state = $2`, args: []any{h.nameKey, string(h.state)}})
		}
	}
	if err := t.execAll(ctx, notes); err != nil {
		return err
	}
	return t.queue(append(events, fellBehind(behind, now)...)...)
}

func (h watchedHost) isNews() bool { return h.state != "" && h.state != h.reported }

// fellBehind returns the one event for any number of machines, or none.
func fellBehind(machines int, now frost.Time) []Event {
	if machines == 0 {
		return nil
	}
	return []Event{{Type: EventFleetBehind, Time: now, Data: EventData{Machines: machines}}}
}

// findWebhook returns a read that hits if there has ever been a webhook.
func findWebhook() *statement {
	return &statement{query: `SELECT id FROM webhook WHERE id = 1`, into: []any{new(int64)}}
}

// changeHosts calls write, through [tx.reportChanges] if there is a webhook.
func (t tx) changeHosts(ctx context.Context, keys []frost.KeyID, now frost.Time, write func() error) error {
	webhook := findWebhook()
	if err := t.execAll(ctx, []*statement{webhook}); err != nil {
		return err
	} else if !webhook.hit {
		return write()
	}
	return t.reportChanges(ctx, keys, now, write)
}

// ifStateStays limits the update of [latestOf] to a host that it leaves in the same state.
// IS TRUE keeps a planner from taking these columns to an index in place of the key.
const ifStateStays = ` AND (attested_channel = $3 AND attested_version = $4 AND last_verdict = $5
	AND (drifted_places = '' OR last_verdict = 'drifted')
	AND attested_at BETWEEN $2 - ` + silentAfter + ` AND $2) IS TRUE`

// setLatestAndReport is [tx.setLatest] that queues the changes of state. Most attestations change
// none, and cost no further statement. The rest are reported together, but before any record that
// may undo what the one before it did.
func (t tx) setLatestAndReport(ctx context.Context, records []*record) error {
	for i := 1; i < len(records); i++ {
		a, b := records[i-1].receipt, records[i].receipt
		if a.KeyID == b.KeyID && (a.Outcome() != b.Outcome() || a.BundleID != b.BundleID) {
			if err := t.setLatestAndReport(ctx, records[:i]); err != nil {
				return err
			}
			return t.setLatestAndReport(ctx, records[i:])
		}
	}
	tries, all := make([]*statement, len(records)), make([][]byte, len(records))
	for i, r := range records {
		tries[i], all[i] = &statement{query: r.latest.query + ifStateStays, args: r.latest.args}, r.receipt.KeyID[:]
	}
	var lock []*statement
	if t.postgres { // the second pass would otherwise take its rows out of order
		lock = []*statement{{query: `SELECT 1 FROM identities h WHERE ` + lockInOrder("$1"), args: []any{all}}}
	}
	if err := t.execAll(ctx, append(lock, tries...)); err != nil {
		return err
	}
	var rest []*record
	var keys []frost.KeyID
	var now frost.Time
	for i, r := range records {
		if !tries[i].hit {
			rest, keys, now = append(rest, r), append(keys, r.receipt.KeyID), max(now, r.receipt.Time)
		}
	}
	if len(rest) == 0 {
		return nil
	}
	return t.reportChanges(ctx, keys, now, func() error { return t.setLatest(ctx, rest) })
}

// compliantOn counts the machines that a publish on channel would leave behind, if there is a webhook.
func (t tx) compliantOn(channel string, latest int64, now frost.Time) (n int, err error) {
	state := stateSQL(`$1 - `+silentAfter, `$2`, `h.attested_version < $4 OR h.attested_channel <> h.channel`)
	err = t.row(`SELECT (SELECT COUNT(*) FROM identities h WHERE h.channel = $3 AND `+state+` = 'c') FROM webhook`,
		int64(now), latestPlausible(now), channel, latest).Scan(&n)
	if errors.Is(err, ErrNotFound) {
		return 0, nil
	}
	return n, err
}

// QueueStateChanges queues the changes of state that time has caused; all others are queued with
// their cause. The first call only takes note of the fleet, and from then on all events are queued.
func (s *Store) QueueStateChanges(ctx context.Context, now frost.Time) error {
	webhook := findWebhook()
	if err := s.readAll(ctx, []*statement{webhook}); err != nil {
		return err
	}
	var changed []frost.KeyID
	err := s.read.scan(ctx, watchedHosts(), []any{int64(now), latestPlausible(now)}, func(rows *sql.Rows) error {
		key, h, err := scanWatched(rows)
		if h.isNews() {
			changed = append(changed, key)
		}
		return err
	})
	if err != nil {
		return err
	}
	for some := range slices.Chunk(changed, sweepRows) { // so that attestations get their turn to write
		err := s.update(ctx, func(t tx) error {
			if err := t.exclude(lockHistory); err != nil {
				return err
			}
			return t.reportChanges(ctx, some, now, func() error { return nil })
		})
		if err != nil {
			return err
		}
	}
	if webhook.hit {
		return nil
	}
	return s.update(ctx, func(t tx) error {
		_, err := t.exec(`INSERT INTO webhook (id) VALUES (1) ON CONFLICT DO NOTHING`)
		return err
	})
}
