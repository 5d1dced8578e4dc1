package shell

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"ccp/pkg/policy/program"
)

// Get returns a variable's value in the current reading.
func (r *reader) Get(name string) expand.Variable {
	if values := r.values[name]; len(values) > 0 && values[0].Set {
		return values[0]
	}
	switch name {
	case "IFS":
		return str(" \t\n")
	case "@", "*":
		return list([]string{unknown})
	case "USER", "LOGNAME":
		return str(path.Base(r.Place.Home))
	case "XDG_CONFIG_HOME":
		return str(r.Place.Home + "/.config")
	case "XDG_CACHE_HOME":
		return str(r.Place.Home + "/.cache")
	case "$", "RANDOM", "0":
		return str(program.NotEmpty)
	}
	if folder := program.WindowsFolder(name, r.Place.Home); r.Place.Windows && folder != "" &&
		name == strings.ToUpper(name) {
		return str(folder)
	}
	if usual := program.Conventional(name); usual != "" {
		return str(usual)
	}
	return str(unknown)
}

// environment is the variables as one word's expansion sees them.
type environment struct {
	*reader
	required []string // as in ${name:?}
}

func (e environment) Get(name string) expand.Variable {
	v := e.reader.Get(name)
	if v.Str == unknown && slices.Contains(e.required, name) {
		return str(program.NotEmpty)
	}
	return v
}

func (environment) Each(func(string, expand.Variable) bool) {}

// Set lets arithmetic assign, and forgets it.
func (environment) Set(string, expand.Variable) error { return nil }

// eachReading calls read once for each way in which the variables in nodes may be set.
func (r *reader) eachReading(nodes []syntax.Node, read func()) {
	const maxDefaults = 6 // past these, a variable from outside is just unknown
	names := []string{"PWD", "HOME", "IFS"}
	var defaulted []string
	for _, node := range nodes {
		syntax.Walk(node, func(node syntax.Node) bool {
			switch node := node.(type) {
			case *syntax.ParamExp:
				if node.Param == nil {
					break
				}
				names = append(names, node.Param.Value)
				if r.hasDefault(node) && len(defaulted) < maxDefaults {
					defaulted = append(defaulted, node.Param.Value)
					r.set(node.Param.Value, str(program.NotEmpty), str(""))
				}
			case *syntax.Assign:
				if node.Append && node.Name != nil {
					names = append(names, node.Name.Value)
				}
			case *syntax.ArithmExp:
				return false // the result is a number whatever the values
			}
			return node == nil || r.Spend(1)
		})
	}
	r.vary(names, read)
	for _, name := range defaulted {
		if slices.EqualFunc(r.values[name], []value{str(program.NotEmpty), str("")}, same) {
			r.set(name)
		}
	}
}

// hasDefault reports whether an expansion is ${name:-word} of a variable from outside the script.
func (r *reader) hasDefault(p *syntax.ParamExp) bool {
	return p.Exp != nil && p.Exp.Word != nil && r.values[p.Param.Value] == nil &&
		(p.Exp.Op == syntax.DefaultUnsetOrNull || p.Exp.Op == syntax.AssignUnsetOrNull)
}

func (r *reader) vary(names []string, read func()) {
	for i, name := range names {
		if values := r.values[name]; len(values) > 1 {
			r.either(len(values), func(j int) {
				r.set(name, values[j])
				r.vary(names[i+1:], read)
			})
			return
		}
	}
	read()
}

// config prepares the expansion of a word. It reads the word's substitutions first, as the shell may
// run one that this reading of the variables would pass over.
func (r *reader) config(word *syntax.Word) *expand.Config {
	env := environment{reader: r}
	var printed map[syntax.Node]string
	substitute := func(node syntax.Node, stmts []*syntax.Stmt) {
		if printed == nil {
			printed = map[syntax.Node]string{}
		}
		printed[node] = r.capture(func() { r.statements(stmts) })
	}
	syntax.Walk(word, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst:
			substitute(node, node.Stmts)
			return false
		case *syntax.ProcSubst:
			substitute(node, node.Stmts)
			return false
		case *syntax.ParamExp:
			if node.Exp != nil && node.Param != nil && node.Exp.Op == syntax.ErrorUnsetOrNull {
				env.required = append(env.required, node.Param.Value)
			}
		}
		return true
	})
	return &expand.Config{
		Env: env,
		CmdSubst: func(w io.Writer, c *syntax.CmdSubst) error {
			text := printed[c]
			if strings.TrimSpace(text) == "" { // a program that is known to print nothing is rare here
				text = unknown
			}
			_, err := io.WriteString(w, text)
			return err
		},
		ProcSubst: func(p *syntax.ProcSubst) (string, error) {
			r.pipes++
			name := "/dev/fd/" + strconv.Itoa(62+r.pipes)
			r.WriteFile(name, printed[p], r.here())
			return name, nil
		},
	}
}

