package policy

import (
	"bytes"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// An ignoreRule is one line of a .gitignore file.
type ignoreRule struct {
	folder      string // that it is for, ending in a slash
	parts       []string
	foldersOnly bool
	keeps       bool // it starts with !
}

func parseIgnoreFile(folder string, data []byte) []ignoreRule {
	var rules []ignoreRule
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		line = strings.TrimRight(line, " \r\n")
		if line == "" || line[0] == '#' {
			continue
		}
		rule := ignoreRule{folder: strings.TrimSuffix(folder, "/") + "/"}
		line, rule.keeps = strings.CutPrefix(line, "!")
		line, rule.foldersOnly = strings.CutSuffix(line, "/")
		if !strings.Contains(line, "/") {
			line = "**/" + line
		} else if strings.HasSuffix(line, "/**") { // which is not the folder itself
			line += "/*"
		}
		rule.parts = strings.Split(strings.ReplaceAll(strings.TrimPrefix(line, "/"), "[!", "[^"), "/")
		rules = append(rules, rule)
	}
	return rules
}

func isIgnored(rules []ignoreRule, name string, isDir bool) bool {
	parts := strings.Split(name, "/")
	for _, rule := range slices.Backward(rules) {
		applies := strings.HasPrefix(name, rule.folder) && (isDir || !rule.foldersOnly)
		if applies && matchParts(rule.parts, parts[strings.Count(rule.folder, "/"):], false) {
			return !rule.keeps
		}
	}
	return false
}

// enterRepository finds the repository that a search starts in, and returns the rules that its
// folders above the start have.
func (w *searcher) enterRepository(start string) []ignoreRule {
	if !w.UsesIgnoreFiles {
		return nil
	}
	if w.repository = w.disk.repository(start); w.repository == "" {
		return nil
	}
	if w.Tracked {
		// Later versions shorten the paths. There, what is not ignored counts as tracked.
		index := w.Machine.Disk.ReadFile(w.repository + "/.git/index")
		if bytes.HasPrefix(index, []byte("DIRC\x00\x00\x00\x02")) ||
			bytes.HasPrefix(index, []byte("DIRC\x00\x00\x00\x03")) {
			w.index = index
		}
	}
	var rules []ignoreRule
	for dir := start; dir != w.repository; {
		dir = path.Dir(dir)
		rules = append(parseIgnoreFile(dir, w.Machine.Disk.ReadFile(dir+"/.gitignore")), rules...)
	}
	return append(parseIgnoreFile(w.repository, w.Machine.Disk.ReadFile(w.repository+"/.git/info/exclude")), rules...)
}

// readIgnoreFiles adds the rules of a folder to those that hold in it. A .gitignore counts only in a repository,
// and a repository inside another starts afresh.
func (w *searcher) readIgnoreFiles(dir *folder, entries []fs.DirEntry) {
	has := func(name string) bool {
		return w.UsesIgnoreFiles && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	if dir.path != w.repository && has(".git") {
		dir.inRepository, dir.ignored = true, nil
	}
	if dir.inRepository && has(".gitignore") {
		data := w.Machine.Disk.ReadFile(dir.path + "/.gitignore")
		dir.ignored = append(slices.Clip(dir.ignored), parseIgnoreFile(dir.path, data)...)
	}
}
