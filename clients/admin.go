package clients

import (
	"path/filepath"
	"strings"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/home/program"
	"ccp/pkg/plan"
)

// An AdminLister is an agent whose hooks an admin can set for every user.
type AdminLister interface {
	// AdminCommands returns the commands that the admin's files run before a tool call.
	AdminCommands(a Agent) []AdminCommand
}

// An AdminCommand is a hook's command in one of an admin's files.
type AdminCommand struct{ File, Line string }

// RequireEnrolmentFlag is [Hook.RequireEnrolment] on a command line.
const RequireEnrolmentFlag = "--require-enrolment"

// An AdminHook is an admin's entry for ccp.
type AdminHook struct {
	AdminCommand
	Hook
}

// AdminHooks returns the entries for ccp in the admin's files.
func (a Agent) AdminHooks() (hooks []AdminHook) {
	lister, ok := a.Client.(AdminLister)
	if !ok {
		return nil
	}
	for _, command := range lister.AdminCommands(a) {
		if named, ok := namedIn(a, command.Line); ok {
			hooks = append(hooks, AdminHook{command, named})
		}
	}
	return hooks
}

// keepUserEntry names the file that an admin puts in an agent's admin folder before withdrawing their entry.
const keepUserEntry = "ccp-keep-user-entry"

// AdminKeepsUserEntry reports whether the admin wants the user's own entry beside theirs.
func (a Agent) AdminKeepsUserEntry() bool {
	return a.Admin != "" && safefile.Exists(filepath.Join(a.Admin, keepUserEntry))
}

// AdminFaults reports the admin's entries for ccp whose program cannot answer, and so blocks every call.
func (a Agent) AdminFaults() []HookFault {
	var faults []HookFault
	for _, h := range a.AdminHooks() {
		if program.Serves(h.Program, strings.Contains(h.AdminCommand.Line, program.OffsetFlag)) {
			continue
		}
		faults = append(faults, HookFault{
			Code: HookProgram, File: h.File,
			Detail: "the program that the admin's entry runs is missing, damaged or too old",
			Fix:    fault.Manual("ask your admin to install the current ccp as %s", h.Program),
		})
	}
	return faults
}

// HomeItems returns the hook's folder with only the file that names h's CCP_HOME, which is
// all that an admin's entry needs.
func (h Hook) HomeItems(a Agent) []plan.Item {
	name, text := h.homeFile(a)
	return folderItems(a, map[string]string{name: text})
}

// GoverningHome returns the CCP_HOME for an entry that names none, as an admin's does. It looks where
// the launcher does, since an agent's variables may differ from those that ccp was enrolled with.
// CCP_HOME itself comes first only if the hook was set up there.
func (a Agent) GoverningHome() (string, error) {
	given, err := a.Env.CCPHome()
	if a.Env.Get("CCP_HOME") != "" && safefile.Exists(program.StampPath(given)) {
		return given, nil
	}
	own := Hook{}.ownHome(a)
	if registered := (Hook{}).RegisteredHome(a); hasPrograms(registered) {
		return registered, nil
	} else if registered != "" {
		return "", fault.Failed.Errorf("ccp's files in %s are gone", registered).
			Hint("in a terminal, run 'ccp doctor --fix'")
	}
	usual, _ := a.WithoutHomeVariables().Env.CCPHome()
	var renamed, sameMachine []string
	for _, home := range a.Homes() {
		if below, ok := strings.CutPrefix(home.CCPHome, home.User); ok {
			renamed = append(renamed, own.User+below)
		}
		if home.Machine == own.Machine {
			sameMachine = append(sameMachine, home.CCPHome)
		}
	}
	for _, dir := range append(append(renamed, given, usual), sameMachine...) {
		if dir != "" && safefile.Exists(program.StampPath(dir)) {
			return dir, nil
		}
	}
	return given, err
}

// WithoutHomeVariables returns the agent as it is when started with no variable that moves CCP_HOME.
func (a Agent) WithoutHomeVariables() Agent {
	a.Env = a.Env.Without("CCP_HOME").Without("XDG_CONFIG_HOME")
	return a
}
