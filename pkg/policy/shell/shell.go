// Package shell reads Bash scripts without running any of them. It follows their variables,
// folders and pipes, and gives each command to package program.
package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"ccp/pkg/policy/program"
)

const unknown = program.Unknown

type reader struct {
	*program.Tracer
	variables
	functions map[string]*function
	declared  []*function
	locals    map[string][]value // what the running function's local variables hide
	site      program.Site       // its Dir is unused: that is the variable PWD
	printed   *strings.Builder
	pipes     int             // process substitutions so far
	staysIn   map[string]bool // the folders from which a cd is sure to fail
}

type function struct {
	body    *syntax.Stmt
	called  bool
	running int
}

// New returns the reader of the Bash scripts that a tracer meets. One that is not Bash is read as zsh.
func New(t *program.Tracer) program.Shell {
	r := &reader{Tracer: t, functions: map[string]*function{}, staysIn: map[string]bool{}, printed: &strings.Builder{}}
	r.variables = variables{values: map[string][]value{}, isList: map[string]bool{}, spend: r.Spend}
	for name, text := range t.Place.Variables {
		r.set(name, str(text))
	}
	r.set("HOME", str(t.Place.Home))
	return r.childShell
}

// childShell reads a script whose changes to variables do not outlast it, and returns what it prints.
func (r *reader) childShell(text string, args []string, at program.Site) string {
	outer, first := r.site, len(r.declared)
	defer func() { r.site = outer }()
	r.site = at
	return r.capture(func() {
		r.set("PWD", str(at.Dir))
		r.set(failedCd)
		for _, assignment := range at.Env {
			name, text, _ := strings.Cut(assignment, "=")
			r.set(name, str(text))
		}
		r.site.Env, r.site.Patterns = nil, nil
		if len(args) > 0 {
			r.set("0", str(args[0]))
			r.setArguments(args[1:])
		}
		r.script(text)
		// A function that nothing here calls may be called by a trap, or by a later script.
		for i := first; i < len(r.declared); i++ {
			if f := r.declared[i]; !f.called {
				r.subshell(func() { r.callFunction(f, []string{unknown}) })
			}
		}
		r.Dirs = nil // the outermost script ends last
		for _, dir := range slices.Concat(r.values["PWD"], r.values[failedCd]) {
			r.Dirs = append(r.Dirs, dir.Str)
		}
	})
}

// capture reads in a subshell, and returns what is printed.
func (r *reader) capture(read func()) string {
	outer := r.printed
	defer func() { r.printed = outer }()
	r.printed = &strings.Builder{}
	r.subshell(func() { r.Nested(read) })
	return r.printed.String()
}

func (r *reader) print(text string) {
	if r.Spend(len(text) / 256) {
		r.printed.WriteString(text)
	}
}

func (r *reader) script(text string) {
	if len(text) > program.MaxScript {
		r.Exhaust()
	}
	if !r.Spend(1 + len(text)/64) {
		return
	}
	stmts, ok := parse(text, syntax.LangBash)
	if !ok {
		if inZsh, ok := parse(text, syntax.LangZsh); ok {
			stmts = inZsh
		} else {
			r.GiveUp(program.Malformed) // a shell still runs the lines before the fault
		}
	}
	r.statements(stmts)
}

func parse(text string, language syntax.LangVariant) (stmts []*syntax.Stmt, ok bool) {
	file, err := syntax.NewParser(syntax.Variant(language)).Parse(strings.NewReader(text), "")
	if file == nil {
		return nil, false
	}
	return file.Stmts, err == nil
}

func (r *reader) statements(stmts []*syntax.Stmt) {
	for _, stmt := range stmts {
		r.statement(stmt)
	}
}

func (r *reader) statement(stmt *syntax.Stmt) {
	if stmt == nil || !r.Spend(1) {
		return
	}
	if stmt.Background {
		plain := *stmt
		plain.Background = false
		r.subshell(func() { r.statement(&plain) })
		return
	}
	call, isCall := stmt.Cmd.(*syntax.CallExpr)
	if !isCall && len(stmt.Redirs) == 0 {
		r.compound(stmt.Cmd)
		return
	}
	nodes := []syntax.Node{}
	for _, redirect := range stmt.Redirs {
		nodes = append(nodes, redirect)
	}
	if isCall {
		nodes = append(nodes, call)
	}
	read := func() {
		r.eachReading(nodes, func() { r.redirected(stmt.Redirs, func() { r.compound(stmt.Cmd) }) })
	}
	if isCall || stmt.Cmd == nil {
		r.afterFailedCd(read)
	}
	read()
}

// afterFailedCd also reads a command in the folder that it runs in if an earlier cd failed.
func (r *reader) afterFailedCd(read func()) {
	outer := r.site.Unlikely
	for _, dir := range r.values[failedCd] {
		if dir.Set {
			r.site.Unlikely = !r.staysIn[dir.Str]
			r.capture(func() {
				r.set("PWD", dir)
				r.set(failedCd)
				read()
			})
		}
	}
	r.site.Unlikely = outer
}

