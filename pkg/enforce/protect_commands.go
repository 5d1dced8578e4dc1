package enforce

import (
	"path"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/policy"
	"ccp/pkg/policy/program"
)

// agentMayRun says what becomes of each of ccp's commands when an agent runs it. One that
// is not listed is denied, so a new command is safe until somebody lists it.
func agentMayRun(command string) policy.Action {
	switch command {
	case "help", "completion", "status", "doctor", "attest", "pull", "sync", "schedule", "me", "admin-entry",
		"hook", "gate", "receipt verify", "policy check", "policy sql", "policy enable", "approval list",
		"mcp catalog", "mcp tools",
		"mcp call", "site deploy", "site rollback": // These decide their own calls, and ask at a terminal.
		return policy.Allow
	case "install", "mcp add", "mcp login": // These change an agent's settings, or what a server may do.
		return policy.Confirm
	}
	return policy.Deny
}

// undoes reports whether a flag makes any command one that removes or resets.
func undoes(flag string) bool {
	return slices.ContainsFunc([]string{"--remove", "--reset", "--purge", "--force"}, func(start string) bool {
		return strings.HasPrefix(flag, start)
	})
}

// protectCommand decides one command of a script.
func protectCommand(c program.Command, script string) policy.Decision {
	name := strings.ToLower(c.Program)
	if name == "ccp" || name == "" && strings.Contains(script, "ccp") && looksLikeCCP(c.Args) {
		return protectCCP(c.Args)
	}
	for _, spec := range all.Specs() {
		// npx runs an agent by the name of its package.
		if strings.TrimSuffix(name, "-code") != spec.ID || asksForHelp(c.Args) {
			continue
		}
		if hasAny(c.Args, spec.Protection.SwitchOff) {
			return builtIn(policy.Deny, "ccp-hook", "It would switch off ccp's hook in %s.", spec.Label)
		}
		if hasAny(c.Args, spec.Protection.Configure) {
			return builtIn(policy.Confirm, "agent-settings", "It changes the settings of %s.", spec.Label)
		}
	}
	return policy.Decision{}
}

// protectTyping denies a shell that waits for commands, where the hook would see none of them.
func protectTyping(call policy.Call, effects *program.Effects) policy.Decision {
	hides := func(spec *clients.Spec) bool { return spec.ID == call.Client && spec.Protection.HidesTyping }
	isOperand := func(arg string) bool { return !strings.HasPrefix(arg, "-") }
	waits := func(c program.Command) bool {
		_, isShell := program.LanguageOf(c.Program)
		return isShell && !slices.ContainsFunc(c.Args, isOperand)
	}
	if effects.Unreadable != program.HiddenScript || strings.ContainsAny(call.Command, "|<") ||
		!slices.ContainsFunc(all.Specs(), hides) || !slices.ContainsFunc(effects.Commands, waits) {
		return policy.Decision{}
	}
	return builtIn(policy.Deny, "interactive-shell",
		"ccp cannot check what is typed into an interactive shell. Run each command in a call of its own.")
}

// looksLikeCCP judges a program that is only known when it runs, such as $(which ccp).
func looksLikeCCP(args []string) bool {
	words := commandWords(args)
	return len(words) > 0 &&
		slices.Contains([]string{"uninstall", "confirm", "approval", "mcp", "pull", "schedule", "enroll"}, words[0])
}

// commandWords leaves out the flags that every command of ccp has.
func commandWords(args []string) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		return arg == "--json" || arg == "--yes" || arg == "-y"
	})
}

func protectCCP(args []string) policy.Decision {
	words := commandWords(args)
	if len(words) == 0 || asksForHelp(words) || slices.Equal(words, []string{"--version"}) ||
		slices.Equal(words, []string{"-v"}) {
		return policy.Decision{}
	}
	name := words[0]
	if slices.Contains([]string{"mcp", "site", "approval", "policy", "receipt"}, name) {
		if len(words) == 1 { // which prints the group's help
			return policy.Decision{}
		}
		name += " " + words[1]
	}
	action := agentMayRun(name)
	if i := slices.IndexFunc(words, undoes); i >= 0 && action != policy.Deny {
		action, name = policy.Deny, name+" "+words[i]
	}
	switch action {
	case policy.Allow:
		return policy.Decision{}
	case policy.Confirm:
		return builtIn(action, "agent-settings", "'ccp %s' changes which servers an agent can use.", name)
	}
	return builtIn(action, "ccp-commands", "Only the user may run 'ccp %s', in a terminal of their own.", name)
}

// asksForHelp reports whether a command only prints its help. After another flag, --help
// may be that flag's value.
func asksForHelp(args []string) bool {
	asks := false
	for i, arg := range args {
		switch {
		case arg == "--", strings.HasPrefix(arg, "--help="), strings.HasPrefix(arg, "-h="):
			return false
		case arg == "--help" || arg == "-h":
			asks = asks || i == 0 || !strings.HasPrefix(args[i-1], "-")
		}
	}
	return asks
}

// hasAny reports whether the arguments have all the words of some pattern, in order.
func hasAny(args, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		words := strings.Fields(pattern)
		for _, arg := range args {
			// To path.Match a slash is special, and here it is not.
			if ok, _ := path.Match(words[0], strings.ReplaceAll(arg, "/", " ")); ok {
				words = words[1:]
			}
			if len(words) == 0 {
				return true
			}
		}
		return false
	})
}
