package program

import (
	"slices"
	"strings"
)

// A runner is a program that runs the rest of its arguments as a command.
type runner struct {
	verbs    string // its subcommands that do so, if it has any
	valued   string // its flags that take a value
	operands int    // how many come before the command
	chdir    string // its flags that give the command's folder
	script   string // its flags that give a script in place of the command
	dashes   bool   // if there is a --, the command is what follows it
}

func runnerOf(program string) (runner, bool) {
	switch program {
	case "sudo", "doas", "pkexec", "run0":
		return runner{chdir: "-D --chdir", valued: "-u -g -h -p -C -R -T -U -r -t --user --group --host --prompt " +
			"--chroot --role --type --close-from --other-user --command-timeout"}, true
	case "env":
		return runner{valued: "-u -P -a --unset --argv0", chdir: "-C --chdir", script: "-S --split-string"}, true
	case "su", "runuser", "script", "sg", "nix-shell":
		return runner{operands: 1 << 30, dashes: program == "runuser", script: "-c --command --run"}, true
	case "xargs":
		return runner{valued: "-a -d -E -I -J -L -n -P -s --arg-file --delimiter " +
			"--max-args --max-procs --max-chars"}, true
	case "timeout", "gtimeout":
		return runner{valued: "-k -s --kill-after --signal", operands: 1}, true
	case "flock":
		return runner{valued: "-w -E --timeout --conflict-exit-code", operands: 1, script: "-c --command"}, true
	case "chroot", "taskset", "chrt", "gosu", "su-exec", "faketime":
		return runner{valued: "--userspec --groups", operands: 1}, true
	case "nice", "ionice":
		return runner{valued: "-n -c --adjustment --class --classdata"}, true
	case "stdbuf":
		return runner{valued: "-i -o -e --input --output --error"}, true
	case "time":
		return runner{valued: "-o -f --format --output"}, true
	case "strace", "ltrace":
		return runner{valued: "-o -e -p -s"}, true
	case "watch", "parallel":
		return runner{valued: "-n -j --interval --jobs"}, true
	case "exec":
		return runner{valued: "-a"}, true
	case "sshpass":
		return runner{valued: "-p -f -d"}, true
	case "dotenv", "env-cmd":
		return runner{valued: "-e -f -v -c --file", dashes: true}, true
	case "nohup", "command", "builtin", "setsid", "busybox", "unshare", "caffeinate", "noglob", "nocorrect", "unbuffer",
		"chronic", "xvfb-run", "cross-env", "shx", "proxychains", "proxychains4", "torsocks", "systemd-run", "corepack":
		return runner{}, true
	case "npx", "bunx", "pnpx":
		return runner{valued: "-p --package -w --workspace", script: "-c --call"}, true
	case "npm", "pnpm", "yarn", "bun":
		return runner{verbs: "exec dlx x", valued: "-p --package -w --workspace -F --filter", script: "-c --call",
			chdir: "-C --dir --cwd --prefix"}, true
	case "uv", "uvx":
		return runner{verbs: map[string]string{"uv": "run tool"}[program], chdir: "--directory",
			valued: "--with --from -p --python --project --package --extra " +
				"--group --env-file --with-requirements"}, true
	case "poetry", "pipenv", "pdm", "hatch", "rye", "pipx", "pixi", "conda", "mamba", "micromamba", "devbox":
		return runner{verbs: "run", valued: "-n --name -p --prefix -e --environment --spec", chdir: "-C --cwd"}, true
	case "bundle", "asdf", "rbenv", "pyenv", "nodenv", "composer", "opam", "stack", "cabal":
		return runner{verbs: "exec"}, true
	case "op", "doppler", "infisical", "dotenvx", "bws", "teller", "railway", "volta", "berglas", "flox", "fnm":
		return runner{verbs: "run exec activate", valued: "--env-file -f --node --using", dashes: true,
			script: "--command"}, true
	case "mise", "rtx":
		return runner{verbs: "exec x", dashes: true, script: "-c --command", chdir: "-C --cd"}, true
	case "aws-vault", "chamber", "direnv", "nvm", "rustup":
		return runner{verbs: "exec run", operands: 1, dashes: program != "direnv" && program != "rustup"}, true
	case "envchain":
		return runner{operands: 1}, true
	}
	return runner{}, false
}

// split returns the runner's own options and the command. It fails for another subcommand.
func (r runner) split(args []string) (own options, command []string, ok bool) {
	valued := r.valued + " " + r.chdir + " " + r.script
	needsVerb := r.verbs != ""
	for {
		next := parseLeading(args, valued)
		own.flags = append(own.flags, next.flags...)
		word, rest := shift(next.operands)
		switch dashes := slices.Index(next.operands, "--"); {
		case len(next.operands) == 0:
			return own, nil, !needsVerb
		case needsVerb && !in(r.verbs, word):
			return own, nil, false
		case needsVerb:
			needsVerb = word == "tool" // uv tool run
		case r.dashes && next.has("--"):
			return own, next.operands, true
		case r.dashes && dashes >= 0:
			return own, next.operands[dashes+1:], true
		case word == "-" || strings.Contains(word, "="):
			own.operands = append(own.operands, word)
		case r.operands > 0:
			r.operands--
			own.operands = append(own.operands, word)
		default:
			return own, next.operands, true
		}
		args = rest
	}
}

