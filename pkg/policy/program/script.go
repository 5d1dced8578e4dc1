package program

import (
	"path"
	"strings"
)

// NoteScript records a script file as a command, so that a rule can name it however it is started.
func (t *Tracer) NoteScript(name string, args []string, at Site) {
	if name = Name(name); name != "" && !strings.Contains(name, Unknown) {
		t.Commands = append(t.Commands, newCommand(name, args, at))
	}
}

// newCommand makes a command. A PowerShell script takes its parameters as a cmdlet does.
func newCommand(name string, args []string, at Site) Command {
	c := Command{Program: name, Args: args, Dir: at.Dir, Written: at.Written}
	if !strings.EqualFold(path.Ext(name), ".ps1") {
		return c
	}
	c.AnyCase, c.Args = true, nil
	for _, arg := range args {
		parameter, value, attached := strings.Cut(arg, ":")
		if attached && strings.HasPrefix(arg, "-") && !in("false $false", strings.ToLower(value)) {
			c.Args = append(c.Args, parameter, value)
		} else {
			c.Args = append(c.Args, arg)
		}
	}
	return c
}

// RunsFile notes that what the script put in a file, such as a download, runs as a program.
func (t *Tracer) RunsFile(name string, at Site) {
	const documents = ".pdf .html .htm .txt .md .csv .json .xml .log .png .jpg .jpeg .gif .svg .zip .docx .xlsx"
	if len(t.written) == 0 || in(documents, strings.ToLower(path.Ext(name))) { // Start-Process only opens these
		return
	}
	run := func(name string) {
		text := t.written[t.fileKey(Absolute(at.Dir, name))]
		if t.Spend(len(text) / 256) {
			t.markRun(text)
		}
	}
	name = strings.ReplaceAll(name, `\`, "/")
	if strings.ContainsAny(name, "/.") { // any other name is looked for in PATH
		run(name)
	}
	if t.Place.Windows || strings.Contains(name, "/") {
		for _, extension := range []string{".exe", ".cmd", ".bat", ".ps1"} {
			run(name + extension)
		}
	}
}

// runsOperands takes in the programs that install or run a file which they are given.
func (c call) runsOperands() {
	switch {
	case in("msiexec mshta wscript cscript regsvr32 rundll32 wusa", c.name):
		for _, arg := range c.args {
			file, _, _ := strings.Cut(arg, ",") // rundll32 FILE,FUNCTION
			c.RunsFile(file, c.Site)
		}
	case c.name == "java":
		for _, file := range parse(c.args, "-jar").values("-jar") {
			c.RunsFile(file, c.Site)
		}
	}
}

// copyWritten follows what the script put in a file to the names that a copy of it may have.
func (c call) copyWritten(from string, names ...string) {
	text := c.written[c.fileKey(Absolute(c.Dir, from))]
	for _, name := range names {
		if key := c.fileKey(Absolute(c.Dir, name)); text != "" && c.Spend((len(c.written[key])+len(text))/256) {
			c.written[key] += text
		}
	}
}
