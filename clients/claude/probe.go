package claude

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/check"
)

var get = clients.Command{Args: "mcp get NAME", Connects: true}

// errUntrusted is `claude mcp get` declining to start a program in a folder that the user has not trusted.
var errUntrusted = errors.New("the folder is not trusted")

// LoadConfig implements clients.ConfigLoader. Claude Code starts without a settings file
// that it rejects, so each of those is a warning.
func (c Client) LoadConfig(ctx context.Context, r *clients.Runner) []check.Result {
	unknown := []check.Result{r.ConfigUnknown()}
	scratch, err := os.MkdirTemp("", "ccp-doctor")
	if err != nil {
		return unknown
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	if inspect(r.Agent).user.Err != nil { // Each start would add a copy of the broken file to its backups.
		return unknown
	}
	here := c.Sources(r.Agent, nil).Folders[:1]
	report, err := c.SelfReport(ctx, r, clients.Question{Folders: here, Scratch: scratch})
	if err != nil {
		return unknown
	}
	results := []check.Result{r.ConfigLoads()}
	for _, complaint := range report.Complaints {
		results = append(results, complaint.Warning(r.Spec().Label))
	}
	return results
}

// Probe implements clients.Client.
func (c Client) Probe(ctx context.Context, r *clients.Runner, names []string) []check.Result {
	servers := c.Inspect(r.Agent).Servers
	// A session has a trusted project's variables, and `mcp get` does not read them.
	inProject := *r
	inProject.Env = inspect(r.Agent).variables(clients.Project, clients.Local)
	return r.ConnectEach(names, func(name string) error {
		i := slices.IndexFunc(servers, func(f *clients.Found) bool { return f.Name == name })
		if i < 0 {
			return clients.NoAnswer{Err: errors.New("its entry has just been removed")}
		}
		f := servers[i]
		out, err := inProject.Run(ctx, "mcp", "get", name)
		if err != nil {
			return clients.NoAnswer{Err: err}
		}
		err = connected(out)
		switch {
		case f.Plugin != "" && (out.Exit != 0 || errors.Is(err, errUntrusted)):
			return clients.NoAnswer{Err: err}
		case errors.Is(err, errUntrusted):
			return connectInSession(ctx, *r, f)
		}
		return err
	})
}

// connected reads the output of `claude mcp get`.
func connected(out clients.Output) error {
	field := func(name string) string {
		for line := range strings.Lines(out.Stdout) {
			if value, ok := strings.CutPrefix(strings.TrimSpace(line), name+":"); ok {
				return strings.TrimSpace(value)
			}
		}
		return ""
	}
	_, status, _ := strings.Cut(field("Status"), " ")
	switch {
	case status == "Connected":
		return nil
	case strings.HasPrefix(status, "Connected") && strings.Contains(status, "tools"):
		return fmt.Errorf("%w: %s", clients.ErrToolList, field("Issue"))
	case strings.HasPrefix(status, "Not checked"):
		return errUntrusted
	case strings.HasPrefix(status, "Pending approval"):
		return clients.NoAnswer{Err: errors.New(status)}
	case status != "":
		return errors.New(strings.TrimSuffix(status+": "+field("Issue"), ": "))
	case strings.HasPrefix(out.Summary(), "No MCP server"):
		return errors.New("it has no such server")
	}
	return clients.NoAnswer{Err: errors.New(out.Summary())}
}

// connectInSession hands one stdio server to a session that has no prompt, no other
// server, and no settings but an admin's.
func connectInSession(ctx context.Context, r clients.Runner, f *clients.Found) error {
	type entry struct {
		Command string            `json:"command"`
		Args    []string          `json:"args,omitempty"`
		Env     map[string]string `json:"env"`
	}
	if len(f.Command) == 0 {
		return clients.NoAnswer{Err: errUntrusted}
	}
	e := entry{f.Command[0], f.Command[1:], map[string]string{}}
	for name, value := range f.Env {
		e.Env[name] = value.Reveal()
	}
	servers, _ := json.Marshal(map[string]entry{f.Name: e}) // They are only text.
	input := controlRequest("mcp_set_servers", `,"servers":`+string(servers)) + controlRequest("mcp_status", "")
	var answer struct {
		McpServers []struct {
			Status, Error string
			Tools         []struct{}
		}
	}
	r.Env = r.Variables(f)
	// The shell prefix of quietSettings would stop the server too.
	_, err := query(ctx, r, input, &answer, "--setting-sources=", "--settings", "{"+noUserPrograms+"}")
	if err != nil {
		return clients.NoAnswer{Err: err}
	}
	if len(answer.McpServers) != 1 {
		return clients.NoAnswer{Err: errUntrusted}
	}
	switch s := answer.McpServers[0]; {
	case s.Status == "pending":
		return clients.NoAnswer{Err: errors.New(s.Status)}
	case s.Status != "connected":
		return errors.New(cmp.Or(s.Error, s.Status))
	case len(s.Tools) == 0:
		return clients.ErrNoTools
	}
	return nil
}
