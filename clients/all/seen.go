package all

import (
	"path/filepath"
	"slices"

	"ccp/clients"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
)

const cursor, openCode = "cursor", "opencode"

// UngovernableIDs returns every id that [Ungovernable] may.
func UngovernableIDs() []string { return []string{cursor, openCode} }

// Ungovernable returns the ids of the agents that this user seems to have, and that ccp cannot
// govern. It only looks for their programs and folders.
func Ungovernable(env host.Env) (ids []string) {
	look := func(id string, programs []string, folders ...string) {
		onPath := slices.ContainsFunc(programs, func(name string) bool {
			_, found := env.LookPath(name)
			return found
		})
		if onPath || slices.ContainsFunc(folders, safefile.Exists) {
			ids = append(ids, id)
		}
	}
	userHome, err := env.Home()
	if err != nil {
		return nil
	}
	config, _ := clients.UserDir(env, "XDG_CONFIG_HOME", ".config") // on every system
	look(cursor, []string{"cursor", "cursor-agent"}, filepath.Join(userHome, ".cursor"))
	look(openCode, []string{"opencode"}, filepath.Join(config, "opencode"), filepath.Join(userHome, ".opencode"))
	return ids
}
