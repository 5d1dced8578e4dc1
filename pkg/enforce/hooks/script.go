package hooks

import (
	"cmp"
	"context"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"ccp/pkg/base/host"
	"ccp/pkg/frost"
)

// maxScript bounds how much of a file is searched. A larger one is a compiled program.
const maxScript = 1 << 20

// text returns the start of a file of the bundle.
func (s Set) text(name string) string {
	f, err := os.Open(filepath.Join(s.Root, name))
	if err != nil {
		return "" // running it says what is wrong
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, maxScript))
	return string(data)
}

// isForClaude reports whether a script reads one of Claude Code's keys, and names no file
// or folder below hooks/ by its path from the bundle's root.
func (s Set) isForClaude(name string) bool {
	text := s.text(name)
	readsKey := slices.ContainsFunc([]string{".", `"`, "'"}, func(before string) bool {
		return strings.Contains(text, before+"tool_input") || strings.Contains(text, before+"tool_name")
	})
	return readsKey && !slices.ContainsFunc(s.Files, func(file frost.Artifact) bool {
		below, _, _ := strings.Cut(strings.TrimPrefix(file.Path, "hooks/"), "/")
		return file.Kind == frost.KindHook && file.Path != name && hasRelativePath(text, "hooks/"+below)
	})
}

func hasRelativePath(text, path string) bool {
	text = strings.ReplaceAll(text, "./"+path, path)
	return strings.Count(text, path) > strings.Count(text, "/"+path)
}

// allText returns the text of the hooks, and of all that they may load.
func (s Set) allText() string {
	var all strings.Builder
	for _, file := range s.Files {
		if file.Kind == frost.KindHook {
			all.WriteString(s.text(file.Path) + "\n")
		}
	}
	return all.String()
}

// readsOnlyOwnKeys reports whether the hooks were written for ccp's own keys, which
// describe a whole call in one event.
func (s Set) readsOnlyOwnKeys() bool {
	namesNone := func(file frost.Artifact) bool { // so it may hand the event to a program that is not here
		text := s.text(file.Path)
		return len(text) == maxScript || !strings.Contains(text, "kind") && !strings.Contains(text, "paths")
	}
	return !slices.ContainsFunc(s.programs(), namesNone) && !strings.Contains(s.allText(), "tool_input")
}

// spelling returns a tool's name as the hooks write it, given the name with an
// underscore in place of each hyphen.
func (s Set) spelling(tool string) string {
	text := s.allText()
	words := strings.FieldsFunc(text, func(r rune) bool {
		return r != '-' && r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	found := tool
	for _, word := range words {
		if i := strings.LastIndex(word, "__"); i >= 0 { // as in mcp__server__tool
			word = word[i+len("__"):]
		}
		if word == tool {
			return tool
		} else if strings.ReplaceAll(word, "-", "_") == tool {
			found = word
		}
	}
	return found
}

// SyntaxError returns what the shell that a script names has against it, or "" if
// it parses, is no shell script, or that shell is not at hand. It runs none of it.
func SyntaxError(ctx context.Context, env host.Env, file string) string {
	argv := interpreter(file)
	if len(argv) == 0 || !slices.Contains([]string{"sh", "bash", "dash"}, path.Base(argv[0])) {
		return ""
	}
	argv = []string{argv[0], "-n"}
	if path.Base(argv[0]) == "bash" {
		argv = append(argv, "-O", "extglob") // the script may turn it on
	}
	if env.OS == "windows" {
		argv[0], _ = findInterpreter(env, path.Base(argv[0])) // without one, nothing starts
	}
	cmd, err := env.Command(ctx, append(argv, file)...)
	if err != nil {
		return ""
	}
	stderr := host.Capture{Limit: maxReason}
	cmd.Stderr = &stderr
	if cmd.Run() == nil || cmd.ProcessState.ExitCode() <= 0 { // it did not start, or was killed
		return ""
	}
	complaint, _, _ := strings.Cut(strings.ReplaceAll(stderr.String(), file+": ", ""), "\n")
	return cmp.Or(complaint, "the shell does not say where")
}

// interpreter is [Interpreter] for a file.
func interpreter(file string) []string {
	f, err := os.Open(file)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	head := make([]byte, 256)
	n, _ := f.Read(head)
	return Interpreter(string(head[:n]))
}

// Interpreter returns the program and arguments of a script's first line, less any env.
func Interpreter(text string) []string {
	line, _, _ := strings.Cut(text, "\n")
	line, script := strings.CutPrefix(line, "#!")
	if !script {
		return nil
	}
	return slices.DeleteFunc(strings.Fields(line), func(word string) bool {
		return path.Base(word) == "env" || word == "-S"
	})
}
