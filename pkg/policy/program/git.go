package program

import (
	"path"
	"slices"
	"strings"
)

// gitFlags are the flags before git's subcommand that take a value.
const gitFlags = "-C -c --git-dir --work-tree --namespace --config-env --attr-source --super-prefix"

func (c call) git() string {
	global := parseLeading(c.args, gitFlags)
	for _, dir := range global.values("-C") {
		c.Dir = Absolute(c.Dir, dir)
	}
	subcommand, args := shift(global.operands)
	for _, setting := range global.values("-c") {
		if alias, ok := strings.CutPrefix(setting, "alias."+subcommand+"="); ok {
			script, isShell := strings.CutPrefix(alias, "!")
			if !isShell {
				script = "git " + script
			}
			return c.shell(script+` "$@"`, append([]string{"git"}, args...), c.Site)
		}
	}
	args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		return in("diff log show add", subcommand) && isExcludedPath(arg)
	})
	o := parse(args, "-m --message -F --file --grep -S -G --author -e --exclude -x --exec -b --format --pretty")
	c.gitFolders(global, subcommand, args)
	switch subcommand {
	case "ls-files":
		return c.gitListing(args)
	case "push", "pull", "fetch":
		if repository, _ := shift(o.operands); strings.IndexAny(repository, "/.") == 0 {
			c.use(Read, repository)
			if subcommand == "push" {
				c.use(Write, repository)
			}
		}
	case "checkout":
		if !o.has("-b -B --orphan --detach --") && slices.ContainsFunc(o.operands, c.isFileAndNoBranch) {
			c.Commands[c.index].Args = append(slices.Clip(c.args), "--") // which is what git takes it for
		}
		c.assumeAll(args)
	case "grep":
		c.gitGrep(args)
	case "rev-parse":
		if o.has("--show-toplevel") && c.Dir == c.Place.Dir && c.Place.Project() != "" {
			return c.Place.Project() + "\n"
		}
		return NotEmpty
	case "check-ignore", "check-attr", "ls-tree", "status", "branch", "switch",
		"reset", "update-index", "rev-list", "shortlog", "remote", "filter-repo":
	case "commit", "tag", "merge", "stash", "notes":
		c.use(Read, o.values("-F --file")...)
		if subcommand == "commit" {
			c.use(Read, o.operands...)
		}
	case "log", "diff":
		summary := o.has("--stat --name-only --name-status --numstat --quiet") || subcommand == "log"
		if !summary || o.has("-p -u --patch -L -U --unified --word-diff") {
			c.use(Read, o.operands...)
			isPlain := func(arg string) bool { return !strings.Contains(arg, ":") } // not REVISION:FILE
			c.assumeAll(slices.DeleteFunc(slices.Clone(args), isPlain))
		}
		c.use(Write, o.values("--output")...)
	case "rm":
		if !o.has("--cached -n --dry-run") {
			c.useTrees(Write, nil, o.operands...) // git can bring it back
		}
	case "add", "blame":
		c.use(Read, o.operands...)
	case "clone":
		if _, folder := shift(o.operands); len(folder) > 0 {
			c.WriteFile(folder[len(folder)-1], "", c.Site)
		} else if len(o.operands) == 1 {
			c.WriteFile(strings.TrimSuffix(path.Base(o.operands[0]), ".git"), "", c.Site)
		}
		c.assumeAll(args)
	case "rebase":
		for _, script := range o.values("-x --exec") {
			c.shell(script, nil, c.Site)
		}
	case "submodule", "bisect":
		if at := slices.IndexFunc(args, func(arg string) bool { return in("foreach run", arg) }); at >= 0 {
			c.runWords(parseLeading(args[at+1:], "").operands)
		}
	default:
		c.assumeAll(args)
	}
	return c.unknownOutput(nil)
}

