package program

import (
	"path"
	"slices"
	"strings"
)

// files records the files that a program uses.
func (c call) files() {
	const namesOnly = "stat file du df tree wc exa eza lsd lsof type whereis hash man unset read shift getfacl " +
		"lsattr md5 md5sum shasum sha1sum sha256sum sha512sum cksum tr eval trap alias source . ssh-add namei"
	const readers = "head tail less more bat cmp cut sort uniq od xxd hexdump strings base64 nl tac rev paste column"
	verb, _ := shift(c.args)
	switch name := c.name; {
	case name == "gh" && verb == "search", name == "direnv" && in("allow permit grant deny block revoke", verb):
	case in("prettier eslint biome", name) && !parse(c.args, "").has("-w --write --fix --apply -o --output-file"):
		c.use(Read, parse(c.args, "--ignore-pattern").operands...)
	case in(namesOnly, name):
		lists := "--files0-from --files-from" + map[string]string{"file": " -f"}[name] // an error prints their lines
		c.use(Read, parse(c.args, lists).values(lists)...)
	case in(readers, name):
		c.reader()
	case in("sed gsed awk gawk mawk jq yq", name):
		c.editor()
	case in("rm unlink rmdir shred srm trash trash-put rimraf del-cli", name):
		c.remove()
	case in("chmod chown chgrp chattr chflags setfacl", name):
		o := parse(c.args, "")
		for _, file := range o.operands {
			c.Use(Use{Path: file, Access: Mode, Deep: o.has("-R --recursive")}, c.Site)
		}
	case in("touch mkdir truncate", name):
		for _, file := range parse(c.args, "-m -s -r -d -t").operands {
			c.WriteFile(file, "", c.Site)
		}
	case in("cp mv scp rsync install ln", name):
		c.copy()
	case in("tar gtar bsdtar zip", name):
		c.archive()
	case name == "diff":
		o := parse(c.args, "-x --exclude -I -U -C")
		c.use(Read, o.values("--from-file --to-file")...)
		c.use(Read, o.operands...)
		if o.has("-r --recursive") && !o.has("-q --brief") {
			c.useTrees(Read, excluding(o.values("-x --exclude"), "--exclude=%s"), o.operands...)
		}
	case name == "venv" || name == "virtualenv":
		c.use(Write, parse(c.args, "-p --python").operands...)
	case in("lsblk blkid smartctl findmnt mount umount fdisk sfdisk gdisk parted diskutil hdparm udevadm", name):
		c.use(Read, c.args...) // rules tell what these do by their words
	case name == "ccp": // its other arguments are only names, as in ccp policy check --write FILE
		o := parse(c.args, "--file --receipt --junit --report")
		c.use(Read, o.values("--file")...)
		c.use(Write, o.values("--receipt --junit --report")...)
	case name == "json.tool": // python -m json.tool IN OUT
		from, to := shift(parse(c.args, "--indent").operands)
		c.use(Read, from)
		c.use(Write, to...)
	case in("tmux screen concurrently hyperfine nodemon ansible", name): // an argument may be a whole command
		for _, arg := range c.args {
			if strings.Contains(arg, " ") {
				c.maybeScript(arg)
			}
		}
		c.unfamiliar(c.args)
	case name == "dd":
		for _, arg := range c.args {
			key, file, _ := strings.Cut(arg, "=")
			c.use(map[string]Access{"if": Read, "of": Write}[key], file)
		}
	case name == "curl" || name == "wget":
		c.download()
	case in("ssh-keygen ssh-copy-id sftp", name):
		o := parse(c.args, "-f -i -t -b -C -N -P -F -R -o")
		if name == "ssh-keygen" && !o.has("-l -y -F -R") {
			c.use(Write, o.values("-f")...)
		}
	case name == "apply_patch" || name == "applypatch": // Codex edits files this way
		c.use(Write, PatchedFiles(strings.Join(append(slices.Clip(c.args), c.Input), "\n"))...)
	case name == "": // it may be a shell, or a compiler or interpreter whose -c is no script
		for _, script := range parse(c.args, "-c").values("-c") {
			c.maybeScript(script)
		}
		c.unfamiliar(c.args)
	default:
		c.unfamiliar(c.args)
	}
}

// unfamiliar takes in a program that may use the files that it names, and change a folder that
// it was sent to.
func (c call) unfamiliar(args []string) {
	if c.Dir != c.Place.Dir && !in("curl gh", c.name) {
		c.worksIn(c.Dir, Write)
	}
	if hasWord(args, "dbshell dbconsole") { // Django and Rails start the database's client
		c.queries(args)
	}
	c.assumeAll(args)
}

// textFlags lists a program's own flags whose values are no file that it prints or changes.
func (c call) textFlags() string {
	switch {
	case c.name == "gh":
		return "-q -t -b --template"
	case c.name == "curl":
		return "--key --cert -E --cacert --proxy-key"
	case in("nodemon watchexec", c.name):
		return "-w -i"
	case in("jest vitest mocha pytest playwright", c.name), hasWord(c.args[:min(len(c.args), 2)], "test"):
		return "-t -k -g -run --testNamePattern --test-name-pattern --filter"
	}
	return ""
}

