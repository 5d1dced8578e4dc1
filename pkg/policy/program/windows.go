package program

import (
	"encoding/base64"
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf16"
)

// Cmdlet takes in a command of PowerShell itself, and returns its output. That names the files
// of listing, if there is one. What the cmdlet does is for the caller to record.
func (t *Tracer) Cmdlet(name string, args []string, at Site, listing []Use) string {
	c := call{Tracer: t, Site: at, index: len(t.Commands)}
	t.Commands = append(t.Commands, Command{Program: name, Args: args, Dir: at.Dir, AnyCase: true})
	return c.unknownOutput(listing)
}

// windowsProgram traces the shells and the own programs of Windows, if it is one.
func (c call) windowsProgram() (printed string, ok bool) {
	switch c.name {
	case "pwsh", "powershell", "pwsh-preview":
		return c.powerShell(), true
	case "cmd":
		return c.cmd(), true
	case "wsl":
		o := parseLeading(c.args, "-d --distribution -u --user --cd")
		return c.shell(strings.Join(o.operands, " "), nil, c.Site), true
	case "findstr", "xcopy", "robocopy", "icacls", "cacls", "takeown", "attrib", "where":
		c.windowsFiles()
	case "reg", "format", "diskpart", "vssadmin", "wbadmin", "bcdedit", "cipher", "schtasks", "wmic", "sc", "net",
		"netsh", "cmdkey", "taskkill", "msiexec", "wevtutil", "wslconfig", "sqllocaldb":
		c.unfamiliar(c.args)
	case "certutil", "bitsadmin":
		c.unfamiliar(c.args)
		if at := slices.IndexFunc(c.args, func(arg string) bool { return strings.Contains(arg, "://") }); at >= 0 {
			saved, _ := shift(c.args[at+1:])
			c.WriteFile(saved, c.unknownOutput(nil), c.Site)
		}
	default:
		return "", false
	}
	c.Commands[c.index].AnyCase = true
	return c.unknownOutput(nil), true
}

func (c call) windowsFiles() {
	flags, operands := SlashFlags(c.args)
	has := func(names string) bool { return hasWord(flags, names) }
	first, rest := shift(operands)
	switch c.name {
	case "findstr":
		if slices.ContainsFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, "c:") }) {
			rest = operands
		}
		for _, name := range rest {
			c.use(Read, c.Expand(name, c.Dir, true)...)
			if has("s") {
				at := strings.LastIndexAny(name, `\/`) + 1
				glob := strings.Replace(name[at:], "*.*", "*", 1)
				c.useTrees(Read, &Search{Globs: []string{glob}, GlobsAreForFiles: true}, name[:at]+".")
			}
		}
	case "xcopy", "robocopy":
		to, names := shift(rest)
		search := &Search{Globs: slices.Clone(names), GlobsAreForFiles: true}
		if has("xf xd") { // the names may be those to leave out
			search = excluding(names, "/XF %s")
		}
		if !has("s e mir") {
			search.Globs = append(search.Globs, "!*/")
		}
		if has("l") { // it only lists
			return
		}
		c.useTrees(Read, search, c.Expand(first, c.Dir, true)...)
		c.use(Write, to)
		if has("mir purge") {
			c.useTrees(Delete, nil, to+"/")
		}
		if has("mov move") {
			c.useTrees(Move, nil, first)
		}
	case "icacls", "cacls", "takeown", "attrib":
		if len(c.args) > 1 {
			for _, name := range operands {
				c.Use(Use{Path: name, Access: Mode, Deep: has("t r s")}, c.Site)
			}
		}
	}
}

// SlashFlags sorts arguments into flags such as /s/q, in lower case, and operands.
func SlashFlags(args []string) (flags, operands []string) {
	for _, arg := range args {
		parts := strings.FieldsFunc(strings.ToLower(arg), func(r rune) bool { return r == '/' })
		isPath := len(parts) > 1 && !strings.Contains(parts[0], ":") &&
			slices.ContainsFunc(parts, func(part string) bool { return len(part) > 1 })
		if strings.HasPrefix(arg, "/") && len(parts) > 0 && !isPath {
			flags = append(flags, parts...)
		} else {
			operands = append(operands, arg)
		}
	}
	return flags, operands
}

