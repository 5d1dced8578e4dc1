package clients

import (
	"path/filepath"
	"strings"

	"ccp/pkg/home/program"
)

// A HookStyle is how an agent starts its hook.
type HookStyle struct {
	Folder        string // ccp's folder, relative to the agent's, with slashes
	FolderInShell string // how sh finds that folder with the variables that the hook is given
	PluginVar     string // is set for the entry in ccp's plugin, and not for one in the agent's settings
	// FoldersForGate are the places, as words of sh, in which a stdio server looks for that folder. They have
	// no ${VAR}, which agents fill in. They are nil if no variable that moves the folder reaches a server.
	FoldersForGate []string
	Runner         HookRunner
}

// A HookRunner is what reads a registered command.
type HookRunner int

// The runners.
const (
	NoShell    HookRunner = iota // the agent splits the command into words
	UsersShell                   // any login shell; PowerShell on Windows
	ShOrArgs                     // sh; on Windows, the agent takes a program and its arguments
)

// HookAdvice is the reason for blocking a call when ccp gives no answer.
const HookAdvice = "The ccp hook could not run. In a terminal, run: ccp pull, or: ccp doctor --fix"

// Agents tie consent to the text of a command, so these stay the same from release to release.
// They hold no single quote, which shells escape in different ways.
const (
	blockInSh  = `echo "` + HookAdvice + `" >&2; exit 2`
	launchInSh = `[ -r "$1/` + launcherName + `" ] && command . "$1/` + launcherName + `"; `
	adminStart = `/bin/sh -c '"$0" "$@" ` + program.OffsetFlag + `; case $? in 70) exit 0;; 72) exit 2;; esac; ` +
		blockInSh + `' `
	powerShellEnd = " " + program.OffsetFlag + `; if ($LASTEXITCODE -eq 70) { exit 0 }; ` +
		`[Console]::Error.WriteLine('` + HookAdvice + `'); exit 2`

	// directEnd follows the program's own command line in the entries of earlier releases.
	directEnd = ` || { echo "ccp's hook could not run. ` +
		`Run 'ccp pull' or 'ccp doctor --fix' in a terminal." >&2; exit 2; }`
)

// Argv returns the program's own command line for an agent.
func (h Hook) Argv(a Agent) []string {
	argv := []string{h.Program, "hook", a.ID()}
	if h.Home != "" {
		argv = append(argv, "--home", h.Home)
	}
	if h.RequireEnrolment {
		argv = append(argv, RequireEnrolmentFlag)
	}
	return argv
}

// Line returns Argv as sh reads it.
func (h Hook) Line(a Agent) string { return joinWords(a, h.Argv(a), QuoteWord) }

func joinWords(a Agent, words []string, quote func(string) string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if a.Env.OS == "windows" {
			word = strings.ReplaceAll(word, `\`, "/")
		}
		quoted[i] = quote(word)
	}
	return strings.Join(quoted, " ")
}

func isPlain(word string) bool {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:"
	return word != "" && strings.Trim(word, plain) == ""
}

// QuoteWord quotes a word for a POSIX shell, if it needs it.
func QuoteWord(word string) string {
	if isPlain(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// quoteForPowerShell doubles the typographic quotes too, since they also end a string there.
func quoteForPowerShell(word string) string {
	if isPlain(word) {
		return word
	}
	return "'" + strings.NewReplacer("'", "''", "‘", "‘‘", "’", "’’", "‚", "‚‚", "‛", "‛‛").Replace(word) + "'"
}

// quoteWindowsWord needs no escapes, as no Windows path holds a double quote.
func quoteWindowsWord(word string) string {
	if isPlain(word) {
		return word
	}
	return `"` + word + `"`
}

// LauncherScript returns the sh commands that run the launcher, or else block the call.
func (a Agent) LauncherScript() string {
	return `set -- "` + a.Spec().Hook.FolderInShell + `" hook ` + a.ID() + "; " + launchInSh + blockInSh
}

// GuardedLine returns the command to register. It blocks the call if ccp does not answer.
// Where the agent takes a program and its arguments, it is [Hook.Line].
func (h Hook) GuardedLine(a Agent) string {
	switch runner, windows := a.Spec().Hook.Runner, a.Env.OS == "windows"; {
	case windows && runner == UsersShell:
		return "& " + joinWords(a, h.Argv(a), quoteForPowerShell) + powerShellEnd
	case windows && runner == NoShell:
		return joinWords(a, h.Argv(a), quoteWindowsWord)
	case windows:
		return h.Line(a)
	case !h.usesLauncher(a):
		return adminStart + h.Line(a)
	case runner == ShOrArgs:
		return a.LauncherScript()
	}
	return "/bin/sh -c " + QuoteWord(a.LauncherScript())
}

// IsLine reports whether a command is h's, as this release or an earlier one registers it.
func (h Hook) IsLine(a Agent, line string) bool {
	return line == h.GuardedLine(a) || strings.TrimSuffix(line, directEnd) == h.Line(a)
}

// namedIn returns the hook that a command names by its path, if ccp could have written the command.
func namedIn(a Agent, line string) (h Hook, ok bool) {
	words := strings.TrimPrefix(strings.TrimPrefix(line, adminStart), "& ")
	words = strings.TrimSuffix(strings.TrimSuffix(words, directEnd), powerShellEnd)
	path, rest, _ := strings.Cut(words, " hook "+a.ID())
	rest, required := strings.CutSuffix(rest, " "+RequireEnrolmentFlag)
	h = Hook{Program: unquote(path), Home: unquote(strings.TrimPrefix(rest, " --home ")), RequireEnrolment: required}
	if !h.IsLine(a, line) {
		return h, false
	}
	// Another program could have the same arguments, but not ccp's words around them.
	return h, words != line || strings.TrimSuffix(filepath.Base(h.Program), ".exe") == "ccp" ||
		program.IsAnyRelease(h.Program)
}

func unquote(word string) string {
	if len(word) < 2 || word[0] != '\'' && word[0] != '"' {
		return word
	}
	return strings.NewReplacer(`'\''`, "'", "''", "'", "‘‘", "‘", "’’", "’", "‚‚", "‚", "‛‛", "‛").
		Replace(word[1 : len(word)-1])
}

// IsAdminLine reports whether an admin's entry runs some installed ccp as the
// agent's hook, on h's state.
func (h Hook) IsAdminLine(a Agent, line string) bool {
	named, ok := namedIn(a, line)
	if named.Home == "" {
		named.Home, _ = a.Env.CCPHome()
	}
	return ok && !h.AdminUnconfirmed && filepath.Clean(named.Home) == filepath.Clean(h.Home) &&
		program.IsAnyRelease(named.Program)
}

// IsStrayLine reports whether a command in the user's own files runs h or the launcher in some
// way that h does not register, or is the entry of a ccp that is not on this machine.
func (h Hook) IsStrayLine(a Agent, line string) bool {
	if line == h.GuardedLine(a) || !strings.Contains(line, " hook "+a.ID()) {
		return false
	}
	if named, ok := namedIn(a, line); ok && named.Home != "" && program.Stat(named.Program).Size == 0 {
		return true
	}
	path := strings.Trim(joinWords(a, []string{h.Program}, QuoteWord), "'")
	return strings.Contains(line, path) || strings.Contains(line, `"$1/`+launcherName)
}
