package program

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

const grepFlags = "-e --regexp -f --file -m --max-count -A -B -C --after-context --before-context --context"

// grep traces grep, rg and their like.
func (c call) grep() string {
	var o options
	var search *Search
	if in("rg ag ack", c.name) {
		o, search = c.ripgrep()
	} else {
		o, search = c.plainGrep()
	}
	c.use(Read, o.values("-f --file")...)
	files := o.operands
	if !o.has("-e --regexp -f --file --files") {
		_, files = shift(files)
	}
	// Only grep -r searches the folder when it has a pipe to read.
	if len(files) == 0 && search != nil && (c.Input == Unknown || strings.HasSuffix(c.name, "grep")) {
		files = []string{"."}
	}
	if len(files) == 0 {
		return c.narrowed(o)
	}
	if !o.has("--files") {
		c.use(Read, files...)
	}
	const printsNames = "-l --files-with-matches --files-without-match -c --count -q --quiet --files"
	if search == nil {
		return c.unknownOutput(nil)
	} else if !o.has(printsNames) {
		c.useTrees(Read, search, files...)
		return c.unknownOutput(nil)
	}
	var listing []Use
	for _, name := range files {
		name = Absolute(c.Dir, name)
		c.Use(Use{Path: name, Access: Read, Deep: !o.has("--files")}, c.Site)
		listing = append(listing, Use{Path: name, Deep: true, Search: search}, Use{Path: name + "/" + NotEmpty})
	}
	return c.unknownOutput(listing)
}

