//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"ccp/pkg/enforce"
)

// A hookCase is a local policy, and an event that its rule lets through.
type hookCase struct{ policy, event string }

var (
	oneRule = hookCase{
		"[[rule]]\ncommand = 'git push --force*'\naction = 'deny'\n",
		`{"cwd":"/","tool_name":"Bash","tool_input":{"command":"git status --short"}}`,
	}
	withSQL = hookCase{
		"[server.db]\ndefault = 'deny'\n[server.db.database]\nsql_args = { execute_sql = 'query' }\n" +
			"[[rule]]\nsql = 'read'\naction = 'allow'\n",
		`{"cwd":"/","tool_name":"mcp__db__execute_sql","mcp_server":{"name":"db"},"tool_input":{"query":` +
			`"select c.region, count(*), sum(o.total) from orders o join customers c on c.id = o.customer_id ` +
			`where o.placed > now() - interval '7 days' group by 1 order by 3 desc limit 20"}}`,
	}
)

const rego = `package hook

default allow := true

allow := false if startswith(input.tool_input.command, "git push --force")
`

// run times a whole hook process, and proves from the log that it allowed the call.
func (c hookCase) run(ccpHome string) (command, error) {
	log := enforce.LogPath(ccpHome)
	return command{
		argv: []string{"ccp", "hook", "claude"}, stdin: c.event, vars: []string{"CCP_HOME=" + ccpHome},
		check: func() error {
			data, err := os.ReadFile(log)
			if err == nil && !strings.Contains(string(data), `"action":"allow"`) {
				return fmt.Errorf("the call was not allowed: %s", data)
			}
			return errors.Join(err, os.Remove(log))
		},
	}, os.WriteFile(enforce.LocalPath(ccpHome), []byte(c.policy), 0o600)
}

// hook compares the hook with OPA evaluating one rule over the same event.
func hook(name string, c hookCase, t target) comparison {
	return comparison{
		name: "hook/" + name, peerName: "opa eval", target: t,
		ours: func(_ *rig, home string) (command, error) { return c.run(home) },
		peer: func(_ *rig, home string) (command, error) {
			return command{
				// With --fail it exits 0 only if the rule allows the call.
				argv:  []string{"opa", "eval", "--fail", "-f", "raw", "-d", "p.rego", "-I", "data.hook.allow = true"},
				stdin: c.event,
			}, os.WriteFile(filepath.Join(home, "p.rego"), []byte(rego), 0o600)
		},
	}
}

// hookWithBundle compares the hook on a machine that has pulled a tree with the
// hook on one that has no bundle.
func hookWithBundle(t *tree, goal target) comparison {
	return comparison{
		name: fmt.Sprint("hook/bundle-", t.files), peerName: "ccp hook, no bundle", target: goal,
		ours: func(r *rig, _ string) (command, error) {
			if err := t.ready(r); err != nil {
				return command{}, err
			}
			return oneRule.run(t.at("pulled"))
		},
		peer: func(_ *rig, home string) (command, error) { return oneRule.run(home) },
	}
}

// hookWithBaseline compares the hook, as ccp policy enable leaves it, with
// cc-safety-net on a harmless pipeline.
func hookWithBaseline(goal target) comparison {
	side := func(hook []string) contender {
		return func(r *rig, home string) (command, error) {
			w, err := r.newWorkstation(home)
			if err != nil {
				return command{}, err
			}
			const harmless = "git diff --stat main | tail -20 && npm test 2>&1 | grep -v PASS"
			event, err := w.event(harmless)
			check := func() error { // A hook with no rules in force would win.
				return errors.Join(w.expect(hook, harmless, false), w.expect(hook, "git reset --hard", true))
			}
			return command{argv: hook, stdin: event, check: check}, err
		}
	}
	return comparison{
		name: "hook/baseline", peerName: safetyNetHook[0], target: goal,
		ours: side(ccpHook), peer: side(safetyNetHook),
	}
}
