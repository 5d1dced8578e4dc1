package enforce

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/base/host"
	"ccp/pkg/base/ui"
	"ccp/pkg/enforce/hooks"
	"ccp/pkg/frost"
	"ccp/pkg/policy"
	"ccp/pkg/policy/shell"
)

const maxEvent = 64 << 20

// A Hook answers one agent.
type Hook struct {
	Client    clients.Client
	Env       host.Env          // as the agent gave it
	Home      string            // CCP_HOME; "" to look for the one that governs the agent
	Transport http.RoundTripper // nil for the real network

	RequireEnrolment bool // deny every call while no bundle is in force
}

// Answer reads one event and returns what to tell the agent. Every failure, a
// panic or a missed deadline included, is a denial.
func (h Hook) Answer(ctx context.Context, event io.Reader) clients.Answer {
	ctx, cancel := context.WithTimeout(ctx, hooks.Deadline)
	defer cancel()
	var sender atomic.Pointer[clients.Client]
	sender.Store(&h.Client) // until the event has been read
	failed := func(err error) clients.Answer { return (*sender.Load()).Deny(Unchecked(err)) }
	done := make(chan clients.Answer, 1)
	go func() {
		defer func() {
			if p := recover(); p != nil {
				done <- failed(fmt.Errorf("ccp crashed: %v", p))
			}
		}()
		data, err := io.ReadAll(io.LimitReader(event, maxEvent+1))
		client := all.Sender(h.Client, h.Env, data)
		sender.Store(&client)
		var answer clients.Answer
		if err == nil {
			answer, err = h.decide(ctx, client, data)
		}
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

func (h Hook) decide(ctx context.Context, sender clients.Client, data []byte) (answer clients.Answer, err error) {
	if len(data) > maxEvent {
		return answer, fmt.Errorf("the call is larger than the limit of %d MB", maxEvent>>20)
	}
	agent, err := clients.Find(h.Client, h.Env, "")
	if err != nil {
		return answer, err
	}
	entry := h.entry()
	if h.Home == "" {
		if h.Home, err = agent.GoverningHome(); err != nil {
			return answer, err
		}
	}
	g, err := Open(h.Env.With("CCP_HOME="+h.Home), h.Transport)
	if err != nil {
		return answer, err
	}
	g.needsBundle = h.RequireEnrolment
	if agent.Spec().SharesHook {
		if agent, err = clients.Find(sender, h.Env, ""); err != nil {
			return answer, err
		}
	}
	calls, err := g.readEvent(agent, data)
	if err != nil {
		return answer, err
	}
	if answer = answerCalls(ctx, g, agent, entry, data, calls); answer != (clients.Answer{}) {
		return answer, nil
	}
	if passer, ok := sender.(clients.Passer); ok {
		answer = passer.Pass(data)
	}
	return answer, g.keepShellDir(agent, calls)
}

// entry tells the hook entry that is running from the others that may get the same event.
func (h Hook) entry() string {
	spec := h.Client.Spec()
	switch {
	case h.Home == "": // a user's own entry names its home
		return spec.ID + " admin"
	case spec.Hook.PluginVar != "" && h.Env.Get(spec.Hook.PluginVar) != "":
		return spec.ID + " plugin"
	}
	return spec.ID
}

// answerCalls decides each call of an event that came through a hook entry. One denial stops them all.
func answerCalls(
	ctx context.Context, g *Guard, agent clients.Agent, entry string, event []byte, calls []policy.Call,
) clients.Answer {
	asker, asks := agent.Client.(clients.Asker)
	caller := Caller{Via: ViaHook, CanAsk: asks && asker.CanAsk(event), Agent: &agent, Event: event, HookEntry: entry}
	if headless, ok := agent.Client.(clients.Headless); ok {
		caller.MayNotAsk = headless.MayBeHeadless(agent.Env)
	}
	var questions []string
	var whole *tally
	defer func() {
		if whole != nil {
			whole.event, whole.entry = whole.agent+" "+frost.Sum(event).Short(), entry
		}
		g.count(whole, ViaHook)
	}()
	confirmed := map[string]bool{} // by input, as one call may be decided in several folders
	for _, call := range calls {
		caller.Met = policy.Allow
		if call.ByUser || confirmed[string(call.Input)] {
			caller.Met = policy.Confirm
		}
		v := g.Decide(ctx, call, caller)
		whole = whole.merge(v.tally)
		switch v.Action {
		case policy.Allow:
			if v.Cause == Confirmed {
				confirmed[string(call.Input)] = true
			}
		case policy.Confirm:
			questions = append(questions, v.Message)
		default:
			if prompts, ok := agent.Client.(clients.PromptHook); ok && prompts.IsPrompt(event) {
				return prompts.BlockPrompt(promptBlocked(call, v))
			}
			return agent.Deny(v.ForModel())
		}
	}
	if questions != nil {
		return asker.Ask(strings.Join(questions, "\n"))
	}
	return clients.Answer{}
}

// promptBlocked tells the user why what they typed was not sent.
func promptBlocked(call policy.Call, v Verdict) string {
	action := "fetch from " + call.Server
	switch call.Kind {
	case policy.Shell:
		action = "run " + shell.Quote(call.Command)
	case policy.Read:
		action = "attach " + strings.Join(call.Paths, ", ")
	}
	return ui.Sprintf("ccp did not send your prompt, which would %s. %s", action, v.Message)
}
