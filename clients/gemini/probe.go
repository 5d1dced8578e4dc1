package gemini

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/plan/splice"
)

// AskVersion implements clients.VersionAsker. Even this leaves files in Gemini's home.
func (Client) AskVersion(ctx context.Context, r *clients.Runner) (clients.Output, error) {
	runner, done, err := apart(*r, "")
	if err != nil {
		return clients.Output{}, err
	}
	defer done()
	return runner.Run(ctx, "--version")
}

// Examine implements clients.Client.
func (c Client) Examine(ctx context.Context, r *clients.Runner, _ *clients.Hook) []check.Result {
	results := r.CheckVersion(ctx, nil, "") // ccp's own command denies a call that it cannot decide in time
	if !readSettings(r.Agent).trusted && len(c.Inspect(r.Agent).Servers) > 0 {
		results = append(results, check.Config.Is(check.Warn,
			"Gemini CLI starts no MCP server in %s, which it does not trust", r.Env.Dir).Do("%s", trustStep))
	}
	return results
}

// LoadConfig implements clients.ConfigLoader.
func (Client) LoadConfig(ctx context.Context, r *clients.Runner) []check.Result {
	out, err := query(ctx, *r, r.Env.Dir, listExtensions)
	if file, reason, refused := refusal(r.Agent, out); refused {
		return []check.Result{r.ConfigRefused(file, reason)}
	}
	if err != nil || out.Exit != 0 {
		return []check.Result{r.ConfigUnknown()}
	}
	results := []check.Result{r.ConfigLoads()}
	for _, complaint := range complaints(r.Agent, out) {
		// Unlike other agents, it goes on with the rest of the file.
		complaint.Reason = clients.Brief(r.Redact(complaint.Reason))
		results = append(results, complaint.Warning(r.Spec().Label).Do("correct it"))
	}
	return results
}

// Probe implements clients.Client. Gemini says only whether a server answers, and lists no tools.
func (c Client) Probe(ctx context.Context, r *clients.Runner, names []string) []check.Result {
	out, err := c.listServers(ctx, *r, names)
	results := r.ConnectEach(names, func(name string) error {
		if err != nil {
			return clients.NoAnswer{Err: err}
		}
		line := regexp.MustCompile(`(?m)^\S+ ` + regexp.QuoteMeta(name) + `(?: \(from [\w-]+\))?: .* - (\w+)\r?$`)
		switch m := line.FindStringSubmatch(out.Stdout + "\n" + out.Stderr); {
		case m == nil:
			return clients.NoAnswer{Err: errors.New("it does not list the server")}
		case m[1] != "Connected":
			return errors.New(m[1])
		}
		return nil
	})
	for i, result := range results {
		if result.Failed() {
			results[i] = result.Do("start Gemini CLI and run /mcp list there, as 'gemini mcp list' gives no reason")
		}
	}
	return results
}

// listServers runs 'gemini mcp list', which connects to every server that the settings allow. So it
// gets a copy of the user's that allows only these. A folder that the user has not trusted stays so:
// the servers are then tried from an empty one.
func (c Client) listServers(ctx context.Context, r clients.Runner, names []string) (clients.Output, error) {
	dir, servers := r.Env.Dir, c.Inspect(r.Agent).Servers
	if !readSettings(r.Agent).trusted {
		dir, r.Env = "", r.Env.With(trustVar+"=true")
	}
	runner, done, err := apart(r, dir)
	if err != nil {
		return clients.Output{}, err
	}
	defer done()
	switch home := runner.Env.Get(homeVar); {
	case home != r.Env.Get(homeVar):
		err = allowOnly(r.Agent, names, filepath.Join(home, folderName, settingsName))
	case slices.ContainsFunc(servers, func(f *clients.Found) bool { return !slices.Contains(names, f.Name) }):
		err = errors.New("it would start the other servers too")
	}
	if err != nil {
		return clients.Output{}, err
	}
	return runner.Run(ctx, "mcp", "list")
}

// allowOnly puts such a copy in the place of a link.
func allowOnly(a clients.Agent, names []string, link string) error {
	user := load(clients.User, settingsPath(a))
	errs := []error{user.Err, user.Doc.Set(splice.Path{"mcp", "allowed"}, names)}
	entries := readSettings(a).entries()
	for _, name := range names {
		// The list would wait five seconds, and a session waits much longer.
		e := entries[name]
		if e.keys != nil && e.keys["timeout"] == nil && (e.extension == "" || e.extension == serversExtension) {
			e.keys["timeout"] = a.StartupTimeout(&clients.Found{}).Milliseconds()
			errs = append(errs, user.Doc.Set(splice.Path{"mcpServers", name}, e.keys))
		}
	}
	data, err := user.Doc.Bytes()
	if err := errors.Join(append(errs, err, os.RemoveAll(link))...); err != nil {
		return err
	}
	return os.WriteFile(link, data, 0o600)
}