// assumeAll takes each argument for a file that may be both read and written, but for the
// values of flags that are known to be something else.
func (c call) assumeAll(args []string) {
	text := "--message --title --body --description --notes --comment --grep --search --query --exclude " +
		"--exclude-dir --ignore --ignore-pattern --ignore-glob --skip --jq " + c.textFlags()
	if in("nodemon watchexec tsx", c.name) {
		text += " --watch"
	}
	const credentials = "--kubeconfig --identity --identity-file --private-key --key-file --netrc-file --userconfig " +
		"--env-file --envfile --env-file-if-exists"
	showsSettings := hasWord(args, "env printenv config set -e -p --eval --print") && !hasWord(args, "up")
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if name, _, attached := strings.Cut(arg, "="); in(text, name) || in(credentials, name) && !showsSettings {
			if !attached && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
				i++
			}
			continue
		} else if in("-out -keyout", arg) && i+1 < len(args) { // openssl
			i++
			c.use(Write, args[i])
			continue
		}
		c.assume(arg)
	}
}

// assume takes in the files that one argument may name.
func (c call) assume(arg string) {
	use := func(name string) {
		// A word such as process.env is more often a key than a file.
		isKey := strings.HasSuffix(name, ".env") && name != ".env" && !strings.ContainsAny(name, "/:=@") &&
			!c.Place.Exists(Absolute(c.Dir, name))
		if !isKey && !strings.Contains(name, "\n") {
			c.Use(Use{Path: name, Access: Read | Write, Assumed: true}, c.Site)
		}
	}
	if !strings.HasPrefix(arg, "-") {
		use(arg)
	} else if len(arg) > 2 && strings.ContainsAny(arg[2:3], "/~.") { // -f/x
		use(arg[2:])
	}
	// if=FILE, --key=FILE, @FILE, file://FILE, HEAD:FILE
	for _, mark := range []string{"=", "@", "file://", ":"} {
		if _, rest, ok := strings.Cut(arg, mark); ok && (mark != ":" || !strings.HasPrefix(rest, "//")) {
			use(rest)
		}
	}
}

func (c call) reader() {
	o := parse(c.args, map[string]string{"sort": "-o --output", "base64": "-i -o"}[c.name])
	c.use(Read, o.operands...)
	c.use(Read, o.values("-i --input --files0-from")...)
	c.use(Write, o.values("-o --output")...)
	if len(o.operands) == 2 && in("uniq xxd", c.name) {
		c.use(Write, o.operands[1])
	}
}

// editor traces a program whose first operand is a script or filter, and not a file.
func (c call) editor() {
	isAwk := strings.HasSuffix(c.name, "awk")
	valued := "-f --from-file"
	if isAwk {
		valued = "-f --file -F -v -e -i"
	} else if strings.HasSuffix(c.name, "sed") {
		valued = "-f --file -e --expression"
	}
	o := parse(c.args, valued)
	files, scripts := o.operands, o.values("-e --expression")
	if c.name == "yq" && len(files) > 0 && in("e eval ea eval-all", files[0]) {
		files = files[1:]
	}
	c.use(Read, o.values("-f --file --from-file")...)
	isFile := c.name == "yq" && len(files) == 1 && c.Input == Unknown || o.has("--rawfile --slurpfile")
	if len(files) > 0 && !isFile && (!o.has("-f --file --from-file -e --expression") || c.name == "jq" &&
		!o.has("-f")) {
		scripts, files = files[:1], files[1:]
	}
	access := Read
	if o.has("-i --in-place --inplace") {
		access |= Write
	}
	c.use(access, files...)
	if isAwk {
		c.code(strings.Join(scripts, "\n"), &interpreter{})
	}
}

func (c call) remove() {
	o := parse(c.args, map[string]string{"shred": "-n -s"}[c.name])
	deep := o.has("-r -R --recursive") || !in("rm unlink rmdir shred", c.name)
	for _, name := range slices.Concat(o.operands, c.Patterns) {
		c.Use(Use{Path: name, Access: Delete, Deep: deep}, c.Site)
	}
}

