package policy

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"ccp/pkg/policy/program"
)

// withWindowsPaths gives each of a call's paths its one spelling.
func withWindowsPaths(c Call) Call {
	c.Dir = program.WindowsPath(c.Machine.Home, c.Dir)
	c.Machine.Home = program.WindowsPath(c.Dir, c.Machine.Home)
	if c.Workspace != "" {
		c.Workspace = program.WindowsPath(c.Dir, c.Workspace)
	}
	c.Paths = slices.Clone(c.Paths)
	for i, name := range c.Paths {
		c.Paths[i] = program.WindowsPath(c.Dir, name)
	}
	return c
}

// withSlashes respells a path pattern that is written as on Windows. Where nothing shows that it
// is, a backslash before a bracket, or before any wildcard in a pattern with slashes, escapes it.
func withSlashes(pattern string) string {
	if !strings.ContainsAny(pattern, `\:%`) {
		return pattern
	}
	rest, except := strings.CutPrefix(pattern, "!")
	rest = strings.TrimPrefix(rest, `\\?\`)
	end := strings.IndexAny(rest+"/", `\/`)
	first, below := rest[:end], rest[end:]
	if name, ok := strings.CutPrefix(strings.ToUpper(first), "$ENV:"); ok {
		first = "%" + name + "%"
	}
	switch strings.ToUpper(percentName(first)) {
	case "USERPROFILE", "HOME":
		first = "~"
	case "TEMP", "TMP":
		first = tempFolder
	}
	var kept []string
	switch {
	case program.HasDrive(first) || percentName(first) != "" || strings.HasPrefix(below, `\\`):
	case strings.Contains(below, "/") && first == rest[:end]:
		kept = []string{`\[`, `\[`, `\]`, `\]`, `\*`, `\*`, `\?`, `\?`, `\\`, `\\`, `\ `, `\ `}
	default:
		kept = []string{`\[`, `\[`, `\]`, `\]`}
	}
	rest = first + strings.NewReplacer(append(kept, `\`, "/")...).Replace(below)
	if except {
		return "!" + rest
	}
	return rest
}

// percentName returns the NAME of %NAME%, or "".
func percentName(part string) string {
	if len(part) > 2 && part[0] == '%' && part[len(part)-1] == '%' {
		return part[1 : len(part)-1]
	}
	return ""
}

// windowsProblem says why a pattern that is written as on Windows can never match, or returns "".
func windowsProblem(first, below string) string {
	name := percentName(first)
	switch {
	case name != "" && program.WindowsFolder(name, "C:/Users/user") == "", strings.Contains(first, "%%"):
		return "ccp does not know that variable; use %USERPROFILE%, %APPDATA%, %LOCALAPPDATA%, %TEMP%, " +
			"%ProgramData%, %ProgramFiles%, %SystemRoot%, %SystemDrive% or %PUBLIC%"
	case strings.Count(below, "%") > 1 && slices.ContainsFunc(strings.Split(below, "/"), isPercentName):
		return "a variable can only start a path; write ~ for the user's folder"
	case program.HasDrive(first) && len(first) > 2:
		return "put a slash after the drive"
	}
	return ""
}

func isPercentName(part string) bool { return percentName(part) != "" }

// windowsFolder returns the folder that a variable names.
func (s *subject) windowsFolder(variable string) string {
	known := s.Machine.Variables[strings.ToUpper(variable)]
	return cmp.Or(filepath.ToSlash(known), program.WindowsFolder(variable, s.Machine.Home))
}

// onDrives returns where a pattern that starts with a slash starts on Windows, and the rest of it.
// Unless it names a drive as Git Bash does, or a server, it holds on each drive that the call uses.
func (s *subject) onDrives(pattern string) (starts []string, below string) {
	if volume := program.Volume(program.WindowsPath("", pattern)); program.HasDrive(volume) {
		return []string{volume}, strings.TrimPrefix(program.WindowsPath("", pattern)[len(volume):], "/")
	}
	starts = []string{""}
	for _, t := range s.files() {
		for _, parts := range t.spellings {
			if len(parts) > 0 && program.HasDrive(parts[0]) && !slices.Contains(starts, parts[0]) {
				starts = append(starts, parts[0])
			}
		}
	}
	return starts, pattern[1:]
}
