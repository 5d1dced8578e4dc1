package rollout

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"ccp/clients"
	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
)

const (
	jobsFormat = 1
	jobLife    = 7 * 24 * time.Hour // GitHub ends any job after 5 days
)

// A jobPull is what a CI job's first pull found in one agent.
type jobPull struct {
	Time time.Time `json:"time"` // when it ended
	// From is the time from which the agent's sessions are known to be this job's.
	From         time.Time `json:"from"`
	InForce      time.Time `json:"in_force"`                // since when its bundle had been in force
	ProjectHooks []string  `json:"project_hooks,omitempty"` // which may be gone by the job's end
}

func (m Machine) jobsPath(agent clients.Agent) string     { return m.answerPath(agent, "-jobs") }
func (m Machine) hookLostPath(agent clients.Agent) string { return m.answerPath(agent, "-hook-lost") }

// jobPulls returns the first pull of each recent job in an agent.
func (m Machine) jobPulls(agent clients.Agent) map[string]jobPull {
	var pulls map[string]jobPull
	if safefile.LoadState(m.jobsPath(agent), jobsFormat, &pulls) != nil || pulls == nil {
		return map[string]jobPull{}
	}
	return pulls
}

// BeginJobPull looks at the agents before a job's pull changes them. Call its result once they have the
// bundle. Where no variable names the job, each pull starts one. The caller holds the lock.
func (m Machine) BeginJobPull(job string, agents []clients.Agent) (done func(id frost.Digest)) {
	hadHook := make([]bool, len(agents))
	for i, agent := range agents {
		hadHook[i] = safefile.Exists(agent.HookDir())
	}
	return func(id frost.Digest) {
		now := time.Now()
		for i, agent := range agents {
			pulls := m.jobPulls(agent)
			if _, pulled := pulls[job]; pulled && job != "" {
				continue
			}
			p := jobPull{now, now, m.InForceSince(agents[i:i+1], id, now), agent.ProjectHooks(m.Env.Dir)}
			// The records in a cached or shared folder are other jobs'. A folder that never had the hook is
			// taken for this job's, back to its checkout.
			if head, err := os.Stat(filepath.Join(m.checkout(), ".git", "HEAD")); err == nil && !hadHook[i] {
				p.From = slices.MinFunc([]time.Time{head.ModTime(), now}, time.Time.Compare)
			}
			maps.DeleteFunc(pulls, func(_ string, old jobPull) bool { return now.Sub(old.Time) > jobLife })
			pulls[job] = p
			_ = safefile.SaveState(m.jobsPath(agent), jobsFormat, pulls) // as if the job had not pulled
		}
	}
}

// checkout returns the root of the working directory's work tree.
func (m Machine) checkout() string {
	dirs := clients.ProjectDirs(m.Env.Dir)
	return dirs[len(dirs)-1]
}

// noteHookLost tells the jobs that use an agent that it was found without the hook.
func (m Machine) noteHookLost(agent clients.Agent) {
	if safefile.Exists(m.jobsPath(agent)) {
		_ = safefile.SaveState(m.hookLostPath(agent), jobsFormat, time.Now()) // its records may still show it
	}
}

// A JobReview says what may have got past the hook in a CI job.
type JobReview struct {
	HookLost     []clients.Agent // those that were found without the hook after the job's first pull
	Unhooked     int64           // commands that ran in a session which the hook had not seen
	Records      []string        // of those sessions
	ProjectHooks []string        // files
	// UpdatedFrom is set if the bundle was updated during the job, and has had no other break.
	// It is the time since which the job's first bundle had been in force.
	UpdatedFrom time.Time
}

// ReviewJob reads what ccp and the agents have recorded since a job's first pull.
func (m Machine) ReviewJob(job string, agents []clients.Agent) JobReview {
	var r JobReview
	onlyUpdated := true
	for _, agent := range agents {
		dirs := []string{m.Env.Dir}
		p, pulled := m.jobPulls(agent)[job]
		onlyUpdated = onlyUpdated && pulled && m.onlyUpdatedSince(p.Time)
		if p.InForce.After(r.UpdatedFrom) {
			r.UpdatedFrom = p.InForce
		}
		if pulled {
			dirs = append(dirs, r.addSessions(m.jobSessions(agent, p.From))...)
			var lost time.Time
			if safefile.LoadState(m.hookLostPath(agent), jobsFormat, &lost) == nil && lost.After(p.Time) {
				r.HookLost = append(r.HookLost, agent)
			}
		}
		r.ProjectHooks = append(r.ProjectHooks, p.ProjectHooks...)
		for _, dir := range slices.Compact(slices.Sorted(slices.Values(dirs))) {
			r.ProjectHooks = append(r.ProjectHooks, agent.ProjectHooks(dir)...)
		}
	}
	r.ProjectHooks = slices.Compact(slices.Sorted(slices.Values(r.ProjectHooks)))
	if !onlyUpdated {
		r.UpdatedFrom = time.Time{}
	}
	return r
}

// addSessions returns the folders in which the sessions started.
func (r *JobReview) addSessions(sessions []jobSession) (dirs []string) {
	for _, s := range sessions {
		dirs = append(dirs, s.dir)
		if s.unhooked > 0 {
			r.Unhooked, r.Records = r.Unhooked+s.unhooked, append(r.Records, s.record)
		}
	}
	return dirs
}
