package enforce

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/base/safefile"
	"ccp/pkg/home"
	"ccp/pkg/plan"
	"ccp/pkg/policy"
	"ccp/pkg/policy/program"
)

// takesAway reports whether a use removes a path, or can make it unreadable.
func takesAway(use program.Use) bool {
	return use.Access&(program.Delete|program.Move|program.Mode) != 0
}

// takesContents reports whether it does that to what is below the path too.
func takesContents(use program.Use) bool {
	return takesAway(use) && (use.Deep || use.Access&program.Mode != 0)
}

// protectedFiles decides the paths of one call.
type protectedFiles struct {
	call     policy.Call
	examined policy.Examined
	home     string
	agents   func() []clients.Agent // located only if the call writes
}

func newProtectedFiles(g *Guard, call policy.Call, examined policy.Examined) *protectedFiles {
	return &protectedFiles{call: call, examined: examined, home: g.home, agents: sync.OnceValue(
		func() (agents []clients.Agent) {
			for _, c := range all.Clients() {
				// One that cannot be located is still known by its folder's name.
				agent, _ := clients.Find(c, g.env, "")
				agents = append(agents, agent)
			}
			return agents
		})}
}

func (p *protectedFiles) decide(use program.Use) (d policy.Decision) {
	for _, name := range p.spellings(use.Path) {
		d = stricter(d, p.inHome(use, name))
		if use.Access&program.Change != 0 {
			for _, agent := range p.agents() {
				d = stricter(d, p.inAgent(use, name, agent))
			}
		}
	}
	if use.Search != nil && use.Access&program.Change != 0 { // as in find -delete
		for _, place := range p.places() {
			if file := p.examined.Finds(use, place); file != "" {
				d = stricter(d, p.decide(program.Use{Path: file, Access: use.Access}))
			}
		}
	}
	return d
}

// places lists ccp's folder, and the user's files of each agent that are protected.
func (p *protectedFiles) places() []string {
	places := []string{p.home}
	for _, agent := range p.agents() {
		places = append(places, agent.Config.Path)
		facts := agent.Spec().Protection
		for _, file := range append([]string{agent.Spec().Hook.Folder, facts.Instructions}, facts.Settings...) {
			if file != "" {
				places = append(places, filepath.Join(agent.Dir, file))
			}
		}
	}
	return slices.DeleteFunc(places, func(place string) bool { return !filepath.IsAbs(place) })
}

func (p *protectedFiles) inHome(use program.Use, name parts) policy.Decision {
	// The local policy may be a link to a file among the user's dotfiles.
	changes := use.Access&program.Change != 0
	if changes && (p.reaches(use, name, p.home, "") || p.reaches(use, name, p.home, home.Policy.Name)) {
		return builtIn(policy.Deny, "ccp-files", "It could change ccp's own files, at %s.", filepath.Clean(use.Path))
	}
	for _, root := range p.spellings(p.home) {
		below, inside := name.below(root)
		if use.Access&program.Read == 0 || !inside {
			continue
		}
		for _, secret := range home.Confidential() {
			file := secret.In(p.home)
			if below.startsWith(parts{secret.Name}) || len(below) == 0 && use.Deep && safefile.Exists(file) {
				return builtIn(policy.Deny, "ccp-secrets", "It would read ccp's secrets in %s.", file)
			}
		}
	}
	return policy.Decision{}
}

func (p *protectedFiles) inAgent(use program.Use, name parts, agent clients.Agent) policy.Decision {
	facts, shown := agent.Spec().Protection, filepath.Clean(use.Path)
	inFolder := func(file string) bool {
		return p.reaches(use, name, agent.Dir, file) || slices.ContainsFunc(facts.Folders, func(folder string) bool {
			return name.contains(p.split(folder + "/" + file))
		})
	}
	if own := agent.Spec().Hook.Folder; own != "" && inFolder(own) {
		return builtIn(policy.Deny, "ccp-hook", "It would change ccp's hook in %s, at %s.", agent.Spec().Label, shown)
	}
	if own := facts.Instructions; own != "" && p.reaches(use, name, filepath.Join(agent.Dir, own), "") {
		return builtIn(policy.Deny, "ccp-files", "It would change the company's instructions, at %s.", shown)
	}
	isNamed := func(pattern string) bool { return name.endsWith(p.split(pattern)) }
	isSettings := slices.ContainsFunc(facts.Settings, inFolder) ||
		p.reaches(use, name, agent.Config.Path, "") || p.reaches(use, name, agent.Admin, "") ||
		slices.ContainsFunc(facts.Elsewhere, isNamed) ||
		takesContents(use) && slices.ContainsFunc(facts.Folders, isNamed)
	switch {
	case !isSettings:
		return policy.Decision{}
	case p.changesEntry(use, name, agent):
		return builtIn(policy.Deny, "ccp-hook", "It would change or remove ccp's entry in %s.", shown)
	}
	return builtIn(policy.Confirm, "agent-settings", "It changes the settings of %s, at %s.", agent.Spec().Label, shown)
}

