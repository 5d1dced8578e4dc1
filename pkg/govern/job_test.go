package govern

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/frost"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/home/bundle"
)

// job redeems an invite for CI without waiting between tries, and makes the
// rig's machine a runner with that identity.
func (r *rig) job() error {
	h := r.host()
	h.sleep = func(context.Context, time.Duration) {}
	j, err := h.EnrollJob(r.t.Context(), r.invite("ci"), Expected{})
	if err == nil {
		r.env = r.env.With(host.IdentityVar + "=" + j.Secret.Reveal())
	}
	return err
}

func TestALostReplyDoesNotWasteAJobsInvite(t *testing.T) {
	r := newRig(t)
	r.publish(1, first)
	r.lie(frost.PathEnroll, func(_ http.ResponseWriter, req *http.Request) {
		r.real.ServeHTTP(httptest.NewRecorder(), req)
		r.honest()
		panic(http.ErrAbortHandler)
	})
	must(t, r.job())
	equal(t, files{}, r.disk())
	r.recovers(first)
}

func TestAJobsInviteOfUnknownFate(t *testing.T) {
	r := newRig(t)
	r.lie(frost.PathEnroll, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	r.refuses(r.job, fault.Spent, nil)
}

func TestAJobsFloorAndPinHoldOnAnEmptyRunner(t *testing.T) {
	r := newRig(t)
	old := r.publish(1, first)
	r.publish(2, second)
	must(t, r.job())
	r.serve(old)
	r.fails(r.tryPull(), fault.Refused, bundle.ErrRollback)
	r.serve(r.manifest(2, first))
	r.fails(r.tryPull(), fault.Refused, bundle.ErrFork)
	r.recovers(second)

	must(t, os.RemoveAll(r.home))
	r.newAuthority()
	r.publish(3, first)
	r.refuses(r.tryPull, fault.Refused, nil)
}

func TestParallelJobs(t *testing.T) {
	r := newRig(t)
	r.publish(1, first)
	must(t, r.job())
	var jobs sync.WaitGroup
	for i := range 12 {
		env := r.env
		if i%2 == 0 {
			env = env.With("CCP_HOME=" + t.TempDir())
		}
		h, err := Open(env, nil)
		must(t, err)
		jobs.Go(func() {
			_, pullErr := h.Pull(t.Context(), PullOptions{})
			if at, err := h.Attest(t.Context(), AttestOptions{}); pullErr != nil || err != nil ||
				at.Receipt.Verdict != frost.Compliant {
				t.Errorf("job %d: %v, %v, %+v", i, pullErr, err, at)
			}
		})
	}
	jobs.Wait()
}

func TestAReceiptVerifiesOnlyByItsOwnAuthority(t *testing.T) {
	r := enrolled(t)
	dir := t.TempDir()
	receipt, root := filepath.Join(dir, "receipt"), filepath.Join(dir, "trust")
	r.write(receipt, "\ufeff"+asJSON(t, r.attest(frost.Compliant))+"\r\n")
	for _, want := range []fault.Code{fault.OK, fault.Refused} {
		r.write(root, asJSON(t, frost.Chain{Roots: []frost.Root{r.root}}))
		trust, err := ReadTrust(root)
		must(t, err)
		_, err = VerifyReceipt(receipt, trust)
		equal(t, want, fault.CodeOf(err))
		r.newAuthority()
	}
}

func TestInspectSeesDriftAndANewerBundleAndChangesNothing(t *testing.T) {
	r := enrolled(t)
	r.publish(2, second)
	r.write(r.at("policies/base.toml"), "edited")
	before := r.disk()
	in, err := r.host().Inspect(t.Context(), nil)
	must(t, err)
	must(t, in.KeyErr, in.ServerErr)
	equal(t, []frost.Finding{{Code: frost.Modified, Path: "policies/base.toml", Place: frost.PlaceBundle}}, in.Findings)
	equal(t, 2, in.Latest)
	equal(t, 0, r.asked(frost.PathAttest))
	equal(t, before, r.disk())
}

func TestRepeatBacksOffOnlyWhileUnreachable(t *testing.T) {
	h := enrolled(t).host()
	down, drifted := fault.Unreachable.Errorf("down"), fault.Drifted.Errorf("drifted")
	rounds := []error{nil, down, down, down, down, down, down, drifted, down}
	want := []int{1, 2, 4, 8, 16, 16, 16, 1, 2}
	var waits []time.Duration
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	h.sleep = func(context.Context, time.Duration) {
		if len(waits) == len(rounds) {
			stop()
		}
	}
	must(t, h.Repeat(ctx, time.Second, func() error { return rounds[len(waits)] },
		func(d time.Duration, _ error) { waits = append(waits, d) }))
	for i, seconds := range want {
		if d := time.Duration(seconds) * time.Second; (waits[i] - d).Abs() > d/10 {
			t.Errorf("pause %d is %s, want about %s", i, waits[i], d)
		}
	}
	if waits[4] == waits[5] && waits[5] == waits[6] {
		t.Error("the pauses have no jitter")
	}
}

func TestPullReportsItsProgress(t *testing.T) {
	r := enrolled(t)
	r.publish(2, second)
	var done, total int64
	in := installation{choice: &rollout.Choice{}, progress: func(d, t int64) { done, total = d, t }}
	_, err := r.host().install(t.Context(), in)
	if err != nil || done == 0 || done != total {
		t.Errorf("ended at %d of %d, %v", done, total, err)
	}
}
