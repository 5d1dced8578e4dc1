package powershell

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"ccp/pkg/policy/program"
)

const aliases = " ac=add-content cat=get-content cd=set-location chdir=set-location clc=clear-content copy=copy-item " +
	"cp=copy-item cpi=copy-item curl=invoke-webrequest del=remove-item diff=compare-object dir=get-childitem " +
	"echo=write-output epcsv=export-csv erase=remove-item fhx=format-hex fl=format-list foreach=foreach-object " +
	"%=foreach-object ft=format-table gc=get-content gci=get-childitem gcm=get-command gi=get-item gl=get-location " +
	"gm=get-member gp=get-itemproperty gps=get-process group=group-object gv=get-variable icm=invoke-command " +
	"iex=invoke-expression ii=invoke-item ipcsv=import-csv ipmo=import-module irm=invoke-restmethod " +
	"iwr=invoke-webrequest kill=stop-process ls=get-childitem md=mkdir mkdir=mkdir measure=measure-object " +
	"mi=move-item move=move-item mv=move-item nal=set-alias new-alias=set-alias ni=new-item nv=set-variable " +
	"new-variable=set-variable popd=pop-location pushd=push-location pwd=get-location rd=remove-item " +
	"ren=rename-item ri=remove-item rm=remove-item rmdir=remove-item rni=rename-item rp=remove-itemproperty " +
	"rvpa=resolve-path sajb=start-job sal=set-alias saps=start-process sc=set-content select=select-object " +
	"set=set-variable si=set-item sl=set-location sleep=start-sleep sls=select-string sort=sort-object " +
	"sp=set-itemproperty spps=stop-process start=start-process sv=set-variable tee=tee-object type=get-content " +
	"wget=invoke-webrequest where=where-object ?=where-object write=write-output "

// cmdletOf returns the cmdlet that a name in lower case stands for, or "" for a program.
func cmdletOf(name string) string {
	if _, rest, ok := strings.Cut(aliases, " "+name+"="); ok && !strings.Contains(name, " ") {
		return rest[:strings.IndexByte(rest, ' ')]
	}
	const verbs = "add clear compare compress connect convert convertfrom convertto copy disable dismount enable " +
		"expand export foreach format get group import initialize install invoke join measure mount move new out pop " +
		"publish push read register remove rename reset resize resolve restart select send set sort split start stop " +
		"tee test unblock uninstall unpublish unregister update wait where write"
	if verb, noun, _ := strings.Cut(name, "-"); in(verbs, verb) && noun != "" && span(noun, isName) == noun {
		return name
	}
	return ""
}

func signatureOf(cmdlet string) signature {
	s := signature{
		switches: "recurse force whatif wi confirm verbose debug passthru",
		valued: "literalpath lp pspath filter include exclude encoding credential stream erroraction ea " +
			"errorvariable ev warningaction wa informationaction progressaction outvariable ov pipelinevariable",
	}
	add := func(positions, switches, valued string) {
		s.positions, s.switches, s.valued = positions, s.switches+" "+switches, s.valued+" "+valued
	}
	switch cmdlet {
	case "get-content", "format-hex", "import-csv", "import-clixml", "import-powershelldatafile":
		add("path", "raw wait asbytestream", "totalcount head first tail last readcount delimiter header count")
	case "remove-item", "clear-content", "get-item", "resolve-path", "convert-path", "invoke-item", "set-acl",
		"set-location", "push-location", "set-itemproperty", "import-module", "start-transcript", "split-path":
		add("path", "leaf parent", "name value aclobject stackname")
	case "set-content", "add-content", "set-item":
		add("path value", "nonewline", "")
	case "out-file", "tee-object", "export-csv", "export-clixml":
		add("path", "append nonewline noclobber notypeinformation", "filepath inputobject width variable delimiter")
	case "new-item", "mkdir":
		add("path", "", "itemtype type name value target")
	case "copy-item", "move-item", "start-bitstransfer":
		add("path destination", "container", "source")
	case "rename-item":
		add("path newname", "", "")
	case "compress-archive", "expand-archive":
		add("path destinationpath", "update", "compressionlevel")
	case "get-childitem":
		add("path filter", "file directory hidden name", "depth attributes")
	case "select-string", "select-xml":
		add("pattern path", "simplematch casesensitive quiet list notmatch allmatches raw", "context inputobject xpath")
	case "join-path":
		add("path childpath", "resolve", "additionalchildpath")
	case "invoke-webrequest", "invoke-restmethod":
		add("uri", "usebasicparsing", "outfile infile method headers body form contenttype timeoutsec")
	case "invoke-expression":
		add("command", "", "")
	case "start-process":
		add("filepath argumentlist", "wait nonewwindow", "args workingdirectory verb windowstyle "+
			"redirectstandardinput redirectstandardoutput redirectstandarderror")
	case "invoke-command", "start-job", "start-threadjob":
		add("scriptblock", "", "argumentlist args computername session")
	case "set-variable", "get-variable", "set-alias":
		add("name value", "valueonly", "scope option")
	case "new-object":
		add("typename argumentlist", "", "comobject property")
	case "invoke-sqlcmd":
		add("query", "", "inputfile serverinstance database connectionstring username password")
	}
	return s
}

