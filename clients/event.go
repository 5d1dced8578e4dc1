package clients

import (
	"cmp"
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"

	"ccp/pkg/policy"
	"ccp/pkg/policy/shell"
)

// An Event is what an agent sends to its hook, in the spelling that most agents use.
type Event struct {
	Session string          `json:"session_id"`
	Dir     string          `json:"cwd"`
	Tool    string          `json:"tool_name"`
	Input   json.RawMessage `json:"tool_input"`
}

// Decode parses an event into v, which holds an [Event].
func Decode(data []byte, v any) error {
	if json.Unmarshal([]byte(strings.TrimPrefix(string(data), "\ufeff")), v) != nil {
		return errors.New("the agent's event is not the JSON expected")
	}
	return nil
}

// Call returns the call of one of the agent's own tools, whose kinds are listed
// by name.
func (e Event) Call(a Agent, kinds map[string]policy.Kind) (policy.Call, error) {
	if e.Tool == "" {
		return policy.Call{}, errors.New("the agent's event names no tool")
	}
	c := policy.Call{
		Client: a.ID(), Session: e.Session, Dir: cmp.Or(e.Dir, a.Env.Dir),
		Kind: cmp.Or(kinds[e.Tool], policy.Other), Tool: e.Tool, Input: e.Input,
	}
	if len(c.Input) == 0 || string(c.Input) == "null" {
		c.Input = json.RawMessage("{}")
	}
	if c.Kind == policy.Other {
		return c, nil
	}
	var input map[string]any
	if json.Unmarshal(c.Input, &input) != nil {
		return c, errors.New("the tool's input is not an object")
	}
	if dir, _ := input["workdir"].(string); dir != "" {
		c.Dir = a.resolve(c.Dir, dir)
	}
	if c.Kind == policy.Shell {
		c.Command = commandLine(input)
		return c, nil
	}
	for _, path := range filePaths(input) {
		c.Paths = append(c.Paths, a.resolve(c.Dir, path))
	}
	if len(c.Paths) == 0 && c.Kind == policy.Read {
		c.Paths = []string{c.Dir} // a search with no path
	}
	return c, nil
}

func (a Agent) resolve(dir, path string) string {
	env := a.Env
	env.Dir = dir
	return filepath.Clean(env.Expand(path))
}

func commandLine(input map[string]any) string {
	for _, key := range []string{"command", "cmd"} {
		if line, ok := input[key].(string); ok {
			return line
		}
	}
	words := Strings(input["command"])
	for i, word := range words {
		words[i] = QuoteWord(word)
	}
	return strings.Join(words, " ")
}

func filePaths(input map[string]any) []string {
	var paths []string
	for _, key := range []string{"file_path", "path", "notebook_path"} {
		if path, _ := input[key].(string); path != "" {
			paths = append(paths, path)
		}
	}
	for _, key := range []string{"command", "input", "patch"} {
		patch, _ := input[key].(string)
		paths = append(paths, shell.PatchedFiles(patch)...)
	}
	return paths
}

// AsMCP makes c the call of an MCP tool, given the agent's name for it less any
// prefix: the server, a separator, the tool. Agents respell the server and may cut
// it to a length, so its real name comes from among the configured ones.
func AsMCP(c policy.Call, name, separator string, length int, configured []string) policy.Call {
	c.Kind = policy.MCP
	c.Server, c.Tool, _ = strings.Cut(name, separator)
	best := 0
	for _, server := range configured {
		prefix := policy.Fold(server)
		prefix = prefix[:min(len(prefix), cmp.Or(length, len(prefix)))] + separator
		if len(prefix) > best && len(prefix) <= len(name) && policy.Fold(name[:len(prefix)]) == prefix {
			c.Server, c.Tool, best = server, name[len(prefix):], len(prefix)
		}
	}
	return c
}

// ServerNames lists the servers in the agent's config, if it can be read.
func (a Agent) ServerNames() []string {
	return LoadLayer(User, a.Config.Format, a.Config.Path).Doc.Keys(a.Spec().Dialect.Servers)
}
