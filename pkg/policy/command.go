package policy

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ccp/pkg/policy/shell"
)

// A commandPattern is a program and words that must each match some argument.
type commandPattern []string

// synonyms are the other spellings of the flags that rules most often name.
func synonyms(program string) [][]string {
	switch program {
	case "rm":
		return [][]string{{"-r", "-R", "--recursive"}, {"-f", "--force"}}
	case "git":
		return [][]string{{"-f", "--force"}}
	}
	return nil
}

func (s *subject) shell() *shell.Script {
	if s.script == nil {
		place := shell.Place{Dir: filepath.ToSlash(s.Dir), Home: filepath.ToSlash(s.Machine.Home)}
		if s.Machine.Disk != nil {
			place.ReadDir = s.Machine.Disk.ReadDir
		}
		s.script = shell.Parse(s.Command, place)
	}
	return s.script
}

func (s *subject) runs(patterns []commandPattern) match {
	if s.Kind != Shell {
		return no
	}
	for _, c := range s.shell().Commands {
		for _, pattern := range patterns {
			if pattern.matches(c, s.Machine) {
				return yes
			}
		}
	}
	return min(maybe, surely(s.shell().Opaque != ""))
}

func (p commandPattern) matches(c shell.Command, m Machine) bool {
	program := m.spell(shell.Program(p[0]))
	if c.Program != "" && !glob(program, m.spell(c.Program)) {
		return false
	}
	args := slices.Clone(c.Args)
	for _, arg := range c.Args {
		if strings.Contains(arg, "/") {
			args = append(args, path.Clean(arg))
		}
		if name, value, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(name, "--") {
			args = append(args, name, value)
		} else if program != "find" { // whose flags are words
			args = append(args, shell.Unbundle(arg)...)
		}
	}
	for _, same := range synonyms(program) {
		if slices.ContainsFunc(same, func(flag string) bool { return slices.Contains(args, flag) }) {
			args = append(args, same...)
		}
	}
	lacks := func(word string) bool {
		if strings.HasPrefix(word+"/", "~/") {
			word = filepath.ToSlash(m.Home) + word[1:]
		}
		return !slices.ContainsFunc(args, func(arg string) bool { return glob(word, arg) })
	}
	for _, word := range p[1:] {
		if !lacks(word) {
			continue
		}
		flags := shell.Unbundle(word)
		if name, value, ok := strings.Cut(word, "="); ok && strings.HasPrefix(name, "--") {
			flags = []string{name, value}
		}
		if flags == nil || slices.ContainsFunc(flags, lacks) {
			return false
		}
	}
	return true
}
