package counts

import (
	"cmp"
	"os"
	"strings"
	"time"

	"ccp/pkg/base/host"
	"ccp/pkg/frost"
)

// jobVars name one attempt of a job: ccp's own, then those of GitLab, Buildkite, CircleCI and CodeBuild.
var jobVars = []string{"CCP_JOB", "CI_JOB_ID", "BUILDKITE_JOB_ID", "CIRCLE_WORKFLOW_JOB_ID", "CODEBUILD_BUILD_ID"}

// Job returns a word for the CI job that env belongs to, or "" if no variable names one.
func Job(env host.Env) string {
	var id string
	for _, name := range jobVars {
		id = cmp.Or(id, env.Get(name))
	}
	if id == "" && env.Get("GITHUB_RUN_ID") != "" {
		// The jobs of one matrix differ only in their runner, or in the id that it gives each.
		id = strings.Join([]string{
			env.Get("GITHUB_RUN_ID"), env.Get("GITHUB_RUN_ATTEMPT"), env.Get("GITHUB_JOB"), env.Get("RUNNER_NAME"),
			env.Get("RUNNER_TRACKING_ID"),
		}, "\n")
	}
	if id == "" {
		return ""
	}
	return frost.Sum([]byte(id)).Short()
}

// Divide starts a new journal, so that no totals mix the calls before now with those after.
func (s Store) Divide() { _ = os.Chtimes(s.dir, time.Time{}, time.Now()) }

// HookCalls counts the calls that the agents' hooks decided in a [Job], or in none from start on. It gives those
// from since on by the bundle's action, and the number before. Call [Store.Divide] at each of those times.
func (s Store) HookCalls(job string, start, since time.Time) (byAction map[string]int64, earlier int64) {
	byAction = map[string]int64{}
	for _, t := range s.read(func(string) bool { return true }) {
		for _, h := range t.Hooks {
			switch first := h.First.UnixMilli(); {
			case h.Job != "" && h.Job != job, h.Job == "" && first < start.UnixMilli():
			case first < since.UnixMilli():
				earlier += h.Calls
			default:
				byAction[h.Action] += h.Calls
			}
		}
	}
	return byAction, earlier
}

// Session returns a word for an agent's id of a session, or "" for none.
func Session(id string) string {
	if id == "" {
		return ""
	}
	return frost.Sum([]byte(id)).Short()
}

// HookSessions returns each [Session] of which an agent's hook has decided a call from a time on, in any job,
// with a time no later than that call's. known is false if the hook also decided calls that name no session.
func (s Store) HookSessions(agent string, from time.Time) (first map[string]time.Time, known bool) {
	first, known = map[string]time.Time{}, true
	for _, t := range s.read(func(string) bool { return true }) {
		for _, h := range t.Hooks {
			if h.Agent != agent || h.Last < frost.At(from) {
				continue
			}
			known = known && len(h.Sessions) > 0
			for _, session := range h.Sessions {
				if at, found := first[session]; !found || h.First.Before(at) {
					first[session] = h.First
				}
			}
		}
	}
	return first, known
}
