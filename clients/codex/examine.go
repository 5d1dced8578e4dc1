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
	return results
}
