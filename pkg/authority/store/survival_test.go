package store

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/secret"
	"ccp/pkg/frost"
	"ccp/pkg/testkit/testenv"
)

const (
	oneDay     = 24 * 60 * 60
	threeYears = 3 * 365 * oneDay
)

func (s *Store) addAuthority(t *testing.T) {
	key := frost.NewKey()
	root := frost.NewRoot(frost.NewKey(), key.Public(), 1)
	must(t, s.CreateAuthority(t.Context(), Authority{ReceiptKey: key, Chain: frost.Chain{Roots: []frost.Root{root}}}))
}

func (s *Store) snapshot(t *testing.T) *Store {
	dir := t.TempDir()
	must(t, s.Snapshot(t.Context(), dir))
	return createAt(t, Location{Dir: dir})
}

func (s *Store) has(t *testing.T, key frost.KeyID, nonce frost.Nonce) bool {
	var n int
	must(t, s.read.row(t.Context(), `SELECT count(*) FROM attestations WHERE key_id = $1 AND nonce = $2`,
		key[:], nonce[:]).Scan(&n))
	return n == 1
}

func TestARestoreWhileServingLosesNoReceipt(t *testing.T) { onBothLocations(t, restoreWhileServing) }

func restoreWhileServing(t *testing.T, at Location) {
	server, admin := createAt(t, at), createAt(t, at)
	server.addAuthority(t)
	key := server.addHost(t, "ann", "")
	backup := admin.snapshot(t)
	var acknowledged sync.Map
	var count atomic.Int64
	var stop atomic.Bool
	var hosts sync.WaitGroup
	defer hosts.Wait()
	defer stop.Store(true)
	for range 4 {
		hosts.Go(func() {
			for !stop.Load() {
				r := frost.Receipt{KeyID: key, Nonce: frost.NewNonce(), Findings: []frost.Finding{{Path: "a"}}}
				if err := server.addReceipt(t, r, "a"); err != nil {
					t.Error(err)
					return
				}
				acknowledged.Store(r.Nonce, true)
				count.Add(1)
			}
		})
	}
	waitForMore := func() {
		enough := count.Load() + 20
		testenv.WaitFor(t, "receipts", func() bool { return count.Load() >= enough })
	}
	waitForMore()
	dir := t.TempDir()
	must(t, admin.Restore(t.Context(), backup, time.Now(), func(f SnapshotFunc) error { return f(t.Context(), dir) }))
	saved := createAt(t, Location{Dir: dir})
	waitForMore()
	stop.Store(true)
	hosts.Wait()
	for nonce := range acknowledged.Range {
		if !saved.has(t, key, nonce.(frost.Nonce)) && !server.has(t, key, nonce.(frost.Nonce)) {
			t.Fatalf("one of %d receipts is in neither the database nor the saved backup", count.Load())
		}
	}
}

func TestThroughPgBouncer(t *testing.T) {
	at := Location{URL: secret.New(testenv.PgBouncer(t, testenv.Postgres(t)))}
	restoreWhileServing(t, at)
	s := createAt(t, at)
	var readers sync.WaitGroup
	for range 16 {
		readers.Go(func() {
			_, hostErr := s.Host(t.Context(), "ann", "", 5, today)
			_, sizeErr := s.BlobSizes(t.Context(), make([]frost.Digest, 3))
			_, sweepErr := s.SweepHistory(t.Context(), today, time.Hour)
			if err := errors.Join(hostErr, sizeErr, sweepErr, s.Ping(t.Context())); err != nil {
				t.Error(err)
			}
		})
	}
	readers.Wait()
	if got := s.value(t, `SELECT count(*) || current_setting('jit') || current_setting('enable_seqscan')
		FROM pg_prepared_statements`); got != "0onon" {
		t.Errorf("statements and settings left in the pooler's session: %s", got)
	}
}

func TestAnotherProgramsTables(t *testing.T) {
	at := postgresLocation(t)
	s := createAt(t, at)
	s.do(t, `DROP SCHEMA public CASCADE; CREATE SCHEMA public; CREATE TABLE invites (id INT);
		CREATE TABLE schema_migrations (version TEXT); INSERT INTO schema_migrations VALUES ('20240101_users')`)
	if _, err := at.Open(t.Context()); !errors.Is(err, ErrNotFound) {
		t.Errorf("before init: %v", err)
	}
	if _, err := at.Create(t.Context()); fault.CodeOf(err) != fault.Usage {
		t.Errorf("with a table of the same name: %v", err)
	}
	s.do(t, `DROP TABLE invites`)
	createAt(t, at).addAuthority(t)
	must(t, createAt(t, at).Ping(t.Context()))
	if got := s.value(t, `SELECT string_agg(version, ',') FROM schema_migrations`); got != "20240101_users" {
		t.Errorf("the other program's list is now %s", got)
	}
}

