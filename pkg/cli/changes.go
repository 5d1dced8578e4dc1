package cli

import (
	"cmp"
	"strings"

	"ccp/pkg/plan"
)

// A change is a step of a plan, for --json.
type change struct {
	Action plan.Action `json:"action"`
	Owner  plan.Owner  `json:"owner"`
	Client string      `json:"client,omitempty"`
	File   string      `json:"file"`
	Entry  string      `json:"entry,omitempty"`
	Text   string      `json:"text,omitempty"` // in a dry run
}

func newChange(s plan.Step) change {
	return change{Action: s.Action, Owner: s.Owner, Client: s.Client, File: s.File.Path, Entry: s.At.String()}
}

var pastTense = map[plan.Action]string{plan.Add: "added", plan.Update: "updated", plan.Replace: "replaced", plan.Remove: "removed"}

// printSteps says what an applied plan changed.
func (a *app) printSteps(steps []plan.Step) []change {
	changes := []change{}
	file := ""
	for _, s := range steps {
		verb := pastTense[s.Action]
		if s.Action == plan.Forget && s.State == plan.Foreign {
			a.ui.Warnf("left %s in %s, because it is no longer the entry that ccp wrote", s.At, s.File.Path)
		}
		switch {
		case s.Action != plan.Yield:
		case s.IsTree():
			a.ui.Warnf("left your own %s alone; rename it to get the company's", s.File.Path)
		case s.Replaceable():
			a.ui.Warnf("your own %s at %s:%d has the name of a company server, and stays unless you agree to replace it", s.At, s.File.Path, s.Line)
		default:
			a.ui.Warnf("did not add %s to %s, because that name is taken; 'ccp attest' says what to do", s.At, s.File.Path)
		}
		switch {
		case verb == "":
			continue
		case len(s.At) == 0:
			a.ui.Printf("%s%s %s\n", strings.ToUpper(verb[:1]), verb[1:], s.File.Path)
		case s.File.Path != file:
			a.ui.Printf("Changed %s\n", s.File.Path)
			fallthrough
		default:
			a.ui.Printf("  %s %s\n", verb, s.At)
		}
		if file = s.File.Path; s.Aside != "" {
			a.ui.Printf("  What was not ccp's is set aside in %s\n", s.Aside)
		}
		changes = append(changes, newChange(s))
	}
	return changes
}

// printDiff shows what a plan would write, and none of the user's own lines.
func (a *app) printDiff(steps []plan.Step) ([]change, error) {
	changes := []change{}
	for i, s := range steps {
		if i == 0 || s.File.Path != steps[i-1].File.Path {
			a.ui.Printf("--- %s\n+++ %s\n", s.File.Path, s.File.Path)
		}
		c := newChange(s)
		a.ui.Printf("@@ %s %s @@\n", s.Action, cmp.Or(s.At.String(), "folder"))
		switch s.Action {
		case plan.Replace:
			a.ui.Printf("-(the entry at line %d, which ccp did not write: it will ask first)\n", s.Line)
		case plan.Update, plan.Remove:
			a.ui.Printf("-(ccp's entry at line %d)\n", s.Line)
		}
		if s.Writes() {
			var err error
			if c.Text, err = s.Text(); err != nil {
				return nil, err
			}
		}
		for line := range strings.Lines(c.Text) {
			a.ui.Printf("+%s\n", strings.TrimRight(line, "\r\n"))
		}
		changes = append(changes, c)
	}
	return changes, nil
}
