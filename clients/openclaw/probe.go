package openclaw

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/safefile"
)

var probe = clients.Command{Args: "mcp probe NAME --json", Judge: connected, Connects: true}

// LoadConfig implements clients.ConfigLoader. Only OpenClaw knows all the keys that it accepts.
func (Client) LoadConfig(ctx context.Context, r *clients.Runner) []check.Result {
	if !safefile.Exists(r.Config.Path) { // It then runs on its defaults, yet validate fails.
		return []check.Result{r.ConfigUnknown()}
	}
	out, err := r.Run(ctx, "config", "validate", "--json")
	var report struct {
		Issues []struct{ Path, Message string }
	}
	switch {
	case err == nil && out.Exit == 0:
		return []check.Result{r.ConfigLoads()}
	case err != nil || !readJSON(out, &report):
		return []check.Result{r.ConfigUnknown()}
	}
	var reasons []string
	for _, issue := range report.Issues {
		reasons = append(reasons, strings.TrimPrefix(issue.Path+": "+issue.Message, ": "))
	}
	result := r.ConfigRefused(r.Config.Path, strings.Join(reasons, "; "))
	if _, rest, unknown := strings.Cut(result.Said, `Unrecognized key: "`); unknown {
		key, _, _ := strings.Cut(rest, `"`)
		result = result.Do("remove %s from %s, or correct its spelling", key, r.Config.Path)
	}
	return []check.Result{result}
}

// Probe implements clients.Client.
func (c Client) Probe(ctx context.Context, r *clients.Runner, names []string) []check.Result {
	others := slices.ContainsFunc(c.Inspect(r.Agent).Servers, func(f *clients.Found) bool {
		return f.Off == nil && !slices.Contains(names, f.Name)
	})
	if others {
		return r.ProbeEach(ctx, probe, names)
	}
	// Each start of OpenClaw takes seconds, and one does for all of its servers.
	out, err := r.Run(ctx, "mcp", "probe", "--json")
	return r.ConnectEach(names, func(name string) error {
		if err != nil {
			return clients.NoAnswer{Err: err}
		}
		return connected(out, []string{name})
	})
}

func connected(out clients.Output, names []string) error {
	var report struct {
		Servers     map[string]struct{ Tools int }
		Diagnostics []struct{ ServerName, Message string }
		Error       struct{ Message string }
	}
	if !readJSON(out, &report) {
		return clients.NoAnswer{Err: errors.New(out.Summary())}
	}
	for _, d := range report.Diagnostics {
		if d.ServerName == names[0] {
			return errors.New(d.Message)
		}
	}
	server, listed := report.Servers[names[0]]
	switch {
	case !listed:
		return errors.New(cmp.Or(report.Error.Message, "it has no such server"))
	case server.Tools == 0:
		return clients.ErrNoTools
	}
	return nil
}

// readJSON reads the object that follows any lines of noise.
func readJSON(out clients.Output, into any) bool {
	_, object, _ := strings.Cut(out.Stdout, "{")
	return json.NewDecoder(strings.NewReader("{"+object)).Decode(into) == nil
}
