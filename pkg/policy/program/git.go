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
	o := parse(args, "-m --message -F --file --grep -S -G --author -e --exclude -x --exec -b --format --pretty")
	switch subcommand {
	case "grep":
		c.gitGrep(args)
	case "rev-parse":
		if o.has("--show-toplevel") && c.Dir == c.Place.Dir && c.Place.Project() != "" {
			return c.Place.Project() + "\n"
		}
		return NotEmpty
	case "check-ignore", "check-attr", "ls-files", "ls-tree", "status", "branch", "push", "pull", "fetch", "switch",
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
			c.unfamiliar(slices.DeleteFunc(slices.Clone(args), isPlain))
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
		c.unfamiliar(args)
	case "rebase":
		for _, script := range o.values("-x --exec") {
			c.shell(script, nil, c.Site)
		}
	case "submodule", "bisect":
		if at := slices.IndexFunc(args, func(arg string) bool { return in("foreach run", arg) }); at >= 0 {
			c.runWords(parseLeading(args[at+1:], "").operands)
		}
	default:
		c.unfamiliar(args)
	}
	return c.unknownOutput(nil)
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
		case strings.HasPrefix(name, ":!"), strings.HasPrefix(name, ":^"), strings.HasPrefix(name, ":(exclude)"):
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
