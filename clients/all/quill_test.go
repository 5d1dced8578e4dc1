package all_test

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/host"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
	"ccp/pkg/policy"
)

// quill is an invented agent, and this file is all that its package would hold.
// Wherever it can, it differs from each of the real ones.
type quill struct{}

func (quill) Spec() *clients.Spec {
	return &clients.Spec{
		ID: "quill", Label: "Quill", Reload: "Restart Quill.",
		Vars: []string{"QUILL_DIR"}, OtherVars: []string{"QUILL_MODE"}, Profiles: true, ProfileVar: "QUILL_DIR",
		MaxServerName: 20, ReservedNames: []string{"note_book"},
		Dialect: clients.Dialect{
			Servers: splice.Path{"tools", "remote"}, Headers: "send", Timeout: "wait", TimeoutUnit: time.Second,
			PassEnv: "forward",
		},
	}
}

func (quill) Locate(env host.Env, profile string) (clients.Home, error) {
	dir, err := clients.UserDir(env, "QUILL_DIR", ".quill")
	dir = filepath.Join(dir, profile)
	return clients.Home{
		Dir: dir, Skills: filepath.Join(dir, "library", "abilities"), EnvFile: filepath.Join(dir, "variables"),
		Config: plan.File{
			Path: filepath.Join(dir, "quill.yaml"), Format: splice.YAML,
			Lock: plan.DirLock, LockPath: filepath.Join(dir, "busy"), LockExpiry: time.Second,
		},
	}, err
}

func config(a clients.Agent) clients.Layer {
	return clients.LoadLayer(clients.User, a.Config.Format, a.Config.Path)
}

func (quill) Inspect(a clients.Agent) clients.Survey {
	var s clients.Survey
	if user := config(a); s.Parsed(user) {
		s.Servers = clients.Merged(a.Spec().Dialect, []clients.Layer{user}, func(f *clients.Found, _ map[string]any) {
			f.Expand(a.Env.With(clients.DotEnv(a.EnvFile)...), clients.Syntax{}, "in "+a.EnvFile)
		})
	}
	return s
}

func (quill) Probe(ctx context.Context, r *clients.Runner, names []string) []check.Result {
	return r.ProbeEach(ctx, clients.Command{Args: "ping NAME"}, names)
}

func (quill) Examine(ctx context.Context, r *clients.Runner, hook *clients.Hook) []check.Result {
	return r.CheckVersion(ctx, hook, "1.0.0")
}

func (quill) HookItems(a clients.Agent, h clients.Hook) ([]plan.Item, error) {
	slot := a.HookSlot(a.Config, "guards")
	slot.Member = true
	return []plan.Item{{Slot: slot, Value: h.Line(a), Mark: h.Line(a)}}, nil
}

func (quill) HookFaults(a clients.Agent, h clients.Hook) []clients.HookFault {
	if slices.Contains(clients.Strings(config(a).Get("guards")), h.Line(a)) {
		return nil
	}
	return []clients.HookFault{clients.Unregistered(a.Config.Path)}
}

func (quill) AdminEntry(clients.Agent, clients.Hook) (plan.Item, bool) { return plan.Item{}, false }

func (quill) ReadEvent(a clients.Agent, data []byte) ([]policy.Call, error) {
	var e clients.Event
	if err := clients.Decode(data, &e); err != nil {
		return nil, err
	}
	call, err := e.Call(a, map[string]policy.Kind{"run": policy.Shell})
	if strings.Contains(e.Tool, "/") {
		call = clients.AsMCP(call, e.Tool, "/", a.Spec().MaxServerName, a.ServerNames())
	}
	return []policy.Call{call}, err
}

func (quill) Deny(reason string) clients.Answer { return clients.Answer{Exit: 7, Stderr: reason} }
