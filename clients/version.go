package clients

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"ccp/pkg/base/check"
)

var versionNumber = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+\.\d+\.\d+`) })

// Version runs the agent's program, and returns its release and whether it runs.
func (r *Runner) Version(ctx context.Context) (string, check.Result) {
	label := r.Spec().Label
	out, err := r.Run(ctx, "--version")
	version := versionNumber().FindString(out.Stdout)
	if err == nil && out.Exit == 0 && version != "" {
		return version, check.Client.Is(check.OK, "%s %s runs", label, version)
	}
	result := check.Client.Is(check.Fail, "`%s --version` fails", r.ID()).Do("install %s again", label)
	if result.Said = out.Summary(); err != nil {
		result.Said = err.Error()
	}
	return "", result
}

// FailsOpen warns, if a hook is in use, of a release before the first that is known
// to block a call whose hook times out.
func (r *Runner) FailsOpen(hook *Hook, version, since string) []check.Result {
	if hook == nil || version == "" || slices.Compare(numbers(version), numbers(since)) >= 0 {
		return nil
	}
	return []check.Result{check.Hook.Is(check.Warn, "%s %s may run a call when its hook times out", r.Spec().Label, version).Do("update it to %s or later", since)}
}

func numbers(version string) []int {
	var parts []int
	for part := range strings.SplitSeq(version, ".") {
		n, _ := strconv.Atoi(part)
		parts = append(parts, n)
	}
	return parts
}
