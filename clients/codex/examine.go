package codex

import (
	"context"
	"os"
	"path/filepath"

	"ccp/clients"
	"ccp/pkg/base/check"
)

// Examine implements clients.Client.
func (Client) Examine(ctx context.Context, r *clients.Runner, hook *clients.Hook) []check.Result {
	results := r.CheckVersion(ctx, hook, "0.177.4")
	if results[0].Failed() {
		return results
	}
	rules, _ := os.ReadDir(filepath.Join(r.Dir, "rules"))
	for _, e := range rules {
		path := filepath.Join(r.Dir, "rules", e.Name())
		if filepath.Ext(path) != ".rules" {
			continue
		}
		if out, err := r.Run(ctx, "execpolicy", "check", "--rules", path, "true"); err == nil && out.Exit != 0 {
			results = append(results, check.Config.Is(check.Fail,
				"%s has a syntax error, which stops `codex exec`", path).
				Do("run 'codex execpolicy check --rules %s true' to see where", path))
		}
	}
	if hook != nil {
		results = append(results, hookFires(ctx, r, *hook))
	}
	return results
}

// hookFires has Codex confirm what ccp worked out from its files.
func hookFires(ctx context.Context, r *clients.Runner, h clients.Hook) check.Result {
	var list struct {
		Data []struct {
			Hooks []struct {
				Command, TrustStatus string
				Enabled              bool
			}
		}
	}
	server, err := startAppServer(ctx, r)
	if err == nil {
		defer server.stop()
		err = server.call("hooks/list", struct {
			Dirs []string `json:"cwds"`
		}{[]string{r.Env.Dir}}, &list)
	}
	if err != nil {
		result := check.Hook.Is(check.Skip, "Codex did not say whether it runs the hook")
		result.Said = clients.Brief(r.Redact(err.Error()))
		return result
	}
	for _, dir := range list.Data {
		for _, hook := range dir.Hooks {
			ours := h.IsLine(r.Agent, hook.Command) || h.IsAdminLine(r.Agent, hook.Command)
			if ours && hook.Enabled && clients.OneOf("trusted", "managed")(hook.TrustStatus) {
				return check.Hook.Is(check.OK, "Codex itself lists the hook as trusted")
			}
		}
	}
	return check.Hook.Is(check.Fail,
		"the hook is registered, but this Codex does not list it as trusted, so it will not fire").
		Do("start Codex and trust ccp's hook at its review prompt, or update Codex")
}
