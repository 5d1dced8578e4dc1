package store

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/secret"
	"ccp/pkg/frost"
)

func TestPostgresCommitsAreDurable(t *testing.T) {
	at := postgresLocation(t)
	createAt(t, at).do(t, `ALTER DATABASE postgres SET synchronous_commit = off`)
	var got string
	show := func(t tx) error { return t.row(`SHOW synchronous_commit`).Scan(&got) }
	must(t, createAt(t, at).update(t.Context(), show))
	if got != "on" {
		t.Errorf("synchronous_commit is %s", got)
	}
}

func TestReplicasStartTogether(t *testing.T) {
	at := postgresLocation(t)
	if _, err := at.Open(t.Context()); !errors.Is(err, ErrNotFound) {
		t.Fatalf("an empty database: %v", err)
	}
	var starting sync.WaitGroup
	for range 8 {
		starting.Go(func() {
			s, err := at.Create(t.Context())
			if err == nil {
				err = s.Close()
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	starting.Wait()
}

// Each store commits groups of the same attestations, met in opposite orders.
func TestReplicasAcceptANonceOnce(t *testing.T) {
	onBothLocations(t, func(t *testing.T, at Location) {
		stores := []*Store{createAt(t, at), createAt(t, at)}
		keys := []frost.KeyID{stores[0].addHost(t, "ann", ""), stores[0].addHost(t, "bob", "")}
		var wins atomic.Int64
		var racers sync.WaitGroup
		for i := range byte(200) {
			for side, n := range []byte{i, 199 - i} {
				racers.Go(func() {
					err := stores[side].addReceipt(t, frost.Receipt{KeyID: keys[n%2], Nonce: frost.Nonce{1, n}},
						fmt.Sprint(n%7))
					if err == nil {
						wins.Add(1)
					} else if !errors.Is(err, ErrConflict) {
						t.Error(err)
					}
				})
			}
		}
		if racers.Wait(); wins.Load() != 200 {
			t.Errorf("200 nonces were accepted %d times", wins.Load())
		}
	})
}

func TestNoErrorShowsThePassword(t *testing.T) {
	nowhere := "/db?host=" + filepath.ToSlash(t.TempDir())
	for url, want := range map[string]fault.Code{
		"postgres://u:hunter2@" + nowhere:                           fault.Unreachable,
		"postgres://" + nowhere + "&password=hunter2":               fault.Unreachable,
		"postgres://u:hunter2@" + nowhere + "&connect_timeout=soon": fault.Usage,
		"postgres://" + nowhere + "&password=hunter2&port=no":       fault.Usage,
		"postgres://u:a@hunter2@" + nowhere:                         fault.Usage,
		"postgres://localhost:1/hunter2@" + nowhere:                 fault.Usage,
		"postgres://u:hunter2%zz@" + nowhere:                        fault.Usage,
		"postgres://u:hunter2#@" + nowhere:                          fault.Usage,
		"mysql://u:hunter2@" + nowhere:                              fault.Usage,
		"password=hunter2":                                          fault.Usage,
	} {
		at := Location{URL: secret.New(url)}
		_, err := at.Open(t.Context())
		if said := fmt.Sprintf("%v %+v %#v", err, at, at); fault.CodeOf(err) != want ||
			strings.Contains(said, "hunter2") {
			t.Errorf("%s: exit %d: %s", url, fault.CodeOf(err), said)
		}
	}
}

func TestANewPostgresDoesNotReadEveryAttestationToAddOne(t *testing.T) {
	s := createAt(t, postgresLocation(t))
	s.write.db.SetMaxOpenConns(1) // whose plans and counts these are
	key := s.addHost(t, "ann", "")
	s.do(t, `VACUUM ANALYZE`)
	for range 50 {
		must(t, s.addReceipt(t, frost.Receipt{KeyID: key}, "a"))
	}
	s.do(t, `SELECT pg_stat_force_next_flush()`)
	if got := s.value(t, `SELECT n_tup_ins || ' added, ' || seq_tup_read || ' scanned' FROM pg_stat_user_tables
		WHERE relname = 'attestations'`); got != "50 added, 0 scanned" {
		t.Error(got)
	}
}