// changesEntry reports whether a write to an agent's settings is seen to touch ccp's entry.
func (p *protectedFiles) changesEntry(use program.Use, name parts, agent clients.Agent) bool {
	entry := agent.Spec().Protection.Entry
	holds := func(file string) bool {
		data, _ := plan.ReadFile(file) // which is empty for a folder
		return entry != "" && strings.Contains(string(data), entry)
	}
	if !holds(use.Path) {
		return takesContents(use) && p.reaches(use, name, agent.Config.Path, "") && holds(agent.Config.Path)
	}
	if p.call.Kind == policy.Shell {
		return takesAway(use) || strings.Contains(p.call.Command, strings.TrimSpace(entry))
	}
	input := clients.Arguments(p.call)
	for _, key := range []string{"content", "file_text"} {
		if content, whole := input[key].(string); whole {
			return !strings.Contains(content, entry)
		}
	}
	return removesText(map[string]any(input), entry, filepath.Base(use.Path))
}

// removesText reports whether an edit or a patch takes some text out of a file.
func removesText(input any, text, file string) bool {
	edit := clients.Input(clients.Map(input))
	has := func(keys ...string) bool { return strings.Contains(strings.Join(edit.Texts(keys...), "\n"), text) }
	for line := range strings.Lines(strings.Join(edit.Texts("command", "input", "patch"), "\n")) {
		drops := strings.HasPrefix(line, "-") && strings.Contains(line, text)
		takes := strings.Contains(line, "Delete File:") || strings.Contains(line, "Move File:")
		if drops || takes && strings.Contains(line, file) {
			return true
		}
	}
	return has(clients.OldTextKeys()...) && !has(clients.NewTextKeys()...) ||
		slices.ContainsFunc(append(clients.List(edit["edits"]), clients.List(edit["replacements"])...),
			func(each any) bool { return removesText(each, text, file) })
}

// reaches reports whether a use of name writes at or below dir/file, or takes it away with
// a folder that holds it. Only file may have wildcards.
func (p *protectedFiles) reaches(use program.Use, name parts, dir, file string) bool {
	if !filepath.IsAbs(dir) {
		return false
	}
	if !strings.Contains(file, "*") {
		dir, file = filepath.Join(dir, file), ""
	}
	for _, root := range p.spellings(dir) {
		if below, inside := name.below(root); inside && below.startsWith(p.split(file)) {
			return true
		}
		if _, holds := root.below(name); holds && takesContents(use) && safefile.Exists(dir) {
			return true
		}
	}
	return false
}

// spellings returns a path as written and with links followed.
func (p *protectedFiles) spellings(name string) []parts {
	written := filepath.ToSlash(filepath.Clean(name))
	if resolved, _ := p.examined.Resolve(name); resolved != written {
		return []parts{p.split(written), p.split(resolved)}
	}
	return []parts{p.split(written)}
}

func (p *protectedFiles) split(name string) parts {
	if p.call.Machine.FoldCase {
		name = strings.ToLower(name)
	}
	return strings.FieldsFunc(filepath.ToSlash(name), func(r rune) bool { return r == '/' })
}

// parts are the names that make up a path, or a pattern for one.
type parts []string

// below returns what follows root in a path that starts with it.
func (name parts) below(root parts) (rest parts, inside bool) {
	if len(name) < len(root) || !slices.Equal(name[:len(root)], root) {
		return nil, false
	}
	return name[len(root):], true
}

func (name parts) startsWith(pattern parts) bool {
	return len(name) >= len(pattern) && slices.EqualFunc(pattern, name[:len(pattern)], func(glob, part string) bool {
		ok, _ := path.Match(glob, part) // The patterns are ccp's own.
		return ok
	})
}

func (name parts) endsWith(pattern parts) bool {
	return name[max(0, len(name)-len(pattern)):].startsWith(pattern)
}

func (name parts) contains(pattern parts) bool {
	for i := range name {
		if name[i:].startsWith(pattern) {
			return true
		}
	}
	return false
}
