package claude

// Claude Code attaches the file of each @mention in a prompt or a skill, and runs a
// skill's inline commands, without a tool call. This file finds the calls that these
// amount to, in the event that comes before them.

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/safefile"
	"ccp/pkg/plan"
	"ccp/pkg/policy"
	"ccp/pkg/policy/program"
)

func promptCalls(a clients.Agent, e event) ([]policy.Call, error) {
	base := policy.Call{Client: a.ID(), Session: e.Session, Dir: cmp.Or(e.Dir, a.Env.Dir)}
	if e.Name == promptExpansion && e.Expansion != "mcp_prompt" {
		return skillCalls(a, base, e.Command, e.CommandArgs)
	}
	base.ByUser = true
	if e.Name == promptSubmit {
		return mentions(a, base, e.Prompt), nil
	}
	server, name, _ := strings.Cut(strings.TrimPrefix(e.Command, "mcp__"), "__")
	if strings.HasPrefix(server, "plugin_") { // The command's name has respelt it.
		a.Env.Dir = base.Dir
		for _, f := range (inspection{Agent: a}).pluginServers() {
			if policy.Fold(f.Name) == policy.Fold(server) {
				server = f.Name
			}
		}
	}
	base.Input = inputOf("name", name)
	return []policy.Call{clients.AsRequest(base, server, policy.GetPrompt)}, nil
}

func inputOf(key, value string) json.RawMessage {
	input, _ := json.Marshal(map[string]string{key: value}) // strings always marshal
	return input
}

// mentions returns a call for each @FILE, @"FILE" and @SERVER:URI in text.
func mentions(a clients.Agent, base policy.Call, text string) []policy.Call {
	if !strings.Contains(text, "@") {
		return nil
	}
	mention := regexp.MustCompile(`(?:^|[\s\pZ\x{feff}。、？！])@(?:"([^"]+)"|([^\s\pZ]+)\b)`)
	resource := regexp.MustCompile(`^(.+?):([A-Za-z][\w+.-]*://.*)$`)
	var calls []policy.Call
	seen := map[string]bool{}
	for _, m := range mention.FindAllStringSubmatch(text, -1) {
		name, call := m[1]+m[2], base
		if seen[name] {
			continue
		}
		seen[name] = true
		if r := resource.FindStringSubmatch(name); r != nil {
			call.Input = inputOf("uri", r[2])
			calls = append(calls, clients.AsRequest(call, r[1], policy.ReadResource))
			continue
		}
		name, _, _ = strings.Cut(name, "#") // a range of lines
		path := a.PathFrom(base.Dir, name)
		if info, err := os.Stat(path); err == nil && !info.IsDir() { // a folder is only listed
			call.Kind, call.Paths = policy.Read, []string{path}
			call.Tool, call.Input = "Read", inputOf("file_path", path)
			calls = append(calls, call)
		}
	}
	return calls
}

// skillCalls returns the commands that loading a skill runs, and the files that it attaches.
func skillCalls(a clients.Agent, base policy.Call, name, args string) ([]policy.Call, error) {
	inline := regexp.MustCompile("(?s:```!\\s*(.*?)```)|(?m:(?:^|\\s)!`([^`]+)`)")
	inPowerShell := regexp.MustCompile(`(?mi)^shell:\W*powershell`)
	calls := mentions(a, base, args)
	for _, s := range findSkills(a, base.Dir, strings.TrimPrefix(strings.TrimSpace(name), "/")) {
		data, err := plan.ReadFile(s.path)
		if err != nil {
			return nil, err
		}
		text := s.fill(string(data), base.Dir, args)
		calls = append(calls, mentions(a, base, text)...)
		for _, m := range inline.FindAllStringSubmatch(text, -1) {
			call := clients.AsShell(base, strings.TrimSpace(m[1]+m[2]))
			call.Tool, call.Input = "Bash", inputOf("command", call.Command)
			calls = append(calls, call)
			if inPowerShell.MatchString(text) { // which it is only where that tool is switched on
				call.Tool, call.Language = "PowerShell", program.PowerShell
				calls = append(calls, call)
			}
		}
	}
	return calls, nil
}

// A skill is the file of a skill or a command.
type skill struct {
	path string
	root string // the folder that holds skills/ and commands/
}

// fill replaces the placeholders that Claude Code does before it runs anything.
func (s skill) fill(text, project, args string) string {
	var pairs []string
	for i, word := range slices.Backward(strings.Fields(args)) {
		word = strings.Trim(word, `"'`)
		pairs = append(pairs, "$ARGUMENTS["+strconv.Itoa(i)+"]", word, "$"+strconv.Itoa(i), word)
	}
	return strings.NewReplacer(append(pairs, "$ARGUMENTS", args, "${CLAUDE_PROJECT_DIR}", project,
		"${CLAUDE_SKILL_DIR}", filepath.Dir(s.path), "${CLAUDE_PLUGIN_ROOT}", s.root)...).Replace(text)
}

// findSkills returns the files that a name may stand for in dir. A skill answers to its
// folder's name and to the one in its front matter, with or without its plugin's.
func findSkills(a clients.Agent, dir, name string) []skill {
	roots := []string{filepath.Join(a.Admin, ".claude"), a.Dir}
	for _, folder := range clients.Ancestors(dir) {
		roots = append(roots, filepath.Join(folder, ".claude"))
	}
	prefix, rest, qualified := strings.Cut(name, ":")
	if qualified {
		roots = append(roots, filepath.Join(dir, prefix, ".claude")) // a skill of a folder in the project
	}
	found := skillsIn(name, rest, roots...)
	if len(found) > 0 && !qualified {
		return found
	}
	for _, p := range plugins(a, dir) {
		if !qualified || p.name == prefix {
			found = append(found, p.skills(cmp.Or(rest, name))...)
		}
	}
	return found
}

// skillsIn looks in the skills and commands folders of each root.
func skillsIn(name, shortName string, roots ...string) []skill {
	var found []skill
	for i, root := range roots {
		if slices.Index(roots, root) < i {
			continue
		}
		found = append(found, commandsIn(root, filepath.Join(root, "commands"), name)...)
		found = append(found, skillsUnder(root, filepath.Join(root, "skills"), cmp.Or(shortName, name))...)
	}
	return found
}

// commandsIn looks for NAME.md, where a:b is a/b.md.
func commandsIn(root, folder, name string) []skill {
	path := filepath.Join(folder, strings.ReplaceAll(name, ":", "/")+".md")
	if !safefile.Exists(path) {
		return nil
	}
	return []skill{{path, root}}
}

// skillsUnder looks at a folder's own SKILL.md and at those of the folders in it.
func skillsUnder(root, folder, name string) []skill {
	paths, _ := fs.Glob(os.DirFS(folder), "*/SKILL.md") // the pattern is valid
	var found []skill
	for _, path := range append(paths, "SKILL.md") {
		path = filepath.Join(folder, path)
		if safefile.Exists(path) && (filepath.Base(filepath.Dir(path)) == name || declaredName(path) == name) {
			found = append(found, skill{path, root})
		}
	}
	return found
}

// declaredName reads by line, since Claude Code accepts front matter that is not valid YAML.
func declaredName(path string) string {
	data, _ := plan.ReadFile(path) // Claude Code cannot load it either
	for line := range strings.Lines(string(data)) {
		if name, ok := strings.CutPrefix(line, "name:"); ok {
			return strings.Trim(name, " \t\r\n\"'")
		}
	}
	return ""
}
