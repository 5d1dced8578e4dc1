package shell

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

const (
	maxValues   = 64  // of one variable; further ones are unknown
	maxReadings = 256 // of one command, before its variables vary only one at a time
	maxValue    = 64 << 10
)

func str(text string) expand.Variable {
	return expand.Variable{Set: true, Kind: expand.String, Str: text}
}

func list(items []string) expand.Variable {
	return expand.Variable{Set: true, Kind: expand.Indexed, List: items}
}

// A reading gives each variable one of its values.
type reading map[string]expand.Variable

func (e reading) Get(name string) expand.Variable {
	if v, ok := e[name]; ok {
		return v
	}
	switch name {
	case "IFS":
		return str(" \t\n")
	case "@", "*":
		return list([]string{unknown})
	}
	return str(unknown)
}

func (reading) Each(func(string, expand.Variable) bool) {}

// Set lets arithmetic assign, and forgets it.
func (reading) Set(string, expand.Variable) error { return nil }

func (r *reader) set(name string, v expand.Variable) {
	values, size := r.variables[name], len(v.Str)
	for _, item := range v.List {
		size += len(item) + 1
	}
	if len(values) >= maxValues || size > maxValue {
		v = str(unknown)
	}
	if !slices.ContainsFunc(values, func(o expand.Variable) bool { return o.Str == v.Str && slices.Equal(o.List, v.List) }) {
		r.variables[name] = append(values, v)
	}
}

func (r *reader) setArguments(args []string) {
	r.set("@", list(args))
	r.set("*", list(args))
	for i, arg := range args[:min(len(args), 9)] {
		r.set(strconv.Itoa(i+1), str(arg))
	}
}

func (r *reader) assign(a *syntax.Assign) {
	if a.Name == nil || a.Naked {
		return
	}
	var words []*syntax.Word
	if a.Value != nil {
		words = append(words, a.Value)
	} else if a.Array != nil {
		for _, element := range a.Array.Elems {
			if element.Value != nil {
				words = append(words, element.Value)
			}
		}
	}
	name, before := a.Name.Value, []expand.Variable{{}}
	if a.Append && r.variables[name] != nil {
		before = r.variables[name]
	}
	r.expand(words, func(config *expand.Config) {
		for _, old := range before {
			if a.Array != nil {
				r.set(name, list(slices.Concat(old.List, r.fields(config, words))))
				continue
			}
			text, err := expand.Literal(config, a.Value)
			if err != nil || a.Index != nil {
				r.set(name, str(unknown))
			}
			r.set(name, str(old.Str+text))
		}
	})
}

// expand calls use once for each way in which the variables in words may be set.
func (r *reader) expand(words []*syntax.Word, use func(*expand.Config)) {
	names := []string{"PWD", "HOME", "IFS"}
	for _, word := range words {
		syntax.Walk(word, func(node syntax.Node) bool {
			if p, ok := node.(*syntax.ParamExp); ok && p.Param != nil && r.variables[p.Param.Value] != nil && !slices.Contains(names, p.Param.Value) {
				names = append(names, p.Param.Value)
			}
			return r.spend(1)
		})
	}
	readings := []reading{{}}
	for _, name := range names {
		values := r.variables[name]
		if name == "IFS" && values != nil { // it is mostly set for one command alone
			values = append([]expand.Variable{reading{}.Get(name)}, values...)
		}
		if values == nil {
			continue
		}
		for _, e := range readings {
			e[name] = values[0]
		}
		varied := readings
		if len(readings)*len(values) > maxReadings {
			varied = readings[:1]
		}
		for _, v := range values[1:] {
			for _, e := range varied {
				e = maps.Clone(e)
				e[name] = v
				readings = append(readings, e)
			}
		}
	}
	for _, e := range readings {
		if r.spend(1) {
			use(r.config(e))
		}
	}
}

func (r *reader) config(e reading) *expand.Config {
	config := &expand.Config{Env: e, ProcSubst: func(*syntax.ProcSubst) (string, error) { return "/dev/fd/63", nil }}
	config.CmdSubst = func(w io.Writer, c *syntax.CmdSubst) error {
		_, err := io.WriteString(w, r.output(e, c))
		return err
	}
	if r.place.ReadDir != nil {
		config.ReadDir2 = func(dir string) ([]fs.DirEntry, error) {
			if !r.spend(20) {
				return nil, fs.ErrNotExist
			}
			entries, err := r.place.ReadDir(dir)
			if r.spend(len(entries) / 8); errors.Is(err, fs.ErrPermission) { // a shell passes over it too
				return nil, nil
			}
			return entries, err
		}
	}
	return config
}

// output returns what a substitution prints, which is known only for echo and pwd.
func (r *reader) output(e reading, c *syntax.CmdSubst) string {
	if len(c.Stmts) != 1 {
		return unknown
	}
	call, ok := c.Stmts[0].Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 {
		return unknown
	}
	switch call.Args[0].Lit() {
	case "pwd":
		return e.Get("PWD").String()
	case "echo":
		if text := strings.Join(r.fields(r.config(e), call.Args[1:]), " "); !strings.Contains(text, `\`) && !strings.HasPrefix(text, "-n ") && !strings.HasPrefix(text, "-e ") {
			return text
		}
	}
	return unknown
}

func (r *reader) fields(config *expand.Config, words []*syntax.Word) []string {
	var fields []string
	for _, word := range words {
		for field, err := range expand.FieldsSeq(config, word) {
			if err != nil {
				fields = append(fields, unknown)
				break
			}
			if fields = append(fields, field); !r.spend(1 + len(field)/256) {
				return fields
			}
		}
	}
	return fields
}
