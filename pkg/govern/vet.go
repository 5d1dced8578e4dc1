package govern

import (
	"context"
	"errors"
	"fmt"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/secret"
	"ccp/pkg/enforce"
	"ccp/pkg/enforce/hooks"
	"ccp/pkg/frost"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/govern/serverlist"
	"ccp/pkg/home"
	"ccp/pkg/home/bundle"
)

const refusalFormat = 1

var errNotActivated = errors.New("it was not activated")

// A refusedBundle is why the newest bundle is not the active one.
type refusedBundle struct {
	Version int64  `json:"version"`
	Part    string `json:"part"`  // the bundle path that failed, which is all that the server is told
	Cause   string `json:"cause"` // may hold local paths, and whatever a hook printed
}

func (h *Host) refusalPath() string { return home.RefusedBundle.In(h.home) }

// tryOut tests a new bundle before it becomes active. The hook fails closed, so one
// that does not work on this machine would block every tool call.
func (h *Host) tryOut(ctx context.Context, root string, b frost.Verified) error {
	part, err := h.load(ctx, bundle.Active{Root: root}, b)
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	r := refusedBundle{b.Version(), part, secret.Redact(err.Error())}
	_ = safefile.SaveState(h.refusalPath(), refusalFormat, r) // the error below says the same
	return r.err()
}

func (h *Host) load(ctx context.Context, staged bundle.Active, b frost.Verified) (failed string, err error) {
	if _, err := enforce.ParseBundle(ctx, staged, b.Artifacts()); err != nil {
		return "policies/", err
	}
	if _, err := (&rollout.Source{Active: staged, Bundle: b}).Servers(ctx); err != nil {
		return serverlist.Path, err
	}
	return hooks.Set{Env: h.machine.Env, Root: staged.Root, Files: b.Artifacts()}.Try(ctx)
}

func (r refusedBundle) err() error {
	return fault.Failed.Errorf("bundle version %d does not work on this machine, so %w: %s",
		r.Version, errNotActivated, r.Cause).
		Hint("what was in force stays in force; install what it needs or tell the admin, then run 'ccp pull'")
}

// refusal returns the last pull's refusal, if any, as a note and as an error.
func (h *Host) refusal() (frost.Finding, error) {
	var r refusedBundle
	if safefile.LoadState(h.refusalPath(), refusalFormat, &r) != nil {
		return frost.Finding{}, nil
	}
	return frost.Finding{
		Code: frost.CodeBundleRefused, Path: fmt.Sprintf("version %d", r.Version), Place: frost.PlaceBundle,
		Detail: r.Part + " failed its trial",
	}, r.err()
}
