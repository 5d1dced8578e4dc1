package clients

import (
	"os"
	"path/filepath"
	"strings"

	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
)

// A ProfileLister is a [Client] whose profiles each have a folder, and so need a hook, of their own.
type ProfileLister interface {
	// ListProfiles names the profiles that may exist, and returns an environment in which
	// Locate finds each by its name.
	ListProfiles(env host.Env) (host.Env, []string)
}

// Profiles locates each profile of c that has a folder.
func Profiles(c Client, env host.Env) []Agent {
	lister, ok := c.(ProfileLister)
	if !ok {
		return nil
	}
	env, names := lister.ListProfiles(env)
	var agents []Agent
	for _, name := range names {
		if agent, err := Find(c, env, name); err == nil && safefile.Exists(agent.Dir) {
			agents = append(agents, agent)
		}
	}
	return agents
}

// ProfileFolders returns the profile names of the folders in dir that are named prefix and then a profile.
func ProfileFolders(dir, prefix string) []string {
	entries, _ := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		name, ok := strings.CutPrefix(entry.Name(), prefix)
		if !ok || !ValidProfile(name) {
			continue
		}
		if info, err := os.Stat(filepath.Join(dir, entry.Name())); err == nil && info.IsDir() {
			names = append(names, name)
		}
	}
	return names
}