// A call is one cmdlet that is being read.
type call struct {
	*reader
	bound
	name string
	args []argument
}

// note records the cmdlet by its own name, and returns its output.
func (c call) note(files []program.Use) value {
	var words []string
	for _, arg := range c.args {
		name, _ := signatureOf(c.name).find(arg.name)
		switch name = cmp.Or(name, strings.TrimPrefix(arg.name, "-")); {
		case arg.name == "":
		case in("false 0", arg.text()):
			words = append(words, "-"+name+":false")
			continue
		default:
			words = append(words, "-"+name)
		}
		words = append(words, arg.items()...)
	}
	at := c.site
	if c.input != nil {
		at.Input = opaque(*c.input).text()
	}
	c.Spend(size(words) + len(at.Input)/256)
	return texts(c.Cmdlet(c.name, words, at, files))
}

// arg returns the value of the first of some parameters that is given.
func (c call) arg(names ...string) value {
	for _, name := range names {
		if v, ok := c.given[name]; ok {
			return v
		}
	}
	return value{}
}

func (c call) piped() value {
	if c.input == nil {
		return value{}
	}
	return *c.input
}

// unnamed returns the arguments that no parameter took.
func (c call) unnamed() (all value) {
	for _, arg := range c.rest {
		all = c.appended(all, arg.value)
	}
	return all
}

// files returns the paths that the cmdlet is given, or else those that are piped to it.
func (c call) files() value {
	given := c.appended(c.arg("path", "filepath", "source"), c.unnamed())
	if given.ways == nil {
		return c.piped()
	}
	names := c.arg("include", "filter").items()
	if names == nil && c.arg("exclude").ways == nil || given.listing != nil {
		return given
	}
	return c.list(&listing{dirs: given, names: names, excluded: c.arg("exclude").items(), recursive: c.has("recurse")})
}

// read takes in what the cmdlet does, and returns what it prints.
func (c call) read() value {
	output := c.note(nil)
	if c.has("whatif") || c.has("wi") {
		return output
	}
	if printed, ok := c.readFiles(); ok {
		return printed
	}
	if printed, ok := c.readCode(); ok {
		return printed
	}
	verb, _, _ := strings.Cut(c.name, "-")
	switch c.name {
	case "write-output":
		return c.appended(c.piped(), c.unnamed())
	case "out-null", "write-host":
		return value{}
	case "where-object":
		return c.where()
	case "select-object", "sort-object", "out-string", "get-unique":
		return c.piped()
	case "get-location":
		return c.get(currentDir)
	case "set-location", "push-location":
		if c.name == "push-location" {
			c.set(pushedDir, value{fields: map[string]value{"top": c.get(currentDir), "below": c.variables[pushedDir]}})
		}
		to := c.files()
		if to.ways == nil && c.name == "set-location" {
			to = texts("~")
		}
		c.run("cd --", to)
		c.changeDir(to)
		return value{}
	case "pop-location":
		if stack := c.variables[pushedDir].fields; stack != nil {
			c.set(currentDir, stack["top"])
			c.set(pushedDir, stack["below"])
		}
		return value{}
	case "join-path":
		return c.joinPaths([]value{c.arg("path"), c.appended(c.arg("childpath"), c.unnamed())})
	case "split-path":
		if !c.has("leaf") {
			return c.parents(c.files())
		}
	case "get-command":
		return c.unnamed()
	case "set-variable":
		c.set(c.arg("name").text(), c.appended(c.arg("value"), c.piped()))
	case "get-variable":
		return c.get(c.arg("name").text())
	case "set-alias":
		c.aliases[strings.ToLower(c.arg("name").text())] = c.arg("value").text()
	case "new-temporaryfile":
		return c.static("path", "gettempfilename", nil)
	case "new-object":
		var args []value
		for _, item := range c.arg("argumentlist").items() {
			args = append(args, texts(item))
		}
		return c.construct(c.arg("typename").text(), args)
	default:
		const namesOnly = "get-filehash get-acl get-itemproperty get-help get-process get-date get-member get-module"
		if !in("write test format measure group compare convertto convertfrom out read", verb) && !in(namesOnly, c.name) {
			c.assume()
		}
	}
	return output
}

