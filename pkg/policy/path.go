package policy

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ccp/pkg/policy/program"
)

// The folders that a path pattern can start with, besides ~ and /.
const (
	projectFolder = "$PROJECT"
	tempFolder    = "$TEMP"
)

// A target is a file that a call uses.
type target struct {
	program.Use
	spellings [][]string // its parts, as written and with links followed
}

func (m Machine) spell(name string) string {
	if m.FoldCase {
		return foldCase(name)
	}
	return name
}

func (s *subject) split(name string) []string { return s.splitPattern(filepath.ToSlash(name)) }

// splitPattern keeps backslashes, which are escapes in a pattern.
func (s *subject) splitPattern(pattern string) []string {
	return strings.FieldsFunc(s.Machine.spell(path.Clean(pattern)), func(r rune) bool { return r == '/' })
}

// spellings returns the parts of each of the paths, without repeats.
func (s *subject) spellings(names ...string) [][]string {
	var list [][]string
	for _, name := range names {
		if parts := s.split(name); len(list) == 0 || !slices.Equal(parts, list[len(list)-1]) {
			list = append(list, parts)
		}
	}
	return list
}

func (s *subject) files() []target {
	if s.targets != nil {
		return s.targets
	}
	s.targets = []target{}
	for _, use := range s.uses() {
		resolved, _ := s.disk.resolve(use.Path)
		if folder, name := path.Split(filepath.ToSlash(use.Path)); use.Access == program.Delete && name != "" {
			resolved, _ = s.disk.resolve(folder) // a link is itself deleted, and not what it leads to
			resolved += "/" + name
		}
		s.targets = append(s.targets, target{use, s.spellings(use.Path, resolved)})
	}
	return s.targets
}

func (s *subject) uses() []program.Use {
	if s.Kind == Shell {
		return s.effects().Uses
	}
	var uses []program.Use
	for _, name := range s.Paths {
		switch {
		case s.Kind == Write:
			uses = append(uses, program.Use{Path: name, Access: program.Write})
		case s.Search != nil && s.Search.NamesOnly:
			uses = append(uses, program.Use{Path: name, Access: program.Read})
			for _, pattern := range s.Search.Globs {
				anyAlternative(pattern, func(pattern string) bool {
					uses = append(uses, program.Use{Path: program.Absolute(name, pattern), Access: program.Read})
					return len(uses) > maxAlternatives
				})
			}
		default:
			uses = append(uses, program.Use{Path: name, Access: program.Read, Deep: true, Search: s.Search})
		}
	}
	return uses
}

// project returns the repository that the agent works in, or else its folder. The home folder and
// those above it are no project, and then it returns "".
func (s *subject) project() string {
	dir := program.Clean(filepath.ToSlash(cmp.Or(s.Workspace, s.Dir)))
	home, _ := s.disk.resolve(s.Machine.Home)
	for _, candidate := range []string{s.disk.repository(dir), dir} {
		if resolved, _ := s.disk.resolve(candidate); candidate != "" && !hasPrefix(s.split(home), s.split(resolved)) {
			return candidate
		}
	}
	return ""
}

func hasPrefix(parts, prefix []string) bool {
	return len(parts) >= len(prefix) && slices.Equal(parts[:len(prefix)], prefix)
}

// A pathPattern is a pattern as it applies on this machine.
type pathPattern struct {
	root     []string // the parts before its first wildcard
	rest     []string
	relative bool
	exists   bool       // the root does
	spared   [][]string // folders below the root that it does not cover
}

// pathPatterns are a rule's patterns and their exceptions.
type pathPatterns struct{ include, except []pathPattern }

func (s *subject) compilePaths(texts []string) pathPatterns {
	var all pathPatterns
	for _, text := range texts {
		list := &all.include
		if rest, ok := strings.CutPrefix(text, "!"); ok {
			list, text = &all.except, rest
		}
		anyAlternative(text, func(text string) bool {
			*list = s.appendPath(*list, text)
			return false
		})
	}
	return all
}

