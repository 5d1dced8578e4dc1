package policy

import "ccp/pkg/policy/program"

// An Examined is a call whose script is read, and whose files are looked up, only once,
// however many questions are asked about it. It is not safe for concurrent use.
type Examined struct{ s *subject }

// Examine returns a call to ask about.
func Examine(c Call) Examined { return Examined{newSubject(c)} }

// Effects returns what a call of one of the agent's own tools may do.
func (e Examined) Effects() *program.Effects {
	if e.s.Kind == Shell {
		return e.s.effects()
	}
	return &program.Effects{Uses: e.s.uses()}
}

// Resolve follows the links in an absolute path, which need not exist.
func (e Examined) Resolve(path string) (resolved string, exists bool) { return e.s.disk.resolve(path) }

// Finds returns a file at or below an absolute path that a use's search includes, or "".
func (e Examined) Finds(use program.Use, below string) string {
	if use.Search == nil || e.s.Machine.Disk == nil {
		return ""
	}
	resolved, _ := e.s.disk.resolve(below)
	patterns := pathPatterns{include: []pathPattern{{root: e.s.split(resolved)}}}
	if found := e.s.search(target{Use: use}, patterns, &rule{}); found.match == yes {
		return found.matched
	}
	return ""
}