// assume takes each argument of an unfamiliar cmdlet for a file that may be read and written.
func (c call) assume() {
	c.inEachDir(func(at program.Site) {
		for _, arg := range c.args {
			for _, name := range c.paths(arg.value, at) {
				c.Use(program.Use{Path: name, Access: program.Read | program.Write, Assumed: true}, at)
			}
		}
	})
}

// readFiles reads the cmdlets that use files.
func (c call) readFiles() (printed value, ok bool) {
	flags := ""
	if c.has("recurse") {
		flags += " -r"
	}
	if c.has("force") {
		flags += " -f"
	}
	switch c.name {
	case "get-content", "import-csv", "import-clixml", "import-powershelldatafile", "format-hex":
		printed = c.run("cat --", c.files())
	case "remove-item":
		c.run("rm"+flags+" --", c.files())
	case "set-content", "add-content", "set-item", "clear-content", "out-file", "tee-object", "export-csv",
		"export-clixml", "start-transcript":
		files := c.arg("path", "filepath")
		if files.ways == nil && c.arg("variable").ways == nil {
			files = c.piped()
		}
		c.write(files, c.appended(c.arg("value", "inputobject"), c.piped()).text())
		if c.name == "tee-object" {
			printed = c.piped()
		}
	case "new-item", "mkdir":
		printed = c.newItem()
	case "copy-item", "move-item":
		to := c.arg("destination")
		if to.ways == nil {
			to = texts(".")
		}
		c.run(map[string]string{"copy-item": "cp", "move-item": "mv"}[c.name]+flags+" --", c.files(), to)
	case "rename-item":
		from := c.files()
		c.run("mv --", from, c.joinPaths([]value{c.parents(from), c.arg("newname")}))
	case "compress-archive":
		c.run("zip -r", c.arg("destinationpath"), c.files())
	case "set-acl", "set-itemproperty":
		c.run("chmod --", c.arg("path"))
	case "get-item", "resolve-path", "convert-path":
		printed = c.files()
		printed.listing = cmp.Or(printed.listing, &listing{})
	case "get-childitem":
		dirs := c.appended(c.arg("path"), c.piped())
		if dirs.ways == nil {
			dirs = texts(".")
		}
		printed = c.list(&listing{
			dirs: dirs, names: c.arg("include", "filter").items(), excluded: c.arg("exclude").items(),
			recursive: c.has("recurse") || c.has("depth"), showsHidden: c.has("force") || c.has("hidden"),
			selective: c.has("directory"),
		})
	case "select-string", "select-xml":
		if c.arg("path").ways == nil && c.piped().listing == nil {
			return c.piped(), true
		}
		printed = c.run("grep -e "+program.NotEmpty+" --", c.files())
	default:
		return value{}, false
	}
	return printed, true
}

func (c call) newItem() value {
	made := c.arg("path")
	if name := c.arg("name"); made.ways == nil {
		made = name
	} else if name.ways != nil {
		made = c.joinPaths([]value{made, name})
	}
	content := c.arg("value", "target")
	if in("symboliclink hardlink junction", strings.ToLower(c.arg("itemtype", "type").text())) {
		c.run("ln -s --", content, made)
	}
	c.write(made, content.text())
	return made
}

// readCode reads the cmdlets that download or run something.
func (c call) readCode() (printed value, ok bool) {
	switch c.name {
	case "invoke-webrequest", "invoke-restmethod", "start-bitstransfer":
		c.run("cat --", c.arg("infile"))
		input := c.input
		c.input = new(c.note(nil)) // so that the cmdlet's output runs if that of curl does
		printed = c.download(c.arg("uri", "source", "path"))
		c.input = input
		c.write(c.arg("outfile", "destination"), printed.text())
	case "invoke-expression":
		printed = c.scripts(c.appended(c.arg("command"), c.piped()))
	case "start-process":
		c.run("cat --", c.arg("redirectstandardinput"))
		c.write(c.appended(c.arg("redirectstandardoutput"), c.arg("redirectstandarderror")), "")
		c.with(currentDir, c.get(currentDir), func() {
			c.changeDir(c.arg("workingdirectory"))
			c.start(c.arg("filepath"), c.appended(c.arg("argumentlist", "args"), c.unnamed()))
		})
	case "invoke-command", "start-job", "start-threadjob":
		var args []argument
		for _, item := range c.arg("argumentlist", "args").items() {
			args = append(args, argument{value: texts(item)})
		}
		if body := c.arg("scriptblock").block; body != nil {
			printed = c.invoke(body, args)
		} else {
			c.assume()
		}
	case "foreach-object":
		printed = c.forEach()
	case "invoke-sqlcmd":
		c.run("cat --", c.arg("inputfile"))
		printed = c.native(c.appended(texts("sqlcmd", "-Q"), c.arg("query")))
	default:
		return value{}, false
	}
	return printed, true
}

