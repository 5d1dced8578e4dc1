package rollout

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
)

const versionFormat = 1

// Inventory lists the machine's agents, given those that a has observed. It also returns the ids of those
// that ccp can govern and a says nothing of. Their programs are not started.
func (m Machine) Inventory(
	ctx context.Context, observed []clients.Agent, a *frost.Attestation,
) (list []frost.InventoryAgent, leftOut []string) {
	var agents []clients.Agent
	var mayStart []bool
	add := func(agent clients.Agent, governed, start bool) (isNew bool) {
		isNew = !slices.ContainsFunc(list, func(o frost.InventoryAgent) bool { return o.ID == agent.ID() })
		if isNew {
			list = append(list, frost.InventoryAgent{ID: agent.ID(), Governed: governed})
			agents, mayStart = append(agents, agent), append(mayStart, start)
		}
		return isNew
	}
	for i, record := range a.Agents {
		lacksHook := slices.ContainsFunc(a.Notes, func(f frost.Finding) bool {
			return f.Place.Agent() == record.ID && isHookFinding(f)
		})
		add(observed[i], !lacksHook, record.Asked || record.Reason == frost.Unsupported)
	}
	if a.Partial || len(a.Agents) == 0 {
		for _, agent := range all.Detected(m.Env, "") {
			if add(agent, false, false) {
				mayHaveHook := !a.BundleID.IsZero() && (safefile.Exists(agent.Dir) || safefile.Exists(agent.Admin))
				list[len(list)-1].Governed = mayHaveHook && len(m.HookFaults(agent)) == 0
				leftOut = append(leftOut, agent.ID())
			}
		}
	}
	var wg sync.WaitGroup
	for i, agent := range agents {
		wg.Go(func() { list[i].Version = m.version(ctx, agent, mayStart[i]) })
	}
	wg.Wait()
	for _, id := range all.Ungovernable(m.Env) {
		list = append(list, frost.InventoryAgent{ID: id, SeenOnly: true})
	}
	slices.SortFunc(list, func(x, y frost.InventoryAgent) int { return strings.Compare(x.ID, y.ID) })
	return list, leftOut
}

// A knownVersion is what an agent's program said, or failed to say.
type knownVersion struct {
	Program string    `json:"program"`
	Time    time.Time `json:"time"`
	Version string    `json:"version"`
}

// version returns an agent's version, or "". Its program is asked again when it has changed, and after
// [answerLife], since a version manager's launcher never changes.
func (m Machine) version(ctx context.Context, agent clients.Agent, mayStart bool) string {
	path := m.answerPath(agent, "-version")
	var known knownVersion
	loadErr := safefile.LoadState(path, versionFormat, &known)
	if loadErr != nil && !mayStart {
		return ""
	}
	stamp := programStamp(agent)
	if stamp == "" { // It is not on PATH.
		return ""
	}
	if loadErr != nil || known.Program != stamp {
		known = knownVersion{}
	}
	if mayStart && time.Since(known.Time).Abs() >= answerLife {
		asking, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		version, _ := (&clients.Runner{Agent: agent}).Version(asking)
		known = knownVersion{stamp, time.Now(), version}
		if ctx.Err() == nil {
			_ = safefile.SaveState(path, versionFormat, known) // at worst the agent is asked again
		}
	}
	return frost.VersionWord(known.Version)
}
