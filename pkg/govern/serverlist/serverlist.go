// Package serverlist parses a bundle's servers.toml, the company's MCP servers.
// It does no I/O. Its errors quote no value, which may be a credential.
package serverlist

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/httpx"
	"ccp/pkg/plan/splice"
)

const (
	// Path is the list's place in a bundle.
	Path = "servers.toml"

	maxBytes   = 1 << 20
	maxServers = 100
	maxName    = 30 // OpenClaw cuts longer ones in its tool names
	format     = 1
)

// A List is a parsed servers.toml. The zero List has no servers and reports none.
type List struct {
	Servers []Entry
	// ReportUnlisted makes any other MCP server in an agent a finding.
	ReportUnlisted bool
}

// An Entry is one server of the list. It has either a URL or a Command.
type Entry struct {
	Name string

	URL       string
	Headers   map[string]string // plain values
	BearerEnv string
	HeaderEnv map[string]string // header to variable
	Login     bool              // by 'ccp mcp login'; Gate is then set

	Command []string
	Env     map[string]string // plain values
	EnvVars []string          // passed on from the agent's environment

	Gate                    bool
	Timeout, StartupTimeout time.Duration // 0 for the agent's default
	Clients                 []string      // empty for all
}

// ClientIDs returns the ids that an entry may be limited to.
func ClientIDs() []string { return []string{"codex", "claude", "hermes", "openclaw"} }

// For returns the servers that a client gets.
func (l List) For(client string) []Entry {
	return slices.DeleteFunc(slices.Clone(l.Servers), func(s Entry) bool { return len(s.Clients) > 0 && !slices.Contains(s.Clients, client) })
}

