package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"ccp/pkg/frost"
)

// A State is where a name stands now. Each name has exactly one.
type State string

// The states. Compliant, Drifted and Unknown are recent verdicts.
const (
	Compliant State = "compliant" // with the newest bundle of its channel
	Drifted   State = "drifted"
	Unknown   State = "unknown"
	Behind    State = "behind" // compliant with some other bundle
	Silent    State = "silent" // no recent receipt, whatever the last one said
	Invited   State = "invited"
	Revoked   State = "revoked"
	// Uninstalled is a host's own last word, and does not turn silent.
	Uninstalled State = "uninstalled"
)

// States lists every state.
var States = [...]State{Compliant, Drifted, Unknown, Behind, Silent, Uninstalled, Invited, Revoked}

// StateNames returns [States] as text.
func StateNames() (names []string) {
	for _, state := range States {
		names = append(names, string(state))
	}
	return names
}

// letter is how queries know a state.
func (s State) letter() string {
	if s == Uninstalled {
		return "x"
	}
	return string(s[:1])
}

// stateOf is the reverse of [State.letter]. It is "" for no letter.
func stateOf(letter string) State {
	for _, state := range States {
		if state.letter() == letter {
			return state
		}
	}
	return ""
}

// A Host is a name, with its newest key and that key's latest receipt.
type Host struct {
	Name          string        `json:"name"`
	State         State         `json:"state"`
	Channel       string        `json:"channel"`
	Label         string        `json:"label"`
	KeyID         frost.KeyID   `json:"key_id,omitzero"`
	Attested      frost.Time    `json:"attested,omitzero"`
	LastVerdict   frost.Verdict `json:"last_verdict,omitempty"`
	Findings      int           `json:"findings"`
	FirstFinding  frost.Finding `json:"first_finding,omitzero"`   // in reading order
	DriftedPlaces []string      `json:"drifted_places,omitempty"` // had findings when last looked at
	BundleChannel string        `json:"bundle_channel,omitempty"`
	BundleVersion int64         `json:"bundle_version"`
	LatestVersion int64         `json:"latest_version"`          // on Channel, now
	Refused       string        `json:"refused,omitempty"`       // a newer bundle that does not work there, and why
	NeedsUpgrade  bool          `json:"needs_upgrade,omitempty"` // its ccp is too old for the latest bundle
	InviteExpires frost.Time    `json:"invite_expires,omitzero"`
	// MoveMayBeLost says that since a restore it has reported another channel's bundle, and not been moved.
	MoveMayBeLost bool `json:"move_may_be_lost,omitempty"`

	// The inventory in its latest attestation. OlderCcp says that this had none.
	Format     int                    `json:"evidence_format,omitempty"` // 0 if not known
	OlderCcp   bool                   `json:"older_ccp,omitempty"`
	OS         string                 `json:"os,omitempty"`
	Arch       string                 `json:"arch,omitempty"`
	CcpVersion string                 `json:"ccp_version,omitempty"`
	Agents     []frost.InventoryAgent `json:"agents,omitempty"`
	HookRepair frost.HookRepair       `json:"hook_repair,omitzero"` // the latest
}

// A FleetQuery picks hosts. Its zero values pick all.
type FleetQuery struct {
	State   State
	Channel string
	Search  string // in the name or label, in either case
	After   string // [FleetPage.Next] of the page before
	Before  string // instead, the first name of the page after, in lower case
	Limit   int
	Count   bool // count the hosts too, which reads them all
	InventoryFilter

	Name   string       // just this name
	TooOld *UpgradeTest // the service sets it
}

// A FleetPage is some hosts in name order.
type FleetPage struct {
	Time        frost.Time    `json:"time"`
	SilentAfter int64         `json:"silent_after_seconds"`
	Counts      map[State]int `json:"counts,omitempty"`   // by the query's filters other than State
	Rollouts    []Rollout     `json:"rollouts,omitempty"` // likewise, by channel
	Offset      int           `json:"offset,omitempty"`   // the hosts on earlier pages, if counted
	Next        string        `json:"next,omitempty"`     // absent on the last page
	Hosts       []Host        `json:"hosts,omitzero"`
}

// SetSilentAfter sets for how many seconds a host keeps the verdict of its latest receipt.
func (s *Store) SetSilentAfter(ctx context.Context, seconds int64) error {
	return s.update(ctx, func(t tx) error { return t.claim(`UPDATE authority SET silent_after = $1`, seconds) })
}

