package govern

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"time"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
	"ccp/pkg/home"
	"ccp/pkg/home/counts"
	"ccp/pkg/policy"
)

const jobStartFormat = 1

func thisSystem() frost.Inventory {
	return frost.Inventory{
		OS: runtime.GOOS, Arch: runtime.GOARCH, Version: cmp.Or(frost.VersionWord(host.Version), "unknown"),
	}
}

// A jobStart is when the latest CI job first pulled. Calls that name no job are that job's from then on,
// since some agents keep the job's variables from their hooks.
type jobStart struct {
	Job  string    `json:"job"` // see [counts.Job]
	Time time.Time `json:"time"`
}

// jobStarted returns when a job first pulled, unless another has pulled since.
func (h *Host) jobStarted(job string) (at time.Time, known bool) {
	var start jobStart
	err := safefile.LoadState(home.JobStart.In(h.home), jobStartFormat, &start)
	return start.Time, err == nil && start.Job == job
}

// inJob returns the word for this CI job, which is "" if no variable names it.
func (h *Host) inJob() (job string, is bool) {
	job = counts.Job(h.machine.Env)
	return job, job != "" || h.IsJob()
}

// noteJobStart is part of a pull. Where no variable tells one job from the next, each pull starts one.
// Call its result once the agents have the bundle.
func (h *Host) noteJobStart(agents []clients.Agent) (pulled func(id frost.Digest)) {
	job, isJob := h.inJob()
	if !isJob {
		return func(frost.Digest) {}
	}
	if _, started := h.jobStarted(job); !started || job == "" {
		counts.In(h.home).Divide()
		// At worst, fewer calls are counted.
		_ = safefile.SaveState(home.JobStart.In(h.home), jobStartFormat, jobStart{job, time.Now()})
	}
	return h.machine.BeginJobPull(job, agents)
}

// describeWork fills in a's agents, its time in force and, for a job or with subjects, its calls.
// agents are those that a has observed, at the time now.
func (h *Host) describeWork(
	ctx context.Context, a *frost.Attestation, agents []clients.Agent, lastCalls map[string]frost.Time, now time.Time,
) (warnings []error) {
	a.Inventory.Agents, a.LeftOut = h.machine.Inventory(ctx, agents, a)
	for i, agent := range a.Inventory.Agents {
		a.Inventory.Agents[i].LastCall = lastCalls[agent.ID]
	}
	since := now
	if !a.BundleID.IsZero() {
		since = h.machine.InForceSince(agents, a.BundleID, now)
		a.InForceSince = min(frost.At(since), a.Time)
	}
	job, isJob := h.inJob()
	start := since
	if isJob {
		var known bool
		if start, known = h.jobStarted(job); !known {
			start = now
		}
	} else if len(a.Subjects) == 0 {
		return nil
	}
	a.Calls, a.EarlierCalls = counts.In(h.home).HookCalls(job, start, since)
	for action := policy.Allow; action <= policy.Deny; action++ {
		a.Calls[action.String()] += 0 // so that a reader sees the zero
	}
	if !isJob || len(a.Agents) == 0 {
		return nil
	}
	return h.reviewJob(&a.Work, job, start, agents)
}

// reviewJob adds to a job's calls what may have got past the hook. Its warnings name the files.
func (h *Host) reviewJob(w *frost.Work, job string, start time.Time, agents []clients.Agent) (warnings []error) {
	r := h.machine.ReviewJob(job, agents)
	add := func(key string, n int64) {
		// With no call the receipt fails --require calls, which a gate that adds up all keys must see too.
		if n > 0 && w.CallCount()+w.EarlierCalls > 0 {
			w.Calls[key] = n
		}
	}
	add(frost.CallsUnhooked, r.Unhooked)
	add(frost.CallsHookLost, int64(len(r.HookLost)))
	add(frost.CallsProjectHooks, int64(len(r.ProjectHooks)))
	if len(r.ProjectHooks) == 0 {
		w.Calls[frost.CallsProjectHooks] = 0
	}
	if !r.UpdatedFrom.IsZero() {
		_, before := counts.In(h.home).HookCalls(job, start, r.UpdatedFrom)
		add(frost.CallsEarlierVersion, w.EarlierCalls-before)
	}
	for _, record := range r.Records {
		warnings = append(warnings, fmt.Errorf("a session ran commands without the hook, as recorded in %s", record))
	}
	for _, agent := range r.HookLost {
		warnings = append(warnings, fault.Failed.Errorf("%s lost the hook after this job's first pull", agent.ID()).
			Hint("write the agent's config before that pull, and leave ccp's entry in it"))
	}
	for _, file := range r.ProjectHooks {
		warnings = append(warnings, fault.Failed.Errorf("a hook in %s can change a call after ccp has allowed it", file).
			Hint("to refuse such a job, verify its receipt with --require no-project-hooks"))
	}
	return warnings
}
