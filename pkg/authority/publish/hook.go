package publish

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ccp/pkg/enforce/hooks"
	"ccp/pkg/frost"
)

// maxShebang is the longest first line that Linux reads whole.
const maxShebang = 255

const addShebang = `start it with a line such as "#!/bin/sh"`

// checkHook notes each reason why a host could not start a hook, given the start of its
// content. A file directly in hooks/ is meant to run unless its name marks it
// as data; one in a subfolder is meant to run only if it is executable.
func (r *reader) checkHook(ctx context.Context, a *frost.Artifact, head []byte) error {
	script := bytes.HasPrefix(bytes.TrimPrefix(head, []byte(bom)), []byte("#!"))
	if r.env.OS == "windows" && (script || isProgram(head)) {
		a.Mode = frost.ModeExecutable // the file system has no execute bit to read
	}
	if hooks.IsWindowsScript(a.Path) && !script {
		a.Mode = frost.ModePlain // so that no other system runs it, whatever its release of ccp
		return nil
	}
	r.starts[a.Path] = bytes.Clone(head[:min(len(head), maxShebang)])
	if !a.Mode.Executable() {
		if path.Dir(a.Path) != "hooks" || !script && isData(a.Path) {
			return nil
		}
		r.refuseHook(a, "run chmod +x on it; a file that hooks only read belongs in a subfolder such as hooks/lib/",
			"it is not executable")
	}
	if script {
		return r.checkScript(ctx, a, head)
	} else if !isProgram(head) {
		r.refuseHook(a, addShebang+", or run chmod -x on it if it is data", `it has no "#!" line`)
	}
	return nil
}

func (r *reader) refuseHook(a *frost.Artifact, fix, cause string) {
	_ = r.note(problem(a.Path, fix, "is a hook that cannot start: %s", cause))
}

// checkScript is for a hook that has a "#!" line.
func (r *reader) checkScript(ctx context.Context, a *frost.Artifact, head []byte) error {
	head, hasBOM := bytes.CutPrefix(head, []byte(bom))
	if hasBOM {
		r.refuseHook(a, "save it as UTF-8 without a BOM", `a byte order mark comes before its "#!"`)
	}
	line, _, _ := bytes.Cut(head, []byte("\n"))
	line, _, hasCR := bytes.Cut(line, []byte("\r"))
	if hasCR {
		r.refuseHook(a, "save it with LF line endings", "it has CRLF line endings")
	}
	words := strings.Fields(string(line[len("#!"):]))
	isForHere := r.env.OS != "windows" && hooks.IsFor(r.env.OS, frost.Artifact{
		Path: a.Path, Kind: a.Kind, Mode: frost.ModeExecutable,
	})
	switch {
	case len(line) > maxShebang:
		r.refuseHook(a, "shorten it", fmt.Sprintf(`its "#!" line is longer than %d bytes`, maxShebang))
	case len(words) == 0 || !path.IsAbs(words[0]):
		r.refuseHook(a, addShebang, `its "#!" line does not give an interpreter's absolute path`)
	case path.Base(words[0]) == "env" && len(words) == 1:
		r.refuseHook(a, addShebang, `its "#!" line gives env no program`)
	case path.Base(words[0]) == "env" && len(words) > 2 && !strings.HasPrefix(words[1], "-"):
		r.refuseHook(a, `write "#!/usr/bin/env -S PROGRAM ARGUMENTS"`,
			"Linux would pass env its program and arguments as one word")
	case isForHere: // this machine cannot speak for another system
		found := r.checkInterpreter(a, words)
		if found && !hasCR { // a shell would blame the line endings on the syntax
			return r.checkSyntax(ctx, a)
		}
	}
	return nil
}

// checkInterpreter reports whether this machine has the program that a "#!" line starts with.
func (r *reader) checkInterpreter(a *frost.Artifact, words []string) bool {
	if info, err := os.Stat(words[0]); err != nil || info.IsDir() {
		r.refuseHook(a, `correct the path, or write "#!/usr/bin/env PROGRAM" so that each host finds its own`,
			fmt.Sprintf("there is no interpreter %q", words[0]))
		return false
	}
	if path.Base(words[0]) == "env" && len(words) == 2 {
		if _, ok := r.env.LookPath(words[1]); !ok {
			r.Warnings = append(r.Warnings,
				fmt.Sprintf("%s needs %s, which is not in this machine's PATH; every host must have it", a.Path,
					words[1]))
		}
	}
	return true
}

func (r *reader) checkSyntax(ctx context.Context, a *frost.Artifact) error {
	file, err := filepath.Abs(filepath.Join(r.root.Name(), a.Path))
	if err != nil {
		return err
	}
	if complaint := hooks.SyntaxError(ctx, r.env, file); complaint != "" {
		r.refuseHook(a, "correct it; a script that uses bash's syntax must name bash on its first line",
			"it has a syntax error: "+complaint)
	}
	return nil
}

func isData(name string) bool {
	return slices.Contains([]string{
		".md", ".txt", ".json", ".toml", ".yaml", ".yml", ".csv", ".gitignore", ".gitattributes",
	}, strings.ToLower(path.Ext(name)))
}

func isProgram(head []byte) bool { return compiledFor(head) != "" }

// compiledFor returns the system of an ELF, Mach-O (thin or universal) or PE file.
func compiledFor(head []byte) string {
	for magic, goos := range map[string]string{
		"\x7fELF": "linux", "\xcf\xfa\xed\xfe": "darwin", "\xca\xfe\xba\xbe": "darwin", "MZ": "windows",
	} {
		if bytes.HasPrefix(head, []byte(magic)) {
			return goos
		}
	}
	return ""
}

// warnOfSystems names each hook that a system would run and may not be able to start.
func (r *reader) warnOfSystems() {
	for _, system := range []struct{ goos, name string }{
		{"linux", "Linux"}, {"darwin", "macOS"}, {"windows", "Windows"},
	} {
		for _, a := range hooks.For(system.goos, r.Artifacts) {
			obstacle := obstacleOn(system.goos, r.starts[a.Path])
			if obstacle == "" || system.goos == "windows" && hooks.IsWindowsScript(a.Path) {
				continue
			}
			r.Warnings = append(r.Warnings, fmt.Sprintf(
				"%[1]s %[2]s. A %[3]s machine that cannot start it refuses the whole bundle, policies included; "+
					"if you have any, add a version for %[3]s (docs/hooks.md, \"Mixed systems\")",
				a.Path, obstacle, system.name))
		}
	}
}

// obstacleOn says why a system may not start a hook that begins with head, or returns "".
func obstacleOn(goos string, head []byte) string {
	if own := compiledFor(head); own != "" && own != goos {
		return "is compiled for another system"
	}
	by := hooks.Interpreter(string(head))
	if goos != "windows" || len(by) == 0 {
		return ""
	}
	if name := path.Base(by[0]); slices.Contains([]string{"sh", "bash", "dash", "zsh", "ksh", "awk", "perl"}, name) {
		return "needs " + name + ", which Windows does not come with"
	}
	return ""
}
