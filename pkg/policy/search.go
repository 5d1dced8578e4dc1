package policy

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"ccp/pkg/policy/program"
)

// A Search says which of the files below a folder are read.
type Search = program.Search

const (
	maxSearched  = 500_000 // folder entries, for all the searches of a call
	moreSearched = 20_000  // after a first match, so that the advice names the others too
	maxAdvice    = 20      // flags
)

// A folder is one that a search has reached.
type folder struct {
	path         string   // with links followed
	parts        []string // of path
	below        []string // the names that lead to it from where the search began
	ignored      []ignoreRule
	inRepository bool
	covered      string // the name of the highest folder on the way that the rule covers
}

// A searcher walks what one recursive read would read, nearest first.
type searcher struct {
	*subject
	*Search
	patterns   pathPatterns
	repository string
	index      []byte // git's list of tracked files, if the search needs it and it can be read
}

// search looks below a folder for a file that the read would include and that the patterns cover.
func (s *subject) search(t target, patterns pathPatterns, r *rule) evidence {
	start, _ := s.disk.resolve(t.Path)
	w := searcher{subject: s, Search: t.Search, patterns: patterns}
	queue := []folder{{path: start, parts: s.split(start), ignored: w.enterRepository(start)}}
	queue[0].inRepository = w.repository != ""
	seen := map[string]bool{start: true}
	var found evidence
	for limit := maxSearched; len(queue) > 0 && s.searched < limit; queue = queue[1:] {
		dir := queue[0]
		if !w.mayHoldMatch(dir.parts) {
			continue
		}
		entries, _ := s.disk.readDir(dir.path) // what ccp cannot read, the search cannot either
		s.searched += len(entries)
		w.readIgnoreFiles(&dir, entries)
		for _, entry := range entries {
			child, isDir, ok := w.child(dir, entry)
			switch {
			case !ok:
			case isDir && !seen[child.path]:
				seen[child.path] = true
				queue = append(queue, child)
			case !isDir:
				if found.match == no {
					found = evidence{match: yes, matched: path.Join(t.Path, path.Join(child.below...))}
					limit = min(limit, s.searched+moreSearched)
				}
				if r.action > Allow {
					w.advise(child)
				}
			}
		}
	}
	if found.match == no && len(queue) > 0 {
		const doubt = "it searches a folder with too many files to check"
		return evidence{match: maybe, matched: path.Clean(t.Path), doubt: doubt}
	}
	return found
}

func (w *searcher) mayHoldMatch(dir []string) bool {
	return !anyCovers(w.patterns.except, dir) && slices.ContainsFunc(w.patterns.include, func(p pathPattern) bool {
		return hasPrefix(dir, p.root) || hasPrefix(p.root, dir)
	})
}

// child returns an entry if it is a folder that the search enters, or a covered file that it reads.
func (w *searcher) child(dir folder, entry fs.DirEntry) (child folder, isDir, ok bool) {
	name := entry.Name()
	child, isDir = dir, entry.IsDir()
	child.parts = append(slices.Clip(dir.parts), w.Machine.spell(name))
	child.path = strings.TrimSuffix(dir.path, "/") + "/" + name
	covered := dir.covered != "" || w.coversLast(child.parts)
	covered = covered && !anyCovers(w.patterns.except, child.parts)
	if entry.Type()&fs.ModeSymlink != 0 {
		if !w.FollowsLinks {
			return child, false, false
		}
		child.path, _ = w.disk.resolve(child.path)
		child.parts = w.split(child.path)
		covered = covered || w.patterns.covers(child.parts)
		info, err := w.Machine.Disk.Lstat(child.path)
		isDir = err == nil && info.IsDir()
	}
	if !isDir && !covered {
		return child, false, false
	}
	child.below = append(slices.Clip(dir.below), name)
	if isDir && covered && child.covered == "" {
		child.covered = name
	}
	return child, isDir, w.includes(child, isDir)
}