func (c call) forEach() (printed value) {
	items, input := c.piped(), c.input
	c.input = nil
	defer func() { c.input = input }()
	for _, arg := range c.args {
		if arg.block != nil {
			printed = c.appended(printed, c.loop("_", items, func() value { return c.invoke(arg.block, nil) }))
		} else if arg.name == "" { // the name of a property or a method
			printed = c.either(items, c.method(items, strings.ToLower(arg.text()), nil))
		}
	}
	return printed
}

// where returns what may pass a filter. Of files, a plain test of the name keeps only those that match.
func (c call) where() value {
	c.forEach()
	items := c.piped()
	if items.listing == nil || items.listing.dirs.ways == nil {
		return items
	}
	narrowed := *items.listing
	narrowed.selective = true
	var names []string
	if len(c.args) == 3 {
		names = nameGlobs(c.args[0].text(), c.args[1].name, c.args[2].items())
	} else if len(c.args) == 1 && c.args[0].block != nil && len(c.args[0].block.parts) == 1 {
		names = c.tested(c.args[0].block.parts[0])
	}
	if names != nil {
		narrowed.names = names
	}
	return c.list(&narrowed)
}

// tested returns globs of which a file's name matches one if a condition holds, or nil.
func (c call) tested(n *node) []string {
	if !c.Spend(1) {
		return nil
	}
	if n.kind == sequence && len(n.parts) == 1 {
		return c.tested(n.parts[0])
	}
	if n.kind != operator || len(n.parts) != 2 {
		return nil
	}
	if left := n.parts[0]; left.kind == member && left.parts[0].kind == variable {
		return nameGlobs(left.parts[1].text, n.text, c.eval(n.parts[1]).items())
	}
	left, right := c.tested(n.parts[0]), c.tested(n.parts[1])
	if n.text == "-and" || n.text == "-or" && left != nil && right != nil {
		return slices.Concat(left, right)
	}
	return nil
}

func nameGlobs(property, operator string, values []string) (globs []string) {
	property, operator = strings.ToLower(property), strings.ToLower(operator)
	for _, text := range values {
		if operator == "-match" {
			text = strings.NewReplacer(`\.`, ".", "*^", "", "$*", "").Replace("*" + text + "*")
		}
		if !in("name extension", property) || !in("-eq -like -in -match", operator) ||
			isUnknown(text) || strings.ContainsAny(text, `\|(+{^$`) {
			return nil
		}
		if property == "extension" {
			text = "*" + text
		}
		globs = append(globs, text)
	}
	return globs
}

// A listing says which files Get-ChildItem yields. With no folders, it only says that items are files.
type listing struct {
	dirs            value
	names, excluded []string
	recursive       bool
	showsHidden     bool
	selective       bool // a test that is not followed leaves some out
}

func (r *reader) list(l *listing) value {
	var items []string
	r.inEachDir(func(at program.Site) {
		for _, dir := range l.dirs.items() {
			names := l.names
			dir = slashes(r.home(dir))
			if folder, last := path.Split(dir); strings.ContainsAny(last, "*?") {
				if dir = cmp.Or(folder, "."); names == nil && last != "*" {
					names = []string{last}
				}
			}
			for _, start := range r.paths(texts(dir), at) {
				items = append(items, r.listFolder(l, program.Absolute(at.Dir, start), names, at)...)
			}
		}
	})
	v := texts(items...)
	v.listing = l
	return v
}

func (r *reader) listFolder(l *listing, dir string, names []string, at program.Site) (items []string) {
	dir = strings.TrimSuffix(dir, "/")
	files := []program.Use{{Path: dir}} // which may be a file itself
	if names == nil && !l.selective && l.excluded == nil {
		files = append(files, program.Use{Path: dir + "/", Deep: l.recursive})
	} else {
		files = []program.Use{{Path: dir + "/" + program.NotEmpty}}
	}
	search := &program.Search{SkipsHidden: !r.Place.Windows && !l.showsHidden, SkipFile: "-Exclude %s"}
	for _, name := range names {
		search.Globs = append(search.Globs, name, strings.ToLower(name))
		files = append(files, program.Use{Path: dir + "/" + name})
	}
	for _, name := range l.excluded {
		if search.Globs == nil {
			search.Globs = []string{"*"}
		}
		search.Globs = append(search.Globs, "!"+name)
	}
	if !l.recursive {
		search.Globs = append(search.Globs, "!*/")
	}
	search.GlobsAreForFiles = true
	files = append(files, program.Use{Path: dir, Access: program.Write, Deep: true, Search: search})
	return []string{r.Cmdlet("get-childitem", nil, at, files)}
}
