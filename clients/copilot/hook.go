package copilot

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
)

const (
	hookEvent = "preToolUse"
	hookFile  = "hooks.json"
	// timeoutSeconds is a day, because Copilot makes the call when it stops waiting. ccp gives up, and
	// denies, after seconds.
	timeoutSeconds = 24 * 60 * 60
)

// entry returns a file of hooks that runs h.
func entry(a clients.Agent, h clients.Hook, path ...string) plan.Item {
	handler := splice.Object{{Key: "type", Value: "command"}}
	if a.Env.OS == "windows" {
		handler = append(handler,
			splice.Member{Key: "exec", Value: h.Program}, splice.Member{Key: "args", Value: h.Argv(a)[1:]})
	} else {
		handler = append(handler, splice.Member{Key: "bash", Value: explained(h.GuardedLine(a))})
	}
	handler = append(handler, splice.Member{Key: "timeoutSec", Value: timeoutSeconds})
	file := plan.File{Path: filepath.Join(path...), Format: splice.JSON}
	return plan.Item{Slot: a.HookSlot(file), Value: splice.Object{
		{Key: "version", Value: 1}, {Key: "hooks", Value: splice.Object{{Key: hookEvent, Value: []any{handler}}}},
	}}
}

// explained makes the user's entry say why it blocks a call, as Copilot shows nobody its standard error.
func explained(line string) string {
	const block = "exit 2"
	if start, ok := strings.CutSuffix(line, block); ok {
		reason, _ := json.Marshal(decision{"deny", clients.HookAdvice}) // It is only text.
		return start + "echo " + clients.QuoteWord(string(reason)) + "; " + block
	}
	return line
}

// ownFiles returns what the hook's folder has beside the launcher. Copilot loads every JSON file below hooks/.
func ownFiles(a clients.Agent, h clients.Hook) map[string]string {
	text, _ := entry(a, h).Document() // ccp's own values always render
	return map[string]string{hookFile: text}
}

// HookItems implements clients.Hooks. Copilot has no consent step of its own.
func (c Client) HookItems(a clients.Agent, h clients.Hook) ([]plan.Item, error) {
	if c.adminFile(a, h) != "" {
		return h.HomeItems(a), nil
	}
	return h.FolderItems(a, ownFiles(a, h)), nil
}

// AdminEntry implements clients.Hooks.
func (Client) AdminEntry(a clients.Agent, h clients.Hook) (plan.Item, bool) {
	return entry(a, h, policyDir(a), "ccp.json"), true
}

func policyDir(a clients.Agent) string { return filepath.Join(a.Admin, "policy.d") }

func policyFiles(a clients.Agent) (paths []string) {
	entries, _ := os.ReadDir(policyDir(a)) // Most machines have none.
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), ".json") {
			paths = append(paths, filepath.Join(policyDir(a), e.Name()))
		}
	}
	return paths
}

// AdminCommands implements clients.AdminLister. It leaves out a hook that is only for some tools.
func (Client) AdminCommands(a clients.Agent) (commands []clients.AdminCommand) {
	for _, path := range policyFiles(a) {
		for _, plain := range clients.List(load(clients.Managed, path).Get("hooks", hookEvent)) {
			handler := clients.Input(clients.Map(plain))
			line := handler.Text("bash")
			if argv := handler.Texts("exec", "args"); argv != nil {
				line = a.CommandLine(argv)
			}
			if clients.OneOf(nil, "*", ".*")(handler["matcher"]) {
				commands = append(commands, clients.AdminCommand{File: path, Line: line})
			}
		}
	}
	return commands
}

// adminFile returns the admin's file that registers ccp, or "".
func (c Client) adminFile(a clients.Agent, h clients.Hook) string {
	for _, command := range c.AdminCommands(a) {
		if h.IsAdminLine(a, command.Line) {
			return command.File
		}
	}
	return ""
}

// HookFaults implements clients.Hooks. No setting switches off an admin's entry.
func (c Client) HookFaults(a clients.Agent, h clients.Hook) []clients.HookFault {
	if c.adminFile(a, h) != "" {
		return nil
	}
	faults := settingFaults(a, h, clients.Map(managedSettings(a).Get()), mayHaveSandbox(a))
	for _, l := range slices.Backward(projectSettings(a, state(a), a.Env.Dir)) {
		off, isSet := l.Get("disableAllHooks").(bool)
		if off {
			faults = append(faults, clients.DisabledIfTrusted(l.Path, "disableAllHooks", "remove disableAllHooks"))
		}
		if isSet {
			break
		}
	}
	if !a.FolderHolds(ownFiles(a, h)) {
		faults = append(faults, clients.Unregistered(a.HookDir()))
	}
	return faults
}

