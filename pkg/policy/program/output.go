package program

import (
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Unknown stands for text that only running the script would give. The output of a command
// is Unknown followed by a private character that numbers it. So wherever the text goes,
// through pipes, variables and files, it is known which command it came from.
const Unknown = "\uE000"

// NotEmpty stands for unknown text that cannot be empty.
const NotEmpty = Unknown + "_"

const firstOutput = 0xF0000

// An output is the unknown text that a command prints.
type output struct {
	command int    // in Commands
	input   string // what the command read
	listing []Use  // the files that the text names, if it is a list of files
	ran     bool
	filter  bool   // it is some of the input
	text    string // that stands for it
	// names returns the names in it, if it is from ls. It reads the disk, so it waits until they are used.
	names func() []string
}

func (c call) unknownOutput(listing []Use) string {
	number := rune(firstOutput + len(c.outputs))
	if number > unicode.MaxRune {
		c.Exhaust()
		return Unknown
	}
	text := Unknown + string(number)
	c.outputs = append(c.outputs, output{command: c.index, input: c.Input, listing: listing, text: text})
	return text
}

// namesOutput is unknownOutput for a list whose names can be found.
func (c call) namesOutput(listing []Use, names func() []string) string {
	text := c.unknownOutput(listing)
	for _, out := range c.outputsIn(text) {
		out.names = names
	}
	return text
}

func (c call) ls() string {
	o := parse(c.args, "-I --ignore")
	var listing []Use
	for _, name := range o.operands {
		listing = append(listing, Use{Path: Absolute(c.Dir, name)})
	}
	folders := o.operands
	if folders == nil {
		folders, listing = []string{"."}, []Use{{Path: c.Dir + "/" + NotEmpty}}
	}
	if c.Place.ReadDir == nil || c.remote != nil || o.has("-d --directory") {
		return c.unknownOutput(listing)
	}
	return c.namesOutput(listing, func() (names []string) {
		for _, folder := range folders {
			entries, _ := c.Place.ReadDir(Absolute(c.Dir, folder)) // a file is in the listing
			for _, entry := range entries {
				if o.has("-a -A --all --almost-all") || !strings.HasPrefix(entry.Name(), ".") {
					names = append(names, entry.Name())
				}
			}
		}
		ignored := o.values("-I --ignore")
		return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(ignored, name) })
	})
}

// outputsIn returns the outputs that a text holds.
func (t *Tracer) outputsIn(text string) []*output {
	var found []*output
	for {
		_, rest, ok := strings.Cut(text, Unknown)
		if !ok {
			return found
		}
		number, _ := utf8.DecodeRuneInString(rest)
		if i := int(number - firstOutput); i >= 0 && i < len(t.outputs) {
			found = append(found, &t.outputs[i])
		}
		text = rest
	}
}

func isMarker(r rune) bool { return r == '\uE000' || r >= firstOutput }

// Show spells text for a person, with an ellipsis for what is unknown.
func Show(text string) string {
	text = strings.NewReplacer(NotEmpty, "…", Unknown, "…", remoteRoot, "").Replace(text)
	return strings.Map(func(r rune) rune {
		if isMarker(r) {
			return -1
		}
		return r
	}, text)
}

// markRun notes that the outputs in a text, and those that they were made from, run as code.
func (t *Tracer) markRun(text string) {
	for pending := t.outputsIn(text); len(pending) > 0; pending = pending[1:] {
		if out := pending[0]; !out.ran {
			out.ran, t.Commands[out.command].OutputRuns = true, true
			pending = append(pending, t.outputsIn(out.input)...)
		}
	}
}

// RunHidden takes in unknown text that runs as a whole command or script.
func (t *Tracer) RunHidden(text string, at Site) {
	from := t.outputsIn(text)
	if len(from) == 1 && strings.Count(text, Unknown) == 1 && printsSetUp(t.Commands[from[0].command]) {
		return
	}
	t.markRun(text)
	if at.remote == nil {
		t.GiveUp(HiddenScript)
	}
}

