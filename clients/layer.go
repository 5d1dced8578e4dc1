package clients

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/subosito/gotenv"

	"ccp/pkg/base/safefile"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
)

// A Scope says whose settings a file holds.
type Scope string

// The scopes.
const (
	Managed Scope = "managed" // an admin's, above the user's
	Local   Scope = "local"   // the user's, for one project
	Project Scope = "project"
	User    Scope = "user"
	System  Scope = "system" // an admin's, below the user's
)

// A Layer is one of an agent's files, parsed. One that is missing or broken is empty.
type Layer struct {
	Scope Scope
	Path  string
	Err   error // why it is broken
	Doc   *splice.Doc
}

// LoadLayer reads a file.
func LoadLayer(scope Scope, format splice.Format, path ...string) Layer {
	l := Layer{Scope: scope, Path: filepath.Join(path...)}
	l.Doc, l.Err = plan.Load(l.Path, format)
	if l.Err != nil {
		l.Doc, _ = splice.Parse(format, nil)
	}
	return l
}

// ConfigLayer reads the user's config.
func (a Agent) ConfigLayer() Layer {
	if a.config != nil {
		return a.config()
	}
	return LoadLayer(User, a.Config.Format, a.Config.Path)
}

// ReadingConfigOnce returns the agent for a task that changes no file. A config can list thousands of projects.
func (a Agent) ReadingConfigOnce() Agent {
	a.config = sync.OnceValue(a.ConfigLayer)
	return a
}

// Get returns the parsed value at a path, or nil.
func (l Layer) Get(at ...string) any {
	value, _ := l.Doc.Get(at)
	return value
}

// List returns a parsed value as a list, or nil if it is none.
func List(plain any) []any {
	list, _ := plain.([]any)
	return list
}

// Ancestors returns dir and the folders above it, nearest first.
func Ancestors(dir string) []string {
	dirs := []string{dir}
	for parent := filepath.Dir(dir); parent != dir; dir, parent = parent, filepath.Dir(parent) {
		dirs = append(dirs, parent)
	}
	return dirs
}

// ProjectDirs returns dir and the folders above it up to the root of its git work
// tree, or dir alone outside one.
func ProjectDirs(dir string) []string {
	dirs := Ancestors(dir)
	for i, d := range dirs {
		if safefile.Exists(filepath.Join(d, ".git")) {
			return dirs[:i+1]
		}
	}
	return dirs[:1]
}

// DotEnv returns the KEY=value pairs of a .env file, or none if it cannot be read.
func DotEnv(path string) []string {
	data, _ := plan.ReadFile(path)
	values := gotenv.Parse(bytes.NewReader(data))
	var vars []string
	for key, value := range values {
		vars = append(vars, key+"="+value)
	}
	return vars
}

// IsOn reports whether a variable's value switches something on.
func IsOn(value string) bool {
	return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(strings.TrimSpace(value)))
}