func (s *subject) appendPath(list []pathPattern, text string) []pathPattern {
	first, below, _ := strings.Cut(text, "/")
	var starts []string
	switch {
	case first == "~":
		starts = []string{filepath.ToSlash(s.Machine.Home)}
	case first == projectFolder:
		starts = slices.DeleteFunc([]string{s.project()}, func(dir string) bool { return dir == "" })
	case first == tempFolder:
		starts = append([]string{"/tmp", "/var/tmp", "/dev/shm"}, s.Machine.Temp...)
		if s.Machine.Windows {
			starts = append(starts, s.windowsFolder("TEMP"), program.WindowsPath(s.Dir, "/tmp"))
		}
	case percentName(first) != "":
		if s.Machine.Windows {
			starts = []string{s.windowsFolder(percentName(first))}
		}
	case first == "" && s.Machine.Windows:
		starts, below = s.onDrives(text)
	case first == "" || program.HasDrive(first):
		starts = []string{first}
	default:
		return append(list, pathPattern{rest: s.splitPattern("**/" + text), relative: true})
	}
	plain := below
	if at := strings.IndexAny(below, wildcards); at >= 0 {
		plain = below[:strings.LastIndex(below[:at], "/")+1]
	}
	rest := s.splitPattern("/" + below[len(plain):])
	for _, start := range starts {
		resolved, exists := s.disk.resolve(start + "/" + plain)
		for _, root := range s.spellings(start+"/"+plain, resolved) {
			p := pathPattern{root: root, rest: rest, exists: exists}
			if first == tempFolder {
				p.spared = s.workFoldersIn(root)
			}
			list = append(list, p)
		}
	}
	return list
}

// workFoldersIn returns the entries of a temporary folder that hold the home or the project. They
// are not temporary.
func (s *subject) workFoldersIn(temp []string) [][]string {
	var list [][]string
	for _, dir := range []string{s.Machine.Home, s.project()} {
		resolved, _ := s.disk.resolve(dir)
		for _, parts := range s.spellings(dir, resolved) {
			if len(parts) > len(temp) && hasPrefix(parts, temp) {
				list = append(list, parts[:len(temp)+1])
			}
		}
	}
	return list
}

func (p *pathPattern) covers(parts []string) bool {
	return hasPrefix(parts, p.root) && matchParts(p.rest, parts[len(p.root):], true) &&
		!slices.ContainsFunc(p.spared, func(dir []string) bool { return hasPrefix(parts, dir) })
}

func anyCovers(patterns []pathPattern, parts []string) bool {
	for i := range patterns {
		if patterns[i].covers(parts) {
			return true
		}
	}
	return false
}

func (all pathPatterns) covers(parts []string) bool {
	return anyCovers(all.include, parts) && !anyCovers(all.except, parts)
}

// touches looks for a file that the call uses and that the rule covers.
func (s *subject) touches(r *rule) evidence {
	var patterns pathPatterns
	var found evidence
	compiled := false
	for _, t := range s.files() {
		if t.Access&r.access == 0 {
			continue
		}
		if !compiled {
			patterns, compiled = s.compilePaths(r.paths), true
		}
		next := s.touch(t, patterns, r)
		next.indirect = next.match != no && t.Indirect && r.asksIfIndirect
		if next.match == yes && !next.indirect && t.Search == nil { // the advice needs every search
			return next
		}
		if found.match == no || next.match != no && !next.indirect && (found.indirect || next.match > found.match) {
			found = next
		}
	}
	return found
}

// touch tests one file, and what is used below it.
func (s *subject) touch(t target, patterns pathPatterns, r *rule) evidence {
	switch {
	case t.Entered && patterns.exceptsInside(t):
	case slices.ContainsFunc(t.spellings, patterns.covers):
		return evidence{match: yes, matched: path.Clean(t.Path)}
	case !t.Deep:
	case t.Search != nil && s.Machine.Disk != nil:
		return s.search(t, patterns, r)
	case patterns.rootBelow(t):
		return evidence{match: maybe, matched: path.Clean(t.Path)}
	}
	return evidence{}
}

// exceptsInside reports whether an exception is for something in a folder, which may then be entered.
func (all pathPatterns) exceptsInside(t target) bool {
	return slices.ContainsFunc(all.except, func(p pathPattern) bool {
		return slices.ContainsFunc(t.spellings, func(parts []string) bool {
			return hasPrefix(p.root, parts) && len(p.root)+len(p.rest) == len(parts)+1
		})
	})
}

// rootBelow reports whether a pattern starts at a path that exists at or below the target.
func (all pathPatterns) rootBelow(t target) bool {
	return slices.ContainsFunc(all.include, func(p pathPattern) bool {
		holds := func(parts []string) bool { return hasPrefix(p.root, parts) }
		return p.exists && slices.ContainsFunc(t.spellings, holds) && !anyCovers(all.except, p.root)
	})
}

// matchParts reports whether the pattern matches a path or, with orFolder, a folder that holds it.
func matchParts(pattern, parts []string, orFolder bool) bool {
	// Only the last ** need be tried again, so the time is not exponential.
	retryPattern, retryParts, retry := pattern, parts, false
	for len(pattern) > 0 || len(parts) > 0 && !orFolder {
		switch {
		case len(pattern) > 0 && pattern[0] == "**":
			pattern = pattern[1:]
			retryPattern, retryParts, retry = pattern, parts, true
		case len(pattern) > 0 && len(parts) > 0 && glob(pattern[0], parts[0]):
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