// gitFolders takes in what git does to the repository that it runs in.
func (c call) gitFolders(global options, subcommand string, args []string) {
	const looks = "status log diff show blame grep ls-files ls-tree ls-remote rev-parse rev-list shortlog describe " +
		"cat-file check-ignore check-attr for-each-ref show-ref merge-base archive help version clone"
	const listsIfBare = "branch tag remote reflog config"
	verb, _ := shift(parse(args, "").operands)
	access := Write
	if subcommand == "" || in(looks, subcommand) || in("list show get-url", verb) ||
		in(listsIfBare, subcommand) && verb == "" {
		access = 0
	}
	elsewhere := global.values("--work-tree --git-dir")
	if c.Dir != c.Place.Dir {
		elsewhere = append(elsewhere, c.Dir)
	} else if access != 0 {
		c.worksIn(c.Dir, access)
	}
	for _, dir := range elsewhere {
		c.worksIn(dir, Read|access)
	}
}

func isExcludedPath(arg string) bool {
	return strings.HasPrefix(arg, ":!") || strings.HasPrefix(arg, ":^") || strings.HasPrefix(arg, ":(exclude)")
}

func (c call) isFileAndNoBranch(name string) bool {
	exists := func(prefix string) bool { return c.Place.Exists(c.Place.Project() + "/.git/refs/" + prefix + name) }
	if !c.Place.Exists(Absolute(c.Dir, name)) {
		return strings.Contains(name, "*")
	}
	return strings.HasSuffix(name, "/") || !exists("heads/") && !exists("remotes/origin/")
}

// gitListing returns the output of git ls-files.
func (c call) gitListing(args []string) string {
	o := parse(args, "-x --exclude -X --exclude-from --format")
	search := excluding(o.values("-x --exclude"), "")
	search.Tracked = !o.has("-o --others")
	search.UsesIgnoreFiles = search.Tracked || o.has("--exclude-standard") && !o.has("-i --ignored")
	var folders []string
	for _, name := range o.operands {
		switch {
		case isExcludedPath(name):
			search.Globs = append(search.Globs, "!"+strings.TrimLeft(name, ":!^"))
		case strings.Contains(name, "*"):
			search.Globs = slices.Insert(search.Globs, 0, path.Base(name))
		default:
			folders = append(folders, name)
		}
	}
	if folders == nil {
		folders = []string{"."}
	}
	var listing []Use
	for _, name := range folders {
		name = Absolute(c.Dir, name)
		listing = append(listing, Use{Path: name, Deep: true, Search: search}, Use{Path: name + "/" + NotEmpty})
	}
	return c.unknownOutput(listing)
}

func (c call) gitGrep(args []string) {
	o := parse(args, grepFlags)
	c.use(Read, o.values("-f --file")...)
	paths := o.operands
	if !o.has("-e -f") {
		_, paths = shift(paths)
	}
	search := &Search{
		Tracked:         !o.has("--no-index --untracked"),
		UsesIgnoreFiles: !o.has("--no-index --no-exclude-standard") || o.has("--exclude-standard"),
		SkipFile:        "':!*%s'", SkipFolder: "':!*%s/*'",
	}
	var folders []string
	for _, name := range paths {
		switch {
		case isExcludedPath(name):
			name = strings.TrimLeft(strings.TrimPrefix(name, ":(exclude)"), ":!^")
			search.Globs = append(search.Globs, "!"+strings.TrimSuffix(name, "/*"))
		case strings.Contains(name, "*"):
			search.Globs = slices.Insert(search.Globs, 0, path.Base(name))
		case c.Place.Exists(Absolute(c.Dir, name)):
			folders = append(folders, name)
		default: // a revision, or a file in one
			c.assume(name)
		}
	}
	if folders == nil {
		folders = []string{"."}
	}
	if o.has("-l --files-with-matches --name-only -L -c --count -q --quiet") {
		c.use(Read, folders...)
	} else {
		c.useTrees(Read, search, folders...)
	}
}
