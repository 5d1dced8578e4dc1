package clients

import (
	"path/filepath"
	"time"

	"ccp/pkg/plan"
	"ccp/pkg/policy"
)

// HookTimeout is how long agents are told to wait for ccp, which gives up first.
const HookTimeout = 14 * time.Second

// Hooks is how an agent runs a program before each tool call.
type Hooks interface {
	// HookItems returns what registers h and records the user's consent to it. Where
	// the admin directory registers ccp already it registers nothing, since the
	// hook would run twice. The items are in an order that is safe to write them in.
	HookItems(a Agent, h Hook) ([]plan.Item, error)
	// HookFaults says, from the agent's files alone, why it would not run h.
	HookFaults(a Agent, h Hook) []HookFault
	// AdminEntry returns a file for the admin directory that registers h for every
	// user, or false if the agent has no such directory.
	AdminEntry(a Agent, h Hook) (plan.Item, bool)
	// ReadEvent returns the calls that the agent will make if its hook allows an event.
	// The one that the event names comes first.
	ReadEvent(a Agent, event []byte) ([]policy.Call, error)
	// Deny returns the answer that blocks the call and shows the model why.
	Deny(reason string) Answer
}

// A Hook is the program that agents run.
type Hook struct {
	Program string
	Home    string // CCP_HOME; "" for each user's default
	// AdminUnconfirmed says that the agent has not confirmed that it runs an admin's entry, so
	// the user's own stays.
	AdminUnconfirmed bool
	// RequireEnrolment makes the hook deny the calls of a user who has no bundle. It is for an admin's entry.
	RequireEnrolment bool
}

// A StrayFinder is an agent whose hooks are commands in a list that the user also edits.
type StrayFinder interface {
	// StrayItems returns the entries in the user's files for which [Hook.IsStrayLine] holds, and
	// the consent to them, as they are now. A plan that has their records removes them.
	StrayItems(a Agent, h Hook) []plan.Item
}

// A SessionWatcher is an agent whose open sessions would lose the hook if its entry moved.
type SessionWatcher interface {
	// MoveWaits reports whether an entry stays where it is only because a session is open.
	MoveWaits(a Agent, h Hook) bool
}

// HookSlot returns a slot of the hook's in one of the agent's files.
func (a Agent) HookSlot(file plan.File, at ...string) plan.Slot {
	return plan.Slot{Owner: plan.Hook, Client: a.ID(), Home: a.Dir, File: file, At: at, Name: "hook"}
}

// SkillSuffix ends the folder of a skill whose name the hook's folder has taken.
const SkillSuffix = ".skill"

// SkillDir returns the folder from which the agent loads a skill.
func (a Agent) SkillDir(name string) string {
	dir := filepath.Join(a.Skills, name)
	if dir == a.HookDir() {
		return dir + SkillSuffix
	}
	return dir
}
