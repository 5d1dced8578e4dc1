// Package enforce puts the policy before a call: in the hook that agents run, and
// in the calls that the user makes through ccp.
package enforce

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"ccp/clients"
	"ccp/pkg/base/host"
	"ccp/pkg/base/ui"
	"ccp/pkg/enforce/approval"
	"ccp/pkg/enforce/hooks"
	"ccp/pkg/frost"
	"ccp/pkg/policy"
)

const maxEvent = 64 << 20

// A Hook answers one agent.
type Hook struct {
	Client   clients.Client
	Env      host.Env
	AgentEnv host.Env // as the agent gave it, before --home
	Relay    func() approval.Relay
}

// Answer reads one event and returns what to tell the agent. Every failure, a
// panic or a missed deadline included, is a denial. To allow a call that needs no
// approval it uses no network, keyring or lock.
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
	g, err := Load(ctx, h.Env, h.Relay)
	if err != nil {
		return answer, err
	}
	asker, asks := h.Client.(clients.Asker)
	caller := Caller{Via: "hook", CanAsk: asks && asker.CanAsk(data)}
	var strayGate error
	if call.Kind == policy.MCP {
		route := sync.OnceValue(func() Route { return h.route(agent, call) })
		if g.Layers().NeedsUpstream(call.Server) {
			call.Upstream = route().Upstream
		}
		caller.Gated = func() bool {
			strayGate = route().Fault
			return route().Gated || strayGate != nil // Vet names the fault
		}
	}
	caller.Vet = func(ctx context.Context) error {
		if strayGate != nil {
			return refusal(strayGate)
		}
		return refusal(h.runBundleHooks(ctx, g, call))
	}
	switch v := g.Check(ctx, call, caller); v.Action {
	case policy.Allow:
		return answer, nil
	case policy.Confirm:
		return asker.Ask(v.Message + " With no prompt the call is not made. " + v.ByHand), nil
	default:
		return h.Client.Deny(v.Message), nil
	}
}

// refusal words an error for the model.
func refusal(err error) error {
	if denial, ok := errors.AsType[*hooks.Denial](err); ok {
		return errors.New(ui.Sprintf("The company's rules block this call: %v. Do not work around it; tell the user.", denial))
	} else if err != nil {
		return errors.New(Unchecked(err))
	}
	return nil
}

func (h Hook) runBundleHooks(ctx context.Context, g *Guard, call policy.Call) error {
	active, files := g.Bundle()
	isHook := func(file frost.Artifact) bool { return file.Kind == frost.KindHook }
	if !slices.ContainsFunc(files, isHook) {
		return nil
	}
	// Only now are there children to end, and watching for signals costs a thread.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	for _, file := range files {
		if isHook(file) {
			if err := active.Copy(ctx, io.Discard, file); err != nil {
				return err
			}
		}
	}
	return hooks.Set{Env: h.Env, Root: active.Root, Files: files}.Run(ctx, call)
}
