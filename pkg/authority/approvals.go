package authority

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"ccp/pkg/authority/store"
	"ccp/pkg/frost"
)

// sweepEvery is how long an expired request may stay on disk. It is not served.
const sweepEvery = 30 * time.Second

// FileApproval holds a request for its approvers, and hands out its grants once.
func (s *Service) FileApproval(ctx context.Context, f *frost.ApprovalFiling) (reply frost.ApprovalGrants, err error) {
	if err := s.accept(ctx, &f.SignedRequest, frost.PurposeApprovalFile, f.Arguments()); err != nil {
		return reply, err
	}
	now := s.now()
	if err := f.CheckLimits(now); err != nil {
		return reply, frost.Refusal(err)
	}
	if reply.Grants, err = s.store.FileApproval(ctx, f, now); errors.Is(err, store.ErrTooManyApprovals) {
		return reply, frost.CodeTooLarge.Errorf("this identity has %d open approval requests, which is the limit",
			frost.MaxOpenApprovals)
	}
	return reply, err
}

// WithdrawApproval forgets the signer's request whose digest is r's payload.
func (s *Service) WithdrawApproval(ctx context.Context, r *frost.SignedRequest) (none struct{}, err error) {
	if err := s.accept(ctx, r, frost.PurposeApprovalWithdraw, r.Payload); err != nil {
		return none, err
	}
	return none, s.store.WithdrawApproval(ctx, r.KeyID, r.Payload)
}

// ListApprovals returns the open requests that name q's signer. It spends no
// nonce: anyone can make a key, and must not be able to cause a write with it.
func (s *Service) ListApprovals(ctx context.Context, q *frost.ApprovalQuery) (page frost.ApprovalPage, err error) {
	if err := s.checkAuthority(q.Authority); err != nil {
		return page, err
	}
	if err := q.Verify(q.Approver, s.trust.Authority(), frost.PurposeApprovalList); err != nil {
		return page, frost.Refusal(err)
	}
	now := s.now()
	if err := checkClock(q.Time, now); err != nil {
		return page, err
	}
	return s.store.Approvals(ctx, q.Approver.ID(), q.Payload, now)
}

// GrantApproval holds a grant for the machine that asked, which alone decides
// whether it counts.
func (s *Service) GrantApproval(ctx context.Context, g *frost.ApprovalGrant) (none struct{}, err error) {
	if err := g.Verify(); err != nil {
		return none, frost.Refusal(err)
	}
	now := s.now()
	if err := checkClock(g.Time, now); err != nil {
		return none, err
	}
	switch err = s.store.AddGrant(ctx, g, now); {
	case errors.Is(err, store.ErrNotFound):
		err = frost.CodeNotFound.Errorf("no open request with that digest names this approver")
	case errors.Is(err, store.ErrConflict):
		err = frost.CodeReplay.Errorf("this approver has already granted that request")
	}
	return none, err
}

// SweepApprovals deletes what has expired, from time to time and once more at stop.
func (s *Service) SweepApprovals(ctx context.Context, log *slog.Logger) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	start, started := s.now(), time.Now()
	go func() {
		defer close(done)
		for last := false; !last; {
			select {
			case <-ctx.Done():
				last = true
			case <-time.After(sweepEvery):
			}
			if err := s.sweepApprovals(context.WithoutCancel(ctx), start, time.Since(started)); err != nil {
				log.Error("deleting expired approvals failed", "error", err)
			}
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

// sweepApprovals does not go by the clock alone, which may be far ahead. It deletes what expired while this
// process ran, by the time that has really passed, and the rest once receipts have confirmed the time.
func (s *Service) sweepApprovals(ctx context.Context, start frost.Time, running time.Duration) error {
	confirmed, err := s.store.ConfirmedTime(ctx, s.now(), 0)
	if err != nil {
		return err
	}
	reached := min(s.now(), frost.At(start.Time().Add(running+time.Second))) // start is rounded down
	return errors.Join(s.store.SweepApprovals(ctx, start, reached), s.store.SweepApprovals(ctx, 0, confirmed))
}
