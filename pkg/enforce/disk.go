package enforce

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"ccp/clients/all"
	"ccp/pkg/base/host"
	"ccp/pkg/policy"
)

// Machine describes this machine to path and command rules.
func Machine(env host.Env) policy.Machine {
	home, _ := env.Home() // with none, ~ is the root
	m := policy.Machine{Home: home, FoldCase: env.OS == "darwin" || env.OS == "windows", Disk: disk{}}
	m.Windows = env.OS == "windows"
	for _, name := range []string{"TMPDIR", "TEMP"} {
		if dir := env.Get(name); filepath.IsAbs(dir) {
			m.Temp = append(m.Temp, filepath.ToSlash(dir))
		}
	}
	// A script may reach ccp's files, or an agent's, through the variables that place them.
	m.Variables = map[string]string{}
	names := []string{"XDG_CONFIG_HOME"}
	if m.Windows {
		names = append(names, "APPDATA", "LOCALAPPDATA", "TEMP", "TMP", "PROGRAMDATA", "SYSTEMROOT", "ONEDRIVE")
	}
	for _, spec := range all.Specs() {
		names = append(names, spec.Vars...)
	}
	for _, name := range names {
		if dir := env.Get(name); filepath.IsAbs(dir) {
			m.Variables[name] = filepath.ToSlash(dir)
		}
	}
	if dir, err := env.CCPHome(); err == nil {
		m.Variables["CCP_HOME"] = filepath.ToSlash(dir)
	}
	return m
}

type disk struct{}

func (disk) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }

func (disk) Lstat(path string) (fs.FileInfo, error) { return os.Lstat(path) }

func (disk) ReadFile(path string) []byte {
	const maxBytes = 64 << 20
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxBytes {
		return nil
	}
	data, _ := os.ReadFile(path) // without it, a search only counts as reading more
	return data
}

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
