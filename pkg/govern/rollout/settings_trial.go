package rollout

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"ccp/clients"
	"ccp/pkg/base/secret"
	"ccp/pkg/frost"
	"ccp/pkg/home"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
)

const tellAdmin = "ask the admin to correct the bundle, or update the agent"

// A trial finds out which of the bundle's settings an agent takes.
type trial struct {
	agentRun
	file    plan.File
	base    []byte // the user's file, with none of the bundle's settings
	scratch string
	held    []heldSetting
}

// trySettings returns the settings to leave out, and which of the earlier ones stay in their place.
// If the program gave no answer, it also says when to ask again.
func (m Machine) trySettings(
	ctx context.Context, run agentRun, file plan.File, earlier []clients.Setting,
) (trialResult, error) {
	// The copy may hold secrets, so one that a kill leaves is where no agent may read, and the next trial removes it.
	t := trial{agentRun: run, file: file, scratch: home.SettingsTrial.In(m.Home)}
	defer func() { _ = os.RemoveAll(t.scratch) }()
	var err error
	if t.base, err = t.ledger.WithoutSettings(file); err != nil {
		return trialResult{}, err
	}
	if _, err := t.textWith(t.base, t.left()); err != nil {
		t.holdMisfits()
	}
	if _, needsTrial := t.agent.Client.(clients.SettingsTrier); !needsTrial {
		return t.result(t.lastAccepted(earlier)), nil
	}
	if !t.agent.OnPath() {
		t.holdUnknown("its program was not found", "put "+t.agent.ID()+" on PATH")
		return t.result(t.lastAccepted(earlier)), nil
	}
	var kept []clients.Setting
	if err = t.run(ctx); err == nil {
		kept, err = t.stillAccepted(ctx, t.lastAccepted(earlier))
	}
	if err != nil {
		said := t.agent.Quoter()(clients.Brief(secret.Redact(err.Error())))
		t.holdUnknown("its program gave no answer", "update or repair the agent, which said: "+said)
		result := t.result(t.lastAccepted(earlier))
		result.Retry = time.Now().Add(silenceLife)
		return result, ctx.Err()
	}
	return t.result(kept), nil
}

func (t *trial) left() []clients.Setting { return withoutHeld(t.agent.Content.Settings, t.held) }

func (t *trial) hold(s clients.Setting, code frost.Code, detail, step string) {
	i := slices.IndexFunc(t.agent.Content.Settings, func(o clients.Setting) bool { return reflect.DeepEqual(o, s) })
	t.held = append(t.held, heldSetting{Index: i, Code: code, Detail: detail, Step: step})
}

func (t *trial) textWith(base []byte, settings []clients.Setting) ([]byte, error) {
	doc, err := splice.Parse(t.file.Format, base)
	if err != nil {
		return nil, err
	}
	for _, s := range settings {
		switch root, _ := doc.Get(nil); {
		case s.Holds(root):
		case s.Member:
			err = doc.Append(s.At, s.Value)
		default:
			err = doc.Set(s.At, s.Value)
		}
		if err != nil {
			return nil, err
		}
	}
	return doc.Bytes()
}

// holdMisfits holds the settings for which the user's file has no place, as where a list's key has a string.
func (t *trial) holdMisfits() {
	for _, s := range t.left() {
		if _, err := t.textWith(t.base, []clients.Setting{s}); err != nil {
			t.hold(s, CodeSettingRefused, "the user's file has another kind of value in its place",
				"correct "+t.file.Path+", "+err.Error())
		}
	}
}

// holdUnknown holds each value but those that the agent is known to accept, has accepted before, or has already.
func (t *trial) holdUnknown(why, step string) {
	rules := t.agent.Client.(clients.Configurable).SettingRules()
	own := clients.LoadLayer(clients.User, t.file.Format, t.file.Path).Get()
	for _, s := range t.left() {
		item := t.agent.SettingItems(t.file, []clients.Setting{s})[0]
		if !rules.Accepts(s) && !t.ledger.HasSetting(item) && !s.Holds(own) {
			t.hold(s, CodeSettingUntried, "a wrong value would void the user's settings, and "+why, step)
		}
	}
}

