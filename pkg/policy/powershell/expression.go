package powershell

import (
	"encoding/base64"
	"path"
	"slices"
	"strconv"
	"strings"

	"ccp/pkg/policy/program"
)

func (r *reader) operator(n *node) value {
	left := r.eval(n.parts[0])
	if len(n.parts) == 2 {
		return r.apply(n.text, left, r.eval(n.parts[1]))
	}
	switch n.text {
	case ",":
		left.isList = true
		return left
	case "-join":
		return r.apply(n.text, left, texts(""))
	case "-split":
		return r.apply(n.text, left, texts(" "))
	case "++", "--":
		if n.parts[0].kind == variable {
			r.set(n.parts[0].text, opaque())
		}
	}
	return opaque()
}

// apply follows the operators that build strings and lists.
func (r *reader) apply(operator string, left, right value) value {
	isPlain := !strings.ContainsAny(right.text(), `\^$.*+?()[]{}|`) && right.text() != ""
	switch operator {
	case "+":
		if left.isList {
			return r.appended(left, right)
		}
		return r.combine(left, right, add)
	case "?":
		return right
	case ":", "??":
		return r.either(left, right)
	case "-as":
		return left
	case "-join":
		return r.combine(left, right, func(items, between []string) []string {
			separator := strings.Join(between, " ")
			if !r.Spend(len(items) * len(separator) / 512) {
				return nil
			}
			return []string{strings.Join(items, separator)}
		})
	case "-f":
		return r.each(left, right, func(format string, args []string) []string {
			var pairs []string
			for i, arg := range args {
				pairs = append(pairs, "{"+strconv.Itoa(i)+"}", arg)
			}
			return []string{strings.NewReplacer(pairs...).Replace(format)}
		})
	case "-split":
		if isPlain {
			return r.each(left, right, split)
		}
	case "-replace", "-creplace", "-ireplace":
		if isPlain {
			return r.each(left, right, replace)
		}
		return r.either(left, opaque(left)) // the pattern may match nothing
	}
	return opaque(left)
}

func add(left, right []string) []string {
	if len(left) != 1 {
		return slices.Concat(left, right)
	}
	if _, err := strconv.Atoi(left[0]); err == nil || left[0] == program.NotEmpty && len(right) == 1 &&
		strings.Trim(right[0], "0123456789") == "" { // a counter would have a value for every round
		return []string{program.NotEmpty}
	}
	return []string{left[0] + strings.Join(right, " ")}
}

func split(item string, at []string) []string { return strings.Split(item, strings.Join(at, "")) }

func replace(item string, pair []string) []string {
	if len(pair) == 0 {
		return []string{item}
	}
	return []string{strings.ReplaceAll(item, pair[0], strings.Join(pair[1:], ""))}
}

func className(text string) string { return strings.TrimPrefix(strings.ToLower(text), "system.") }

func (r *reader) cast(n *node) value {
	if n.parts == nil {
		return opaque()
	}
	v := r.eval(n.parts[0])
	switch className(n.text) {
	case "void":
		return value{}
	case "io.streamreader":
		return r.construct(n.text, []value{v})
	case "char":
		if code, err := strconv.ParseInt(v.text(), 0, 32); err == nil {
			return texts(string(rune(code)))
		}
	}
	return v
}

// member reads a property or a method call.
func (r *reader) member(n *node) value {
	var object value
	isStatic := n.parts[0].kind == typeName && n.parts[0].parts == nil
	if !isStatic {
		object = r.eval(n.parts[0])
	}
	name := strings.ToLower(r.eval(n.parts[1]).text())
	var args []value
	for _, arg := range n.parts[2:] {
		args = append(args, r.eval(arg))
	}
	switch field, isField := object.fields[name]; {
	case isStatic:
		return r.static(className(n.parts[0].text), name, args)
	case n.kind == method && name == "add" && n.parts[0].kind == variable && len(args) == 1:
		r.set(n.parts[0].text, r.appended(object, args[0]))
		return value{}
	case n.kind == method:
		return r.method(object, name, args)
	case isField:
		return field
	case in("fullname path providerpath pspath source", name):
		return object
	case in("directoryname directory parent", name) && !isUnknown(object.text()):
		return r.parents(object)
	case name == "name" && object.listing != nil:
		return r.mapped(object, path.Base)
	case in("count length basename extension", name):
		return opaque()
	}
	return opaque(object)
}