// printsSetUp reports whether a command is known to print shell code that only sets up a tool.
func printsSetUp(c Command) bool {
	const always = "ssh-agent gpg-agent keychain dircolors gdircolors lesspipe lesspipe.sh path_helper dbus-launch " +
		"register-python-argcomplete thefuck resize"
	const tools = "pyenv rbenv nodenv goenv jenv plenv phpenv tfenv swiftenv fnm mise rtx asdf direnv brew conda " +
		"mamba micromamba pixi poetry pdm pipenv opam luarocks starship zoxide atuin fzf oh-my-posh minikube " +
		"docker-machine devbox flox hermit go kubectl helm gh npm pip uv rustup docker kind flux just task op aws " +
		"nix perlbrew vfox proto phpbrew frum ccp ccpd"
	const verbs = "init virtualenv-init env shellenv activate hook shell-hook shell.bash shell.zsh export path " +
		"docker-env completion completions --completion --completions generate-shell-completion --bash --zsh signin " +
		"export-credentials print-dev-env"
	return in(always, c.Program) || in(tools, c.Program) && hasWord(c.Args[:min(len(c.Args), 2)], verbs)
}

// printer traces the programs of which it is known, wholly or in part, what they print.
func (c call) printer() (printed string, ok bool) {
	first, rest := shift(c.args)
	last := ""
	if len(c.args) > 0 {
		last = c.args[len(c.args)-1]
	}
	switch c.name {
	case "echo":
		words := c.args
		for len(words) > 0 && in("-n -e -E -ne -en", words[0]) {
			words = words[1:]
		}
		return c.unescape(strings.Join(words, " ")) + "\n", true
	case "printf":
		return c.printf(first, rest), true
	case "pwd":
		return c.Dir + "\n", true
	case "cd", "pushd": // the shell may stay there, for later calls too
		c.enter(parse(c.args, "").operands...)
		return "", true
	case "true", "false", ":", "popd", "set", "test", "[", "sleep", "exit", "return":
		return "", true
	case "which":
		return last + "\n", true
	case "whoami":
		return path.Base(c.Place.Home) + "\n", true
	case "mktemp":
		return "/tmp/tmp." + NotEmpty + "\n", true
	case "dirname", "basename", "realpath", "readlink":
		switch {
		case strings.Contains(last, Unknown) || c.name == "basename" && len(c.args) != 1:
			return NotEmpty, true
		case c.name == "dirname":
			return path.Dir(strings.TrimSuffix(last, "/")), true
		case c.name == "basename":
			return path.Base(last), true
		}
		return Absolute(c.Dir, last), true
	case "ls":
		return c.ls(), true
	case "cat", "tee":
		return c.copyText(), true
	case "sort", "uniq", "head", "tail", "tr", "cut":
		c.files()
		return c.filtered(), true
	}
	return "", false
}

// filtered returns the output of a program that prints some of its input.
func (c call) filtered() string {
	if len(c.Input) > maxPath {
		c.Spend(len(c.Input) / 256)
	}
	// This output stands for that of the filter before too, so that a long pipe does not grow with each step.
	kept := c.Input
	first, rest, _ := strings.Cut(kept, "\n")
	if from := c.outputsIn(first); len(from) == 1 && from[0].filter && from[0].text == first {
		kept = rest
	}
	text := c.unknownOutput(nil)
	for _, out := range c.outputsIn(text) {
		out.filter = true
	}
	return text + "\n" + kept
}

func (c call) copyText() string {
	files := parse(c.args, "").operands
	if c.name == "tee" {
		for _, name := range files {
			c.WriteFile(name, c.Input, c.Site)
		}
		return c.Input
	}
	if len(files) == 0 {
		return c.Input
	}
	var text strings.Builder
	for _, name := range files {
		content, known := c.ReadFile(name, c.Site)
		if !known {
			content = c.unknownOutput(nil)
		}
		text.WriteString(content)
	}
	return text.String()
}

// unescape undoes \n and \t. Other escapes may spell anything.
func (c call) unescape(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	text = strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\0`, "\n"+Unknown+"\n").Replace(text)
	if strings.Contains(text, `\`) {
		return c.unknownOutput(nil) + "\n" + text
	}
	return text
}

func (c call) printf(format string, args []string) string {
	if strings.Count(format, "%") != strings.Count(format, "%s") || strings.HasPrefix(format, "-") {
		return strings.Join(slices.Concat([]string{c.unknownOutput(nil), format}, args), "\n")
	}
	var text strings.Builder
	for parts := strings.Split(c.unescape(format), "%s"); c.Spend(1 + len(format)/16); {
		text.WriteString(parts[0])
		for _, part := range parts[1:] {
			var arg string
			arg, args = shift(args)
			text.WriteString(arg + part)
		}
		if len(args) == 0 || len(parts) == 1 {
			break
		}
	}
	return text.String()
}
