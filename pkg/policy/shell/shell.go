// Package shell finds the commands that a shell script would run and the files that
// it names, without running any of it.
package shell

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// Limits past which a script is opaque.
const (
	maxBytes   = 1 << 20
	maxNesting = 16      // of scripts and wrappers inside one another
	maxOpen    = 20_000  // brackets, which bound the parser's depth
	maxWork    = 200_000 // words and folder entries
)

// unknown stands for text that only running the script would give.
const unknown = "\uE000"

// A Place is where a script starts. Its paths have forward slashes.
type Place struct {
	Dir, Home string
	ReadDir   func(string) ([]fs.DirEntry, error) // nil to leave wildcards as they are
}

// A Command is a simple command, with quoting and expansion undone.
type Command struct {
	Program string // its base name; "" if it could be any
	Args    []string
}

// A Script is everything that a script may do, on any of its branches.
type Script struct {
	Commands []Command
	Uses     []Use
	// Opaque says why it may also do anything else. It quotes nothing.
	Opaque string
}

type reader struct {
	Script
	place     Place
	variables map[string][]expand.Variable // every value that each may have
	functions map[string]bool
	echoed    []Use // files only if something takes names from its input
	takesList bool
	seen      map[Use]bool
	depth     int
	work      int
}

// Parse reads a Bash script.
func Parse(text string, place Place) *Script {
	variables, functions := map[string][]expand.Variable{}, map[string]bool{}
	for pass := 0; ; pass++ {
		r := &reader{place: place, variables: variables, functions: functions, seen: map[Use]bool{}}
		variables["PWD"], variables["HOME"] = []expand.Variable{str(place.Dir)}, []expand.Variable{str(place.Home)}
		r.script(text)
		// A loop or a function can use a value that is assigned further down.
		if pass == 0 && len(variables) > 2 {
			continue
		}
		if r.takesList {
			r.Uses = append(r.Uses, r.echoed...)
		}
		return &r.Script
	}
}

func (r *reader) opaque(why string) {
	if r.Opaque == "" {
		r.Opaque = why
	}
}

// spend reports whether there is room for more work.
func (r *reader) spend(n int) bool {
	if r.work += n; r.work > maxWork || r.depth > maxNesting {
		r.opaque("it is too large to check")
		return false
	}
	return true
}

func (r *reader) script(text string) {
	r.depth++
	defer func() { r.depth-- }()
	if len(text) > maxBytes || strings.Count(text, "(")+strings.Count(text, "{") > maxOpen {
		r.work = maxWork
	}
	if !r.spend(1 + len(text)/64) {
		return
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		r.opaque("it does not parse as a shell script")
		return
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			r.statement(node)
		case *syntax.Assign:
			r.assign(node)
		case *syntax.FuncDecl:
			if node.Name != nil {
				r.functions[node.Name.Value] = true
			}
		case *syntax.WordIter:
			r.expand(node.Items, func(config *expand.Config) {
				for _, item := range r.fields(config, node.Items) {
					r.set(node.Name.Value, str(item))
				}
			})
		}
		return r.spend(0)
	})
}

func (r *reader) statement(stmt *syntax.Stmt) {
	var words []*syntax.Word
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		words = call.Args
		for _, a := range call.Assigns { // a script that the command runs sees them
			r.assign(a)
		}
	}
	all := slices.Clone(words)
	for _, redirect := range stmt.Redirs {
		if all = append(all, redirect.Word); redirect.Hdoc != nil {
			all = append(all, redirect.Hdoc)
		}
	}
	if len(all) == 0 {
		return
	}
	r.expand(all, func(config *expand.Config) {
		at := site{dir: config.Env.Get("PWD").String()}
		for _, redirect := range stmt.Redirs {
			r.redirect(config, redirect, &at)
		}
		r.run(r.fields(config, words), at)
	})
}

// A site is where one command runs, and what it reads.
type site struct {
	dir   string
	input *string // nil for a pipe, or whatever the script was given
}

func (r *reader) redirect(config *expand.Config, redirect *syntax.Redirect, at *site) {
	access := Write
	feed := func(text string) {
		if redirect.N == nil || redirect.N.Value == "0" {
			at.input = &text
		}
	}
	switch redirect.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		text := unknown
		if delimiter := redirect.Word.Lit(); redirect.Hdoc == nil {
			text = ""
		} else if delimiter == "" || strings.Contains(delimiter, `\`) { // quoted, so nothing is expanded
			text = redirect.Hdoc.Lit()
		} else if expanded, err := expand.Document(config, redirect.Hdoc); err == nil {
			text = expanded
		}
		feed(text)
		return
	case syntax.WordHdoc:
		feed(strings.Join(r.fields(config, []*syntax.Word{redirect.Word}), " "))
		return
	case syntax.RdrIn, syntax.DplIn:
		access = Read
	case syntax.RdrInOut:
		access = Read | Write
	}
	for _, name := range r.fields(config, []*syntax.Word{redirect.Word}) {
		if (redirect.Op == syntax.DplIn || redirect.Op == syntax.DplOut) && strings.Trim(name, "0123456789-") == "" {
			continue
		}
		if r.use(&r.Uses, name, at.dir, access, false); access == Read && !isStream(name) {
			feed("") // as with a script that is named, a file's content is not followed
		}
	}
}

// Program returns the name that a program is known by.
func Program(word string) string {
	return strings.TrimSuffix(path.Base(word), ".exe")
}

// Unbundle splits a word such as -rf into its flags. It returns nil for any other.
func Unbundle(word string) []string {
	letters, ok := strings.CutPrefix(word, "-")
	if !ok || strings.Trim(letters, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789") != "" {
		return nil
	}
	var flags []string
	for _, letter := range letters {
		flags = append(flags, "-"+string(letter))
	}
	return flags
}

// Words splits a command pattern, and removes its quotes.
func Words(pattern string) ([]string, error) {
	errPlain := errors.New("must be one program and its words, with no pipe, redirection or variable")
	var words []string
	for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(pattern)) {
		if err != nil {
			return nil, errPlain
		}
		plain := true
		var text strings.Builder
		syntax.Walk(word, func(node syntax.Node) bool {
			switch node := node.(type) {
			case *syntax.Lit:
				text.WriteString(node.Value)
			case *syntax.SglQuoted:
				text.WriteString(node.Value)
			case nil, *syntax.Word, *syntax.DblQuoted:
			default:
				plain = false
			}
			return true
		})
		if !plain {
			return nil, errPlain
		}
		words = append(words, text.String())
	}
	if len(words) == 0 {
		return nil, errPlain
	}
	return words, nil
}

// Quote makes text one word of a command that is shown to a person.
func Quote(text string) string {
	quoted, _ := syntax.Quote(strings.ReplaceAll(text, "\x00", ""), syntax.LangBash) // only NUL fails
	return quoted
}
