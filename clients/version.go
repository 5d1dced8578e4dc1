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

// CheckVersion runs the agent's program. The first result says whether it runs. If a hook is in use, a
// second warns of a release before blocksSince, the first known to block a call whose hook times out.
func (r *Runner) CheckVersion(ctx context.Context, hook *Hook, blocksSince string) []check.Result {
	label := r.Spec().Label
	out, err := r.Run(ctx, "--version")
	version := versionNumber().FindString(out.Stdout)
	if err != nil || out.Exit != 0 || version == "" {
		result := check.Client.Is(check.Fail, "`%s --version` fails", r.ID()).Do("install %s again", label)
		result.Said = out.Summary()
		if err != nil {
			result.Said = err.Error()
		}
		return []check.Result{result}
	}
	results := []check.Result{check.Client.Is(check.OK, "%s %s runs", label, version)}
	if hook != nil && slices.Compare(numbers(version), numbers(blocksSince)) < 0 {
		warning := check.Hook.Is(check.Warn, "%s %s may run a call when its hook times out", label, version)
		results = append(results, warning.Do("update it to %s or later", blocksSince))
	}
	return results
}

func numbers(version string) []int {
	var parts []int
	for part := range strings.SplitSeq(version, ".") {
		n, _ := strconv.Atoi(part)
		parts = append(parts, n)
	}
	return parts
}
