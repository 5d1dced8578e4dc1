package authority

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"ccp/pkg/authority/store"
	"ccp/pkg/frost"
)

const (
	// eventsEvery is how often an idle server looks for events, and for changes of state.
	eventsEvery = time.Second
	// fleetRest is how many times as long as it took to compare the fleet the next comparison waits.
	fleetRest = 50
	// SendTimeout bounds one attempt to deliver an event.
	SendTimeout = 10 * time.Second
	// maxAttempts lasts for about three days.
	maxAttempts = 80
)

// SendEvents has every event delivered by send, at least once, until stop is called. No request
// waits for it: events go through a queue in the database, which several servers may share.
func (s *Service) SendEvents(
	ctx context.Context, send func(context.Context, store.Event) error, log *slog.Logger,
) (stop func(), err error) {
	if err := s.store.QueueStateChanges(ctx, s.now()); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var workers sync.WaitGroup
	workers.Go(func() { s.watchStates(ctx, log) })
	workers.Go(func() {
		for failures := 0; ctx.Err() == nil; {
			switch err := s.deliverNext(ctx, send, log); {
			case err == nil, errors.Is(err, store.ErrConflict):
				failures = 0
			case errors.Is(err, store.ErrNotFound):
				pause(ctx, eventsEvery)
			case ctx.Err() == nil:
				failures++
				queued, _ := s.store.CountEvents(ctx) // it only adds to the warning
				log.Warn("the webhook failed", "error", err, "queued", queued, "dropping", queued >= store.MaxEvents)
				pause(ctx, backOff(failures, time.Minute)) // a receiver that is down is not sent the whole queue
			}
		}
	})
	return func() {
		cancel()
		workers.Wait()
	}, nil
}

// watchStates finds the changes of state that time alone causes.
func (s *Service) watchStates(ctx context.Context, log *slog.Logger) {
	for ctx.Err() == nil {
		started := time.Now()
		if err := s.store.QueueStateChanges(ctx, s.now()); err != nil && ctx.Err() == nil {
			log.Error("comparing the fleet for the webhook failed", "error", err)
		}
		pause(ctx, eventsEvery+min(fleetRest*time.Since(started), time.Minute))
	}
}

func (s *Service) deliverNext(
	ctx context.Context, send func(context.Context, store.Event) error, log *slog.Logger,
) error {
	d, err := s.store.TakeEvent(ctx, s.now(), frost.At(s.Now().Add(3*SendTimeout)))
	if err != nil {
		return err
	}
	sendErr := send(ctx, d.Event)
	ctx = context.WithoutCancel(ctx) // the outcome is stored during a shutdown too
	if sendErr != nil && d.Attempt < maxAttempts {
		due := s.Now().Add(backOff(d.Attempt, store.MaxEventWait))
		return errors.Join(sendErr, s.store.PutOffEvent(ctx, d.ID, frost.At(due)))
	}
	if sendErr != nil {
		log.Error("gave up on a webhook event", "id", d.ID, "type", d.Type, "attempts", d.Attempt)
	}
	return errors.Join(sendErr, s.store.DeleteEvent(ctx, d.ID))
}

// backOff doubles from a second with each failure.
func backOff(failures int, limit time.Duration) time.Duration {
	return min(time.Second<<min(failures-1, 20), limit)
}

// pause waits for d, or for the end of ctx.
func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
