package enforce

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"ccp/pkg/base/host"
	"ccp/pkg/policy"
)

// Machine describes this machine to path and command rules.
func Machine(env host.Env) policy.Machine {
	home, _ := env.Home() // with none, ~ is the root
	return policy.Machine{Home: home, FoldCase: env.OS == "darwin" || env.OS == "windows", Disk: disk{}}
}

type disk struct{}

func (disk) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }

// Resolve also follows a link to a file that a write would create.
func (disk) Resolve(path string) (string, bool) {
	const maxLinks = 40
	path = filepath.FromSlash(path)
	below := ""
	for links := 0; links < maxLinks; {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return filepath.Join(resolved, below), below == "" && links == 0
		}
		dir, name := filepath.Split(strings.TrimRight(path, string(filepath.Separator)))
		if target, err := os.Readlink(dir + name); err == nil {
			links, path = links+1, target
			if !filepath.IsAbs(target) {
				path = dir + target
			}
		} else if name == "" || dir == "" {
			break
		} else {
			path, below = dir, filepath.Join(name, below)
		}
	}
	return filepath.Join(path, below), false
}
