package powershell

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"ccp/pkg/policy/program"
)

// where returns what may pass a filter. Of files, a plain test of the name keeps only those that match.
func (c call) where() value {
	c.forEach()
	items := c.piped()
	if items.listing == nil || items.listing.dirs.ways == nil {
		return items
	}
	narrowed := *items.listing
	narrowed.selective = true
	var names []string
	if len(c.args) == 3 {
		names = nameGlobs(c.args[0].text(), c.args[1].name, c.args[2].items())
	} else if len(c.args) == 1 && c.args[0].block != nil && len(c.args[0].block.parts) == 1 {
		names = c.tested(c.args[0].block.parts[0])
	}
	if names != nil {
		narrowed.names = names
	}
	return c.list(&narrowed)
}

// tested returns globs of which a file's name matches one if a condition holds, or nil.
func (c call) tested(n *node) []string {
	if !c.Spend(1) {
		return nil
	}
	if n.kind == sequence && len(n.parts) == 1 {
		return c.tested(n.parts[0])
	}
	if n.kind != operator || len(n.parts) != 2 {
		return nil
	}
	if left := n.parts[0]; left.kind == member && left.parts[0].kind == variable {
		return nameGlobs(left.parts[1].text, n.text, c.eval(n.parts[1]).items())
	}
	left, right := c.tested(n.parts[0]), c.tested(n.parts[1])
	if n.text == "-and" || n.text == "-or" && left != nil && right != nil {
		return slices.Concat(left, right)
	}
	return nil
}

func nameGlobs(property, operator string, values []string) (globs []string) {
	property, operator = strings.ToLower(property), strings.ToLower(operator)
	for _, text := range values {
		if operator == "-match" {
			text = strings.NewReplacer(`\.`, ".", "*^", "", "$*", "").Replace("*" + text + "*")
		}
		if !in("name extension", property) || !in("-eq -like -in -match", operator) ||
			isUnknown(text) || strings.ContainsAny(text, `\|(+{^$`) {
			return nil
		}
		if property == "extension" {
			text = "*" + text
		}
		globs = append(globs, text)
	}
	return globs
}

// A listing says which files Get-ChildItem yields. With no folders, it only says that items are files.
type listing struct {
	dirs            value
	names, excluded []string
	recursive       bool
	showsHidden     bool
	selective       bool // a test that is not followed leaves some out
}

func (r *reader) list(l *listing) value {
	var items []string
	r.inEachDir(func(at program.Site) {
		for _, dir := range l.dirs.items() {
			names := l.names
			dir = slashes(r.home(dir))
			if folder, last := path.Split(dir); strings.ContainsAny(last, "*?") {
				if dir = cmp.Or(folder, "."); names == nil && last != "*" {
					names = []string{last}
				}
			}
			for _, start := range r.paths(texts(dir), at) {
				items = append(items, r.listFolder(l, program.Absolute(at.Dir, start), names, at)...)
			}
		}
	})
	v := texts(items...)
	v.listing = l
	return v
}

func (r *reader) listFolder(l *listing, dir string, names []string, at program.Site) (items []string) {
	dir = strings.TrimSuffix(dir, "/")
	files := []program.Use{{Path: dir + "/" + program.NotEmpty}}
	if names == nil && !l.selective && l.excluded == nil {
		files = []program.Use{{Path: dir}, {Path: dir + "/", Deep: l.recursive}} // dir may be a file
	}
	search := &program.Search{SkipsHidden: !r.Place.Windows && !l.showsHidden, SkipFile: "-Exclude %s"}
	search.SkipsByList = true
	for _, name := range names {
		search.Globs = append(search.Globs, name, strings.ToLower(name))
		files = append(files, program.Use{Path: dir + "/" + name})
	}
	for _, name := range l.excluded {
		if search.Globs == nil {
			search.Globs = []string{"*"}
		}
		search.Globs = append(search.Globs, "!"+name)
	}
	if !l.recursive {
		search.Globs = append(search.Globs, "!*/")
	}
	search.GlobsAreForFiles = true
	files = append(files, program.Use{Path: dir, Access: program.Write, Deep: true, Search: search})
	return []string{r.Cmdlet("get-childitem", nil, at, files)}
}