// OtherHooks implements clients.Rewriter. Copilot runs hooks in turn, and ccp's cannot be made the last:
// the user's files come in no set order, and before the settings and the project.
func (Client) OtherHooks(a clients.Agent) []clients.OtherHook {
	if restricts(managedSettings(a).Get("allowManagedHooksOnly"), "hooks") {
		return nil
	}
	state, user := state(a), userSettings(a)
	layers := append(projectSettings(a, state, a.Env.Dir), user)
	if project := clients.ProjectDirs(a.Env.Dir); isTrusted(a, state, a.Env.Dir) {
		dir := filepath.Join(project[len(project)-1], ".github", "hooks")
		layers = append(layers, hookFiles(clients.Project, dir, map[string]bool{})...)
	}
	dirs := []string{filepath.Dir(a.HookDir())}
	for _, plugin := range pluginSources(state, user) {
		if dir := filepath.Join(plugin.pluginDir, "hooks"); !slices.Contains(dirs, dir) {
			dirs, layers = append(dirs, dir), append(layers, load(clients.User, plugin.pluginDir, hookFile))
		}
	}
	for _, dir := range dirs {
		layers = append(layers, hookFiles(clients.User, dir, map[string]bool{})...)
	}
	return append(clients.OtherHooksIn(hookEvent, layers...), clients.OtherHooksIn("PreToolUse", layers...)...)
}

// hookFiles loads every JSON file below a folder. Copilot follows links, so seen holds the folders that are read.
func hookFiles(scope clients.Scope, dir string, seen map[string]bool) (layers []clients.Layer) {
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil || seen[resolved] {
		return nil
	}
	seen[resolved] = true
	entries, _ := os.ReadDir(dir) // what cannot be listed has none
	for _, e := range entries {
		if !e.IsDir() && filepath.Ext(e.Name()) == ".json" {
			layers = append(layers, load(scope, dir, e.Name()))
		}
	}
	for _, below := range clients.Subfolders(dir) {
		layers = append(layers, hookFiles(scope, below, seen)...)
	}
	return layers
}

func switchedOff(file, key, fix string) clients.HookFault {
	return clients.Disabled(file, key+" keeps the hook from running", fix)
}

// settingFaults reports the settings with which only an admin's entry works, in every folder.
func settingFaults(a clients.Agent, h clients.Hook, managed map[string]any, canSandbox bool) []clients.HookFault {
	var faults []clients.HookFault
	if user := userSettings(a); canSandbox && sandboxHides(a, h.Home, user.Get(), managed) {
		faults = append(faults, clients.HookFault{
			Code: clients.HookDisabled, File: user.Path, Detail: sandboxTrouble,
			Fix: fault.Manual("ask your admin to deploy what 'ccp admin-entry copilot' prints, "+
				"or add %s to sandbox.userPolicy.filesystem.readwritePaths in %s", h.Home, user.Path),
		})
	}
	for _, key := range []string{"allowManagedHooksOnly", pluginOnly} {
		if restricts(managed[key], "hooks") {
			faults = append(faults, switchedOff(managedSettings(a).Path, key,
				"ask your admin to deploy what 'ccp admin-entry copilot' prints, or to remove "+key))
		}
	}
	return faults
}

const sandboxTrouble = "Copilot CLI runs a user's hook in its sandbox, which hides ccp, so every call is blocked"

// mayHaveSandbox stands in for Copilot's own word on whether the machine can run its sandbox.
func mayHaveSandbox(a clients.Agent) bool {
	_, found := a.Env.LookPath("bwrap")
	return found || a.Env.OS != "linux"
}

func sandboxIsOn(settings ...any) bool {
	return slices.ContainsFunc(settings, func(file any) bool {
		return splice.Path{"sandbox", "enabled"}.In(file) == true
	})
}

// sandboxHides reports whether some settings turn on the sandbox, and none lets it read ccpHome.
func sandboxHides(a clients.Agent, ccpHome string, settings ...any) bool {
	above := clients.Ancestors(ccpHome)
	for _, file := range settings {
		open := clients.Input(clients.Map(splice.Path{"sandbox", "userPolicy", "filesystem"}.In(file)))
		for _, dir := range open.Texts("readwritePaths", "readonlyPaths") {
			if slices.Contains(above, filepath.Clean(a.Env.Expand(dir))) {
				return false
			}
		}
	}
	return sandboxIsOn(settings...)
}

const pluginOnly = "strictPluginOnlyCustomization"

// restricts reports whether a managed switch, or list of kinds, applies to a kind of customisation.
// Copilot takes a value that it cannot read for true.
func restricts(value any, kind string) bool {
	if clients.List(value) != nil {
		return slices.Contains(clients.Strings(value), kind)
	}
	return value != nil && value != false
}

type decision struct {
	Decision string `json:"permissionDecision"`
	Reason   string `json:"permissionDecisionReason"`
}

// Deny implements clients.Hooks. The exit code blocks the call even where Copilot cannot parse the output.
func (Client) Deny(reason string) clients.Answer {
	return clients.Answer{Stdout: decision{"deny", reason}, Exit: 2}
}

// CanAsk implements clients.Asker. Copilot asks even if all tools are allowed, and denies where nobody can answer.
func (Client) CanAsk([]byte) bool { return true }

// MayBeHeadless implements clients.Headless. Nothing tells a hook of -p or autopilot.
func (Client) MayBeHeadless(host.Env) bool { return true }

// Ask implements clients.Asker.
func (Client) Ask(question string) clients.Answer {
	return clients.Answer{Stdout: decision{"ask", question}}
}
