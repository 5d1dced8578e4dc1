package program

import (
	"cmp"
	"maps"
	"path"
	"strings"
)

// An interpreter runs code in a language other than the shell's.
type interpreter struct {
	code    string // its flags that give code
	valued  string // its other flags that take a value
	comment string
	// backticks says that text between them is a command, and not a string.
	backticks bool
}

func interpreterOf(program string) *interpreter {
	switch strings.TrimRight(program, "0123456789.") {
	case "python", "pypy", "py", "ipython":
		return &interpreter{code: "-c", valued: "-m -W -X", comment: "#"}
	case "node", "nodejs", "bun", "deno", "tsx", "ts-node", "zx":
		return &interpreter{code: "-e --eval -p --print -pe", valued: "-r --require --import --env-file", comment: "//"}
	case "ruby":
		return &interpreter{code: "-e", valued: "-r -I", comment: "#", backticks: true}
	case "perl":
		return &interpreter{code: "-e -E", valued: "-M -I", comment: "#", backticks: true}
	case "php":
		return &interpreter{code: "-r", valued: "-d", comment: "//", backticks: true}
	case "lua":
		return &interpreter{code: "-e", comment: "--"}
	}
	return nil
}

func (c call) interpreter(language *interpreter) {
	for i, arg := range c.args {
		if !strings.HasPrefix(arg, "-") {
			break
		} else if arg == "-m" && in(language.valued, arg) {
			c.Run(c.args[i+1:], c.Site)
			return
		}
	}
	o := parseLeading(c.args, language.code+" "+language.valued)
	code, operands := o.values(language.code), o.operands
	first, rest := shift(operands)
	switch {
	case code != nil:
		c.use(Read, o.values("--env-file")...)
	case o.has("-m -v -V --version -h --help --test"):
	case c.name == "deno" && first == "eval":
		code, operands = rest, nil
	case first == "" || first == "-":
		code, operands = []string{c.Input}, rest
	default:
		text, _ := c.ReadFile(first, c.Site)
		code, operands = []string{text}, rest
	}
	c.unfamiliar(operands)
	text := strings.Join(code, "\n")
	if strings.HasPrefix(strings.TrimSpace(text), Unknown) {
		c.markRun(text)
	}
	c.code(text, language)
}

// code takes in the commands and paths that a program's text spells out. It reads all languages
// alike, as calls whose arguments are made of strings, and of names that were given strings.
func (c call) code(text string, language *interpreter) {
	if !c.Spend(len(text) / 64) {
		return
	}
	r := codeReader{call: c, language: language, variables: map[string]string{}, looped: map[string]string{}}
	r.read(text)
	if len(r.looped) > 0 { // a comprehension uses its variable before it says what that holds
		r.variables = maps.Clone(r.looped)
		r.read(text)
	}
}

func (r *codeReader) read(text string) {
	for r.text = text; r.text != "" && r.Spend(1); {
		r.arguments()
	}
}

// use takes in each member of a value that is a list.
func (r *codeReader) use(access Access, values ...string) { r.call.use(access, listMembers(values)...) }

func (r *codeReader) useTrees(access Access, values ...string) {
	r.call.useTrees(access, nil, listMembers(values)...)
}

func listMembers(values []string) []string {
	return strings.Split(strings.Join(values, listSeparator), listSeparator)
}

// bindCallback gives a list to the parameter of the function that comes next, as in forEach(f => …).
func (r *codeReader) bindCallback(list string) {
	rest := strings.TrimLeft(r.text, "( {|")
	for _, keyword := range []string{"async", "function", "do "} {
		rest = strings.TrimLeft(strings.TrimPrefix(rest, keyword), "( |")
	}
	if end := strings.IndexAny(rest, " ,)=|"); end > 0 {
		r.variables[rest[:end]] = list
	}
}

// glob returns the list of files that a pattern matches, if only its last part has wildcards.
func (r *codeReader) glob(pattern string) string {
	folder, last := path.Split(pattern)
	if r.Place.ReadDir == nil || strings.ContainsAny(folder, "*?[") {
		return pattern
	}
	entries, _ := r.Place.ReadDir(Absolute(r.Dir, folder)) // what ccp cannot list, the code cannot either
	r.Spend(len(entries) / 8)
	var files []string
	for _, entry := range entries {
		matches, _ := path.Match(last, entry.Name())
		if matches && (entry.Name()[0] != '.' || last[0] == '.') {
			files = append(files, folder+entry.Name())
		}
	}
	return cmp.Or(strings.Join(files, listSeparator), NotEmpty)
}

type codeReader struct {
	call
	language  *interpreter
	text      string // what is left to read
	variables map[string]string
	looped    map[string]string // the variables of loops
	open      int               // brackets
	afterFor  bool              // the bracket that comes next holds the head of a loop
}

