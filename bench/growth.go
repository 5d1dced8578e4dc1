//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"ccp/manifests"
	ccpd "ccp/pkg/authority/command"
	"ccp/pkg/base/host"
	"ccp/pkg/base/ui"
	"ccp/pkg/enforce"
	"ccp/pkg/testkit/standin"
)

// maxGrowth is how many times the CPU or memory may grow for ten times the input.
// It is 10 for linear work, and 100 for quadratic.
const maxGrowth = 20

// A growth is one path through ccp, timed at 1, 10 and 100 times a size.
type growth struct {
	name, unit string
	size       int
	at         func(n int) contender
}

func growths() []growth {
	return []growth{
		{"pull-unchanged", "skills", 40, withSkills("pull")},
		{"attest", "skills", 40, withSkills("attest", "--no-probe")},
		{"sync", "skills", 40, withSkills("sync")},
		{"enroll", "skills", 40, withSkills("enroll", "--client", "claude", "--yes")},
		{"uninstall", "skills", 40, withSkills("uninstall", "--yes")},
		{"hook-variables", "variables", 20, hookOn("claude", manyVariables)},
		{"hook-here-document", "bytes", 1680, hookOn("claude", hereDocument)},
		{"hook-path", "bytes", 600, hookOn("claude", longPath)},
		{"hook-array", "bytes", 100_000, hookOn("claude", longArray)},
		{"hook-codex-projects", "tables", 400, hookOn("codex", codexProjects)},
		{"hook-openclaw-includes", "includes", 10, hookOn("openclaw", openclawIncludes)},
		{"hide-tools", "rules and tools", 30, hideTools},
	}
}

// printGrowth returns the rows that grow faster than their input.
func (r *rig) printGrowth(w io.Writer, rows []*growth, runs int) (missed []string, err error) {
	if len(rows) > 0 {
		fmt.Fprint(w, "\n| Growth | 1x is | CPU ms at 1x / 10x / 100x | Peak MB | Result |\n|---|---|--:|--:|---|\n")
	}
	for _, g := range rows {
		var at [3]cost
		for i, n := range []int{g.size, 10 * g.size, 100 * g.size} {
			costs := make([]cost, min(runs, 3))
			for run := range costs {
				if costs[run], err = r.measure(g.at(n)); err != nil {
					return nil, fmt.Errorf("growth/%s with %d %s: %w", g.name, n, g.unit, err)
				}
			}
			at[i] = summarize(costs)
		}
		outcome := "linear"
		if at[2].CPU > maxGrowth*at[1].CPU || at[2].PeakMB > maxGrowth*at[1].PeakMB {
			outcome, missed = "**missed**", append(missed, "growth/"+g.name)
		}
		ms := func(i int) float64 { return at[i].CPU.Seconds() * 1000 }
		fmt.Fprintf(w, "| %s | %d %s | %.0f / %.0f / %.0f | %.0f / %.0f / %.0f | %s |\n", g.name, g.size, g.unit,
			ms(0), ms(1), ms(2), at[0].PeakMB, at[1].PeakMB, at[2].PeakMB, outcome)
	}
	return missed, nil
}

// runCcpd runs ccpd in this process, and returns its standard output.
func runCcpd(env host.Env, args ...string) (string, error) {
	var stdout, stderr strings.Builder
	if ccpd.Run(context.Background(), args, env, &ui.Console{Out: &stdout, Err: &stderr}) != 0 {
		return "", fmt.Errorf("%s: %s", args[0], &stderr)
	}
	return strings.TrimSpace(stdout.String()), nil
}

// skillServer returns the admin's environment of a ccpd that has published n skills.
func (r *rig) skillServer(n int) (host.Env, error) {
	dir := filepath.Join(r.dir, fmt.Sprint("skills-", n))
	env := r.env(dir).With("CCPD_DIR=" + filepath.Join(dir, "ccpd"))
	if _, err := os.Stat(dir); err == nil {
		return env, nil
	}
	for i := range n {
		text := fmt.Sprintf("---\nname: s%d\ndescription: An example.\n---\n", i)
		if err := writeFile(env.Abs(fmt.Sprintf("bundle/skills/s%d/SKILL.md", i)), text); err != nil {
			return env, err
		}
	}
	if _, err := standin.StartAuthority(env, filepath.Join(dir, "ccpd"), io.Discard); err != nil {
		return env, err
	}
	_, err := runCcpd(env, "publish", "bundle", "--yes")
	return env, err
}

