package clients

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ccp/pkg/base/safefile"
	"ccp/pkg/home/program"
	"ccp/pkg/plan"
)

// The launcher is a script in the agent's folder that finds the CCP_HOME of whoever runs
// the agent. So what is registered is the same for every home, and homes can share the folder.
//
//go:embed launcher.sh
var launcherScript string

const (
	launcherName = "hook.sh"
	homesName    = "homes"
	// earlierLauncher is the SHA-256 of the launcher that the last release wrote. It counts until a pull replaces it.
	earlierLauncher = "4076de30c4db3a8e25e0296d9b08c784ec96fa7c8575788c5bd685645250e05b"
)

// HookDir returns the folder that ccp keeps in the agent's own, or "" if the agent needs none.
func (a Agent) HookDir() string {
	if a.Spec().Hook.Folder == "" {
		return ""
	}
	return filepath.Join(a.Dir, filepath.FromSlash(a.Spec().Hook.Folder))
}

// usesLauncher is false for an admin's entry, and on Windows, which has no sh.
func (h Hook) usesLauncher(a Agent) bool {
	return h.Home != "" && a.Env.OS != "windows" && a.HookDir() != ""
}

// A GovernedHome is one of the homes that use an agent's folder.
type GovernedHome struct {
	File    string
	User    string // its HOME
	Machine string
	CCPHome string
}

// Text returns what the home's file holds.
func (g GovernedHome) Text() string { return g.User + "\n" + g.Machine + "\n" + g.CCPHome + "\n" }

// String names the home for a person.
func (g GovernedHome) String() string { return g.User + " on " + g.Machine }

func (h Hook) ownHome(a Agent) GovernedHome {
	user, _ := a.Env.Home()     // the launcher copes without
	machine, _ := os.Hostname() // and without this
	name := fmt.Sprintf("%.8x", sha256.Sum256([]byte(machine+"\n"+user)))
	return GovernedHome{filepath.Join(a.HookDir(), homesName, name), user, machine, h.Home}
}

// Homes lists the homes that have registered in the agent's folder, in the launcher's order.
func (a Agent) Homes() []GovernedHome {
	if a.HookDir() == "" {
		return nil
	}
	var homes []GovernedHome
	dir := filepath.Join(a.HookDir(), homesName)
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		path := filepath.Join(dir, e.Name())
		data, _ := plan.ReadFile(path)
		lines := strings.Split(string(data), "\n")
		if len(lines) > 3 && lines[0]+lines[1] != "" && !strings.HasPrefix(e.Name(), ".") {
			homes = append(homes, GovernedHome{path, lines[0], lines[1], lines[2]})
		}
	}
	return homes
}

// OtherHomes is [Agent.Homes] without this one.
func (h Hook) OtherHomes(a Agent) []GovernedHome {
	own := h.ownHome(a)
	return slices.DeleteFunc(a.Homes(), func(other GovernedHome) bool { return other.File == own.File })
}

// RegisteredHome returns the CCP_HOME that the agent's folder names for this user, or "".
func (h Hook) RegisteredHome(a Agent) string {
	own, lost := h.ownHome(a), ""
	for _, home := range a.Homes() {
		switch {
		case home.User != own.User:
		case hasPrograms(home.CCPHome):
			return home.CCPHome
		case home.Machine == own.Machine:
			lost = home.CCPHome
		}
	}
	return lost
}

func hasPrograms(ccpHome string) bool {
	return ccpHome != "" && safefile.Exists(filepath.Dir(program.StampPath(ccpHome)))
}

// homeFile returns the path in the hook's folder, and the text, of the file that names h's home.
func (h Hook) homeFile(a Agent) (name, text string) {
	home := h.ownHome(a)
	return homesName + "/" + filepath.Base(home.File), home.Text()
}

// IsHomeFile reports whether a path in the hook's folder is one home's own.
func IsHomeFile(path string) bool { return strings.HasPrefix(path, homesName+"/") }

// FolderItems returns the hook's folder, with the launcher and an agent's own files in it,
// or nothing if it would be empty.
func (h Hook) FolderItems(a Agent, own map[string]string) []plan.Item {
	files := map[string]string{}
	maps.Copy(files, own)
	if h.usesLauncher(a) {
		name, text := h.homeFile(a)
		files[launcherName], files[name] = launcherScript, text
	}
	return folderItems(a, files)
}

func folderItems(a Agent, files map[string]string) []plan.Item {
	if len(files) == 0 {
		return nil
	}
	slot := a.HookSlot(plan.File{Path: a.HookDir()})
	slot.Shared = true // other homes have files in it
	return []plan.Item{{Slot: slot, Tree: plan.TextTree(files), Named: true}}
}

// FolderHolds reports whether the hook's folder has these files, exactly.
func (a Agent) FolderHolds(files map[string]string) bool {
	for name, want := range files {
		if got, _ := plan.ReadFile(filepath.Join(a.HookDir(), name)); string(got) != want {
			return false
		}
	}
	return true
}

// HasLauncher reports whether the launcher is whole.
func (a Agent) HasLauncher() bool {
	script, _ := plan.ReadFile(filepath.Join(a.HookDir(), launcherName))
	return string(script) == launcherScript || fmt.Sprintf("%x", sha256.Sum256(script)) == earlierLauncher
}

// Launches reports whether the launcher, where h needs it, is whole and leads to h.
func (h Hook) Launches(a Agent) bool {
	if !h.usesLauncher(a) {
		return true
	}
	registered := h.RegisteredHome(a)
	return a.HasLauncher() && (registered == h.Home || program.SameFile(registered, h.Home))
}
