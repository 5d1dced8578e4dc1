//go:build unix

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"ccp/pkg/guard"
)

// A hookCase is a local policy, and an event that its rule lets through.
type hookCase struct{ policy, event string }

var (
	oneRule = hookCase{
		"[[rule]]\ncommand = 'git push --force*'\naction = 'deny'\n",
		`{"cwd":"/","tool_name":"Bash","tool_input":{"command":"git status --short"}}`,
	}
	withSQL = hookCase{
		"[server.db]\ndefault = 'deny'\n[server.db.database]\nsql_args = { execute_sql = 'query' }\n[[rule]]\nsql = 'read'\naction = 'allow'\n",
		`{"cwd":"/","tool_name":"mcp__db__execute_sql","mcp_server":{"name":"db"},"tool_input":{"query":` +
			`"select c.region, count(*), sum(o.total) from orders o join customers c on c.id = o.customer_id where o.placed > now() - interval '7 days' group by 1 order by 3 desc limit 20"}}`,
	}
)

const rego = `package hook

default allow := true

allow := false if startswith(input.tool_input.command, "git push --force")
`

// feed runs a command on the event through a shell, as agents do.
func (c hookCase) feed(r *rig, home, line string) ([]string, error) {
	if err := os.Symlink("/bin/sh", filepath.Join(r.dir, "sh")); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return []string{"sh", "-c", "exec " + line + " <event"}, os.WriteFile(filepath.Join(home, "event"), []byte(c.event), 0o600)
}

// run times a whole hook process, and proves from the log that it allowed the call.
func (c hookCase) run(r *rig, home, ccpHome string) (command, error) {
	log := guard.LogPath(ccpHome)
	argv, err := c.feed(r, home, "ccp hook claude")
	return command{
		argv: argv, vars: []string{"CCP_HOME=" + ccpHome},
		check: func() error {
			data, err := os.ReadFile(log)
			if err == nil && !strings.Contains(string(data), `"action":"allow"`) {
				return fmt.Errorf("the call was not allowed: %s", data)
			}
			return errors.Join(err, os.Remove(log))
		},
	}, errors.Join(err, os.WriteFile(guard.LocalPath(ccpHome), []byte(c.policy), 0o600))
}

// hook compares the hook with OPA evaluating one rule over the same event.
func hook(name string, c hookCase, t target) comparison {
	return comparison{
		name: "hook/" + name, peerName: "opa eval", target: t,
		ours: func(r *rig, home string) (command, error) { return c.run(r, home, home) },
		peer: func(r *rig, home string) (command, error) {
			argv, err := c.feed(r, home, "opa eval -f raw -d p.rego -I data.hook.allow >answer")
			return command{argv: argv, check: func() error {
				answer, err := os.ReadFile(filepath.Join(home, "answer"))
				if err == nil && string(answer) != "true\n" {
					return fmt.Errorf("it answered %q", answer)
				}
				return err
			}}, errors.Join(err, os.WriteFile(filepath.Join(home, "p.rego"), []byte(rego), 0o600))
		},
	}
}

// hookWithBundle compares the hook on a machine that has pulled a tree with the
// hook on one that has no bundle.
func hookWithBundle(t *tree, goal target) comparison {
	return comparison{
		name: fmt.Sprint("hook/bundle-", t.files), peerName: "ccp hook, no bundle", target: goal,
		ours: func(r *rig, home string) (command, error) {
			if err := t.ready(r); err != nil {
				return command{}, err
			}
			return oneRule.run(r, home, t.at("pulled"))
		},
		peer: func(r *rig, home string) (command, error) { return oneRule.run(r, home, home) },
	}
}