// Variables returns the names of the variables that the user must set for s.
func (s Entry) Variables() []string {
	names := slices.AppendSeq(slices.Clone(s.EnvVars), maps.Values(s.HeaderEnv))
	if s.BearerEnv != "" {
		names = append(names, s.BearerEnv)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// An Error is a fault in the list.
type Error struct {
	Line    int // 0 for the file as a whole
	Problem string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return Path + ": " + e.Problem
	}
	return fmt.Sprintf("%s:%d: %s", Path, e.Line, e.Problem)
}

func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

var (
	// Agents join a server's name to a tool's with two underscores.
	serverName = pattern(`^[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*$`)
	// OpenClaw expands no other names.
	variableName = pattern(`^[A-Z_][A-Z0-9_]*$`)
	envName      = pattern(`^[A-Za-z_]\w*$`)
	headerName   = pattern(`^[A-Za-z][\w-]*$`)
)

// Parse reads a list. Its error is an [*Error].
func Parse(data []byte) (List, error) {
	if len(data) > maxBytes {
		return List{}, &Error{0, fmt.Sprintf("it is larger than the limit of %d MB", maxBytes>>20)}
	}
	doc, err := splice.Parse(splice.TOML, data)
	if syntax, ok := errors.AsType[*splice.Error](err); ok {
		return List{}, &Error{syntax.Line, "it is not valid TOML: " + syntax.Cause}
	} else if err != nil {
		return List{}, &Error{0, err.Error()}
	}
	values, _ := doc.Get(nil)
	root := table{document: &document{Doc: doc}}
	root.values, _ = values.(map[string]any)
	if n := get[int64](root, "format", "a whole number"); n > format {
		root.fail("format", "format %d is newer than this program reads; upgrade it", n)
	}
	root.only("format", "report_unlisted", "server")
	list := List{ReportUnlisted: root.flag("report_unlisted")}
	servers := root.table("server")
	if len(servers.values) > maxServers {
		root.fail("server", "it lists more than %d servers", maxServers)
	}
	// Codex turns hyphens into underscores.
	taken := map[string]string{}
	for _, name := range doc.Keys(servers.at) {
		if root.err != nil {
			break
		}
		folded := strings.ToLower(strings.ReplaceAll(name, "-", "_"))
		switch {
		case len(name) > maxName || !serverName().MatchString(name):
			servers.fail(name, "a server's name starts with a letter, and has at most %d letters and digits with single - or _ between them", maxName)
		case slices.Contains([]string{"workspace", "claude_in_chrome", "computer_use", "codex_apps"}, folded):
			servers.fail(name, "an agent keeps the name %s for itself; choose another", name)
		case taken[folded] != "":
			servers.fail(name, "some agents cannot tell %s from %s; rename one", name, taken[folded])
		}
		taken[folded] = name
		list.Servers = append(list.Servers, readServer(name, servers.table(name)))
	}
	if root.err != nil {
		return List{}, root.err
	}
	return list, nil
}

func readServer(name string, t table) Entry {
	remote, local := []string{"url", "headers", "bearer_env", "header_env", "login"}, []string{"command", "args", "env", "env_vars"}
	t.only(slices.Concat(remote, local, []string{"gate", "timeout_sec", "startup_timeout_sec", "clients"})...)
	s := Entry{Name: name, Gate: t.flag("gate"), Timeout: t.seconds("timeout_sec"), StartupTimeout: t.seconds("startup_timeout_sec"), Clients: t.texts("clients")}
	switch {
	case t.has("url"):
		t.without(local, "url")
		s.readRemote(t)
	case t.has("command"):
		t.without(remote, "command")
		s.readLocal(t)
	default:
		t.fail("", "%s needs a url or a command", name)
	}
	if t.has("clients") && (len(s.Clients) == 0 || slices.ContainsFunc(s.Clients, func(id string) bool { return !slices.Contains(ClientIDs(), id) })) {
		t.fail("clients", "clients must list some of %s", strings.Join(ClientIDs(), ", "))
	}
	return s
}

const useVariable = "name a variable with bearer_env or header_env, or set login = true"

func (s *Entry) readRemote(t table) {
	s.URL, s.Login = t.text("url"), t.flag("login")
	switch u, err := httpx.ParseSecureURL("url", s.URL); {
	case errors.Is(err, httpx.ErrUserInfo) || HoldsCredential("", s.URL):
		t.fail("url", "url seems to hold a credential; %s", useVariable)
	case fault.CodeOf(err) == fault.Refused:
		t.fail("url", "url must be https, unless it is on loopback")
	case err != nil || u.Fragment != "" || strings.Contains(s.URL, " "):
		t.fail("url", "url must be a whole address, such as https://wiki.example.com/mcp")
	}
	if s.Login && t.has("gate") && !s.Gate {
		t.fail("gate", "login = true needs the gate, which holds the sign-in; remove gate = false")
	}
	s.Gate = s.Gate || s.Login
	sent := map[string]bool{"authorization": s.Login}
	send := func(t table, key, header string) {
		if !headerName().MatchString(header) {
			t.fail(key, "a header's name has only letters, digits, - and _")
		} else if sent[strings.ToLower(header)] {
			t.fail(key, "the header %s is given twice; login and bearer_env each give Authorization", header)
		}
		sent[strings.ToLower(header)] = true
	}
	if t.has("bearer_env") {
		s.BearerEnv = t.variable("bearer_env", t.text("bearer_env"))
		send(t, "bearer_env", "Authorization")
	}
	s.Headers = t.each("headers", func(t table, header, value string) {
		if send(t, header, header); HoldsCredential(header, value) {
			t.fail(header, "the header %s seems to hold a credential; %s", header, useVariable)
		} else if strings.TrimSpace(value) == "" {
			t.fail(header, "the header %s is empty", header)
		}
	})
	s.HeaderEnv = t.each("header_env", func(t table, header, variable string) {
		send(t, header, header)
		t.variable(header, variable)
	})
}

func (s *Entry) readLocal(t table) {
	const advice = "have the program read a variable, and name that in env_vars"
	s.Command = append([]string{t.text("command")}, t.texts("args")...)
	if program := s.Command[0]; strings.TrimSpace(program) == "" || strings.Contains(program, " ") && !strings.ContainsAny(strings.Fields(program)[0], `/\`) {
		t.fail("command", "command must be one program; put its arguments in args")
	}
	if HoldsCredential("", s.Command[0]) {
		t.fail("command", "command seems to hold a credential; %s", advice)
	}
	for i, arg := range s.Command[1:] {
		flag := s.Command[i]
		if !strings.HasPrefix(flag, "-") || strings.Contains(flag, "=") || strings.HasPrefix(arg, "-") {
			flag = ""
		}
		if HoldsCredential(flag, arg) {
			t.fail("args", "argument %d seems to hold a credential; %s", i+1, advice)
		}
	}
	s.EnvVars = t.texts("env_vars")
	for _, name := range s.EnvVars {
		t.variable("env_vars", name)
	}
	s.Env = t.each("env", func(t table, name, value string) {
		switch {
		case !envName().MatchString(name):
			t.fail(name, "a variable's name has only letters, digits and _")
		case slices.Contains(s.EnvVars, name):
			t.fail(name, "%s is in both env and env_vars", name)
		case HoldsCredential(name, value):
			t.fail(name, "%s seems to hold a credential; name it in env_vars, and have each user set it", name)
		}
	})
}