// narrowed returns the output of a grep in a pipe. Of a list of files, it keeps those whose
// names hold its pattern.
func (c call) narrowed(o options) string {
	from := c.outputsIn(c.Input)
	pattern, _ := shift(append(o.values("-e --regexp"), o.operands...))
	if len(from) != 1 || from[0].listing == nil || o.has("-v --invert-match") && from[0].names == nil {
		return c.filtered()
	}
	var listing []Use
	for _, listed := range from[0].listing {
		if listed.Search == nil {
			const below = "/" + NotEmpty // twice is enough, however long the pipe
			if !strings.HasSuffix(listed.Path, below+below) {
				listed.Path += below
			}
			listing = append(listing, Use{Path: listed.Path})
			continue
		}
		search := *listed.Search
		search.Globs = slices.DeleteFunc(slices.Clone(search.Globs), func(g string) bool { return !isExclusion(g) })
		for part := range strings.SplitSeq(strings.NewReplacer(".*", "*", `\`, "", "^", "").Replace(pattern), "|") {
			name, atEnd := strings.CutSuffix(strings.Trim(part, "()"), "$")
			if !atEnd {
				name += "*"
			}
			search.Globs = slices.Insert(search.Globs, 0, "*"+path.Base(name))
		}
		listing = append(listing, Use{Path: listed.Path, Deep: true, Search: &search})
	}
	if names := from[0].names; names != nil {
		return c.namesOutput(listing, func() []string { return grepNames(names(), pattern, o) })
	}
	return c.unknownOutput(listing)
}

// grepNames returns the names that a grep keeps, or all of them if its pattern is not understood.
func grepNames(names []string, pattern string, o options) []string {
	if patterns := o.values("-e --regexp"); patterns != nil {
		pattern = strings.Join(patterns, "|")
	}
	if o.has("-i --ignore-case") {
		pattern = "(?i)" + pattern
	}
	expression, err := regexp.Compile(strings.ReplaceAll(pattern, `\|`, "|"))
	if err != nil {
		return names
	}
	inverted := o.has("-v --invert-match")
	return slices.DeleteFunc(names, func(name string) bool { return expression.MatchString(name) == inverted })
}

func isExclusion(glob string) bool { return strings.HasPrefix(glob, "!") }

func (c call) plainGrep() (options, *Search) {
	o := parse(c.args, grepFlags+" -d --directories -D --include --exclude --exclude-dir --exclude-from")
	if !o.has("-r -R --recursive --dereference-recursive") &&
		!slices.Contains(o.values("-d --directories"), "recurse") {
		return o, nil
	}
	search := &Search{
		FollowsLinks: o.has("-R --dereference-recursive"), GlobsAreForFiles: true,
		SkipFile: "--exclude=%s", SkipFolder: "--exclude-dir=%s",
	}
	for _, f := range o.flags {
		switch f.name {
		case "--include":
			search.Globs = append(search.Globs, f.value)
		case "--exclude":
			if search.Globs == nil { // if it comes first, grep takes all the rest
				search.Globs = append(search.Globs, "*")
			}
			search.Globs = append(search.Globs, "!"+f.value)
		}
	}
	for _, name := range o.values("--exclude-dir") {
		search.Globs = append(search.Globs, "!"+strings.TrimSuffix(name, "/")+"/")
	}
	return o, search
}

func (c call) ripgrep() (options, *Search) {
	o := parse(c.args, grepFlags+" -g --glob --iglob -t --type -T --type-not -r --replace -j -M -E -d --max-depth "+
		"--ignore --ignore-dir --color --sort --max-columns --max-filesize")
	unrestricted := len(o.values("-u --unrestricted"))
	search := excluding(o.values("--ignore --ignore-dir"), "--ignore %s")
	search.FollowsLinks = o.has("-L --follow")
	if c.name != "rg" {
		skips := c.name == "ag" && unrestricted == 0
		search.SkipsHidden, search.UsesIgnoreFiles = skips && !o.has("--hidden"), skips && !o.has("-U")
		return o, search
	}
	search.SkipsHidden = unrestricted < 2 && !o.has("--hidden -.")
	search.UsesIgnoreFiles = unrestricted == 0 && !o.has("--no-ignore --no-ignore-vcs --no-ignore-parent")
	search.SkipFile, search.SkipFolder = "--glob '!%s'", "--glob '!%s'"
	search.Globs = o.values("-g --glob --iglob")
	if !slices.ContainsFunc(search.Globs, func(g string) bool { return !isExclusion(g) }) {
		for _, kind := range o.values("-t --type") {
			search.Globs = slices.Insert(search.Globs, 0, TypeGlob(kind))
		}
	}
	return o, search
}

// TypeGlob returns a glob for the files of a type, as rg --type names it.
func TypeGlob(kind string) string {
	switch kind {
	case "all":
		return "*"
	case "sh":
		return "*.{sh,bash,zsh,env}"
	case "yaml":
		return "*.{yaml,yml}"
	}
	return "*." + kind
}

// find traces find. What it finds is a listing, for its own actions and for a pipe.
func (c call) find() string {
	args := c.args
	for len(args) > 0 && in("-H -L -P -E -x", args[0]) {
		args = args[1:]
	}
	end := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") || in("( !", arg) })
	if end < 0 {
		end = len(args)
	}
	starts, args := args[:end], args[end:]
	if len(starts) == 0 {
		starts = []string{"."}
	}
	search := &Search{
		FollowsLinks: hasWord(c.args, "-L -follow"), GlobsAreForFiles: true,
		SkipFile: "! -name %s", SkipFolder: "! -path '*/%s/*'",
	}
	var names, excluded []string
	var actions [][]string
	selective := false
	for i := 0; i < len(args); i++ {
		arg := args[i]
		value, after := shift(args[i+1:])
		switch {
		case in("-exec -execdir -ok -okdir", arg):
			action := args[i+1:]
			if end := slices.IndexFunc(action, func(arg string) bool { return in("; +", arg) }); end >= 0 {
				action = action[:end]
			}
			actions, i = append(actions, action), i+len(action)
		case arg == "-delete":
			actions = append(actions, nil)
		case in("-fprint -fprint0 -fprintf -fls", arg):
			c.use(Write, value)
		case in("-name -iname -path -ipath -wholename", arg):
			i++
			isPruned := len(after) > 1 && after[0] == "-prune" && after[1] == "-o"
			if isPruned || i > 1 && in("! -not", args[i-2]) {
				name, isFolder := strings.CutSuffix(strings.TrimPrefix(value, "*/"), "/*")
				excluded = append(excluded, "!"+name+"/")
				if !isFolder && (isPruned || !strings.HasSuffix(arg, "name")) {
					excluded = append(excluded, "!"+name)
				} else if !isFolder {
					excluded[len(excluded)-1] = "!" + name
				}
			} else {
				names = append(names, value)
			}
		case in("-regex -iregex -empty -mtime -mmin -atime -ctime -newer -size -user -perm", arg), arg == "-type" &&
			value == "l":
			selective = true
		}
	}
	var listing []Use
	for _, name := range names {
		search.Globs = append(search.Globs, path.Base(name))
	}
	search.Globs = append(search.Globs, excluded...)
	for _, start := range starts {
		start = Absolute(c.Dir, start)
		if !slices.Contains(args, "-empty") {
			listing = append(listing, Use{Path: start, Access: Write, Deep: true, Search: search})
		}
		for _, name := range names {
			listing = append(listing, Use{Path: start + "/" + spelledOut(name)})
		}
		if names == nil && selective {
			listing = append(listing, Use{Path: start + "/" + NotEmpty})
		} else if names == nil {
			listing = append(listing, Use{Path: start + "/", Deep: true})
		}
	}
	found := c.unknownOutput(listing)
	for _, action := range actions {
		if action == nil {
			c.use(Delete, found)
		}
		c.Run(replaced(action, "{}", found), c.Site)
	}
	return found
}

// spelledOut returns one path that a pattern of find matches.
func spelledOut(pattern string) string {
	if strings.HasSuffix(pattern, "/*") {
		pattern += NotEmpty
	}
	return strings.TrimPrefix(strings.TrimPrefix(pattern, "./"), "*/")
}

func replaced(words []string, placeholder, with string) []string {
	out := make([]string, len(words))
	for i, word := range words {
		out[i] = strings.ReplaceAll(word, placeholder, with)
	}
	return out
}

func (c call) fd() string {
	args, action := c.args, []string(nil)
	if at := slices.IndexFunc(args, func(arg string) bool { return in("-x -X --exec --exec-batch", arg) }); at >= 0 {
		args, action = args[:at], args[at+1:]
	}
	o := parse(args, "-e --extension -t --type -E --exclude -d --max-depth")
	pattern, starts := shift(o.operands)
	search := excluding(o.values("-E --exclude"), "--exclude %s")
	search.SkipsHidden, search.UsesIgnoreFiles = !o.has("-H --hidden -u"), !o.has("-I --no-ignore -u")
	name := strings.NewReplacer(`\`, "", "^", "", "$", "").Replace(pattern)
	for _, extension := range o.values("-e --extension") {
		search.Globs = slices.Insert(search.Globs, 0, "*."+extension)
	}
	if !search.SkipsHidden && len(name) > 1 {
		search.Globs = slices.Insert(search.Globs, 0, "*"+name+"*")
	}
	if len(starts) == 0 {
		starts = []string{"."}
	}
	var listing []Use
	for _, start := range starts {
		start = Absolute(c.Dir, start)
		listing = append(listing, Use{Path: start, Deep: true, Search: search}, Use{Path: start + "/" + NotEmpty})
	}
	found := c.unknownOutput(listing)
	if action != nil {
		c.Run(append(replaced(action, "{}", found), found), c.Site)
	}
	return found
}