func (r *reader) parents(of value) value {
	return r.mapped(of, func(item string) string {
		if isUnknown(item) {
			return program.NotEmpty
		}
		return path.Dir(strings.TrimSuffix(slashes(item), "/"))
	})
}

// nth returns a method's argument, or nothing.
func nth(args []value, i int) value {
	if i < len(args) {
		return args[i]
	}
	return value{}
}

func (r *reader) flat(args []value) (all value) {
	for _, arg := range args {
		all = r.appended(all, arg)
	}
	return all
}

// run reads the Unix command that does what a cmdlet or method does to some files.
func (r *reader) run(words string, files ...value) value {
	var printed value
	r.inEachDir(func(at program.Site) {
		argv := strings.Fields(words)
		for _, v := range files {
			argv = append(argv, r.paths(v, at)...)
			for _, name := range v.items() {
				if name = slashes(name); name == "*" || strings.HasSuffix(name, "/*") {
					at.Patterns = append(at.Patterns, name)
				}
			}
		}
		if len(files) == 0 || len(argv) > len(strings.Fields(words)) {
			printed = r.either(printed, r.lines(r.Run(argv, at)))
		}
	})
	return printed
}

func (r *reader) method(object value, name string, args []value) value {
	first := nth(args, 0)
	switch {
	case object.block != nil && in("invoke invokereturnasis", name):
		return r.invoke(object.block, []argument{{value: r.flat(args)}})
	case first.block != nil && in("foreach where", name):
		printed := r.loop("_", object, func() value { return r.invoke(first.block, nil) })
		if name == "foreach" {
			return printed
		}
		return object
	case in("invokescript addscript newscriptblock", name):
		return r.scripts(first)
	case in("run exec", name) && len(args) > 0: // of WScript.Shell
		return r.start(texts(), first)
	case in("downloadstring downloaddata getstringasync openread", name) && args != nil:
		return r.download(name, first)
	case in("downloadfile downloadfileasync downloadfiletaskasync", name):
		r.write(nth(args, 1), r.download(name, first).text())
	case name == "uploadfile":
		r.run("cat --", nth(args, len(args)-min(1, len(args))))
	case name == "delete" && first.text() == "true":
		r.run("rm -r -f --", object)
	case name == "delete":
		r.run("rm --", object)
	case in("opentext openread", name):
		return r.run("cat --", object)
	case name == "copyto" && object.listing != nil:
		r.run("cp --", object, first)
	case name == "moveto":
		r.run("mv --", object, first)
	case name == "getstring":
		return first
	case in("tostring trim trimend trimstart readtoend getnewclosure", name):
		return object
	case name == "tolower":
		return r.mapped(object, strings.ToLower)
	case name == "replace":
		return r.each(object, r.flat(args), replace)
	case name == "split" && first.text() != "":
		return r.each(object, first, split)
	}
	return opaque(object)
}

