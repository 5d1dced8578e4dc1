package shell

import (
	"path"
	"slices"
	"strings"
)

const unseen = "it runs a script that is only known when it runs"

// A wrapper is a program that runs the rest of its arguments as a command.
type wrapper struct {
	valued   string // its flags that take a value
	operands int    // that come before the command
}

func wrapperOf(program string) (wrapper, bool) {
	switch program {
	case "sudo", "doas", "pkexec":
		return wrapper{valued: "-u -g -h -p -C -D -R -T -U -r -t --user --group --host --prompt --chdir --chroot --role --type --close-from --other-user --command-timeout"}, true
	case "env":
		return wrapper{valued: "-u -C -P -a --unset --chdir --argv0"}, true
	case "xargs":
		return wrapper{valued: "-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars"}, true
	case "timeout", "gtimeout":
		return wrapper{"-k -s --kill-after --signal", 1}, true
	case "flock":
		return wrapper{"-w -E --timeout --conflict-exit-code", 1}, true
	case "chroot", "taskset", "chrt":
		return wrapper{"--userspec --groups", 1}, true
	case "nice", "ionice":
		return wrapper{valued: "-n -c --adjustment --class --classdata"}, true
	case "stdbuf":
		return wrapper{valued: "-i -o -e --input --output --error"}, true
	case "time":
		return wrapper{valued: "-o -f --format --output"}, true
	case "strace", "ltrace":
		return wrapper{valued: "-o -e -p -s"}, true
	case "watch", "parallel":
		return wrapper{valued: "-n -j --interval --jobs"}, true
	case "exec":
		return wrapper{valued: "-a"}, true
	case "nohup", "command", "builtin", "setsid", "busybox", "unshare", "caffeinate", "npx", "noglob":
		return wrapper{}, true
	}
	return wrapper{}, false
}

// command returns what follows the wrapper's own arguments.
func (w wrapper) command(args []string) []string {
	valued := strings.Fields(w.valued)
	for len(args) > 0 {
		arg, skip := args[0], 1
		flags := Unbundle(arg)
		switch first := slices.IndexFunc(flags, func(flag string) bool { return slices.Contains(valued, flag) }); {
		case slices.Contains(valued, arg), first >= 0 && first == len(flags)-1:
			skip = 2
		case strings.HasPrefix(arg, "-"), strings.Contains(arg, "="):
		case w.operands > 0:
			w.operands--
		default:
			return args
		}
		args = args[min(skip, len(args)):]
	}
	return nil
}

// run takes in a command, and those that it runs in turn.
func (r *reader) run(argv []string, at site) {
	r.depth++
	defer func() { r.depth-- }()
	if len(argv) == 0 || argv[0] == "" || !r.spend(len(argv)) {
		return
	}
	name, args := Program(argv[0]), argv[1:]
	if strings.Contains(name, unknown) || strings.ContainsAny(name, "*?") || name == "{}" {
		// Nothing else shows what it is, or the unknown text may be a whole script.
		if name = ""; len(args) == 0 {
			r.opaque(unseen)
		}
	}
	r.Commands = append(r.Commands, Command{name, args})
	if strings.Contains(argv[0], "/") {
		r.use(&r.Uses, argv[0], at.dir, Read, false)
	}
	if r.functions[name] {
		r.setArguments(args)
	}
	name = strings.ToLower(name)
	if w, ok := wrapperOf(name); ok {
		r.unwrap(name, w, args, at)
		return
	}
	r.arguments(name, args, at.dir)
	switch name {
	case "sh", "bash", "dash", "zsh", "ksh", "ash", "fish", "csh", "tcsh", "mksh":
		r.shell(args, at)
	case "": // it may be a shell, or a compiler or interpreter whose -c is no script
		before := r.Opaque
		if r.scriptFlag(args, "-c"); r.work <= maxWork {
			r.Opaque = before
		}
	case "su", "runuser", "script":
		r.scriptFlag(args, "-c", "--command")
	case "eval":
		r.script(strings.Join(args, " "))
	case "trap", "alias":
		for _, arg := range args {
			if _, body, ok := strings.Cut(arg, "="); name == "alias" && ok {
				arg = body
			}
			r.script(arg)
		}
	case "source", ".":
		if len(args) > 0 && isStream(args[0]) {
			r.input(at)
		}
	case "apply_patch", "applypatch": // Codex edits files this way
		if at.input != nil {
			args = append(slices.Clip(args), *at.input)
		}
		for _, name := range PatchedFiles(strings.Join(args, "\n")) {
			r.use(&r.Uses, name, at.dir, Write, false)
		}
	case "find":
		r.find(args, at)
	case "cd", "pushd":
		r.changeDir(args, at.dir)
	case "set":
		if i := slices.Index(args, "--"); i >= 0 {
			r.setArguments(args[i+1:])
		}
	case "read", "readarray", "mapfile", "printf":
		r.takesList = r.takesList || name != "printf"
		for _, arg := range args {
			if r.variables[arg] != nil {
				r.set(arg, str(unknown))
			}
		}
	}
}