func (r *reader) compound(command syntax.Command) {
	switch c := command.(type) {
	case nil:
	case *syntax.CallExpr:
		r.call(c)
	case *syntax.BinaryCmd:
		r.binary(c)
	case *syntax.Block:
		r.statements(c.Stmts)
	case *syntax.Subshell:
		r.subshell(func() { r.statements(c.Stmts) })
	case *syntax.IfClause:
		r.ifClause(c)
	case *syntax.CaseClause:
		r.caseClause(c)
	case *syntax.WhileClause:
		r.repeat(slices.Concat(c.Cond, c.Do))
	case *syntax.ForClause:
		r.forClause(c)
	case *syntax.FuncDecl:
		f := &function{body: c.Body}
		r.declared = append(r.declared, f)
		if c.Name != nil {
			r.functions[c.Name.Value] = f
		}
	case *syntax.DeclClause:
		r.declare(c)
	case *syntax.TimeClause:
		r.statement(c.Stmt)
	default:
		r.inside(c)
	}
}

// inside reads the commands in a node that is no command itself, such as a test or a sum.
func (r *reader) inside(node syntax.Node) {
	syntax.Walk(node, func(node syntax.Node) bool {
		stmt, ok := node.(*syntax.Stmt)
		if ok {
			r.capture(func() { r.statement(stmt) })
		}
		return !ok
	})
}

func (r *reader) ifClause(c *syntax.IfClause) {
	r.statements(c.Cond)
	if len(c.Cond) == 0 { // else
		r.statements(c.Then)
		return
	}
	r.either(2, func(i int) {
		if i == 0 {
			r.statements(c.Then)
		} else if c.Else != nil {
			r.ifClause(c.Else)
		}
	})
}

func (r *reader) caseClause(c *syntax.CaseClause) {
	r.inside(c.Word)
	r.either(len(c.Items)+1, func(i int) {
		for _, item := range c.Items[i:] {
			for _, pattern := range item.Patterns {
				r.inside(pattern)
			}
			r.statements(item.Stmts)
			if item.Op == syntax.Break {
				return
			}
		}
	})
}

func (r *reader) binary(c *syntax.BinaryCmd) {
	isPipe := c.Op == syntax.Pipe || c.Op == syntax.PipeAll
	chain := []*syntax.Stmt{c.Y, c.X}
	for {
		left := chain[len(chain)-1]
		next, ok := left.Cmd.(*syntax.BinaryCmd)
		if !ok || next.Op != c.Op || len(left.Redirs) > 0 {
			break
		}
		chain = append(chain[:len(chain)-1], next.Y, next.X)
	}
	slices.Reverse(chain)
	switch {
	case isPipe:
		outer := r.site.Input
		for _, stmt := range chain[:len(chain)-1] {
			r.site.Input = r.capture(func() { r.statement(stmt) })
		}
		r.perhaps(func() { r.statement(chain[len(chain)-1]) }) // zsh runs the last in the shell itself
		r.site.Input = outer
	case c.Op == syntax.AndStmt:
		r.andChain(chain)
	default:
		r.statement(chain[0])
		for _, stmt := range chain[1:] {
			r.perhaps(func() { r.statement(stmt) })
		}
	}
}

// andChain reads a && b && c. What follows is read in the folder where the whole chain ends, and
// as after a failed cd in the one where it began. To keep every folder between them would double
// their number with each chain.
func (r *reader) andChain(chain []*syntax.Stmt) {
	failed := r.values[failedCd]
	r.statement(chain[0])
	start, failedFirst := r.values["PWD"], r.values[failedCd]
	var end []value
	r.perhaps(func() {
		for _, stmt := range chain[1:] {
			r.set(failedCd, failed...) // each runs only if the one before did not fail
			r.statement(stmt)
		}
		end = r.values["PWD"]
	})
	if failedFirst == nil && !slices.EqualFunc(start, end, same) {
		failedFirst = start
	}
	r.set("PWD", end...)
	r.set(failedCd, failedFirst...)
}

// repeat reads the body of a loop, and again if it may use a value that it assigned.
func (r *reader) repeat(body []*syntax.Stmt) {
	before := r.assignments
	r.perhaps(func() { r.statements(body) })
	if r.assignments != before {
		r.perhaps(func() { r.statements(body) })
	}
}

func (r *reader) forClause(c *syntax.ForClause) {
	loop, ok := c.Loop.(*syntax.WordIter)
	if !ok {
		r.inside(c.Loop)
		r.repeat(c.Do)
		return
	}
	var items []string
	r.eachReading([]syntax.Node{loop}, func() {
		if !loop.InPos.IsValid() {
			items = append(items, r.Get("@").List...)
		}
		for _, word := range loop.Items {
			if isLongCount(word) {
				items = append(items, program.NotEmpty)
			} else {
				items = append(items, r.fields(word)...)
			}
		}
	})
	stopsEarly := false
	syntax.Walk(c, func(node syntax.Node) bool {
		word, ok := node.(*syntax.Lit)
		stopsEarly = stopsEarly || ok && (word.Value == "break" || word.Value == "continue")
		return r.Spend(1)
	})
	r.perhaps(func() {
		for _, item := range items {
			round := func() {
				r.set(loop.Name.Value, str(item))
				r.statements(c.Do)
			}
			if stopsEarly {
				r.set(loop.Name.Value, str(item))
				r.perhaps(round)
			} else {
				round()
			}
		}
	})
}

// isLongCount reports whether a word is like {1..10000}.
func isLongCount(word *syntax.Word) bool {
	_, last, ok := strings.Cut(word.Lit(), "..")
	return ok && len(last) > len("9999}") && strings.Trim(word.Lit(), "{}.0123456789") == ""
}

func (r *reader) dir() string { return program.Clean(r.Get("PWD").Str) }