// Fleet returns a page of hosts as they stand at now.
func (s *Store) Fleet(ctx context.Context, q FleetQuery, now frost.Time) (FleetPage, error) {
	page := FleetPage{Time: now, Hosts: []Host{}}
	var restored int64
	err := s.read.row(ctx, `SELECT silent_after, version_floor FROM authority`).Scan(&page.SilentAfter, &restored)
	if err != nil {
		return page, err
	}
	f := fleetSQL{
		FleetQuery: q, postgres: s.postgres, recent: int64(now) - page.SilentAfter, latest: map[string]int64{},
		now: now, future: latestPlausible(now), restored: restored,
	}
	err = s.read.scan(ctx, `SELECT channel, MAX(version) FROM bundles GROUP BY channel`, nil,
		func(rows *sql.Rows) error {
			var channel string
			var version int64
			err := rows.Scan(&channel, &version)
			f.latest[channel] = version
			return err
		})
	if err != nil {
		return page, err
	}
	var counting errgroup.Group
	var counted tally
	if q.Count {
		counting.Go(func() (err error) {
			counted, err = s.countHosts(ctx, f)
			return err
		})
	}
	counting.Go(func() (err error) {
		page.Hosts, page.Next, err = s.listHosts(ctx, f)
		return err
	})
	err = counting.Wait()
	page.Counts, page.Rollouts, page.Offset = counted.states, counted.rollouts, counted.earlier
	if q.Before != "" {
		page.Offset = max(0, page.Offset-len(page.Hosts))
	}
	return page, err
}

// scan calls each on every row of a query.
func (p *pool) scan(ctx context.Context, query string, args []any, each func(*sql.Rows) error) error {
	rows, err := p.db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	return eachRow(rows, each)
}

