package testscripts

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/base/host"
	"ccp/pkg/plan/splice"
)

func init() { commands["calls"], commands["start-server"] = calls, startServer }

// startServer runs the command of a server's entry in $HOME as the agent would, and asks it for its tools.
func startServer(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, len(args) == 2, "start-server AGENT SERVER")
	env := host.Env{Dir: ts.MkAbs("."), OS: runtime.GOOS}.With("HOME=" + ts.Getenv("HOME"))
	agents, err := all.Named(env, args[:1], "")
	ts.Check(err)
	servers := agents[0].Inspect(agents[0]).Servers
	entry := servers[slices.IndexFunc(servers, func(f *clients.Found) bool { return f.Name == args[1] })]
	argv := append([]string{"-i", "GORACE=atexit_sleep_ms=0"}, env.Vars...)
	for name, value := range entry.Env {
		argv = append(argv, name+"="+value.Reveal())
	}
	const list = `printf '%s\n' '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":` +
		`"2025-11-25","capabilities":{},"clientInfo":{"name":"agent","version":"1"}}}' ` +
		`'{"jsonrpc":"2.0","id":2,"method":"tools/list"}' | /usr/bin/env "$@"`
	err = ts.Exec("/bin/sh", slices.Concat([]string{"-c", list, "sh"}, argv, entry.Command)...)
	if neg != (err != nil) {
		ts.Fatalf("the server ended with %v", err)
	}
}

// registeredAgents are those whose entries registeredCommands can read.
var registeredAgents = []string{"codex", "claude", "hermes", "openclaw"}

// calls makes a shell call through what is registered in each agent of $HOME, as that agent would.
// With a TEXT, each must block the call and say so; without, each must let it through. Either way it
// wants the hook to run once.
func calls(ts *testscript.TestScript, neg bool, args []string) {
	ids := registeredAgents
	if len(args) > 1 && args[0] == "-in" {
		ids, args = strings.Split(args[1], ","), args[2:]
	}
	usage(ts, !neg && (len(args) == 1 || len(args) == 2), "calls [-in AGENTS] COMMAND [TEXT]")
	for _, id := range ids {
		ts.Check(checkCall(ts.Getenv("HOME"), id, args[0], strings.Join(args[1:], "")))
	}
}

func checkCall(home, id, command, denial string) error {
	hooks := registeredCommands(home, id)
	if len(hooks) != 1 {
		return fmt.Errorf("%s runs %d hooks: %q", id, len(hooks), hooks)
	}
	tool := map[string]string{"hermes": "terminal", "openclaw": "exec"}[id]
	if tool == "" {
		tool = "Bash"
	}
	event := fmt.Sprintf(`{"cwd":"/","tool_name":%q,"tool_input":{"command":%q}}`, tool, command)
	if id == "openclaw" {
		event = fmt.Sprintf(`{"event":{"toolName":%q,"params":{"command":%q}}}`, tool, command)
	}
	env := host.Env{Dir: home, OS: runtime.GOOS}.
		With("HOME="+home, "GORACE=atexit_sleep_ms=0", host.UpdateCheckVar+"=off")
	cmd := exec.CommandContext(context.Background(), hooks[0][0], hooks[0][1:]...)
	var stdout, stderr bytes.Buffer
	cmd.Env, cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = env.Vars, env.Dir, strings.NewReader(event), &stdout, &stderr
	err := cmd.Run()
	said := stdout.String() + stderr.String()
	blocked := cmd.ProcessState.ExitCode() == 2 || err == nil && json.Valid(stdout.Bytes())
	if denial == "" && err == nil && said == "" || denial != "" && blocked && strings.Contains(said, denial) {
		return nil
	}
	return fmt.Errorf("%s answers %q to %q, and exits %d", id, said, command, cmd.ProcessState.ExitCode())
}

// registeredCommands returns the hooks that an agent would run before a tool call: those with its consent.
func registeredCommands(home, id string) (argvs [][]string) {
	load := func(format splice.Format, path string) clients.Layer {
		return clients.LoadLayer(clients.User, format, home, path)
	}
	add := func(command any) {
		if line, ok := command.(string); ok {
			argvs = append(argvs, []string{"/bin/sh", "-c", line})
		}
	}
	addHandlers := func(l clients.Layer, trusted func(key string) bool) {
		for i, group := range clients.List(l.Get("hooks", "PreToolUse")) {
			for j, handler := range clients.List(clients.Map(group)["hooks"]) {
				if trusted == nil || trusted(fmt.Sprintf("%s:pre_tool_use:%d:%d", l.Path, i, j)) {
					add(clients.Map(handler)["command"])
				}
			}
		}
	}
	switch id {
	case "claude":
		addHandlers(load(splice.JSON, ".claude/settings.json"), nil)
		if load(splice.JSON, ".claude/skills/ccp/.claude-plugin/plugin.json").Get("name") != nil {
			addHandlers(load(splice.JSON, ".claude/skills/ccp/hooks/hooks.json"), nil)
		}
	case "codex":
		config := load(splice.TOML, ".codex/config.toml")
		trusted := func(key string) bool { return config.Get("hooks", "state", key, "trusted_hash") != nil }
		addHandlers(config, trusted)
		addHandlers(load(splice.JSON, ".codex/hooks.json"), trusted)
	case "hermes":
		approvals := clients.List(load(splice.JSON, ".hermes/shell-hooks-allowlist.json").Get("approvals"))
		for _, hook := range clients.List(load(splice.YAML, ".hermes/config.yaml").Get("hooks", "pre_tool_call")) {
			command := clients.Map(hook)["command"]
			if slices.ContainsFunc(approvals, func(a any) bool { return clients.Map(a)["command"] == command }) {
				add(command)
			}
		}
	case "openclaw":
		return openClawCommand(filepath.Join(home, ".openclaw"))
	}
	return argvs
}

func openClawCommand(state string) [][]string {
	dir := filepath.Join(state, "extensions", "ccp")
	source, _ := os.ReadFile(filepath.Join(dir, "index.js"))
	found := regexp.MustCompile(`(?s)\.\.\.args\] = (\[.*?\]);\n.*export default .*\n};\n$`).FindSubmatch(source)
	config := clients.LoadLayer(clients.User, splice.JSON5, state, "openclaw.json")
	var argv []string
	if found == nil || json.Unmarshal(found[1], &argv) != nil ||
		config.Get("plugins", "entries", "ccp", "enabled") != true ||
		clients.LoadLayer(clients.User, splice.JSON, dir, "package.json").Get("name") == nil ||
		clients.LoadLayer(clients.User, splice.JSON, dir, "openclaw.plugin.json").Get("id") == nil {
		return nil
	}
	if argv[0] == "/bin/sh" {
		argv = append(argv, dir)
	}
	return [][]string{argv}
}
