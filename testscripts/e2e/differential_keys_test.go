package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"ccp/pkg/plan/splice"
	"ccp/pkg/testkit/standin"
)

// A key is a setting that an agent knows, with some values of the right type.
type key struct {
	at    splice.Path
	valid []any
}

// A schema is the part of JSON Schema that names keys and their types.
type schema struct {
	Type       any
	Const      any
	Enum       []any
	AnyOf      []schema
	Properties map[string]schema
}

func (s schema) values() []any {
	values := slices.Clone(s.Enum)
	if s.Const != nil {
		values = append(values, s.Const)
	}
	if kind, _ := s.Type.(string); len(values) == 0 {
		values = map[string][]any{
			"boolean": {true, false}, "string": {"x"}, "integer": {7}, "number": {7}, "array": {[]any{}},
			"object": {map[string]any{}},
		}[kind]
	}
	for _, other := range s.AnyOf {
		values = append(values, other.values()...)
	}
	return values
}

func (s schema) keys(below splice.Path, depth int) []key {
	var keys []key
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		at := append(slices.Clone(below), name)
		keys = append(keys, key{at, s.Properties[name].values()})
		if depth > 1 {
			keys = append(keys, s.Properties[name].keys(at, depth-1)...)
		}
	}
	return keys
}

// claudeKeys reads the schema that Claude Code shows the model when it is asked to change a setting.
func claudeKeys(m *machine) []key {
	model := standin.StartModel()
	defer model.Close()
	// A recorded session would make the home a folder that attest checks, besides the project.
	m.with("ANTHROPIC_BASE_URL="+model.URL, "ANTHROPIC_API_KEY=dummy").
		run(0, "", "claude", "-p", "/update-config x", "--no-session-persistence")
	_, quoted, _ := strings.Cut(model.Prompt(), "Settings JSON Schema\\n\\n```json")
	var text string
	m.check(json.NewDecoder(strings.NewReader(`"` + quoted)).Decode(&text))
	var s schema
	m.check(json.NewDecoder(strings.NewReader(text)).Decode(&s))
	return s.keys(nil, 2)
}

// codexKeys takes the keys of the config that Codex reports, and its feature flags.
func codexKeys(m *machine) []key {
	var reply struct{ Config map[string]any }
	m.askCodex("config/read", "{}", &reply)
	var keys []key
	for _, name := range slices.Sorted(maps.Keys(reply.Config)) {
		k := key{at: splice.Path{name}}
		switch value := reply.Config[name].(type) {
		case bool:
			k.valid = []any{!value}
		case string:
			k.valid = []any{value}
		}
		keys = append(keys, k)
	}
	for line := range strings.Lines(m.run(0, "", "codex", "features", "list")) {
		keys = append(keys, key{splice.Path{"features", strings.Fields(line)[0]}, []any{true, false}})
	}
	return keys
}

func openClawKeys(m *machine) []key {
	var s schema
	if err := json.Unmarshal([]byte(m.run(0, "", "openclaw", "config", "schema")), &s); err != nil {
		m.check(fmt.Errorf("OpenClaw's schema: %w", err))
	}
	// The driver sets up the scripted model in these.
	delete(s.Properties, "agents")
	delete(s.Properties, "models")
	return s.keys(nil, 2)
}
