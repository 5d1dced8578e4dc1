package hooks

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ccp/pkg/base/host"
	"ccp/pkg/frost"
)

// IsWindowsScript reports whether Windows knows from a file's name how to run it.
func IsWindowsScript(name string) bool {
	return slices.Contains([]string{".ps1", ".cmd", ".bat"}, strings.ToLower(path.Ext(name)))
}

// systemsOf returns the hook that a file is a version of, and the systems that it is
// for, as runtime.GOOS names them. With none, it is for all that have no version of their own.
func systemsOf(file frost.Artifact) (hook string, systems []string) {
	name := strings.ToLower(file.Path)
	stem := strings.TrimSuffix(name, path.Ext(name))
	for _, tagged := range []string{stem, name} {
		hook = strings.TrimSuffix(tagged, path.Ext(tagged))
		switch tag := strings.TrimPrefix(path.Ext(tagged), "."); tag {
		case "linux", "darwin", "windows":
			return hook, []string{tag}
		case "macos":
			return hook, []string{"darwin"}
		case "unix":
			return hook, []string{"linux", "darwin"}
		}
	}
	// A PowerShell script is executable if it has a "#!" line, and then it runs anywhere.
	if IsWindowsScript(name) && !file.Mode.Executable() || path.Ext(name) == ".exe" {
		return stem, []string{"windows"}
	}
	return stem, nil
}

// IsFor reports whether a file's name lets it run on a system.
func IsFor(goos string, file frost.Artifact) bool {
	_, systems := systemsOf(file)
	return systems == nil || slices.Contains(systems, goos)
}

// For returns those of a bundle's files that run as hooks on a system.
func For(goos string, files []frost.Artifact) []frost.Artifact {
	var programs []frost.Artifact
	var hasOwnVersion []string
	for _, file := range files {
		runs := file.Mode.Executable() || IsWindowsScript(file.Path)
		if !runs || path.Dir(file.Path) != "hooks" || !IsFor(goos, file) {
			continue
		}
		programs = append(programs, file)
		if hook, systems := systemsOf(file); systems != nil {
			hasOwnVersion = append(hasOwnVersion, hook)
		}
	}
	return slices.DeleteFunc(programs, func(file frost.Artifact) bool {
		hook, systems := systemsOf(file)
		return systems == nil && slices.Contains(hasOwnVersion, hook)
	})
}

// hookFileVar names the script to runPowerShell, which spares quoting it.
const hookFileVar = "CCP_HOOK_FILE"

// runPowerShell does what -File does, but in UTF-8. Left to itself, Windows PowerShell reads the
// event in the console's code page, and a script with no byte order mark in the system's.
const runPowerShell = `[Console]::OutputEncoding = [Text.UTF8Encoding]::new($false); ` +
	`$ccpEvent = [IO.StreamReader]::new([Console]::OpenStandardInput()).ReadLine(); ` +
	`[Console]::SetIn([IO.StringReader]::new($ccpEvent)); ` +
	`$ccpText = [IO.File]::ReadAllText($env:` + hookFileVar + `); ` +
	`$ccpErrors = $null; ` +
	`$ccpScript = [Management.Automation.Language.Parser]::ParseInput(` +
	`$ccpText, $env:` + hookFileVar + `, [ref]$null, [ref]$ccpErrors); ` +
	`if ($ccpErrors) { [Console]::Error.WriteLine($ccpErrors[0]); exit 1 }; ` +
	`if ($ccpText -match '\$input\b|ValueFromPipeline') { $ccpEvent | & $ccpScript.GetScriptBlock() } ` +
	`else { & $ccpScript.GetScriptBlock() }; ` +
	`exit 0`

// windowsCommand returns what runs a hook on Windows, which does not read "#!".
func windowsCommand(env host.Env, file string) ([]string, error) {
	by := interpreter(file)
	if isPowerShell(file) {
		program, err := findInterpreter(env, "pwsh")
		return []string{program, "-NoProfile", "-NonInteractive", "-Command", runPowerShell}, err
	}
	if len(by) == 0 {
		return []string{file}, nil
	}
	program, err := findInterpreter(env, path.Base(by[0]))
	return slices.Concat([]string{program}, by[1:], []string{file}), err
}

func isPowerShell(file string) bool { return strings.EqualFold(filepath.Ext(file), ".ps1") }

// findInterpreter finds on Windows the program that a script asks for by its Unix name.
func findInterpreter(env host.Env, name string) (string, error) {
	names, folders := []string{name}, filepath.SplitList(env.Get("PATH"))
	switch name {
	case "python3", "python":
		names = []string{"python3", "python", "py"}
	case "pwsh":
		names = []string{"pwsh", "powershell"}
		folders = append(folders, filepath.Join(env.Get("SystemRoot"), "System32", "WindowsPowerShell", "v1.0"))
	case "sh", "bash":
		// Git for Windows keeps its shells off PATH, where bash may be the one that starts WSL.
		if git, ok := env.LookPath("git"); ok {
			folders = slices.Insert(folders, 0, filepath.Join(git, "..", "..", "bin"))
		}
	}
	// WindowsApps comes last: its python3 only opens the Store, unless Python came from there.
	isStore := func(folder string) bool { return strings.EqualFold(filepath.Base(folder), "WindowsApps") }
	for _, folders := range [][]string{slices.DeleteFunc(slices.Clone(folders), isStore), folders} {
		search := env.With("PATH=" + strings.Join(folders, string(filepath.ListSeparator)))
		for _, name := range names {
			if program, ok := search.LookPath(name); ok {
				return program, nil
			}
		}
	}
	return "", fmt.Errorf("its interpreter %s is not installed", name)
}