// arguments reads up to a closing bracket, and returns the values between its commas.
func (r *codeReader) arguments() []string {
	r.open++
	defer func() { r.open-- }()
	var values []string
	value, name, assigned := "", "", ""
	isLoop := r.afterFor
	r.afterFor = false
	finish := func() {
		if isLoop && assigned != "" && value != NotEmpty {
			r.looped[assigned] = value
		}
		isLoop = false
		if assigned != "" && r.Spend(len(value)/64) {
			r.variables[assigned] = value
		}
		if value != "" && (assigned == "" || in("args cmd file path mode", assigned)) {
			values = append(values, value)
		}
		value, name, assigned = "", "", ""
	}
	for r.text != "" && r.Spend(len(value)/1024) {
		b := r.text[0]
		switch {
		case r.language.comment != "" && strings.HasPrefix(r.text, r.language.comment):
			_, r.text, _ = strings.Cut(r.text, "\n")
			finish()
			continue
		case b == '"' || b == '\'' || b == '`':
			literal := r.literal()
			if name == "f" || b == '`' && !r.language.backticks {
				literal = r.interpolate(literal)
			}
			if name != "" { // as in return "text"
				value = strings.TrimSuffix(value, NotEmpty)
			}
			if b == '`' && r.language.backticks {
				r.maybeScript(literal)
			} else if name != "" && r.language.backticks { // a call needs no brackets
				r.function(name, "", []string{literal})
			}
			value, name = value+literal, ""
			continue
		case isWordByte(b) || b == '$' || b == '.':
			before := name
			name = r.identifier()
			switch method := path.Ext(name); {
			case name == "for":
				isLoop, r.afterFor = true, strings.HasPrefix(strings.TrimLeft(r.text, " "), "(")
			case isLoop && in("in of", name):
				value, name, assigned = "", "", before
				continue
			case in(".forEach .map .flatMap .each", method):
				r.bindCallback(r.named(name, value))
			}
			value = r.named(name, value)
			continue
		}
		r.text = r.text[1:]
		switch b {
		case ')', ']', '}':
			finish()
			return values
		case '(', '[', '{':
			if r.open > maxDepth {
				continue
			}
			args := r.arguments()
			switch {
			case b == '(' && name != "":
				value = r.function(name, value, args)
			case strings.HasSuffix(strings.ToLower(name), "env") || strings.HasSuffix(name, "environ"):
				value = strings.TrimSuffix(value, NotEmpty) + r.environment(args)
			case b != '{':
				value += strings.Join(args, listSeparator)
			}
			name = ""
		case ',', ';', '\n', ':':
			finish()
		case '=':
			value, assigned, name = "", name, ""
		case '/':
			value, name = value+"/", ""
		case '+':
			name = ""
		}
	}
	finish()
	return values
}

// listSeparator joins the members of a list into one value.
const listSeparator = "\x00"

func (r *codeReader) identifier() string {
	end := 0
	for end < len(r.text) && (isWordByte(r.text[end]) || r.text[end] == '$' || r.text[end] == '.') {
		end++
		if strings.HasPrefix(r.text[end:], "::") {
			end += 2
		}
	}
	name := r.text[:end]
	r.text = r.text[end:]
	return name
}

// named adds what a name stands for to the value so far.
func (r *codeReader) named(name, value string) string {
	variable, _, _ := strings.Cut(name, ".")
	known, ok := r.variables[variable]
	switch {
	case in("f r b rb fr", name) && (strings.HasPrefix(r.text, `"`) || strings.HasPrefix(r.text, "'")):
		return value
	case ok:
		return value + known
	case strings.HasSuffix(name, "env.HOME"), name == "Dir.home":
		return value + r.Place.Home
	case strings.HasPrefix(name, "."), strings.HasPrefix(r.text, "("), in("await new const let var my with in", name):
		return value
	}
	return strings.TrimSuffix(value, NotEmpty) + NotEmpty
}

func (r *codeReader) environment(args []string) string {
	if name, _ := shift(args); name == "HOME" {
		return r.Place.Home
	}
	return NotEmpty
}

