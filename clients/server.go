package clients

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"ccp/pkg/base/secret"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
)

// Authorization is the header that carries a token.
const Authorization = "Authorization"

// A Server is an MCP server's entry, in no agent's spelling.
type Server struct {
	Name string
	mcpconn.Target
	BearerEnv      string            // the variable that holds a URL's bearer token
	HeaderEnv      map[string]string // the variables that hold a URL's headers, by header
	PassEnv        []string          // the agent's variables that a command gets
	StartupTimeout time.Duration
	Timeout        time.Duration // of a tool call; 0 for the agent's default
	Extra          splice.Object // settings in one agent's own spelling, kept from a template
}

// Token returns the bearer token that s sends, if any.
func (s Server) Token() secret.Value {
	for name, value := range s.Headers {
		if token, ok := strings.CutPrefix(value.Reveal(), "Bearer "); ok && strings.EqualFold(name, Authorization) {
			return secret.New(token)
		}
	}
	return secret.Value{}
}

// WithToken returns s with a bearer token.
func (s Server) WithToken(token secret.Value) Server {
	headers := map[string]secret.Value{}
	maps.Copy(headers, s.Headers)
	headers[Authorization] = secret.New("Bearer " + token.Reveal())
	s.Headers = headers
	return s
}

// A Dialect is how an agent spells a server's entry.
type Dialect struct {
	Servers        splice.Path // the map of entries by name
	Headers        string      // the key of an entry's static headers
	Timeout        string      // the key of the tool timeout
	StartupTimeout string      // the key of the timeout for connecting, if there is one
	TimeoutUnit    time.Duration
	Transport      splice.Member // what marks streamable HTTP, if anything must
	Settings       map[string]Shape
	// Notes say what a kept setting means to the user, by "key=value".
	Notes map[string]string

	// BearerEnv, HeaderEnv and PassEnv are the keys that name variables, in an
	// agent that does not fill in ${VAR}.
	BearerEnv, HeaderEnv, PassEnv string
	// KeepsEnv says that a command inherits the agent's whole environment.
	KeepsEnv bool
	// Inherited are the variables, or globs of them, that any command gets, even without KeepsEnv.
	Inherited []string
	// Withheld are globs, in capitals, of the names in any case that are left out of Inherited.
	Withheld []string
	// WarnsOfUnset says that each of the agent's commands warns of a ${VAR} that is not set.
	WarnsOfUnset bool
	// Literal, if set, spells a text under an entry's key so that the agent fills in no variable there.
	Literal func(key, text string) string
	// LosesHyphens says that the hook is told a tool's name with an underscore for each hyphen.
	LosesHyphens bool
	// Projects is the key of the settings by project folder, if the config has them,
	// and ProjectDisabled that of a project's list of disabled servers.
	Projects, ProjectDisabled string
}

// At returns the path of a server's entry.
func (d Dialect) At(name string) splice.Path { return append(slices.Clip(d.Servers), name) }

func (d Dialect) entry(s Server) splice.Object {
	s = d.spelt(s)
	var entry splice.Object
	add := func(key string, value any) { entry = append(entry, splice.Member{Key: key, Value: value}) }
	addMap := func(key string, values map[string]any) {
		if len(values) > 0 {
			add(key, values)
		}
	}
	if s.URL == "" {
		add("command", s.Command[0])
		if len(s.Command) > 1 {
			add("args", s.Command[1:])
		}
		env, passed := revealed(s.Env), slices.Clone(s.PassEnv)
		if d.PassEnv == "" {
			for _, name := range passed {
				env[name] = referenceTo(name)
			}
		} else if len(passed) > 0 {
			add(d.PassEnv, passed)
		}
		addMap("env", env)
	} else {
		if d.Transport.Key != "" {
			entry = append(entry, d.Transport)
		}
		add("url", s.URL)
		headers, named := revealed(s.Headers), map[string]any{}
		if s.BearerEnv != "" && d.BearerEnv != "" {
			add(d.BearerEnv, s.BearerEnv)
		} else if s.BearerEnv != "" {
			headers[Authorization] = "Bearer ${" + s.BearerEnv + "}"
		}
		for header, name := range s.HeaderEnv {
			if d.HeaderEnv != "" {
				named[header] = name
			} else {
				headers[header] = "${" + name + "}"
			}
		}
		addMap(d.Headers, headers)
		addMap(d.HeaderEnv, named)
	}
	addTimeout := func(key string, limit time.Duration) {
		if key != "" && limit > 0 && !slices.ContainsFunc(s.Extra, func(m splice.Member) bool { return m.Key == key }) {
			add(key, int64(limit/d.TimeoutUnit))
		}
	}
	addTimeout(d.StartupTimeout, s.StartupTimeout)
	addTimeout(d.Timeout, s.Timeout)
	return append(entry, s.Extra...)
}

// spelt returns s with its plain texts as the agent must find them.
func (d Dialect) spelt(s Server) Server {
	if d.Literal == nil {
		return s
	}
	values := func(key string, plain map[string]secret.Value) map[string]secret.Value {
		spelt := map[string]secret.Value{}
		for name, value := range plain {
			spelt[name] = secret.New(d.Literal(key, value.Reveal()))
		}
		return spelt
	}
	s.URL, s.Headers, s.Env = d.Literal("url", s.URL), values(d.Headers, s.Headers), values("env", s.Env)
	s.Command = slices.Clone(s.Command)
	for i, word := range s.Command {
		s.Command[i] = d.Literal("args", word)
	}
	return s
}

func revealed(secrets map[string]secret.Value) map[string]any {
	values := map[string]any{}
	for name, value := range secrets {
		values[name] = value.Reveal()
	}
	return values
}

// Read returns the server that an entry of a parsed config describes.
func (d Dialect) Read(name string, entry map[string]any) Server {
	s := Server{Name: name}
	s.URL, _ = entry["url"].(string)
	s.Dir, _ = entry["cwd"].(string)
	s.Headers, s.Env = secrets(entry[d.Headers]), secrets(entry["env"])
	if command, ok := entry["command"].(string); ok {
		s.Command = append([]string{command}, Strings(entry["args"])...)
	}
	return s
}

func secrets(plain any) map[string]secret.Value {
	values := map[string]secret.Value{}
	for name, value := range Map(plain) {
		values[name] = secret.New(fmt.Sprint(value))
	}
	return values
}

// Map returns a parsed value as a map, or nil if it is none.
func Map(plain any) map[string]any {
	m, _ := plain.(map[string]any)
	return m
}

// Strings returns the members of a parsed list as text.
func Strings(plain any) []string {
	var texts []string
	for _, member := range List(plain) {
		texts = append(texts, fmt.Sprint(member))
	}
	return texts
}

// ServerItems returns the plan items that give the agent these servers.
func (a Agent) ServerItems(owner plan.Owner, servers ...Server) []plan.Item {
	d := a.Spec().Dialect
	var items []plan.Item
	for _, s := range servers {
		it := plan.Item{
			Slot:  plan.Slot{Owner: owner, Client: a.ID(), Home: a.Dir, File: a.Config, At: d.At(s.Name)},
			Value: d.entry(s),
		}
		if owner == plan.Publisher {
			it.Secret, it.Mark = true, s.Headers[Authorization].Reveal()
		}
		items = append(items, it)
	}
	return items
}
