package govern

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"ccp/clients/all"
	"ccp/pkg/authority/store"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
	"ccp/pkg/plan"
)

func agreeing() *ui.Console { return &ui.Console{Out: io.Discard, Err: io.Discard, Yes: true} }

func (r *rig) pullFor(client string, vars ...string) {
	r.t.Helper()
	h, err := Open(r.env.With(vars...), nil)
	must(r.t, err)
	_, err = h.Pull(r.t.Context(), PullOptions{Clients: []string{client}, User: agreeing()})
	must(r.t, err)
}

func (r *rig) stateOf(name string) store.State {
	r.t.Helper()
	page, err := r.service.Host(r.t.Context(), name, "")
	must(r.t, err)
	return page.Host.State
}

func TestThrowawayFoldersAreForgotten(t *testing.T) {
	r := enrolled(t)
	r.pullFor("codex")
	scratch := filepath.Join(r.env.Dir, "scratch")
	for i := range 20 {
		spec := all.Specs()[i%len(all.Specs())]
		r.pullFor(spec.ID, cmp.Or(spec.ProfileVar, spec.Vars[0])+"="+filepath.Join(scratch, fmt.Sprint(i)))
	}
	equal(t, 22, len(r.attest(frost.Compliant).Places))

	must(t, os.RemoveAll(scratch))
	equal(t, []frost.Place{frost.PlaceBundle, "codex"}, r.attest(frost.Compliant).Places)
	r.recovers(first)
	if safefile.Exists(scratch) {
		t.Error("a pull made a folder again")
	}
	for _, name := range []string{"ledger.json", "agents.json"} {
		if strings.Contains(read(t, filepath.Join(r.home, name)), "scratch") {
			t.Errorf("%s still has the folders", name)
		}
	}
}

func TestASyncNeverUndoesAnUninstall(t *testing.T) {
	r := newRig(t)
	r.publish(1, first)
	for round := range 24 {
		name := fmt.Sprint("laptop-", round)
		enrolment := r.enroll(r.invite(name))
		r.pullFor("codex")
		o := []UninstallOptions{{Purge: true}, {}, {Clients: []string{"codex"}}}[round%3]

		var running sync.WaitGroup
		for i := range 3 {
			h := r.host()
			running.Go(func() {
				time.Sleep(time.Duration(round*i) * 200 * time.Microsecond) // varies the overlap
				_, _ = h.Sync(t.Context(), SyncOptions{User: &ui.Console{Out: io.Discard, Err: io.Discard}})
			})
		}
		_, err := r.host().Uninstall(t.Context(), o)
		running.Wait()
		must(t, err)

		ledger, err := plan.Read(r.home)
		must(t, err)
		if len(ledger.Records) > 0 || safefile.Exists(filepath.Join(r.env.Dir, ".codex")) {
			t.Fatalf("after %+v, the agent has %d entries or its folder", o, len(ledger.Records))
		}
		if !o.Purge {
			_, err = r.host().Uninstall(t.Context(), UninstallOptions{Purge: true})
			must(t, err)
		}
		equal(t, files{}, contents(t, r.home))
		equal(t, store.Uninstalled, r.stateOf(name))
		if round == 0 {
			r.showsUninstalled(enrolment.ReadToken.Reveal())
		}
	}
}

// showsUninstalled checks the page of a read token, and the metrics.
func (r *rig) showsUninstalled(readToken string) {
	get := func(req *http.Request) string {
		reply := httptest.NewRecorder()
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		r.real.ServeHTTP(reply, req)
		return reply.Body.String()
	}
	page := get(httptest.NewRequest(http.MethodPost, frost.PathMePage, strings.NewReader("token="+readToken)))
	metrics := get(httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if !strings.Contains(page, ">uninstalled<") || !strings.Contains(metrics, `{verdict="uninstalled"} 1`) {
		r.t.Errorf("the page or the metrics do not say so:\n%s\n%s", page, metrics)
	}
}

// A pull chooses its agents before it takes the lock, so what it stores must not be that old list.
func TestALatePullKeepsWhatHappenedMeanwhile(t *testing.T) {
	r := enrolled(t)
	r.pullFor("codex")
	late := r.host()
	choice, err := late.machine.Choose(nil, false)
	must(t, err, choice.Consent(t.Context(), agreeing()))

	r.pullFor("hermes")
	_, err = r.host().Uninstall(t.Context(), UninstallOptions{Clients: []string{"codex"}})
	must(t, err)
	_, err = late.pull(t.Context(), choice, PullOptions{User: agreeing()})
	must(t, err)
	equal(t, []frost.Place{frost.PlaceBundle, "hermes"}, r.attest(frost.Compliant).Places)
}

func TestAPurgeDoesNotWaitForASilentServer(t *testing.T) {
	r := enrolled(t)
	r.lie(frost.PathAttest, func(_ http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		<-req.Context().Done()
	})
	out, err := r.host().Uninstall(t.Context(), UninstallOptions{Purge: true})
	must(t, err)
	if out.Purged == nil || out.Reported || !strings.Contains(fmt.Sprint(out.ReportErr), "no answer in 3s") {
		t.Errorf("got %+v", out)
	}
}

func TestAJobSpeaksOnlyForItsOwnAgents(t *testing.T) {
	r := newRig(t)
	r.publish(1, first)
	job, err := r.host().EnrollJob(t.Context(), r.invite("ci"), Expected{})
	must(t, err)
	r.env = r.env.With("CCP_IDENTITY=" + job.Secret.Reveal())
	attest := func(client string, verdict frost.Verdict, state store.State) {
		t.Helper()
		at, err := r.host().Attest(t.Context(), AttestOptions{Clients: []string{client}})
		must(t, err)
		equal(t, verdict, at.Receipt.Verdict)
		equal(t, state, r.stateOf("ci"))
	}
	r.pullFor("codex")
	attest("hermes", frost.Drifted, store.Drifted)
	attest("codex", frost.Compliant, store.Drifted)
	r.pullFor("hermes")
	attest("hermes", frost.Compliant, store.Compliant)
	equal(t, false, r.host().NeverUpdates())

	_, err = r.host().Uninstall(t.Context(), UninstallOptions{Purge: true})
	must(t, err)
	equal(t, store.Compliant, r.stateOf("ci"))
}

func TestARunningLoopCountsAsASchedule(t *testing.T) {
	r := enrolled(t)
	equal(t, true, r.host().Status().NeverUpdates)
	ctx, stop := context.WithCancel(t.Context())
	must(t, r.host().Repeat(ctx, time.Hour, func() error {
		defer stop()
		equal(t, false, r.host().Status().NeverUpdates)
		return nil
	}, nil))
	equal(t, true, r.host().Status().NeverUpdates)
}
