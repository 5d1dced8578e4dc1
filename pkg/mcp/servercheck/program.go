package servercheck

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"ccp/pkg/base/check"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/secret"
)

// Program looks, without starting it, for what keeps a stdio server's command from running in env.
// file holds its entry. Only the program's name is quoted, as the rest of a command may hold a secret.
func Program(env host.Env, command []string, file string) (r check.Result, failed bool) {
	fail := func(step, format string, args ...any) (check.Result, bool) {
		return check.Config.Is(check.Fail, format, args...).Do("%s", step), true
	}
	name := command[0]
	path, found := locate(env, name)
	firstWord, _, hasSpace := strings.Cut(strings.NewReplacer("\t", " ", "\n", " ").Replace(name), " ")
	_, startsWithProgram := locate(env, firstWord)
	bare := filepath.Base(name) == name
	switch folder, err := os.Stat(env.Dir); {
	case env.Dir != "" && (err != nil || !folder.IsDir()):
		return fail("correct cwd in "+file+", with no ~ in it", "its working folder, %s, does not exist", env.Dir)
	case found:
	case strings.HasPrefix(name, "~"):
		return fail("write the full path in place of ~ in "+file,
			"its command starts with ~, which only a shell expands")
	case hasSpace && (startsWithProgram || filepath.Base(firstWord) == firstWord):
		return fail("keep only the program in command, and move the rest to args in "+file,
			"its command is a whole line, which is taken for the name of one program")
	case !secret.IsPath(firstWord):
		return fail("keep only the program in command, and move the rest to args or env in "+file,
			"its command is not the name or path of a program")
	case bare:
		return fail("install "+name+", or give its full path in "+file, "its program, %s, is not on PATH", name)
	default:
		return fail("install it, or correct command in "+file,
			"its program, %s, does not exist", shownPath(env.Abs(name)))
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fail("name the program itself in "+file, "its command, %s, is a folder", path)
	}
	if _, err := exec.LookPath(path); err != nil && env.OS == "windows" {
		return fail("put its interpreter before it in "+file, "its program, %s, is not an .exe or .cmd file", path)
	} else if err != nil {
		step := "run 'chmod +x " + path + "'"
		if strings.ContainsAny(path, ` '"$&;()`) { // which a shell would need quoted
			step = "run 'chmod +x' on it"
		}
		return fail(step, "its program, %s, is not executable", path)
	}
	runner := interpreter(path)
	if _, found := locate(env, runner); runner != "" && !found && env.OS != "windows" {
		if strings.HasSuffix(runner, "\r") {
			return fail("save it with LF line endings", "the first line of %s ends in CRLF, so it cannot run", path)
		}
		return fail("install "+runner+", or add its folder to PATH where the agent starts",
			"%s is a script for %s, which is not installed or not on PATH", path, runner)
	}
	if lacksScript(command) {
		return fail("correct the first of its args in "+file, "the script that %s is to run does not exist", name)
	}
	return docker(command, file)
}

// shownPath cuts a missing path where what follows its last folder that exists may be an argument.
func shownPath(path string) string {
	known := filepath.Dir(path)
	for known != filepath.Dir(known) && !safefile.Exists(known) {
		known = filepath.Dir(known)
	}
	rest := path[len(known):]
	if i := strings.IndexFunc(rest, unicode.IsSpace); i >= 0 {
		rest = rest[:i]
	}
	if !secret.IsPath(rest) {
		rest = ""
	}
	if known+rest != path {
		return known + rest + " …"
	}
	return path
}

// lacksScript reports whether a command gives an interpreter the full path of a script that is not there.
func lacksScript(command []string) bool {
	interpreters := []string{"node", "bun", "python", "python3", "ruby", "sh", "bash"}
	program := strings.TrimSuffix(filepath.Base(command[0]), ".exe")
	if !slices.Contains(interpreters, program) || len(command) < 2 || !filepath.IsAbs(command[1]) {
		return false
	}
	_, err := os.Stat(command[1])
	return errors.Is(err, fs.ErrNotExist) && filepath.Ext(command[1]) != "" // node also tries endings of its own
}

// locate finds the file that a command names, whether or not it is executable.
func locate(env host.Env, name string) (string, bool) {
	paths := []string{env.Abs(name)}
	if filepath.Base(name) == name {
		if path, found := env.LookPath(name); found {
			return path, true
		}
		paths = nil
		for _, dir := range filepath.SplitList(env.Get("PATH")) {
			paths = append(paths, env.Abs(filepath.Join(dir, name)))
		}
	}
	for _, path := range paths {
		if withExtension, err := exec.LookPath(path); err == nil {
			return withExtension, true
		}
		if _, err := os.Stat(path); err == nil {
			return path, true
		}
	}
	return "", false
}

// interpreter returns the program that a script's first line asks for, or "" if it is not plain to see.
func interpreter(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = f.Close() }()
	line, _ := bufio.NewReader(io.LimitReader(f, 256)).ReadString('\n')
	line, isScript := strings.CutPrefix(line, "#!")
	words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' || r == '\n' })
	switch {
	case !isScript || len(words) == 0:
		return ""
	case filepath.Base(words[0]) != "env" || len(words) == 1:
		return words[0]
	case strings.HasPrefix(words[1], "-") || strings.Contains(words[1], "="):
		return ""
	}
	return words[1]
}

// docker finds the flags with which a container cannot speak over its standard input.
func docker(command []string, file string) (r check.Result, failed bool) {
	program := strings.TrimSuffix(filepath.Base(command[0]), ".exe")
	if program != "docker" || len(command) < 2 || command[1] != "run" && command[1] != "exec" {
		return r, false
	}
	has := func(flags ...string) bool {
		return slices.ContainsFunc(command, func(arg string) bool { return slices.Contains(flags, arg) })
	}
	// A lone -t may be the server's own flag, unless it stands beside -i.
	line := strings.Join(command, " ") + " "
	if has("-it", "-ti", "--tty") || strings.Contains(line, " -i -t ") || strings.Contains(line, " -t -i ") {
		r = check.Config.Is(check.Fail, "docker is asked for a terminal (-t), and an agent gives its servers none")
		return r.Do("use -i in place of -it in %s", file), true
	}
	keepsInput := func(arg string) bool {
		return strings.HasPrefix(arg, "-i") || strings.HasPrefix(arg, "--interactive")
	}
	r = check.Config.Is(check.Fail, "docker is run without -i, so the server gets no input")
	return r.Do("add -i after %s in %s", command[1], file), !slices.ContainsFunc(command, keepsInput)
}
