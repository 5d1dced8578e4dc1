package govern

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
)

// An Expectation is what a gate wants of a receipt. Its zero value wants nothing.
type Expectation struct {
	Subjects      map[string]string
	Require       []string // see [Requirements]
	Name, Channel string
	// Clients must have been graded. With any, other agents may have been left out.
	Clients   []string
	InForceBy frost.Time
}

// Requirements are the values of --require.
var Requirements = []string{"compliant", "calls", "no-project-hooks", "latest", "asked"}

// A Mismatch is one way in which a receipt is not what was expected.
type Mismatch struct {
	Check   string `json:"check"` // a requirement, or the name of a flag
	Problem string `json:"problem"`
}

// IsZero reports whether e wants nothing.
func (e Expectation) IsZero() bool {
	return len(e.Subjects)+len(e.Require)+len(e.Clients) == 0 && e.Name+e.Channel == "" && e.InForceBy == 0
}

// Check refuses a requirement that does not exist, which would otherwise pass any receipt.
func (e Expectation) Check() error {
	for _, name := range e.Require {
		if !slices.Contains(Requirements, name) {
			return fault.Usage.Errorf("--require: there is no requirement %.40q", name).
				Hint("use any of: %s", strings.Join(Requirements, ", "))
		}
	}
	return nil
}

// Mismatches returns every way in which a verified receipt differs from e.
func (e Expectation) Mismatches(r frost.Receipt) []Mismatch {
	list := []Mismatch{}
	add := func(check, format string, args ...any) {
		list = append(list, Mismatch{check, fmt.Sprintf(format, args...)})
	}
	for _, key := range slices.Sorted(maps.Keys(e.Subjects)) {
		if got, has := r.Subjects[key]; !has {
			add("subject", "it has no subject %s, which should be %q", key, e.Subjects[key])
		} else if got != e.Subjects[key] {
			add("subject", "%s is %q, not %q", key, got, e.Subjects[key])
		}
	}
	if e.Name != "" && !strings.EqualFold(r.Name, e.Name) {
		add("name", "it is from %s, not %s", r.Name, e.Name)
	}
	if e.Channel != "" && r.Channel != e.Channel {
		add("channel", "its bundle is of channel %s, not %s", r.Channel, e.Channel)
	}
	for _, id := range e.Clients {
		if !slices.Contains(r.Places, frost.Place(id)) {
			add("client", "it does not grade %s", id)
		}
	}
	if e.InForceBy != 0 && r.InForceSince == 0 {
		add("in-force-by", "it does not say since when the bundle was in force")
	} else if e.InForceBy != 0 && r.InForceSince > e.InForceBy {
		add("in-force-by", "the bundle came into force at %s, not by %s", r.InForceSince, e.InForceBy)
	}
	for _, name := range Requirements {
		if problem := e.unmet(name, r); problem != "" && slices.Contains(e.Require, name) {
			add(name, "%s", problem)
		}
	}
	return list
}

// CallsWarning says why a receipt that counts calls would fail --require calls, or is "".
func CallsWarning(r frost.Receipt) string {
	if problem := callsProblem(r); len(r.Calls) > 0 && problem != "" {
		return problem + "; to fail such a receipt, use --require compliant,calls"
	}
	return ""
}

// unmet says why r does not meet a requirement, or is "".
func (e Expectation) unmet(requirement string, r frost.Receipt) string {
	switch requirement {
	case "compliant":
		return cmp.Or(verdictProblem(r), e.coverageProblem(r))
	case "calls":
		return callsProblem(r)
	case "no-project-hooks":
		if _, says := r.Calls[frost.CallsProjectHooks]; !says {
			return "it does not rule out a project's hooks: it counts no call of a job's agent, or is from an older ccp"
		}
		return projectHooksProblem(r.Work)
	case "latest":
		if r.BundleVersion == 0 {
			return "it names no published bundle"
		} else if r.BundleVersion < r.LatestVersion {
			return fmt.Sprintf("it is by version %d, and version %d was out", r.BundleVersion, r.LatestVersion)
		}
		return updateNote(r.Work)
	case "asked":
		if i := slices.IndexFunc(r.Agents, func(a frost.AgentRecord) bool { return !a.Asked }); i >= 0 {
			return r.Agents[i].Name() + ": " + r.Agents[i].Basis()
		} else if len(r.Agents) == 0 {
			return "it names no agent that was asked"
		}
	}
	return ""
}

func verdictProblem(r frost.Receipt) string {
	switch {
	case r.Uninstalled:
		return "it reports that ccp was uninstalled"
	case r.Verdict != frost.Compliant:
		return fmt.Sprintf("the verdict is %s, not compliant", r.Verdict)
	}
	return ""
}

// coverageProblem says which agents a receipt may have left out, unless e names those that matter.
func (e Expectation) coverageProblem(r frost.Receipt) string {
	switch {
	case len(e.Clients) > 0:
		return ""
	case len(r.LeftOut) > 0:
		return fmt.Sprintf("it is partial: the machine has %s, which it does not grade (attest to every agent, "+
			"or name those that matter with --client)", strings.Join(r.LeftOut, " and "))
	case r.Format < frost.EvidenceFormat && r.Partial, r.Format < frost.CoverageFormat && len(r.Places) == 1:
		return "it is partial, and from an older ccp that does not say which agents it left out " +
			"(name those that matter with --client)"
	}
	return ""
}

func callsProblem(r frost.Receipt) string {
	if len(r.Calls) == 0 {
		return "it counts no calls: it is from outside a job, or from an older ccp"
	}
	return strings.Join(callProblems(r.Work), "; ")
}

// JobNotes says all that a gate may hold against a job's calls.
func JobNotes(w frost.Work) []string {
	if len(w.Calls) == 0 {
		return nil
	}
	notes := append(callProblems(w), updateNote(w), projectHooksProblem(w))
	return slices.DeleteFunc(notes, func(note string) bool { return note == "" })
}

func callProblems(w frost.Work) (problems []string) {
	if n := w.EarlierCalls - w.Calls[frost.CallsEarlierVersion]; n > 0 {
		problems = append(problems,
			fmt.Sprintf("the job made %s before this bundle was in force without a break", ui.Count(int(n), "call")))
	}
	if n := w.Calls[frost.CallsUnhooked]; n > 0 {
		problems = append(problems, fmt.Sprintf("an agent ran %s without the hook", ui.Count(int(n), "command")))
	}
	if w.Calls[frost.CallsHookLost] > 0 {
		problems = append(problems, "an agent lost the hook after the job's first pull")
	}
	if w.CallCount()+w.EarlierCalls == 0 {
		problems = append(problems,
			"the hook decided no call in this job: either no agent used a tool, or one ran without the hook")
	}
	return problems
}

func updateNote(w frost.Work) string {
	if n := w.Calls[frost.CallsEarlierVersion]; n > 0 {
		return fmt.Sprintf("an earlier version decided %s, before an update during the job", ui.Count(int(n), "call"))
	}
	return ""
}

func projectHooksProblem(w frost.Work) string {
	if n := w.Calls[frost.CallsProjectHooks]; n > 0 {
		return fmt.Sprintf("the project has hooks, in %s, that can change a call after ccp has allowed it",
			ui.Count(int(n), "file"))
	}
	return ""
}