// static reads a call of a .NET class.
func (r *reader) static(class, name string, args []value) value {
	first, second := nth(args, 0), nth(args, 1)
	class = class[strings.LastIndex(class, ".")+1:]
	switch call := class + "::" + name; {
	case name == "new":
		return r.construct(class, args)
	case in("file directory filesystem zipfile", class):
		return r.fileCall(name, args)
	case in("path::combine path::join", call):
		return r.joinPaths(args)
	case call == "path::getfullpath":
		return first
	case call == "path::getdirectoryname":
		return r.parents(first)
	case call == "path::gettemppath":
		return texts(r.Place.Getenv("TEMP") + "/")
	case call == "path::gettempfilename":
		return texts(r.Place.Getenv("TEMP") + "/" + program.NotEmpty)
	case call == "environment::getenvironmentvariable":
		return r.get("env:" + first.text())
	case call == "environment::expandenvironmentvariables":
		return texts(program.ExpandPercent(first.text(), r.getenv))
	case call == "environment::getfolderpath":
		return r.specialFolder(strings.ToLower(first.text()))
	case class == "specialfolder":
		return texts(name)
	case call == "string::join" && args != nil:
		return r.apply("-join", r.flat(args[1:]), first)
	case call == "string::concat":
		return r.apply("-join", r.flat(args), texts(""))
	case call == "string::format" && args != nil:
		return r.apply("-f", first, r.flat(args[1:]))
	case call == "convert::frombase64string":
		if data, err := base64.StdEncoding.DecodeString(first.text()); err == nil {
			return texts(strings.ReplaceAll(string(data), "\x00", "")) // which UTF-16 has beside ASCII
		}
	case call == "scriptblock::create":
		return r.eval(newNode(block, "", r.parse(first.text()).parts...))
	case call == "process::start":
		return r.start(first, second)
	}
	return opaque(args...)
}

func (r *reader) getenv(name string) string { return r.get("env:" + name).text() }

func (r *reader) specialFolder(name string) value {
	switch name {
	case "userprofile":
		return texts(r.Place.Home)
	case "applicationdata":
		return r.get("env:APPDATA")
	case "localapplicationdata":
		return r.get("env:LOCALAPPDATA")
	case "desktop", "mydocuments":
		return texts(r.Place.Home + "/" + strings.TrimPrefix(name, "my"))
	}
	return opaque()
}

// fileCall reads a method of IO.File, IO.Directory and their like.
func (r *reader) fileCall(name string, args []value) value {
	first, second := nth(args, 0), nth(args, 1)
	switch starts := func(prefix string) bool { return strings.HasPrefix(name, prefix) }; {
	case starts("read"), in("openread opentext", name):
		return r.run("cat --", first)
	case name == "createfromdirectory":
		r.run("zip -r", second, first)
	case name == "createsymboliclink":
		r.run("ln -s --", second, first)
	case starts("write"), starts("append"), starts("create"), name == "openwrite":
		r.write(first, second.text())
	case name == "open":
		return r.construct("filestream", args)
	case name == "deletedirectory", name == "delete" && len(args) > 1:
		r.run("rm -r -f --", first)
	case starts("delete"):
		r.run("rm --", first)
	case starts("copy"):
		r.run("cp -r --", first, second)
	case starts("move"), name == "replace":
		r.run("mv --", first, second)
	case in("setattributes setaccesscontrol setunixfilemode encrypt", name):
		r.run("chmod --", first)
	case in("getfiles enumeratefiles getdirectories", name):
		return r.list(&listing{dirs: first, names: second.items(), recursive: len(args) > 2})
	}
	return opaque()
}

// construct reads New-Object and ::new.
func (r *reader) construct(class string, args []value) value {
	first := nth(args, 0)
	switch class = strings.ToLower(class[strings.LastIndex(class, ".")+1:]); class {
	case "streamreader":
		return r.run("cat --", first)
	case "streamwriter":
		r.write(first, "")
	case "filestream":
		if !strings.EqualFold(nth(args, 2).text(), "read") {
			r.write(first, "")
		}
		return r.run("cat --", first)
	case "fileinfo", "directoryinfo":
		first.listing = &listing{}
		return first
	}
	return opaque(args...)
}

func (r *reader) joinPaths(parts []value) value {
	whole := nth(parts, 0)
	for _, part := range parts[min(1, len(parts)):] {
		whole = r.each(whole, part, func(item string, below []string) []string {
			return []string{strings.Join(append([]string{strings.TrimRight(item, `\/`)}, below...), "/")}
		})
	}
	return whole
}
