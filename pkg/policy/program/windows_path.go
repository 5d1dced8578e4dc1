package program

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// HasDrive reports whether a path starts with a drive, such as C:.
func HasDrive(name string) bool {
	return len(name) > 1 && name[1] == ':' && 'a' <= name[0]|0x20 && name[0]|0x20 <= 'z'
}

// Volume returns the drive or the //server/share that a Windows path starts with, or "".
func Volume(name string) string {
	if HasDrive(name) {
		return name[:2]
	}
	if parts := strings.SplitN(name, "/", 5); len(parts) > 3 && parts[0]+parts[1] == "" && parts[2] != "" {
		return strings.Join(parts[:4], "/")
	}
	return ""
}

// Clean is path.Clean that keeps the two slashes before a server's name.
func Clean(name string) string {
	if strings.HasPrefix(name, "//") && Volume(name) != "" {
		return "/" + path.Clean(name)
	}
	return path.Clean(name)
}

// WindowsPath returns the one spelling, such as C:/Users/a, of a path that is used in dir. It takes
// in Git Bash's /c/, \\?\, paths with no drive or no root, streams, and dots and spaces at a name's end.
func WindowsPath(dir, name string) string {
	name = withDrive(strings.ReplaceAll(name, `\`, "/"))
	if strings.HasPrefix(name, Unknown) || strings.HasPrefix(name, remoteRoot) {
		return name
	}
	dir = strings.ReplaceAll(dir, `\`, "/")
	volume := Volume(name)
	rest := name[len(volume):]
	switch isRooted := strings.HasPrefix(rest, "/") || len(volume) > 2; {
	case volume == "" && isRooted:
		volume = Volume(dir)
	case !isRooted && (volume == "" || strings.EqualFold(volume, Volume(dir))):
		volume = Volume(dir)
		rest = dir[len(volume):] + "/" + rest
	}
	parts := strings.Split(rest, "/")
	for i, part := range parts {
		if part != "." && part != ".." {
			part, _, _ = strings.Cut(part, ":")
			parts[i] = strings.TrimRight(part, ". ")
		}
	}
	if HasDrive(volume) {
		volume = strings.ToUpper(volume)
	}
	name = volume + path.Clean("/"+strings.Join(parts, "/"))
	if strings.HasSuffix(rest, "/") && !strings.HasSuffix(name, "/") {
		name += "/"
	}
	return name
}

// withDrive turns the other ways to name a drive into its letter.
func withDrive(name string) string {
	for _, prefix := range []string{"//?/", "//./", "/??/"} {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			switch {
			case HasDrive(rest):
				return rest
			case !strings.HasPrefix(strings.ToUpper(rest), "UNC/"):
				return "/dev/" + rest
			}
			name = "//" + rest[len("UNC/"):]
		}
	}
	parts := strings.SplitN(name, "/", 5)
	if len(parts) > 3 && parts[0]+parts[1] == "" && in("localhost 127.0.0.1", strings.ToLower(parts[2])) &&
		len(parts[3]) == 2 && parts[3][1] == '$' {
		return parts[3][:1] + ":/" + strings.Join(parts[4:], "")
	}
	short := strings.TrimPrefix(strings.TrimPrefix(name, "/cygdrive"), "/mnt")
	if len(short) > 1 && short[0] == '/' && HasDrive(short[1:2]+":") && (len(short) == 2 || short[2] == '/') {
		return short[1:2] + ":" + cmp.Or(short[2:], "/")
	}
	return name
}

// WindowsFolder returns where Windows usually keeps the folder that a variable names, or "".
func WindowsFolder(variable, home string) string {
	drive := cmp.Or(Volume(home), "C:")
	switch strings.ToUpper(variable) {
	case "USERPROFILE", "HOME":
		return home
	case "APPDATA":
		return home + "/AppData/Roaming"
	case "LOCALAPPDATA":
		return home + "/AppData/Local"
	case "TEMP", "TMP":
		return home + "/AppData/Local/Temp"
	case "SYSTEMDRIVE", "HOMEDRIVE":
		return drive
	case "HOMEPATH":
		return strings.TrimPrefix(home, drive)
	case "SYSTEMROOT", "WINDIR":
		return drive + "/Windows"
	case "PROGRAMDATA", "ALLUSERSPROFILE":
		return drive + "/ProgramData"
	case "PROGRAMFILES":
		return drive + "/Program Files"
	case "PROGRAMFILES(X86)":
		return drive + "/Program Files (x86)"
	case "PUBLIC":
		return drive + "/Users/Public"
	}
	return ""
}

// Getenv returns what a variable from outside the script may be taken to hold. Its name is in any case.
func (p Place) Getenv(name string) string {
	name = strings.ToUpper(name)
	switch {
	case p.Variables[name] != "":
		return p.Variables[name]
	case in("USER USERNAME", name):
		return path.Base(p.Home)
	case name == "COMSPEC":
		return "cmd"
	case name == "PWD" || name == "CD":
		return "."
	case p.Windows || in("HOME USERPROFILE", name):
		return cmp.Or(WindowsFolder(name, p.Home), Conventional(name), Unknown)
	}
	return cmp.Or(Conventional(name), Unknown)
}

// Expand returns the files that a path with wildcards matches in any case, or else the path. Without
// dotted, a wildcard does not match the dot at a name's start.
func (t *Tracer) Expand(pattern, dir string, dotted bool) []string {
	if !strings.ContainsAny(pattern, "*?[") || t.Place.ReadDir == nil || strings.Contains(pattern, Unknown) ||
		len(pattern) > maxPath {
		return []string{pattern}
	}
	found := []string{""}
	for part := range strings.SplitAfterSeq(withDrive(strings.ReplaceAll(pattern, `\`, "/")), "/") {
		glob, isFolder := strings.CutSuffix(strings.ToLower(part), "/")
		var next []string
		for _, folder := range found {
			if !strings.ContainsAny(glob, "*?[") {
				next = append(next, folder+part)
				continue
			}
			entries, _ := t.Place.ReadDir(Absolute(dir, cmp.Or(folder, "."))) // nor can the script read it
			if !t.Spend(4 + len(entries)/8) {
				return nil
			}
			for _, entry := range entries {
				matches, _ := path.Match(glob, strings.ToLower(entry.Name())) // a malformed one matches nothing
				if !matches || !dotted && entry.Name()[0] == '.' && glob[0] != '.' {
					continue
				}
				if isFolder {
					next = append(next, folder+entry.Name()+"/")
				} else {
					next = append(next, folder+entry.Name())
				}
			}
		}
		found = next
	}
	if found == nil || strings.Contains(pattern, "[") { // which -LiteralPath takes as it is
		return append(slices.Clip(found), pattern)
	}
	return found
}
