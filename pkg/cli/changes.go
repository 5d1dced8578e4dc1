package cli

import (
	"cmp"
	"path/filepath"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/ui"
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

var pastTense = map[plan.Action]string{
	plan.Add: "added", plan.Update: "updated", plan.Replace: "replaced", plan.Remove: "removed",
}

func verbOf(s plan.Step) string {
	if s.Restores() {
		return "restored"
	}
	return pastTense[s.Action]
}

// entryOf names a step's key and, in a setting's list, the member.
func entryOf(s plan.Step) string {
	member, isMember := s.SettingMember()
	switch {
	case !isMember:
		return s.At.String()
	case s.Action == plan.Remove:
		return clients.QuoteValue(member) + " from " + s.At.String()
	}
	return clients.QuoteValue(member) + " to " + s.At.String()
}

// printSteps says what an applied plan changed.
func printSteps(c *ui.Console, steps []plan.Step) []change {
	changes := []change{}
	file := ""
	alike := map[stepKind]int{}
	for _, s := range steps {
		alike[kindOf(s)]++
	}
	summarized := map[stepKind]bool{}
	for _, s := range steps {
		verb, kind := verbOf(s), kindOf(s)
		many := alike[kind] > maxListedSteps && !kind.setAside
		if s.Action == plan.Forget && s.State == plan.Foreign {
			c.Warnf("left %s in %s, because it is no longer the entry that ccp wrote", s.At, s.File.Path)
		}
		switch {
		case s.Action != plan.Yield:
		case s.IsTree():
			c.Warnf("left your own %s alone; rename it to get the company's", s.File.Path)
		case s.Replaceable():
			c.Warnf("your own %s at %s:%d has the name of a company server, and stays unless you agree to replace it",
				s.At, s.File.Path, s.Line)
		default:
			c.Warnf("did not add %s to %s, because that name is taken; 'ccp attest' says what to do", s.At, s.File.Path)
		}
		switch {
		case verb == "":
			continue
		case many && summarized[kind]:
		case many && len(s.At) == 0:
			c.Printf("%s %d folders in %s\n", capitalized(verb), alike[kind], kind.place)
		case len(s.At) == 0:
			c.Printf("%s %s\n", capitalized(verb), s.File.Path)
		default:
			if s.File.Path != file {
				c.Printf("Changed %s\n", s.File.Path)
			}
			if many {
				c.Printf("  %s %d entries under %s\n", verb, alike[kind], kind.parent)
			} else {
				c.Printf("  %s %s\n", verb, entryOf(s))
			}
		}
		file, summarized[kind] = s.File.Path, true
		printRenewal(c, s)
		if s.Aside != "" && c.JSON { // where the lines above are not printed
			c.Warnf("what was not ccp's in %s is set aside in %s", s.File.Path, s.Aside)
		} else if s.Aside != "" {
			c.Printf("  What was not ccp's is set aside in %s\n", s.Aside)
		}
		changes = append(changes, newChange(s))
	}
	return changes
}

// printRenewal names the settings of an entry that were not the publisher's.
func printRenewal(c *ui.Console, s plan.Step) {
	for _, key := range s.Kept {
		c.Printf("    %s stays as you have it, and differs from the publisher's\n", key)
	}
	for _, key := range s.Reset {
		c.Warnf("the renewal resets %s in %s to what the publisher gives", key, s.At)
	}
}

// maxListedSteps is how many steps of one kind get a line each. --json lists them all.
const maxListedSteps = 10

// A stepKind is what steps must share to be told in one line.
type stepKind struct {
	verb          string
	place, parent string // the folder that holds a folder; or a file, and the key above the entry
	setAside      bool
}

func kindOf(s plan.Step) stepKind {
	if len(s.At) == 0 {
		return stepKind{verbOf(s), filepath.Dir(s.File.Path), "", s.Aside != ""}
	}
	return stepKind{verbOf(s), s.File.Path, cmp.Or(s.At[:len(s.At)-1].String(), "the top level"), s.Aside != ""}
}

func capitalized(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

// printDiff shows what a plan would write, and none of the user's own lines.
func printDiff(c *ui.Console, steps []plan.Step) ([]change, error) {
	changes := []change{}
	for i, s := range steps {
		if i == 0 || s.File.Path != steps[i-1].File.Path {
			c.Printf("--- %s\n+++ %s\n", s.File.Path, s.File.Path)
		}
		item := newChange(s)
		c.Printf("@@ %s %s @@\n", s.Action, cmp.Or(s.At.String(), "folder"))
		switch s.Action {
		case plan.Replace:
			c.Printf("-(the entry at line %d, which ccp did not write: it will ask first)\n", s.Line)
		case plan.Update, plan.Remove:
			c.Printf("-(ccp's entry at line %d)\n", s.Line)
		}
		if s.Writes() {
			var err error
			item.Text, err = s.Text()
			if err != nil {
				return nil, err
			}
		}
		for line := range strings.Lines(item.Text) {
			c.Printf("+%s\n", strings.TrimRight(line, "\r\n"))
		}
		printRenewal(c, s)
		changes = append(changes, item)
	}
	return changes, nil
}