func (r *reader) unwrap(name string, w wrapper, args []string, at site) {
	inner := w.command(args)
	own := args[:len(args)-len(inner)]
	r.arguments(name, own, at.dir)
	for i, arg := range own {
		if variable, value, ok := strings.Cut(arg, "="); ok && !strings.HasPrefix(arg, "-") {
			r.set(variable, str(value))
		} else if (arg == "--chdir" || arg == "-C" && name == "env" || arg == "-D") && i+1 < len(own) {
			at.dir = absolute(at.dir, own[i+1])
		}
	}
	has := func(flags ...string) bool { return hasFlag(own, flags...) }
	switch {
	case name == "command" && has("-v", "-V"):
	case name == "env" && slices.ContainsFunc(own, func(a string) bool { return strings.HasPrefix(a, "-S") || strings.HasPrefix(a, "--split-string") }):
		r.script("env " + strings.NewReplacer("-S", "", "--split-string=", "", "--split-string", "").Replace(strings.Join(args, " ")))
	case name == "watch", name == "parallel", has("-c") && (name == "flock" || name == "npx"):
		r.script(strings.Join(inner, " "))
	case name == "xargs" && inner != nil:
		r.takesList = true
		r.run(append(slices.Clone(inner), unknown), site{dir: at.dir})
	case inner == nil && (name == "sudo" || name == "doas") && has("-s", "-i"):
		r.input(at)
	default:
		r.run(inner, at)
	}
}

func (r *reader) shell(args []string, at site) {
	rest := args
	for len(rest) > 0 && (strings.HasPrefix(rest[0], "-") || strings.HasPrefix(rest[0], "+")) {
		flag := rest[0]
		if rest = rest[1:]; len(rest) > 0 && (flag == "--rcfile" || flag == "--init-file" || !strings.HasPrefix(flag, "--") && strings.ContainsAny(flag, "oO")) {
			rest = rest[1:]
		}
	}
	switch own := args[:len(args)-len(rest)]; {
	case hasFlag(own, "-c", "--command") && len(rest) > 0:
		if len(rest) > 1 {
			r.set("0", str(rest[1]))
			r.setArguments(rest[2:])
		}
		r.script(rest[0])
	case hasFlag(own, "--version", "--help"):
	case len(rest) == 0 || hasFlag(own, "-s") || isStream(rest[0]):
		r.input(at)
	}
}

// input takes in a script that is read from standard input.
func (r *reader) input(at site) {
	if at.input == nil {
		r.opaque("it feeds a shell with text that is only known when it runs")
	} else {
		r.script(*at.input)
	}
}

func (r *reader) scriptFlag(args []string, flags ...string) {
	for i, arg := range args[:max(0, len(args)-1)] {
		if hasFlag([]string{arg}, flags...) {
			r.script(args[i+1])
		}
	}
}

func (r *reader) find(args []string, at site) {
	for i := 0; i < len(args); i++ {
		if slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, args[i]) {
			inner := args[i+1:]
			if end := slices.IndexFunc(inner, func(arg string) bool { return arg == ";" || arg == "+" }); end >= 0 {
				inner = inner[:end]
			}
			r.run(inner, site{dir: at.dir})
			i += len(inner)
		}
	}
}

// changeDir adds a folder to those that later commands may run in.
func (r *reader) changeDir(args []string, dir string) {
	to := r.place.Home
	if i := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") }); i >= 0 {
		to = args[i]
	} else if len(args) > 0 {
		return
	}
	r.set("PWD", str(path.Clean(absolute(dir, to))))
}

func isStream(name string) bool {
	return name == "-" || name == "/dev/stdin" || strings.HasPrefix(name, "/dev/fd/") || strings.HasPrefix(name, "/proc/self/fd/")
}

func hasFlag(args []string, flags ...string) bool {
	wanted := func(flag string) bool { return slices.Contains(flags, flag) }
	return slices.ContainsFunc(args, func(arg string) bool { return wanted(arg) || slices.ContainsFunc(Unbundle(arg), wanted) })
}