// literal reads a string.
func (r *codeReader) literal() string {
	quote := r.text[:1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(r.text, triple) {
		quote = triple
	}
	r.text = r.text[len(quote):]
	var text strings.Builder
	for r.text != "" && !strings.HasPrefix(r.text, quote) {
		b := r.text[0]
		if b == '\n' && in(`' "`, quote) { // it was no string, but perhaps part of a regular expression
			return ""
		}
		if b == '\\' && len(r.text) > 1 {
			r.text = r.text[1:]
			if b = r.text[0]; b == 'n' {
				b = '\n'
			}
		}
		text.WriteByte(b)
		r.text = r.text[1:]
	}
	r.text = strings.TrimPrefix(r.text, quote)
	return text.String()
}

// interpolate fills in the {name} or ${name} parts of a string.
func (r *codeReader) interpolate(literal string) string {
	var text strings.Builder
	for {
		before, rest, opened := strings.Cut(literal, "{")
		expression, after, closed := strings.Cut(rest, "}")
		if !opened || !closed || !r.Spend(1+len(r.variables[expression])/64) {
			return text.String() + literal
		}
		value := cmp.Or(r.variables[expression], NotEmpty)
		if strings.Contains(expression, "HOME") || strings.Contains(expression, "home(") ||
			strings.Contains(expression, "homedir(") {
			value = r.Place.Home
		}
		text.WriteString(strings.TrimSuffix(before, "$") + value)
		literal = after
	}
}

// function takes in a call, and returns the value so far with its result. For a method, the value
// so far is its object.
func (r *codeReader) function(name, value string, args []string) string {
	const runs = "system popen Popen run call check_call check_output getoutput getstatusoutput exec execSync " +
		"execFile execFileSync execa spawn spawnSync execvp execlp shell_exec passthru proc_open qx capture2 capture3"
	const reads = "readFile readFileSync createReadStream readTextFile readTextFileSync read_text read_bytes " +
		"file_get_contents readfile readlines read_csv dotenv_values copy copy2 copyfile copyFile copyFileSync cp file"
	const writes = "writeFile writeFileSync appendFile appendFileSync createWriteStream writeTextFile write_text " +
		"write_bytes file_put_contents truncate truncateSync"
	const deletes = "rmtree remove_tree rm rmSync rm_r rm_rf rm_f rmdir rmdirSync removedirs removeSync unlink " +
		"unlinkSync rimraf rimrafSync remove_dir"
	method := name[strings.LastIndexAny(name, ".:")+1:]
	first, rest := shift(args)
	file := first
	if strings.Contains(name, ".") && value != "" && value != NotEmpty {
		file, rest = value, args
	}
	switch {
	case in(runs, method), name == "os.execute":
		r.command(args)
	case in("execute executescript query $executeRawUnsafe", method):
		r.query(first)
	case method == "open" || method == "fopen" || method == "openSync":
		r.openFile(file, rest)
	case in(reads, method), in("File.read IO.read File.foreach", name):
		r.use(Read, file)
	case in(writes, method), in("File.write IO.write Bun.write", name):
		r.use(Write, file)
	case in(deletes, method), in("os.remove fs.remove Deno.remove File.delete", name):
		r.useTrees(Delete, file)
	case in("os.rename os.replace shutil.move", name), in("renameSync mv", method):
		r.useTrees(Read|Move, first)
		r.use(Write, rest...)
	case method == "chmod" || method == "chmodSync":
		r.use(Mode, file)
	case method == "home" || method == "homedir":
		return value + r.Place.Home
	case method == "getenv" || strings.HasSuffix(name, "environ.get"):
		return value + r.environment(args)
	case method == "cwd" || method == "getcwd":
		return value + r.Dir
	case in("Path expanduser expand_path resolve abspath realpath str joinpath", method),
		strings.HasSuffix(name, "path.join"),
		name == "File.join", name == ".join" && value == "":
		joined := strings.Join(args, "/")
		if strings.HasPrefix(name, ".") && value != "" {
			joined = path.Join(value, joined)
			value = ""
		}
		return value + joined
	case in("glob iglob rglob globSync", method) && file == first:
		return r.glob(file)
	case in("glob rglob", method):
		return r.glob(file + "/" + first)
	case in("sorted list", name):
		return value + first
	case method == "split" && file != "":
		return strings.Join(strings.Fields(file), listSeparator)
	case in("require import __import__", method):
		return ""
	}
	return NotEmpty
}

// command takes in a call that is given a script, or a program and its arguments.
func (r *codeReader) command(args []string) {
	script, rest := shift(args)
	words := listMembers(args)
	switch {
	case strings.HasPrefix(script, Unknown):
	case strings.Contains(script, listSeparator), len(rest) > 0 && !strings.Contains(script, " "):
		r.tolerate(func() { r.Run(words, r.Site) })
	default:
		r.maybeScript(script)
	}
}

func (r *codeReader) openFile(file string, rest []string) {
	mode, _ := shift(rest)
	if r.name == "perl" && len(rest) > 0 { // open(HANDLE, "<", FILE) or open(HANDLE, "<FILE")
		file = strings.TrimLeft(rest[len(rest)-1], "<> ")
	}
	switch {
	case strings.Contains(mode, "+"):
		r.use(Read|Write, file)
	case strings.IndexAny(mode, "wax>") == 0:
		r.use(Write, file)
	default:
		r.use(Read, file)
	}
}
