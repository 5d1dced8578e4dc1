package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/mcp/servercheck"
)

// startStdio is the remedy of a server that was not started.
var startStdio = fault.Remedy{Step: "run 'ccp doctor --stdio' to start and check stdio servers"}

// command returns the server's own command, behind any gate. It is nil for a URL.
func (e entry) command() []string {
	switch {
	case e.gated:
		return e.gate.Upstream.Command
	case e.found.URL != "":
		return nil
	}
	return e.found.Command
}

func (e entry) startsProgram() bool { return len(e.command()) > 0 }

// checkProgram looks for what keeps a stdio server from starting, without starting it.
func (e entry) checkProgram() (check.Result, bool) {
	if name := strings.ToLower(e.command()[0]); !e.gated &&
		(strings.HasPrefix(name, "http://") || strings.HasPrefix(name, "https://")) {
		step := "rename command to url in " + e.found.File + ", and remove args and env"
		if transport := e.agent.Spec().Dialect.Transport; transport.Key != "" {
			step += fmt.Sprintf("; then set %s to %q", transport.Key, transport.Value)
		}
		r := check.Config.Is(check.Fail, "its command is a URL, which the agent tries to run as a program")
		return r.Do("%s", step).From(check.Files), true
	}
	r, failed := servercheck.Program(mcpconn.Dialer{}.ProgramEnv(e.found.Target), e.command(), e.found.File)
	return r.From(check.Files), failed
}

// programSuspects returns the usual causes that fit the way in which a stdio server failed.
func (e entry) programSuspects(failure check.Result) []clients.Suspect {
	var found clients.Found
	d, file := e.agent.Spec().Dialect, e.found.File
	has, gets := e.agent.Variables(e.found), mcpconn.Dialer{}.ProgramEnv(e.found.Target)
	// docker's -e NAME passes on a variable of its own environment.
	text := failure.Said + " " + strings.Join(e.command()[1:], " ")
	for _, name := range strings.FieldsFunc(text, func(r rune) bool {
		return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}) {
		if len(name) < 3 || has.Get(name) == "" || gets.Get(name) != "" || failure.Basis == check.Files {
			continue
		}
		step := "add " + name + `: "${` + name + `}" to env in its entry in ` + file
		if d.PassEnv != "" {
			step = "add " + name + " to " + d.PassEnv + " in its entry in " + file
		}
		found.Suspect(clients.Suspect{Explains: []check.Layer{failure.Layer}}, step,
			"%s is set here, but %s does not pass it on to the server", name, e.agent.Spec().Label)
		break
	}
	values := slices.Clone(e.command()[1:])
	for value := range maps.Values(e.found.Env) {
		values = append(values, value.Reveal())
	}
	hasTilde := func(v string) bool { return strings.HasPrefix(v, "~") || strings.Contains(v, "=~/") }
	if slices.ContainsFunc(values, hasTilde) {
		found.Suspect(clients.Suspect{Words: []string{"~", "ENOENT", "No such file", "not exist"}},
			"write the full path in place of ~ in "+file, "its args or env have a ~, which only a shell expands")
	}
	return found.Suspects
}

// waitLonger returns the step that makes the agent wait longer for a server to start.
func (e entry) waitLonger() string {
	spec := e.agent.Spec()
	if key := spec.Dialect.StartupTimeout; key != "" || spec.Reach.StartupVar == "" {
		return "raise " + cmp.Or(key, "the timeout") + " in its entry in " + e.found.File
	}
	return "raise " + spec.Reach.StartupVar + " " + e.found.Agent.Where(spec.Reach.StartupVar)
}
