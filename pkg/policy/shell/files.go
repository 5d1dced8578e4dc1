package shell

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// An Access is what may be done to a file.
type Access int

// The kinds of access, which combine.
const (
	Read Access = 1 << iota
	Write
)

// A Use is a word that may name a file.
type Use struct {
	Path   string // absolute, and not cleaned: .. after a link leads elsewhere
	Access Access
	Deep   bool // what is below it is used too
}

const maxPath = 4096

func absolute(dir, name string) string {
	if path.IsAbs(name) || filepath.IsAbs(name) || strings.HasPrefix(name, unknown) {
		return name
	}
	return dir + "/" + name
}

func (r *reader) use(uses *[]Use, name, dir string, access Access, deep bool) {
	if name == "" || len(name) > maxPath && len(path.Clean(name)) > maxPath {
		return
	}
	if strings.HasPrefix(name+"/", "~/") { // as in --key=~/x, which many programs expand
		name = r.place.Home + name[1:]
	}
	names := []string{absolute(dir, name)}
	if rest, ok := strings.CutPrefix(names[0], unknown+"/"); ok {
		// A folder that is not known may be the home folder, or the root.
		names, deep = []string{r.place.Home + "/" + rest, "/" + rest}, false
	}
	for _, name := range names {
		if use := (Use{name, access, deep}); !strings.HasPrefix(name, unknown) && (uses != &r.Uses || !r.seen[use]) {
			r.seen[use] = uses == &r.Uses || r.seen[use]
			*uses = append(*uses, use)
		}
	}
}

// arguments takes each argument for a file, which an unfamiliar program may both
// read and write.
func (r *reader) arguments(program string, args []string, dir string) {
	uses, access, deep := &r.Uses, Read|Write, false
	recursive := hasFlag(args, "-r", "-R", "--recursive")
	switch program {
	case "echo", "printf":
		uses = &r.echoed
	case "cat", "head", "tail", "less", "more", "wc", "ls", "stat", "file", "du", "cmp", "cut", "jq", "od", "strings",
		"base64", "sha256sum", "cd", "pushd", "test", "[", "source", ".", "readlink", "realpath", "basename", "dirname":
		access = Read
	case "grep", "egrep", "fgrep", "diff":
		access, deep = Read, recursive
	case "rg", "ag":
		access, deep = Read, true
	case "sed":
		if !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-i") || strings.HasPrefix(arg, "--in") }) && !hasFlag(args, "-i") {
			access = Read
		}
	case "find":
		if deep = slices.ContainsFunc(args, func(arg string) bool { return arg == "-delete" || strings.HasPrefix(arg, "-exec") }); !deep {
			access = Read
		}
	case "rm", "chmod", "chown":
		access, deep = Write, recursive
	case "touch", "mkdir", "rmdir", "tee", "truncate":
		access = Write
	case "tar", "zip":
		deep = program == "zip" || hasFlag(args, "-c", "--create") || len(args) > 0 && strings.HasPrefix(args[0], "c")
	case "cp", "scp", "rsync", "mv":
		if len(args) > 1 && !strings.HasPrefix(args[len(args)-1], "-") && !slices.ContainsFunc(args, namesTarget) {
			to := args[len(args)-1]
			if args = args[:len(args)-1]; program != "mv" {
				access = Read
			}
			r.use(uses, to, dir, Write, false)
			for _, from := range args {
				r.use(uses, to+"/"+path.Base(from), dir, Write, false)
			}
		}
		deep = true
	}
	operands := 0
	for _, arg := range args {
		if !strings.HasPrefix(arg, "-") {
			operands++
			r.use(uses, arg, dir, access, deep)
		} else if len(arg) > 2 && strings.ContainsAny(arg[2:3], "/~.") { // -f/x
			r.use(uses, arg[2:], dir, access, false)
		}
		// if=FILE, --key=FILE, @FILE, file://FILE, HEAD:FILE
		for _, mark := range []string{"=", "@", "file://", ":"} {
			if _, rest, ok := strings.Cut(arg, mark); ok && !strings.HasPrefix(arg, "--exclude") && (mark != ":" || !strings.HasPrefix(rest, "//")) {
				r.use(uses, rest, dir, access, false)
			}
		}
	}
	if deep && access == Read && operands == 1 && program != "cp" && program != "scp" && program != "rsync" { // a search with a pattern alone
		r.use(uses, ".", dir, Read, true)
	}
}

func namesTarget(arg string) bool {
	return strings.HasPrefix(arg, "--target-directory") || hasFlag([]string{arg}, "-t")
}

// PatchedFiles lists the files that a patch in the agents' own format changes.
func PatchedFiles(patch string) []string {
	var paths []string
	for line := range strings.Lines(patch) {
		header, ok := strings.CutPrefix(strings.TrimSpace(line), "***")
		verb, names, _ := strings.Cut(strings.TrimSpace(header), ":")
		if ok && names != "" && (strings.HasSuffix(verb, " File") || verb == "Move to") {
			for name := range strings.SplitSeq(names, " -> ") {
				paths = append(paths, strings.TrimSpace(name))
			}
		}
	}
	return paths
}
