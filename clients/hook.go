package clients

import (
	"path/filepath"
	"strings"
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
	// hook would run twice.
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
}

// Argv returns the hook's command for an agent.
func (h Hook) Argv(a Agent) []string {
	argv := []string{h.Program, "hook", a.ID()}
	if h.Home != "" {
		argv = append(argv, "--home", h.Home)
	}
	return argv
}

// Line returns Argv as a shell reads it. Agents tie consent to this text, so it
// must stay the same from release to release.
func (h Hook) Line(a Agent) string {
	words := h.Argv(a)
	for i, word := range words {
		if a.Env.OS == "windows" {
			word = filepath.ToSlash(word)
		}
		words[i] = QuoteWord(word)
	}
	return strings.Join(words, " ")
}

// QuoteWord quotes a word for a POSIX shell, if it needs it.
func QuoteWord(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:"
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// guard blocks the call when ccp is missing or killed, in an agent that would
// otherwise allow it. Like the rest of the line, its text must not change.
const guard = ` || { echo "ccp's hook could not run. ` +
	`Run 'ccp pull' or 'ccp doctor --fix' in a terminal." >&2; exit 2; }`

// GuardedLine is Line for an agent that runs it in a shell.
func (h Hook) GuardedLine(a Agent) string {
	if a.Env.OS == "windows" {
		return h.Line(a)
	}
	return h.Line(a) + guard
}

// IsAdminLine reports whether an admin's entry runs some installed ccp as the
// agent's hook, on h's state.
func (h Hook) IsAdminLine(a Agent, line string) bool {
	line = strings.TrimSuffix(line, guard)
	program, _, _ := strings.Cut(line, " hook "+a.ID())
	program = strings.Trim(program, "'")
	own, _ := a.Env.CCPHome()
	return strings.TrimSuffix(filepath.Base(program), ".exe") == "ccp" && Exists(program) &&
		(line == Hook{program, h.Home}.Line(a) || own == h.Home && line == Hook{program, ""}.Line(a))
}

// HookSlot returns a slot of the hook's in one of the agent's files.
func (a Agent) HookSlot(file plan.File, at ...string) plan.Slot {
	return plan.Slot{Owner: plan.Hook, Client: a.ID(), Home: a.Dir, File: file, At: at}
}

// SkillDir returns the folder from which the agent loads a skill.
func (a Agent) SkillDir(name string) string { return filepath.Join(a.Skills, name) }