func eachRow(rows *sql.Rows, each func(*sql.Rows) error) error {
	defer rows.Close()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (s *Store) listHosts(ctx context.Context, f fleetSQL) (hosts []Host, next string, err error) {
	var parts []string
	side, cursor, order := ">", f.After, "ASC"
	if f.Before != "" {
		side, cursor, order = "<", f.Before, "DESC"
	}
	limit := fmt.Sprintf(` ORDER BY name_key %s LIMIT %d`, order, f.Limit+1)
	page := ` AND h.name_key ` + side + ` ` + f.arg(cursor) + limit
	if f.State != Invited {
		state := f.state()
		part := `SELECT name_key, name, ` + state +
			` AS state, channel, label, key_id, attested_at, last_verdict, last_findings,
			attested_channel, attested_version, drifted_places, refused, 0 AS expires_at,
			os, arch, ccp_version, agents, hook_repaired_at, hook_repaired_places, attested_format,
			move_sequence ` + f.enrolled()
		if f.State != "" {
			part += ` AND ` + state + ` = ` + f.arg(f.State.letter())
		}
		parts = append(parts, `SELECT * FROM (`+part+page+`) e`)
	}
	if f.State == "" || f.State == Invited {
		parts = append(parts,
			`SELECT * FROM (SELECT name_key, name, 'i' AS state, channel, '' AS label, key_id,
			0 AS attested_at, '' AS last_verdict,
			0 AS last_findings, '' AS attested_channel, 0 AS attested_version, '' AS drifted_places,
			'' AS refused, expires_at, '' AS os, '' AS arch, '' AS ccp_version, '' AS agents,
			0 AS hook_repaired_at, '' AS hook_repaired_places, 0 AS attested_format,
			0 AS move_sequence `+f.invited()+page+`) v`)
	}
	hosts = []Host{}
	firstOf := firstFindings{}
	query := `SELECT h.*, CASE WHEN h.state = 'd' THEN ` + latestFindings + ` END
		FROM (` + strings.Join(parts, ` UNION ALL `) + `) h` + limit
	err = s.read.scan(ctx, query, f.args,
		func(rows *sql.Rows) error {
			var h Host
			var nameKey, letter, drifted, agents string
			var keyID, findings []byte
			var moved int64
			err := rows.Scan(&nameKey, &h.Name, &letter, &h.Channel, &h.Label, &keyID, &h.Attested, &h.LastVerdict,
				&h.Findings,
				&h.BundleChannel, &h.BundleVersion, &drifted, &h.Refused, &h.InviteExpires,
				&h.OS, &h.Arch, &h.CcpVersion, &agents, &h.HookRepair.Time, repairedPlaces{&h.HookRepair},
				&h.Format,
				&moved, &findings)
			if err == nil {
				h.FirstFinding, err = firstOf.list(findings)
			}
			h.DriftedPlaces, h.Agents = placesIn(drifted), agentsIn(agents)
			h.OlderCcp = h.Attested != 0 && h.CcpVersion == ""
			copy(h.KeyID[:], keyID)
			h.State = stateOf(letter)
			attestedSince := h.Attested != 0 && h.Attested >= frost.At(time.UnixMilli(f.restored))
			h.MoveMayBeLost = attestedSince && h.BundleChannel != h.Channel && moved < f.restored
			h.LatestVersion = f.latest[h.Channel]
			hosts = append(hosts, h)
			return err
		})
	more := len(hosts) > f.Limit
	hosts = hosts[:min(len(hosts), f.Limit)]
	if f.Before != "" {
		slices.Reverse(hosts)
		more = len(hosts) > 0
	}
	if more {
		next = strings.ToLower(hosts[len(hosts)-1].Name)
	}
	return hosts, next, err
}

// fleetSQL writes the parts of one query, over a table h. Text goes in as
// parameters only.
type fleetSQL struct {
	FleetQuery
	postgres bool
	now      frost.Time
	recent   int64            // the time of the oldest receipt that counts
	future   int64            // a receipt after this was given under a wrong clock
	restored int64            // the time of the last restore, in milliseconds like the sequence of a move, or 0
	latest   map[string]int64 // by channel
	args     []any
}

func (f *fleetSQL) arg(v string) string {
	f.args = append(f.args, v)
	return fmt.Sprint("$", len(f.args))
}

// isBehind says that a host lacks the newest bundle of its channel.
func (f *fleetSQL) isBehind() string {
	latest := "0"
	if len(f.latest) > 0 {
		var cases strings.Builder
		for channel, version := range f.latest {
			fmt.Fprintf(&cases, "WHEN %s THEN %d ", f.arg(channel), version)
		}
		latest = "CASE h.channel " + cases.String() + "ELSE 0 END"
	}
	return "h.attested_version < " + latest + " OR h.attested_channel <> h.channel"
}

func (f *fleetSQL) state() string {
	return stateSQL(fmt.Sprint(max(f.recent, 1)), fmt.Sprint(f.future), f.isBehind())
}

// stateSQL is the one definition of the states of enrolled names. A receipt counts if its time is
// between recent and future.
func stateSQL(recent, future, behind string) string {
	return fmt.Sprintf(`CASE WHEN h.revoked_at <> 0 THEN 'r' WHEN h.last_verdict = 'uninstalled' THEN 'x'
		WHEN h.attested_at NOT BETWEEN %s AND %s THEN 's'
		WHEN h.last_verdict <> 'compliant' THEN CASE WHEN h.last_verdict = 'drifted' THEN 'd' ELSE 'u' END
		WHEN h.drifted_places <> '' THEN 'd'
		WHEN %s THEN 'b' ELSE 'c' END`, recent, future, behind)
}

// latestPlausible returns the time after which a receipt was given under a wrong clock.
func latestPlausible(now frost.Time) int64 { return now.Time().Add(replayWindow).Unix() }

// isNewestKey holds for a name's active key or, if it has none, the last that it had.
const isNewestKey = `(h.revoked_at = 0 OR NOT EXISTS (SELECT 1 FROM identities n WHERE n.name_key = h.name_key
	AND (n.revoked_at = 0 OR (n.revoked_at, n.enrolled_at, n.key_id) > (h.revoked_at, h.enrolled_at, h.key_id))))`

// enrolled picks each name's newest key.
func (f *fleetSQL) enrolled() string {
	from := `FROM identities h INDEXED BY identities_fleet`
	if f.postgres {
		from = `FROM identities h`
	} else if f.InventoryFilter != (InventoryFilter{}) {
		from = `FROM identities h NOT INDEXED` // one pass over the table beats a lookup for each name
	}
	return from + ` WHERE ` + f.inventoryMatches() + f.matches("h.name_key", "h.label") + isNewestKey
}

// invited picks the unspent invites of names that never had a key.
func (f *fleetSQL) invited() string {
	if f.InventoryFilter != (InventoryFilter{}) {
		return `FROM invites h WHERE 1 = 0`
	}
	return `FROM invites h WHERE ` + f.matches("h.name_key") +
		`h.key_id IS NULL AND h.uses = 0 AND NOT EXISTS (SELECT 1 FROM identities n WHERE n.name_key = h.name_key)`
}

// matches returns the query's conditions, each followed by AND.
func (f *fleetSQL) matches(searched ...string) (where string) {
	if f.Name != "" {
		where += "h.name_key = " + f.arg(strings.ToLower(f.Name)) + " AND "
	}
	if f.Channel != "" {
		where += "h.channel = " + f.arg(f.Channel) + " AND "
	}
	if f.Search != "" {
		like := " LIKE "
		if f.postgres {
			like = " ILIKE "
		}
		like += f.arg("%"+literal(f.Search)+"%") + " ESCAPE '!'"
		where += "(" + strings.Join(searched, like+" OR ") + like + ") AND "
	}
	return where
}
