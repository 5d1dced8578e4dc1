package enforce

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"ccp/clients"
	"ccp/pkg/base/host"
	"ccp/pkg/base/ui"
	"ccp/pkg/enforce/hooks"
	"ccp/pkg/policy"
)

const maxEvent = 64 << 20

// A Hook answers one agent.
type Hook struct {
	Client    clients.Client
	Env       host.Env          // as the agent gave it
	Home      string            // CCP_HOME, if it is not Env's
	Transport http.RoundTripper // nil for the real network
}

// Answer reads one event and returns what to tell the agent. Every failure, a
// panic or a missed deadline included, is a denial.
func (h Hook) Answer(ctx context.Context, event io.Reader) clients.Answer {
	ctx, cancel := context.WithTimeout(ctx, hooks.Deadline)
	defer cancel()
	failed := func(err error) clients.Answer { return h.Client.Deny(Unchecked(err)) }
	done := make(chan clients.Answer, 1)
	go func() {
		defer func() {
			if p := recover(); p != nil {
				done <- failed(fmt.Errorf("ccp crashed: %v", p))
			}
		}()
		answer, err := h.decide(ctx, event)
		if err != nil {
			answer = failed(err)
		}
		done <- answer
	}()
	select {
	case answer := <-done:
		return answer
	case <-time.After(hooks.Deadline + 2*time.Second): // time for a hook that overran to be named
		return failed(fmt.Errorf("there was no decision within %v", hooks.Deadline))
	}
}

func (h Hook) decide(ctx context.Context, event io.Reader) (answer clients.Answer, err error) {
	data, err := io.ReadAll(io.LimitReader(event, maxEvent+1))
	if err != nil {
		return answer, err
	}
	if len(data) > maxEvent {
		return answer, fmt.Errorf("the call is larger than the limit of %d MB", maxEvent>>20)
	}
	agent, err := clients.Find(h.Client, h.Env, "")
	if err != nil {
		return answer, err
	}
	call, err := h.Client.ReadEvent(agent, data)
	if err != nil {
		return answer, err
	}
	env := h.Env
	if h.Home != "" {
		env = env.With("CCP_HOME=" + h.Home)
	}
	g, err := Open(env, h.Transport)
	if err != nil {
		return answer, err
	}
	asker, asks := h.Client.(clients.Asker)
	v := g.Decide(ctx, call, Caller{Via: ViaHook, CanAsk: asks && asker.CanAsk(data), Agent: &agent})
	switch v.Action {
	case policy.Allow:
		return answer, nil
	case policy.Confirm:
		return asker.Ask(v.Message + " With no prompt the call is not made. " + ui.Clean(byHand(call, v.Policy))), nil
	default:
		return h.Client.Deny(v.Message), nil
	}
}
