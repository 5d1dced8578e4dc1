package policy

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ccp/pkg/policy/shell"
)

// A target is one spelling of a file that a call touches.
type target struct {
	parts  []string
	access shell.Access
	deep   bool // all that is below it too
}

func (m Machine) spell(name string) string {
	if m.FoldCase {
		return foldCase(name)
	}
	return name
}

// spellings returns an absolute path's parts, as written and with links followed.
func (m Machine) spellings(name string) (list [][]string, exists bool) {
	split := func(name string) []string {
		return strings.FieldsFunc(m.spell(path.Clean(filepath.ToSlash(name))), func(r rune) bool { return r == '/' })
	}
	list = [][]string{split(name)}
	if m.Disk == nil {
		return list, true
	}
	resolved, exists := m.Disk.Resolve(name)
	if parts := split(resolved); !slices.Equal(parts, list[0]) {
		list = append(list, parts)
	}
	return list, exists
}

func (s *subject) files() []target {
	if s.targets != nil {
		return s.targets
	}
	var uses []shell.Use
	for _, name := range s.Paths {
		if s.Kind == Write {
			uses = append(uses, shell.Use{Path: name, Access: shell.Write})
		} else {
			uses = append(uses, shell.Use{Path: name, Access: shell.Read, Deep: true})
		}
	}
	if s.Kind == Shell {
		uses = s.shell().Uses
	}
	for _, use := range uses {
		spellings, _ := s.Machine.spellings(use.Path)
		for _, parts := range spellings {
			s.targets = append(s.targets, target{parts, use.Access, use.Deep})
		}
	}
	return s.targets
}

func (s *subject) touches(patterns []string, access shell.Access) match {
	m := no
	if s.Kind == Shell && s.shell().Opaque != "" {
		m = maybe
	}
	if len(s.files()) == 0 {
		return m
	}
	for _, pattern := range patterns {
		roots, rest, exists := s.Machine.anchor(pattern)
		for _, t := range s.files() {
			for _, root := range roots {
				n := min(len(root), len(t.parts))
				if t.access&access == 0 || !slices.Equal(root[:n], t.parts[:n]) {
					continue
				}
				if n == len(root) && matchParts(rest, t.parts[n:]) {
					return yes
				} else if n == len(t.parts) && t.deep && exists {
					m = maybe
				}
			}
		}
	}
	return m
}

// anchor splits a pattern into the spellings of its plain start, and the rest.
func (m Machine) anchor(pattern string) (roots [][]string, rest []string, exists bool) {
	start := ""
	switch {
	case strings.HasPrefix(pattern+"/", "~/"):
		start, pattern = filepath.ToSlash(m.Home)+"/", pattern[1:]
	case path.IsAbs(pattern):
		start = "/"
	case !filepath.IsAbs(pattern):
		return [][]string{nil}, strings.Split("**/"+m.spell(path.Clean(pattern)), "/"), false
	}
	rest = strings.Split(strings.TrimPrefix(path.Clean("/"+pattern), "/"), "/")
	for len(rest) > 0 && !strings.ContainsAny(rest[0], wildcards) {
		start, rest = start+rest[0]+"/", rest[1:]
	}
	for i, part := range rest {
		rest[i] = m.spell(part)
	}
	roots, exists = m.spellings(path.Clean(start))
	return roots, rest, exists
}

// matchParts reports whether the pattern matches a path, or a folder that holds it.
func matchParts(pattern, parts []string) bool {
	// Only the last ** need be tried again, so the time is not exponential.
	retryPattern, retryParts, retry := pattern, parts, false
	for len(pattern) > 0 {
		switch {
		case pattern[0] == "**":
			pattern = pattern[1:]
			retryPattern, retryParts, retry = pattern, parts, true
		case len(parts) > 0 && glob(pattern[0], parts[0]):
			pattern, parts = pattern[1:], parts[1:]
		case retry && len(retryParts) > 0:
			retryParts = retryParts[1:]
			pattern, parts = retryPattern, retryParts
		default:
			return false
		}
	}
	return true
}
