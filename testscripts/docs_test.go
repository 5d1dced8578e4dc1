package testscripts

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"ccp/pkg/base/host"
)

func init() { commands["docs"] = docs }

const docsUsage = `docs PAGE.md [OPTION...]
	-under HEADING   only the blocks under that heading
	-only TEXT       only the lines that hold TEXT
	-skip TEXT       not the lines that hold TEXT
	-in TEXT FILE    those lines read FILE on standard input
	-out TEXT FILE   those lines write standard output to FILE
	-exit TEXT CODE  those lines exit with CODE, not 0
	-sub OLD NEW     replace a placeholder`

// A docLine is a command that a page shows.
type docLine struct {
	heading, text       string // text is as shown, with its comment
	run, redirect, code string
	skip                bool
}

// docs runs the ccp and ccpd lines of the sh blocks of a page in docs/, in order,
// each in its own shell with the story's variables. Options repeat, and one that
// matches no line fails, so a story cannot drift from its page. Afterwards,
// stdout and stderr are those of the last line.
func docs(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) > 0, docsUsage)
	lines := docLines(readPage(ts, args[0]))
	arity := map[string]int{"-under": 1, "-only": 1, "-skip": 1, "-in": 2, "-out": 2, "-exit": 2, "-sub": 2}
	for rest := args[1:]; len(rest) > 0; rest = rest[1+arity[rest[0]]:] {
		usage(ts, arity[rest[0]] > 0 && len(rest) > arity[rest[0]], docsUsage)
		matched := false
		for _, line := range lines {
			matched = line.apply(rest[0], rest[1], rest[arity[rest[0]]]) || matched
		}
		if !matched {
			ts.Fatalf("%s %q matches no command of %s", rest[0], rest[1], args[0])
		}
	}
	ran := false
	for _, line := range lines {
		if !line.skip {
			ran = true
			ts.Logf("$ %s", line.run)
			exits(ts, false, []string{cmp.Or(line.code, "0"), "/bin/sh", "-c", "{ " + line.run + "\n}" + line.redirect})
		}
	}
	if !ran {
		ts.Fatalf("no command of %s was run", args[0])
	}
}

func readPage(ts *testscript.TestScript, name string) string {
	return ts.ReadFile(filepath.Join(host.Current().Dir, "..", "docs", name))
}

func (l *docLine) apply(option, text, value string) (matched bool) {
	matched = strings.Contains(l.text, text)
	if option == "-under" {
		matched = l.heading == text
	}
	switch {
	case option == "-under" || option == "-only":
		l.skip = l.skip || !matched
	case !matched:
	case option == "-skip":
		l.skip = true
	case option == "-in":
		l.redirect += " <'" + value + "'"
	case option == "-out":
		l.redirect += " >'" + value + "'"
	case option == "-exit":
		l.code = value
	case option == "-sub":
		l.run = strings.ReplaceAll(l.run, text, value)
	}
	return matched
}

var runsOurProgram = regexp.MustCompile(`^(\w+=\S* +|[^#]*\| *)*ccpd? `)

func docLines(page string) (lines []*docLine) {
	var heading, fence string
	for text := range strings.Lines(strings.ReplaceAll(page, "\\\n", " ")) {
		switch text = strings.TrimSpace(text); {
		case text == "```" && fence != "":
			fence = ""
		case strings.HasPrefix(text, "```"):
			fence = text
		case fence == "" && strings.HasPrefix(text, "#"):
			heading = strings.TrimLeft(text, "# ")
		case fence == "```sh" && runsOurProgram.MatchString(text):
			lines = append(lines, &docLine{heading: heading, text: text, run: text})
		}
	}
	return lines
}