// coversLast reports whether a pattern covers a path whose folder none covers. Most are ruled out by
// the last name alone.
func (w *searcher) coversLast(parts []string) bool {
	name := parts[len(parts)-1]
	for i := range w.patterns.include {
		p := &w.patterns.include[i]
		if last := len(p.rest) - 1; p.relative && p.rest[last] != "**" && !glob(p.rest[last], name) {
			continue
		}
		if p.covers(parts) {
			return true
		}
	}
	return false
}

// includes reports whether the search's own settings let it read a file or enter a folder.
func (w *searcher) includes(f folder, isDir bool) bool {
	name := f.below[len(f.below)-1]
	if w.index != nil && !isDir &&
		!bytes.Contains(w.index, []byte(strings.TrimPrefix(f.path, w.repository+"/")+"\x00")) {
		return false
	}
	chosen := false
	for _, text := range slices.Backward(w.Globs) {
		pattern, except := strings.CutPrefix(text, "!")
		if w.globMatches(pattern, except, f, isDir) {
			return !except
		}
		chosen = chosen || !except
	}
	switch {
	case chosen && !isDir, w.SkipsHidden && name[0] == '.', w.Tracked && name == ".git":
		return false
	case w.index != nil && !isDir:
		return true
	}
	return !isIgnored(f.ignored, f.path, isDir)
}

func (w *searcher) globMatches(pattern string, except bool, f folder, isDir bool) bool {
	pattern, foldersOnly := strings.CutSuffix(pattern, "/")
	if foldersOnly && !isDir || w.GlobsAreForFiles && isDir && !foldersOnly {
		return false
	}
	if countAlternatives(pattern) > maxAlternatives {
		return !except
	}
	return anyAlternative(pattern, func(pattern string) bool {
		parts := strings.Split(strings.TrimPrefix(path.Clean(pattern), "/"), "/")
		if !strings.Contains(pattern, "/") {
			return glob(pattern, f.below[len(f.below)-1])
		} else if except {
			return matchParts(parts, f.below, false)
		}
		// It may be meant from the working folder, so it is tried at any depth of the whole path.
		return matchParts(append([]string{"**"}, parts...), strings.Split(f.path, "/"), false)
	})
}

// advise notes the flag that leaves a covered file out.
func (w *searcher) advise(file folder) {
	format, name := w.SkipFile, file.below[len(file.below)-1]
	if file.covered != "" {
		format, name = w.SkipFolder, file.covered
	}
	if format == "" {
		format = "!%s"
		if w.Kind == Shell {
			return
		}
	}
	// A name is outside text, so what a shell would act on becomes a wildcard.
	name = strings.Map(func(r rune) rune {
		if strings.ContainsRune(".-_", r) || Fold(string(r)) != "_" {
			return r
		}
		return '?'
	}, name)
	if w.SkipsByList {
		w.adviseList(format, name)
		return
	}
	if flag := fmt.Sprintf(format, name); len(w.leaveOut) < maxAdvice && !slices.Contains(w.leaveOut, flag) {
		w.leaveOut = append(w.leaveOut, flag)
	}
}

// adviseList adds a name to a flag that can be given only once, and so must keep the names that it has.
func (w *searcher) adviseList(format, name string) {
	if w.listed == nil {
		w.listFlag = "add " + format
		for _, text := range w.Globs {
			if had, ok := strings.CutPrefix(text, "!"); ok && had != "*/" {
				w.listed = append(w.listed, "'"+strings.ReplaceAll(program.Show(had), "'", "''")+"'")
				w.listFlag = "replace the exclusions with " + format
			}
		}
	}
	if len(w.listed) < maxAdvice+len(w.Globs) && !slices.Contains(w.listed, name) {
		w.listed = append(w.listed, name)
	}
}

// searchAdvice says how to make the call's searches leave out the files that stopped it.
func (s *subject) searchAdvice() string {
	switch {
	case s.listed != nil:
		return "To leave it out, " + fmt.Sprintf(s.listFlag, strings.Join(s.listed, ","))
	case len(s.leaveOut) == 0:
		return ""
	case s.Kind == Shell:
		return "To leave it out, add " + strings.Join(s.leaveOut, " ")
	}
	return "To leave it out, search a folder below, or end the glob with " + strings.Join(s.leaveOut, " ")
}
