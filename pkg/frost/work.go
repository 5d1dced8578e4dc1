package frost

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// Limits of the subjects.
const (
	MaxSubjects     = 32
	MaxSubjectBytes = 512 // of a value
	maxActions      = 16
)

// The keys of [Work.Calls] that are not actions. Only a job that attests an agent has them.
const (
	// CallsEarlierVersion counts those of EarlierCalls that a version decided which was updated in mid-job.
	CallsEarlierVersion = "earlier_version"
	// CallsHookLost counts the agents that were found without the hook after the job's first pull.
	CallsHookLost = "hook_lost"
	// CallsProjectHooks counts the files in which the project has hooks that can change a call.
	CallsProjectHooks = "project_hooks"
	// CallsUnhooked counts the commands that the agents recorded, and that no hook saw.
	CallsUnhooked = "unhooked"
)

// Work is a host's own word on what it did, and under which rules. Its receipt repeats it.
type Work struct {
	// Subjects say what the work was about, such as a commit.
	Subjects map[string]string `json:"subjects,omitempty"`
	// InForceSince is the start of the unbroken time for which the bundle has been in force in the
	// places attested. A receipt has it only with the verdict [Compliant].
	InForceSince Time `json:"in_force_since,omitzero"`
	// Calls counts, by action, what the hook decided in this job from InForceSince on.
	// It is absent outside a job.
	Calls map[string]int64 `json:"calls,omitempty"`
	// EarlierCalls counts what it decided in this job before then.
	EarlierCalls int64 `json:"earlier_calls,omitempty"`
	// LeftOut names the agents that the host has, that ccp can govern, and that it did not attest.
	LeftOut []string `json:"left_out,omitempty"`
}

// Given returns w as a receipt with this verdict has it.
func (w Work) Given(verdict Verdict) Work {
	if verdict != Compliant {
		w.InForceSince = 0
	}
	return w
}

// Actions returns those of Calls that count an action.
func (w Work) Actions() map[string]int64 {
	actions := maps.Clone(w.Calls)
	for _, key := range []string{CallsEarlierVersion, CallsHookLost, CallsProjectHooks, CallsUnhooked} {
		delete(actions, key)
	}
	return actions
}

// CallCount returns the sum of [Work.Actions].
func (w Work) CallCount() (n int64) {
	for _, count := range w.Actions() {
		n += count
	}
	return n
}

// CheckSubject checks one subject. Its error does not quote the value.
func CheckSubject(key, value string) error {
	switch {
	case !isName(key, 64, "_-."):
		return fmt.Errorf(`the key %.70q is not 1 to 64 lower-case letters, digits or any of "_-.", `+
			"starting with a letter or digit", key)
	case strings.TrimSpace(value) == "":
		return fmt.Errorf("the value of %s is empty", key)
	case len(value) > MaxSubjectBytes:
		return fmt.Errorf("the value of %s has %d bytes, and the limit is %d", key, len(value), MaxSubjectBytes)
	case !fits(value, MaxSubjectBytes) || strings.ContainsFunc(value, unicode.IsControl):
		return fmt.Errorf("the value of %s is not one line of UTF-8 text", key)
	}
	return nil
}

func (w Work) checkWork(what string) error {
	if len(w.Subjects) > MaxSubjects || len(w.Calls) > maxActions || len(w.LeftOut) > maxInventoryAgents {
		return invalid(what, "it has more than %d subjects, %d actions or %d agents left out", MaxSubjects,
			maxActions, maxInventoryAgents)
	}
	for key, value := range w.Subjects {
		if err := CheckSubject(key, value); err != nil {
			return invalid(what, "among its subjects, %w", err)
		}
	}
	isCount := func(n int64) bool { return n >= 0 && n <= maxCount }
	sound := w.InForceSince >= 0 && isCount(w.EarlierCalls) &&
		!slices.ContainsFunc(w.LeftOut, func(id string) bool { return !Place(id).valid() })
	for action, n := range w.Calls {
		sound = sound && isWord(action, 32, "_") && isCount(n)
	}
	if !sound {
		return invalid(what, "its calls, its time in force or its agents left out are malformed")
	}
	return nil
}

func (w Work) workFields() canon {
	var subjects, calls, leftOut canon
	for _, key := range slices.Sorted(maps.Keys(w.Subjects)) {
		subjects = subjects.str(key).str(w.Subjects[key])
	}
	for _, action := range slices.Sorted(maps.Keys(w.Calls)) {
		calls = calls.str(action).int(w.Calls[action])
	}
	for _, id := range w.LeftOut {
		leftOut = leftOut.str(id)
	}
	return canon{}.field("calls", calls).number("earlier_calls", w.EarlierCalls).
		number("in_force_since", int64(w.InForceSince)).field("left_out", leftOut).field("subjects", subjects)
}

func (c canon) number(name string, n int64) canon {
	if n == 0 {
		return c
	}
	return c.field(name, canon{}.int(n))
}

// hookRepairs lists the positions of the repairs that have [Repair.Hook].
func hookRepairs(history []Repair) (c canon) {
	for i, r := range history {
		if r.Hook {
			c = c.count(i)
		}
	}
	return c
}