// try has the agent load some settings on top of base.
func (t *trial) try(ctx context.Context, base []byte, settings, check []clients.Setting) (clients.Trial, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(t.agent.Spec().RunTimeout, askTimeout))
	defer cancel()
	text, err := t.textWith(base, settings)
	if err != nil {
		return clients.Trial{}, err
	}
	// With a repository of its own, the folder is part of no project.
	if err := errors.Join(os.RemoveAll(t.scratch), os.MkdirAll(filepath.Join(t.scratch, ".git"), 0o700)); err != nil {
		return clients.Trial{}, err
	}
	scratch, err := filepath.EvalSymlinks(t.scratch)
	if err != nil {
		return clients.Trial{}, err
	}
	runner := &clients.Runner{Agent: t.agent}
	result, err := t.agent.Client.(clients.SettingsTrier).TrySettings(ctx, runner, scratch, text, check)
	result.Refusal = strings.ReplaceAll(result.Refusal, scratch+string(filepath.Separator), "")
	result.Refusal = clients.Brief(runner.Redact(result.Refusal))
	return result, err
}

func (t *trial) run(ctx context.Context) error {
	result, err := t.try(ctx, t.base, t.left(), t.left())
	if err == nil && result.Refusal != "" {
		if err = t.holdRefused(ctx); err == nil {
			result, err = t.try(ctx, t.base, t.left(), t.left())
		}
	}
	if err != nil {
		return err
	} else if result.Refusal != "" {
		return errors.New(result.Refusal)
	}
	for _, s := range result.Invalid {
		detail := strings.TrimSuffix("the agent rejects it: "+clients.Brief(s.Reason), ": ")
		t.hold(s.Setting, CodeSettingRefused, detail, tellAdmin)
	}
	for _, s := range result.Ignored {
		t.hold(s, CodeSettingIgnored, "the agent does not know this key, or ignores its value", tellAdmin)
	}
	return nil
}

func (t *trial) holdRefused(ctx context.Context) error {
	result, err := t.try(ctx, t.base, nil, nil)
	if err == nil && result.Refusal != "" { // the user's file is void already, or needs the files beside it
		t.base = nil
		result, err = t.try(ctx, nil, nil, nil)
	}
	if err != nil {
		return err
	} else if result.Refusal != "" {
		return errors.New(result.Refusal)
	}
	taken, refused, err := t.sift(ctx, nil, t.left())
	if err == nil && len(refused) > 1 { // one may have needed a key that came after it
		_, refused, err = t.sift(ctx, taken, refused)
	}
	if err != nil {
		return err
	}
	for _, s := range refused {
		// The server is told only what the agent says of the value alone, as that quotes nothing of the user's.
		alone, err := t.try(ctx, nil, []clients.Setting{s}, nil)
		switch {
		case err != nil:
			return err
		case alone.Refusal != "":
			t.hold(s, CodeSettingRefused, "the agent rejects it: "+alone.Refusal, tellAdmin)
		default:
			t.hold(s, CodeSettingRefused, "the agent rejects it together with another setting",
				"remove what conflicts with it from "+t.file.Path+", or tell the admin")
		}
	}
	return nil
}

// sift adds to taken those of some settings that the agent accepts beside them, halving a group that it refuses.
func (t *trial) sift(ctx context.Context, taken, some []clients.Setting) (all, refused []clients.Setting, err error) {
	together := slices.Concat(taken, some)
	switch result, err := t.try(ctx, t.base, together, nil); {
	case err != nil || result.Refusal == "":
		return together, nil, err
	case len(some) <= 1:
		return taken, some, nil
	}
	if taken, refused, err = t.sift(ctx, taken, some[:len(some)/2]); err != nil {
		return nil, nil, err
	}
	taken, more, err := t.sift(ctx, taken, some[len(some)/2:])
	return taken, slices.Concat(refused, more), err
}