// runner traces a program that runs another, if it is one.
func (c call) runner() (printed string, ok bool) {
	if c.name == "ssh" {
		return c.ssh(), true
	}
	if at := slices.Index(c.args, "-c"); c.name == "nix" && (at >= 0 || slices.Contains(c.args, "--command")) {
		return c.Run(c.args[max(at, slices.Index(c.args, "--command"))+1:], c.Site), true
	}
	r, ok := runnerOf(c.name)
	if !ok || len(c.args) > maxPath && !c.Spend(len(c.args)) {
		return "", false
	}
	own, command, ok := r.split(c.args)
	if !ok {
		// These run the program of a package if no subcommand has its name.
		if first, _ := shift(c.args); in("pnpm yarn bun", c.name) && !strings.HasPrefix(first, "-") &&
			!in(subcommands(c.name)+" run remove link patch exec env", first) {
			c.Run(c.args, c.Site)
		}
		return "", false
	}
	for _, word := range own.operands {
		if strings.Contains(word, "=") {
			c.Env = append(slices.Clip(c.Env), word)
		}
		c.assume(word)
	}
	for _, f := range own.flags {
		loadsSettings := f.name == "--env-file" || in("dotenv dotenvx env-cmd", c.name)
		if !in(r.script+" "+r.chdir, f.name) && (!loadsSettings || hasWord(command, "env printenv sh bash")) {
			c.assume(f.value)
		}
	}
	for _, dir := range own.values(r.chdir) {
		c.enter(dir)
		c.Dir = Absolute(c.Dir, dir)
	}
	switch scripts := own.values(r.script); {
	case scripts != nil && c.name == "env":
		return c.shell("env "+strings.Join(append(scripts, command...), " "), nil, c.Site), true
	case scripts != nil:
		return c.shell(strings.Join(scripts, "\n"), nil, c.Site), true
	case c.name == "command" && own.has("-v -V"):
		return strings.Join(command, "\n"), true
	case c.name == "xargs" || c.name == "parallel":
		return c.xargs(own, command), true
	case c.name == "watch":
		return c.shell(strings.Join(command, " "), nil, c.Site), true
	case command == nil && (in("sudo doas", c.name) && own.has("-s -i") || c.name == "su" && c.Input != Unknown):
		return c.shell(c.Input, nil, c.Site), true
	case c.name == "uv" && slices.Equal(command, []string{"-"}):
		command = []string{"python"}
	}
	return c.Run(command, c.Site), true
}

// runWords runs a command that is given either as one script or as its words.
func (c call) runWords(words []string) string {
	if len(words) == 1 {
		return c.shell(words[0], nil, c.Site)
	}
	return c.Run(words, c.Site)
}

func (c call) xargs(own options, command []string) string {
	items := strings.Fields(c.Input)
	if at := slices.Index(command, ":::"); at >= 0 {
		command, items = command[:at], command[at+1:]
	}
	if len(items) == 0 {
		items = []string{Unknown}
	}
	placeholder, _ := shift(own.values("-I -J"))
	if placeholder == "" && (own.has("-i --replace") || c.name == "parallel") {
		placeholder = "{}"
	}
	c.Input = Unknown
	run := func(words []string) string { return c.Run(words, c.Site) }
	if c.name == "parallel" {
		run = func(words []string) string { return c.shell(strings.Join(words, " "), nil, c.Site) }
	}
	switch {
	case len(command) == 0 && c.name == "xargs":
		return strings.Join(items, " ")
	case placeholder == "" || !strings.Contains(strings.Join(command, " "), placeholder):
		return run(slices.Concat(command, items))
	}
	for _, item := range items {
		run(replaced(command, placeholder, item))
	}
	return c.unknownOutput(nil)
}

func (c call) childShell() string {
	rest := c.args
	for len(rest) > 0 && (strings.HasPrefix(rest[0], "-") || strings.HasPrefix(rest[0], "+")) {
		flag := rest[0]
		rest = rest[1:]
		if in("--rcfile --init-file", flag) || !strings.HasPrefix(flag, "--") && strings.ContainsAny(flag, "oO") {
			_, rest = shift(rest)
		}
	}
	own := parse(c.args[:len(c.args)-len(rest)], "")
	switch {
	case own.has("--version --help"):
	case own.has("-n") && !slices.Contains(c.args, "+n"): // it only checks the syntax
		c.use(Read, rest...)
	case own.has("-c --command") && len(rest) > 0:
		return c.shell(rest[0], rest[1:], c.Site)
	case len(rest) == 0 || own.has("-s"):
		script := c.Input
		c.Input = Unknown
		return c.shell(script, append([]string{c.name}, rest...), c.Site)
	default:
		c.NoteScript(rest[0], rest[1:], c.Site)
		c.unfamiliar(rest[1:])
		if text, known := c.ReadFile(rest[0], c.Site); known {
			return c.shell(text, rest, c.Site)
		}
	}
	return c.unknownOutput(nil)
}

// script takes in a file that is run by its path, if this script wrote it as a shell script.
func (c call) script(name string, args []string) {
	text, _ := c.ReadFile(name, c.Site)
	firstLine, _, _ := strings.Cut(text, "\n")
	if strings.HasPrefix(firstLine, "#!") && strings.HasSuffix(firstLine, "sh") {
		c.shell(text, append([]string{name}, args...), c.Site)
	}
}

// maybeScript takes in text that may be a script. If it is none, that is no fault.
func (c call) maybeScript(text string) {
	c.tolerate(func() { c.shell(text, nil, c.Site) })
}

// tolerate takes in what can be read, and leaves the script readable unless a limit is reached.
func (t *Tracer) tolerate(read func()) {
	before := t.Unreadable
	read()
	if t.Unreadable != TooLarge {
		t.Unreadable = before
	}
}