// withSkills times a command on a machine whose Claude Code has the skills, or gets them by enrolling.
func withSkills(args ...string) func(int) contender {
	return func(n int) contender {
		return func(r *rig, home string) (command, error) {
			admin, err := r.skillServer(n)
			if err != nil {
				return command{}, err
			}
			invite, err := runCcpd(admin, "invite", filepath.Base(home))
			if err != nil {
				return command{}, err
			}
			vars := []string{"PATH=" + r.dir, host.AccessCodeVar + "=" + invite} // with no agent to start
			if args[0] != "enroll" {
				machine := workstation{env: r.env(home).With(vars...), project: home}
				_, err = machine.run("", "ccp", "enroll", "--client", "claude", "--yes")
			}
			check := func() error {
				_, err := os.Stat(filepath.Join(home, ".claude", "skills", fmt.Sprint("s", n-1), "SKILL.md"))
				if (err == nil) == (args[0] == "uninstall") {
					return errors.New("the agent's skills are not as the command should leave them")
				}
				return nil
			}
			return command{argv: append([]string{"ccp"}, args...), vars: vars, check: check}, err
		}
	}
}

// hookOn times the hook, under the baseline policy, on an event that it must allow.
func hookOn(client string, event func(home string, n int) (string, error)) func(int) contender {
	return func(n int) contender {
		return func(_ *rig, home string) (command, error) {
			text, err := event(home, n)
			cmd, policyErr := hookCase{string(manifests.Baseline()), text}.run(filepath.Join(home, "ccp"))
			cmd.argv = []string{"ccp", "hook", client}
			return cmd, errors.Join(err, policyErr)
		}
	}
}

func toolEvent(home, tool, argument string, value any) (string, error) {
	data, err := json.Marshal(map[string]any{
		"cwd": filepath.Join(home, "project"), "hook_event_name": "PreToolUse", "tool_name": tool,
		"tool_input": map[string]any{argument: value},
	})
	return string(data), errors.Join(err, os.Mkdir(filepath.Join(home, "ccp"), 0o700))
}

// numbered joins n copies of a format, each with its number.
func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func manyVariables(home string, n int) (string, error) {
	return toolEvent(home, "Bash", "command", numbered("V%[1]d=a; echo $V%[1]d\n", n))
}

func hereDocument(home string, n int) (string, error) {
	rows := numbered(`{"id": %06d, "tags": ["a", "b"]},`+"\n", n/35)
	return toolEvent(home, "Bash", "command", "cat > data.json <<'EOF'\n[\n"+rows+"{}]\nEOF")
}

func longPath(home string, n int) (string, error) {
	return toolEvent(home, "Read", "file_path", strings.Repeat("a/", n/2)+"b")
}

func longArray(home string, n int) (string, error) {
	return toolEvent(home, "mcp__crm__import", "rows", make([]int, n/2))
}

func codexProjects(home string, n int) (string, error) {
	config := numbered("[projects.'/src/%d']\ntrust_level = 'trusted'\n", n) + "[mcp_servers.crm]\ncommand = 'crm'\n"
	event, err := toolEvent(home, "mcp__crm__list", "status", "new")
	return event, errors.Join(err, writeFile(filepath.Join(home, ".codex", "config.toml"), config))
}

// openclawIncludes nests files three deep, n of them in all.
func openclawIncludes(home string, n int) (string, error) {
	errs := []error{os.Mkdir(filepath.Join(home, "ccp"), 0o700)}
	write := func(name, format string, args ...any) {
		errs = append(errs, writeFile(filepath.Join(home, ".openclaw", name), fmt.Sprintf(format, args...)))
	}
	write("openclaw.json", `{"$include": [%s]}`, numbered(`"outer%d.json",`, n/2))
	for i := range n / 2 {
		write(fmt.Sprintf("outer%d.json", i), `{"mcp": {"$include": "inner%d.json"}}`, i)
		write(fmt.Sprintf("inner%d.json", i), `{"servers": {"s%d": {"command": "crm"}}}`, i)
	}
	return `{"toolName": "s0__list", "params": {}}`, errors.Join(errs...)
}

// hideTools times a gate that lists n tools, of which n rules deny all but one.
func hideTools(n int) contender {
	return func(r *rig, home string) (command, error) {
		rules := numbered("[[rule]]\nserver = 'crm'\ntool = 'tool_%d'\naction = 'deny'\n", n)
		tools := numbered(`{"name":"tool_%d","inputSchema":{"type":"object"}},`, n) + `{"name":"kept"}`
		err := errors.Join(writeFile(enforce.LocalPath(home), rules),
			writeFile(filepath.Join(home, "tools"), `{"jsonrpc":"2.0","id":1,"result":{"tools":[`+tools+"]}}\n"))
		const script = `ccp gate crm --home . -- /bin/sh -c 'read -r _; /bin/cat tools' >listed`
		check := func() error {
			listed, err := os.ReadFile(filepath.Join(home, "listed"))
			if !strings.Contains(string(listed), "kept") || strings.Contains(string(listed), "tool_") {
				return errors.Join(fmt.Errorf("the gate listed %.200q", listed), err)
			}
			return nil
		}
		err = errors.Join(err, os.Symlink("/bin/sh", filepath.Join(home, "sh")))
		vars := []string{"PATH=" + r.dir + ":" + home}
		const list = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}` + "\n"
		return command{argv: []string{"sh", "-c", script}, vars: vars, stdin: list, check: check}, err
	}
}