func TestAClockFarAheadLeavesNoHarm(t *testing.T) {
	onBothEngines(t, func(t *testing.T, s *Store) {
		const start, week = frost.Time(1_700_000_000), 7 * 24 * time.Hour
		const now, ahead = start + 11*oneDay, start + threeYears
		ctx, key := t.Context(), s.addHost(t, "ann", "")
		s.addAuthority(t)
		for day := range frost.Time(12) {
			must(t, s.addReceipt(t, frost.Receipt{KeyID: key, Time: start + day*oneDay}, "a"))
		}
		wantConfirmed := func(what string, clock, want frost.Time) {
			if got, err := s.ConfirmedTime(ctx, clock, week); err != nil || got != want {
				t.Errorf("%s: retention goes by %s, want %s (%v)", what, got, want, err)
			}
		}
		wantConfirmed("the server alone is ahead", ahead, now)
		must(t, s.addReceipt(t, frost.Receipt{KeyID: key, Time: ahead, Verdict: frost.Compliant}, "a"))
		wantConfirmed("a host shares its clock", ahead, now+7*oneDay)
		wantConfirmed("the clock is right again", now+60, now)
		if page, err := s.Host(ctx, "ann", "", 1, now); err != nil || page.Host.State != Silent {
			t.Errorf("a receipt from the future makes a host %s (%v)", page.Host.State, err)
		}

		s.do(t, `UPDATE attestations SET arrival = arrival + $1`, int64(threeYears*time.Second))
		wantNewest := func(key frost.KeyID, version int64) {
			must(t, s.addReceipt(t, frost.Receipt{KeyID: key, Time: now, BundleVersion: version}, "a"))
			page, err := s.Host(ctx, "ann", "", 1, now)
			if must(t, err); page.History[0].BundleVersion != version {
				t.Errorf("receipt %d is not the newest: %+v", version, page.History[0])
			}
		}
		wantNewest(key, 1)
		s.do(t, `UPDATE identities SET revoked_at = 1`)
		wantNewest(s.addHost(t, "ann", ""), 2)

		must(t, s.SpendNonce(ctx, key, frost.Nonce{1}, now, now+1200))
		must(t, s.SpendNonce(ctx, key, frost.Nonce{2}, ahead, ahead+1200))
		must(t, s.SpendNonce(ctx, key, frost.Nonce{3}, ahead, ahead+1200))
		if err := s.SpendNonce(ctx, key, frost.Nonce{1}, now, now+1200); !errors.Is(err, ErrConflict) {
			t.Errorf("a replay once the clock is right: %v", err)
		}

		must(t, s.Restore(ctx, s.snapshot(t), ahead.Time(), func(SnapshotFunc) error { return nil }))
		must(t, s.CorrectFloor(ctx, now.Time()))
		if epoch, err := s.Epoch(ctx); err != nil || epoch.Floor != now.Time().UnixMilli() {
			t.Errorf("the version floor is %d (%v)", epoch.Floor, err)
		}

		must(t, s.addReceipt(t, frost.Receipt{KeyID: key, Time: ahead + oneDay}, "a"))
		wantConfirmed("three years have really passed", ahead+oneDay, ahead+oneDay)
	})
}

func TestUnchangedFindingsAreStoredOnce(t *testing.T) {
	onBothEngines(t, func(t *testing.T, s *Store) {
		r := frost.Receipt{KeyID: s.addHost(t, "ann", ""), Time: 1}
		for i := range frost.MaxFindings {
			r.Findings = append(r.Findings, frost.Finding{Path: fmt.Sprint("skills/a/node_modules/", i)})
		}
		for range 5 {
			must(t, s.addReceipt(t, r, "a"))
		}
		page, _, err := s.Evidence(t.Context(), r.KeyID, "", 5)
		must(t, err)
		largest, _ := strconv.Atoi(s.value(t, `SELECT MAX(length(receipt) + length(attestation)) FROM attestations`))
		if sets := s.value(t, `SELECT count(*) FROM finding_sets`); sets != "1" || largest > 2000 ||
			len(page[4].Receipt.Findings) != frost.MaxFindings {
			t.Errorf("%s lists, rows of %d bytes, %d findings read", sets, largest, len(page[4].Receipt.Findings))
		}
		must(t, s.addReceipt(t, frost.Receipt{KeyID: r.KeyID}, "a"))
		_, err = s.SweepHistory(t.Context(), today, time.Hour)
		if must(t, err); s.value(t, `SELECT count(*) FROM finding_sets`) != "0" {
			t.Error("retention left findings that no receipt names")
		}
	})
}