func (r *reader) readDir(dir string) ([]fs.DirEntry, error) {
	if strings.Contains(dir, unknown) || !r.Spend(4) {
		return nil, fs.ErrNotExist
	}
	entries, err := r.Place.ReadDir(dir)
	r.Spend(len(entries) / 8)
	if errors.Is(err, fs.ErrPermission) { // a shell passes over it too
		return nil, nil
	}
	return entries, err
}

// fields expands a word as an argument.
func (r *reader) fields(word *syntax.Word) []string {
	fields, _ := r.fieldsAndPatterns(word)
	return fields
}

// fieldsAndPatterns also returns the word with its wildcards left in, if it ends in a * that names
// all of a folder.
func (r *reader) fieldsAndPatterns(word *syntax.Word) (fields, patterns []string) {
	if text := word.Lit(); text != "" && !strings.ContainsAny(text, `*?[{~\(`) {
		return []string{text}, nil
	}
	config := r.config(word)
	last, _ := word.Parts[len(word.Parts)-1].(*syntax.Lit)
	if r.Place.ReadDir == nil {
		return r.expandFields(config, word), nil
	}
	if last != nil && (last.Value == "*" || strings.HasSuffix(last.Value, "/*")) {
		patterns = r.expandFields(config, word)
	}
	config.ReadDir2, config.ExtGlob = r.readDir, true
	return r.expandFields(config, word), patterns
}

func (r *reader) expandFields(config *expand.Config, word *syntax.Word) []string {
	var fields []string
	for field, err := range expand.FieldsSeq(config, word) {
		if err != nil && len(fields) > 0 { // braces gave more than the library will
			r.Exhaust()
		}
		if err != nil {
			return append(fields, unknown)
		}
		fields = append(fields, field)
		if !r.Spend(1 + len(field)/256) {
			break
		}
	}
	return fields
}

// text expands a word that is not split, with expand.Literal or expand.Document.
func (r *reader) text(word *syntax.Word, how func(*expand.Config, *syntax.Word) (string, error)) string {
	if word == nil {
		return ""
	}
	text, err := how(r.config(word), word)
	if err != nil || !r.Spend(len(text)/1024) {
		return unknown
	}
	return text
}

func (r *reader) assign(a *syntax.Assign) {
	if a.Name == nil || a.Naked {
		if a.Value != nil { // export $(cat file)
			outer := r.site.Indirect
			r.site.Indirect = true
			r.fields(a.Value)
			r.site.Indirect = outer
		}
		return
	}
	r.assignments++
	name, before := a.Name.Value, value{}
	if a.Append && r.values[name] != nil {
		before = r.values[name][0]
	}
	switch {
	case a.Array != nil:
		items := slices.Clone(before.List)
		for _, element := range a.Array.Elems {
			if element.Value != nil {
				items = append(items, r.fields(element.Value)...)
			}
		}
		r.Spend(len(items) / 64)
		r.set(name, list(items))
		r.isList[name] = true
	case a.Index != nil:
		r.inside(a.Index)
		item := r.text(a.Value, expand.Literal)
		r.set(name, list(append([]string{item}, r.Get(name).List...)))
		r.Spend(len(r.Get(name).List) / 64)
	case a.Value != nil && isArithmetic(a.Value): // a counter would have a value for every round
		r.inside(a.Value)
		r.set(name, str(program.NotEmpty))
	default:
		r.Spend(len(before.Str) / 1024)
		text := before.Str + r.text(a.Value, expand.Literal)
		r.isList[name] = addsWords(r.Get(name).Str, text) || r.isList[name] && r.Get(name).Str == ""
		r.set(name, str(text))
	}
}

// addsWords reports whether text is an old value with more before or after it, as in a list or PATH.
func addsWords(old, text string) bool {
	const separators = " \t\n:,"
	if after, ok := strings.CutPrefix(text, old); ok && strings.IndexAny(after, separators) == 0 {
		return true
	}
	before, ok := strings.CutSuffix(text, old)
	return ok && strings.TrimRight(before, separators) != before
}

func isArithmetic(word *syntax.Word) bool {
	if len(word.Parts) != 1 {
		return false
	}
	_, ok := word.Parts[0].(*syntax.ArithmExp)
	return ok
}

func (r *reader) declare(c *syntax.DeclClause) {
	for _, a := range c.Args {
		if a.Name != nil && r.locals != nil && c.Variant.Value == "local" {
			if _, hidden := r.locals[a.Name.Value]; !hidden {
				r.locals[a.Name.Value] = r.values[a.Name.Value]
			}
		}
		r.eachReading([]syntax.Node{a}, func() { r.assign(a) })
	}
}