func (c call) cmd() string {
	for i, arg := range c.args {
		flag := strings.ToLower(strings.TrimLeft(arg, "/")) // Git Bash needs //c
		if !strings.HasPrefix(arg, "/") || flag == "" || !in("c k r", flag[:1]) {
			continue
		}
		words := slices.Clone(c.args[i+1:])
		for j, word := range words {
			if len(words) > 1 && strings.Contains(word, " ") && !strings.Contains(word, `"`) {
				words[j] = `"` + word + `"`
			}
		}
		attached := strings.TrimLeft(arg, "/")[1:] // as in /cdir
		return c.Script(Cmd, attached+" "+strings.Join(words, " "), nil, c.Site)
	}
	return c.scriptOnInput(Cmd)
}

func (c call) scriptOnInput(language Language) string {
	script := c.Input
	c.Input = Unknown
	return c.Script(language, script, nil, c.Site)
}

func (c call) powerShell() string {
	args := c.args
	for len(args) > 0 && len(args[0]) > 1 && (args[0][0] == '-' || strings.LastIndex(args[0], "/") == 0) {
		flag := strings.ToLower(strings.TrimLeft(args[0], "-/"))
		is := func(names string) bool {
			return flag != "" && slices.ContainsFunc(strings.Fields(names), func(name string) bool {
				return strings.HasPrefix(name, flag)
			})
		}
		args = args[1:]
		value, rest := shift(args)
		switch {
		case value == "-" && is("command file"):
			return c.scriptOnInput(PowerShell)
		case is("command"):
			return c.Script(PowerShell, strings.Join(args, " "), nil, c.Site)
		case is("commandwithargs cwa"):
			return c.Script(PowerShell, value, args, c.Site)
		case is("encodedcommand ec"):
			return c.Script(PowerShell, decodeCommand(value), nil, c.Site)
		case is("file"):
			return c.powerShellFile(args)
		case is("version help ?") && len(args) == 0:
			return c.unknownOutput(nil)
		case is("workingdirectory wd") && flag != "w":
			c.Dir, args = Absolute(c.Dir, value), rest
		case is("noprofile nologo noninteractive noexit sta mta login interactive"):
		case is("executionpolicy ep windowstyle outputformat of inputformat if configurationname configurationfile " +
			"settingsfile version psconsolefile custompipename encodedarguments ea"):
			args = rest
		}
	}
	switch {
	case len(args) == 0 || args[0] == "-":
		return c.scriptOnInput(PowerShell)
	case c.name == "powershell":
		return c.Script(PowerShell, strings.Join(args, " "), nil, c.Site)
	}
	return c.powerShellFile(args)
}

func (c call) powerShellFile(args []string) string {
	name, rest := shift(args)
	c.NoteScript(name, rest, c.Site)
	c.unfamiliar(rest)
	if text, known := c.ReadFile(strings.ReplaceAll(name, `\`, "/"), c.Site); known {
		return c.Script(PowerShell, text, args, c.Site)
	}
	return c.unknownOutput(nil)
}

// decodeCommand undoes the Base64 and UTF-16 of -EncodedCommand.
func decodeCommand(text string) string {
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return Unknown
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = binary.LittleEndian.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}

// SplitWindows splits a command line as a Windows program does.
func SplitWindows(line string) []string {
	quoted := false
	words := strings.FieldsFunc(strings.ReplaceAll(line, `\"`, "\x00"), func(r rune) bool {
		quoted = quoted != (r == '"')
		return !quoted && (r == ' ' || r == '\t')
	})
	return replaced(replaced(words, `"`, ""), "\x00", `"`)
}

// ExpandPercent replaces each %NAME% in a text.
func ExpandPercent(text string, getenv func(name string) string) string {
	var expanded strings.Builder
	for {
		before, rest, _ := strings.Cut(text, "%")
		name, after, closed := strings.Cut(rest, "%")
		switch {
		case !closed:
			return expanded.String() + text
		case name == "" || strings.ContainsAny(name, ` "\/`):
			expanded.WriteString(before + "%")
			text = rest
		default:
			expanded.WriteString(before + getenv(name))
			text = after
		}
	}
}
