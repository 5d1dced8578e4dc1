// Package enforce is the hook that agents run before each tool call.
package enforce

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"ccp/clients"
	"ccp/pkg/bundle"
	"ccp/pkg/fault"
	"ccp/pkg/frost"
	"ccp/pkg/hooks"
	"ccp/pkg/host"
	"ccp/pkg/ui"
)

const maxEvent = 64 << 20

// Answer reads one event and returns what to tell the agent. Every failure, a
// panic or a missed deadline included, is a denial. To allow a call it uses no
// network, keyring or lock.
func Answer(ctx context.Context, client clients.Client, env host.Env, event io.Reader) clients.Answer {
	ctx, cancel := context.WithTimeout(ctx, hooks.Deadline)
	defer cancel()
	done := make(chan error, 1)
	go func() {
		defer func() {
			if p := recover(); p != nil {
				done <- fmt.Errorf("ccp crashed: %v", p)
			}
		}()
		done <- decide(ctx, client, env, event)
	}()
	var err error
	select {
	case err = <-done:
	case <-time.After(hooks.Deadline + 2*time.Second): // time for a hook that overran to be named
		err = fmt.Errorf("there was no decision within %v", hooks.Deadline)
	}
	if err == nil {
		return clients.Answer{}
	}
	return client.Deny(explain(err))
}

func explain(err error) string {
	if denial, ok := errors.AsType[*hooks.Denial](err); ok {
		return ui.Sprintf("The company's rules block this call: %v. Do not work around it; tell the user.", denial)
	}
	hints := fault.Hints(err)
	if len(hints) == 0 {
		hints = []string{"run 'ccp pull', then 'ccp doctor'"}
	}
	return ui.Sprintf("ccp blocks this call because it could not check it: %v. Ask the user to do this in a terminal: %s.", err, strings.Join(hints, "; "))
}

func decide(ctx context.Context, client clients.Client, env host.Env, event io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(event, maxEvent+1))
	if err != nil {
		return err
	}
	if len(data) > maxEvent {
		return fmt.Errorf("the call is larger than the limit of %d MB", maxEvent>>20)
	}
	agent, err := clients.Find(client, env, "")
	if err != nil {
		return err
	}
	call, err := client.ReadEvent(agent, data)
	if err != nil {
		return err
	}
	home, err := env.CCPHome()
	if err != nil {
		return err
	}
	active, err := bundle.In(home).Active()
	if errors.Is(err, bundle.ErrNone) {
		return nil
	} else if err != nil {
		return err
	}
	files, err := active.Index()
	if err != nil {
		return err
	}
	for _, file := range files {
		if file.Kind == frost.KindHook {
			if err := active.Copy(ctx, io.Discard, file); err != nil {
				return err
			}
		}
	}
	return hooks.Set{Env: env, Root: active.Root, Files: files}.Run(ctx, call)
}
