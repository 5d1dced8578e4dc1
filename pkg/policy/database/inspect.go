package database

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// A Finding is what Inspect learnt about a call.
type Finding struct {
	HasSQL bool
	Class  Class
	Why    string // what put the SQL in its class
	Denied string // why the project boundary refuses the call
	Facts  []Fact
}

// Inspect classifies a call's SQL and checks the call against the project boundary.
// Upstream is the server's URL or command line, if known.
func (s *Settings) Inspect(tool string, args json.RawMessage, upstream []string) Finding {
	var f Finding
	if s == nil {
		return f
	}
	var effects []effect
	arguments := readArguments(args)
	for _, arg := range argumentsOf(tool, s.SQLArgs, arguments) {
		sql, err := arguments.text(arg)
		v := Classify(sql)
		if err != nil {
			v.Why = err.Error()
		}
		if !f.HasSQL || v.Class > f.Class {
			f.HasSQL, f.Class, f.Why = true, v.Class, v.Why
		}
		effects = append(effects, v.effects...)
	}
	var ref string
	if s.bounded() && !listsTool(s.AccountTools, tool) {
		var err error
		ref, err = s.projectOf(tool, arguments, upstream)
		if err == nil {
			err = s.checkMemory(ref, tool, f.HasSQL, effects)
		}
		if err != nil {
			f.Denied = err.Error()
			return f
		}
	}
	f.Facts = facts(ref, s.Projects[ref], f, effects)
	return f
}

// startsTool reports whether name starts with tool as an agent may spell it,
// with underscores for punctuation.
func startsTool(name, tool string) bool {
	if len(tool) > len(name) {
		return false
	}
	for i := range len(tool) {
		if tool[i] != name[i] && (!unicode.IsPunct(rune(tool[i])) || !unicode.IsPunct(rune(name[i]))) {
			return false
		}
	}
	return true
}

func listsTool(names []string, tool string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return len(name) == len(tool) && startsTool(name, tool)
	})
}

// argumentsOf looks a tool up in a table of arguments. Agents shorten long
// names, so the start of a name counts too if the call has its argument.
func argumentsOf(tool string, byTool map[string]string, args arguments) (keys []string) {
	for name, key := range byTool {
		given := func(arg argument) bool { return strings.EqualFold(arg.key, key) }
		if startsTool(name, tool) && (len(name) == len(tool) || slices.ContainsFunc(args, given)) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (s *Settings) bounded() bool {
	return len(s.Projects)+len(s.ProjectArgs) > 0 || s.ProjectArg+s.ProjectFlag+s.ProjectParam != ""
}

// projectOf returns the listed project on which all sources agree.
func (s *Settings) projectOf(tool string, args arguments, upstream []string) (string, error) {
	refs, err := s.fixedProjects(upstream)
	if err != nil {
		return "", err
	}
	keys := argumentsOf(tool, s.ProjectArgs, args)
	if keys == nil {
		keys = []string{s.ProjectArg}
	}
	for _, key := range keys {
		named, err := args.text(key)
		if err != nil {
			return "", err
		}
		refs = append(refs, named)
	}
	refs = slices.Compact(slices.DeleteFunc(append(refs, s.Project), func(ref string) bool { return ref == "" }))
	switch {
	case len(refs) == 0:
		return "", errors.New("the call's project is unknown: name it in the call, " +
			"or put ccp gate in front of a server whose URL or flags fix it")
	case len(refs) > 1:
		return "", fmt.Errorf("the call and the server's set-up name different projects, %.64q and %.64q",
			refs[0], refs[1])
	}
	if _, listed := s.Projects[refs[0]]; !listed {
		return "", fmt.Errorf("project %.64q is not listed in the policy, which lists %s", refs[0],
			cmp.Or(strings.Join(slices.Sorted(maps.Keys(s.Projects)), ", "), "none under database.projects"))
	}
	return refs[0], nil
}

// fixedProjects returns the projects that the server's URL or command line names. It
// looks at every word, since a bridge such as mcp-remote takes a URL as an argument
// and a shell takes a whole command as one.
func (s *Settings) fixedProjects(upstream []string) (refs []string, err error) {
	words := strings.Fields(strings.Join(upstream, " "))
	for i, word := range words {
		word = strings.Trim(word, `"'`)
		if flag, value, inline := strings.Cut(word, "="); s.ProjectFlag != "" && flag == s.ProjectFlag {
			if !inline && i+1 < len(words) {
				value = words[i+1]
			}
			refs = append(refs, strings.Trim(value, `"'`))
		}
		if _, query, ok := strings.Cut(word, "?"); ok && s.ProjectParam != "" && strings.Contains(word, "://") {
			query, _, _ = strings.Cut(query, "#")
			values, err := url.ParseQuery(query)
			if err != nil {
				return nil, errors.New("the call's project is unknown: the query in the server's URL is malformed")
			}
			refs = append(refs, values[s.ProjectParam]...)
		}
	}
	return refs, nil
}

func (s *Settings) checkMemory(ref, tool string, hasSQL bool, effects []effect) error {
	tables := s.Projects[ref].MemoryTables
	if tables == nil || !hasSQL && listsTool(s.ReadTools, tool) {
		return nil
	}
	if !hasSQL {
		return fmt.Errorf("%s is a memory project: it takes writes only as SQL, to %s", ref, strings.Join(tables, ", "))
	}
	for _, e := range effects {
		if why := e.refuseInMemory(tables); why != "" {
			return fmt.Errorf("%s is a memory project: %s", ref, why)
		}
	}
	return nil
}

// arguments are the members of a call's input, in order and with any repeated keys.
type arguments []argument

type argument struct {
	key   string
	value any
}

// readArguments returns none unless raw is a JSON object.
func readArguments(raw json.RawMessage) (args arguments) {
	d := json.NewDecoder(bytes.NewReader(raw))
	if open, err := d.Token(); err != nil || open != json.Delim('{') {
		return nil
	}
	d.UseNumber()
	for d.More() {
		key, err := d.Token()
		if err != nil {
			return nil
		}
		var arg argument
		if err := d.Decode(&arg.value); err != nil {
			return nil
		}
		arg.key, _ = key.(string)
		args = append(args, arg)
	}
	return args
}

// text returns a string argument, or "" if there is none. Servers differ on
// repeated keys and on their case, so it refuses both.
func (args arguments) text(key string) (text string, err error) {
	seen := false
	for _, arg := range args {
		if key == "" || !strings.EqualFold(arg.key, key) {
			continue
		}
		value, ok := arg.value.(string)
		if seen || !ok || arg.key != key {
			return "", fmt.Errorf("the argument %q must be one string, under exactly that name", key)
		}
		text, seen = value, true
	}
	return text, nil
}