func (c call) copy() {
	valued := map[string]string{
		"scp":     "-i -o -P -F -J -l -c",
		"rsync":   "-e --rsh --exclude --include --filter -f --exclude-from --files-from",
		"install": "-t --target-directory -m -o -g",
	}[c.name]
	if valued == "" {
		valued = "-t --target-directory -S"
	}
	o := parse(c.args, valued)
	sources, targets := o.operands, o.values("--target-directory")
	if !in("scp rsync", c.name) {
		targets = o.values("-t --target-directory")
	}
	if last := len(sources) - 1; targets == nil && last > 0 {
		sources, targets = sources[:last], sources[last:]
	}
	c.use(Read, o.values("--exclude-from --files-from")...)
	if c.name == "rsync" && o.has("-n --dry-run") {
		return
	}
	for _, to := range targets {
		c.use(Write, to)
		for _, from := range sources {
			c.use(Write, to+"/"+path.Base(from))
			c.copyWritten(from, to, to+"/"+path.Base(from))
		}
		if o.has("--delete --del --delete-before --delete-during --delete-after") && !strings.Contains(to, ":") {
			c.useTrees(Delete, nil, mirrored(sources, to))
		}
	}
	c.Indirect = c.name == "cp" && !slices.ContainsFunc(targets, func(to string) bool {
		to = path.Clean(Absolute(c.Dir, to))
		return strings.HasPrefix(to, "/dev/") || strings.HasPrefix(to, "/proc/")
	})
	for _, from := range sources {
		if _, file, isRemote := strings.Cut(from, ":"); isRemote {
			c.use(Read, file)
		}
		switch {
		case c.name == "mv" && slices.Contains(targets, "/dev/null"):
			c.useTrees(Delete, nil, from)
		case c.name == "mv":
			c.useTrees(Read|Move, nil, from)
		case c.name == "ln": // the link is a second name to do anything by
			c.assume(from)
		case c.name == "rsync" && o.has("-r -a --recursive --archive"):
			search := excluding(o.values("--exclude"), "--exclude=%s")
			search.UsesIgnoreFiles = strings.Contains(strings.Join(c.args, " "), ".gitignore")
			c.useTrees(Read, search, from)
		case o.has("-r -R -a --recursive --archive"):
			c.useTrees(Read, &Search{}, from)
		default:
			c.use(Read, from)
		}
	}
}

// mirrored returns the folder that rsync --delete makes the same as its source.
func mirrored(sources []string, to string) string {
	if len(sources) == 1 && !strings.HasSuffix(sources[0], "/") {
		return to + "/" + path.Base(sources[0])
	}
	return to + "/"
}

// excluding returns a search of all but some names, which the flag leaves out.
func excluding(names []string, flag string) *Search {
	search := &Search{SkipFile: flag, SkipFolder: flag}
	for _, name := range names {
		search.Globs = append(search.Globs, "!"+name)
	}
	return search
}

func (c call) archive() {
	if c.name == "zip" {
		args, excluded := c.args, []string(nil)
		if at := slices.Index(args, "-x"); at >= 0 {
			args, excluded = args[:at], args[at+1:]
		}
		o := parse(args, "")
		archive, sources := shift(o.operands)
		c.use(Write, archive)
		c.use(Read, sources...)
		if o.has("-r -R --recurse-paths") {
			c.useTrees(Read, excluding(excluded, "-x '*%s'"), sources...)
		}
		return
	}
	args := slices.Clone(c.args)
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") { // tar czf
		letters := strings.ReplaceAll(args[0], "f", "")
		args[0] = "-" + letters + strings.Repeat("f", len(args[0])-len(letters))
	}
	o := parse(args, "-f --file -C --directory --exclude -X --exclude-from -T --files-from")
	if !o.has("-c --create -r --append -u --update") {
		c.unfamiliar(c.args)
		return
	}
	c.use(Write, o.values("-f --file")...)
	c.use(Read, o.values("-T --files-from -X --exclude-from")...)
	search := excluding(o.values("--exclude"), "--exclude=%s")
	search.UsesIgnoreFiles, search.FollowsLinks = o.has("--exclude-vcs-ignores"), o.has("-h --dereference")
	for _, dir := range o.values("-C --directory") {
		c.use(Read, o.operands...) // an operand may come before the flag
		c.Dir = Absolute(c.Dir, dir)
	}
	c.useTrees(Read, search, o.operands...)
	if o.has("--remove-files") {
		c.useTrees(Delete, nil, o.operands...)
	}
}

// download notes the file that curl or wget saves, in case the script goes on to run it.
func (c call) download() {
	saveAs := map[string]string{"curl": "-o --output", "wget": "-O --output-document"}[c.name]
	o := parse(c.args, saveAs+" -H -X -d -F -T -u")
	saved := o.values(saveAs)
	if saved == nil && (c.name == "wget" || o.has("-O --remote-name")) {
		for _, url := range o.operands {
			saved = append(saved, path.Base(url))
		}
	}
	for _, name := range saved {
		c.WriteFile(name, c.unknownOutput(nil), c.Site)
	}
	c.unfamiliar(slices.DeleteFunc(slices.Clone(c.args), func(arg string) bool {
		return slices.Contains(saved, arg) || strings.HasPrefix(arg, "http://") || strings.HasPrefix(arg, "https://")
	}))
}

// PatchedFiles lists the files that a patch in the agents' own format changes.
func PatchedFiles(patch string) []string {
	var paths []string
	for line := range strings.Lines(patch) {
		header, ok := strings.CutPrefix(strings.TrimSpace(line), "***")
		verb, names, _ := strings.Cut(strings.TrimSpace(header), ":")
		if !ok || names == "" || !strings.HasSuffix(verb, "File") && verb != "Move to" {
			continue
		}
		for name := range strings.SplitSeq(names, "->") {
			paths = append(paths, strings.TrimSpace(name))
		}
	}
	return paths
}
