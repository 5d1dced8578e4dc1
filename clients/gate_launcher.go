package clients

import (
	"path/filepath"
	"slices"
	"strings"

	"ccp/pkg/home/program"
	"ccp/pkg/mcp/mcpconn"
)

// The gate's launcher is a line of sh in the entry of a server that homes share. It starts the gate of
// whichever home runs the agent. It takes the CCP_HOME that the hook's folder names for HOME, or else
// the one in a usual place. Unlike the hook's, it is in no file: an admin's entry or a plugin
// needs none. Its arguments are "gate", as $0, and those of 'ccp gate'.
const (
	gateLauncherEnd = `; do [ -r "$f" ] && { read -r u; read -r m; read -r h; } <"$f" && [ "$u" -ef ~ ] && ` +
		`[ -x "$h/bin/ccp" ] && break; h=/dev/null; done; ` +
		`for h in "$h" ~/.config/ccp ~/"Library/Application Support/ccp"; do ` +
		`[ -x "$h/bin/ccp" ] && exec "$h/bin/ccp" gate --home "$h" "$@"; done; ` +
		`echo "ccp is not set up for this user. In a terminal, run: ccp enroll, or: ccp doctor --fix" >&2; exit 1`

	launcherWords = 3 // /bin/sh -c SCRIPT
)

func (a Agent) gateLauncher() []string {
	folders := a.Spec().Hook.FoldersForGate
	if folders == nil {
		folder := QuoteWord(a.HookDir())
		user, _ := a.Env.Home()
		if below, ok := strings.CutPrefix(a.HookDir(), user+"/"); ok && user != "" {
			folder = "~/" + QuoteWord(below)
		}
		folders = []string{folder}
	}
	const files = "/" + homesName + "/*"
	return []string{"/bin/sh", "-c", "for f in " + strings.Join(folders, files+" ") + files + gateLauncherEnd}
}

// hasGateLauncher reports whether s looks like an entry from [Agent.ForAnyHome], of any agent.
func (s Server) hasGateLauncher() bool {
	return len(s.Command) > launcherWords && strings.HasSuffix(s.Command[launcherWords-1], gateLauncherEnd)
}

// canLaunch is false where there is no sh or no hook's folder, and for an entry whose own
// variables would change what the launcher does.
func (a Agent) canLaunch(s Server) bool {
	steering := append([]string{"HOME", "BASH*", "SHELLOPTS", "PS4"}, a.Spec().Vars...)
	for name := range s.Env {
		if matchesAny(steering, name) {
			return false
		}
	}
	return a.Env.OS != "windows" && a.HookDir() != ""
}

// ForAnyHome turns an entry that names one home's gate into one with the launcher, where that can work.
func (a Agent) ForAnyHome(s Server, needs string) Server {
	if g, gated := s.Gate(); gated && a.canLaunch(s) {
		g.Home, g.Needs = "", needs
		s.Command = append(a.gateLauncher(), g.Server("").Command[1:]...)
	}
	return s
}

// Launched is the inverse of [Agent.ForAnyHome]: it returns the entry as the launcher would start it for
// this user, though the program may be missing. Any entry without exactly this agent's launcher stays as it is.
func (a Agent) Launched(s Server) Server {
	if !s.hasGateLauncher() || !a.canLaunch(s) || !slices.Equal(s.Command[:launcherWords], a.gateLauncher()) {
		return s
	}
	homes := a.gateHomes()
	ccpHome := homes[max(slices.IndexFunc(homes, a.hasCopyIn), 0)]
	s.Command = append([]string{program.Path(ccpHome, a.Env.OS), "gate", "--home", ccpHome},
		s.Command[launcherWords+1:]...)
	return s
}

// GateIn returns the arguments of the config's entry of that name, if it is written as a gate.
func (a Agent) GateIn(name string) GateArgs {
	d := a.Spec().Dialect
	s := d.Read(name, Map(a.ConfigLayer().Get(d.At(name)...)))
	launcher := Server{Target: mcpconn.Target{Command: a.gateLauncher()}}
	if len(s.Command) > launcherWords && slices.Equal(s.Command[:launcherWords], d.spelt(launcher).Command) {
		copy(s.Command, launcher.Command)
	}
	gate, _ := s.Gate()
	return gate
}

// GateFinds reports whether the launcher leads to a CCP_HOME, once that has its copy of ccp.
func (a Agent) GateFinds(ccpHome string) bool {
	homes := a.gateHomes()
	i := slices.IndexFunc(homes, func(dir string) bool { return dir == ccpHome || a.hasCopyIn(dir) })
	return i >= 0 && homes[i] == ccpHome
}

// gateHomes lists where the launcher looks, in its order.
func (a Agent) gateHomes() (dirs []string) {
	user, _ := a.Env.Home() // Without one, the launcher finds nothing either.
	for _, home := range a.Homes() {
		if program.SameFile(home.User, user) {
			dirs = append(dirs, home.CCPHome)
		}
	}
	return append(dirs, filepath.Join(user, ".config/ccp"), filepath.Join(user, "Library/Application Support/ccp"))
}

func (a Agent) hasCopyIn(ccpHome string) bool {
	return program.Stat(program.Path(ccpHome, a.Env.OS)).Mode&0o111 != 0
}

// withGateArgs returns a gated entry with other arguments, and started in the same way.
func (s Server) withGateArgs(g GateArgs) Server {
	s.Command = slices.Concat(s.Command[:s.gateStart()], g.Server("").Command[1:])
	return s
}

// GateMark returns the text by which ccp knows a gated entry as its own: the launcher, or the program.
func (a Agent) GateMark(s Server) string { return a.Spec().Dialect.spelt(s).Command[s.gateStart()-1] }

// gateStart counts the words before "gate".
func (s Server) gateStart() int {
	if s.hasGateLauncher() {
		return launcherWords
	}
	return 1
}
