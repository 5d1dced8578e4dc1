package program

import (
	"path"
	"slices"
	"strings"
)

// A remote is a container or another machine.
type remote struct {
	mounts    [][2]string // a folder there, and the one here that it is
	isMachine bool
}

// local returns the use that a remote one amounts to. A path that is not mounted from here is
// put below remoteRoot, where only a pattern for any folder matches it.
func (r *remote) local(u Use) Use {
	if r == nil {
		return u
	}
	name := path.Clean(u.Path)
	for _, mount := range r.mounts {
		if rest, ok := strings.CutPrefix(name+"/", mount[0]+"/"); ok {
			u.Path = mount[1] + "/" + rest
			return u
		}
	}
	kept := Read
	if r.isMachine && u.Deep && !strings.HasPrefix(name, "/tmp/") && !strings.HasPrefix(name, remoteRoot) {
		kept |= Delete
	}
	return Use{Path: remoteRoot + name, Access: u.Access & kept, Assumed: u.Assumed}
}

func (c call) ssh() string {
	const valued = "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w"
	o := parseLeading(c.args, valued)
	c.use(Read, o.values("-F")...)
	_, rest := shift(o.operands)
	script := strings.Join(parseLeading(rest, valued).operands, " ")
	if script == "" {
		script = c.Input
	}
	c.Site = Site{Dir: remoteRoot, Input: c.Input, remote: &remote{isMachine: true}}
	c.maybeScript(script)
	return c.unknownOutput(nil)
}

// container traces docker, kubectl and their like.
func (c call) container() string {
	const valued = "-v --volume --mount -w --workdir -e --env --env-file -u --user --name --network --net " +
		"-p --publish --entrypoint --platform -l --label -h --hostname -m --memory --cpus --gpus --add-host " +
		"--cap-add --cap-drop --device --restart --pull --security-opt --tmpfs --ulimit --shm-size " +
		"--volumes-from --pid --ipc --link"
	at := slices.IndexFunc(c.args, func(arg string) bool { return in("run exec create", arg) })
	dashes := slices.Index(c.args, "--")
	isCluster := in("kubectl oc", c.name)
	if at < 0 || isCluster && dashes < 0 {
		c.unfamiliar(c.args)
		return c.unknownOutput(nil)
	}
	o := parseLeading(c.args[at+1:], valued)
	_, command := shift(o.operands)
	if command = append(o.values("--entrypoint"), command...); isCluster {
		command = c.args[dashes+1:]
	}
	inside := Site{Dir: remoteRoot, Input: c.Input, remote: &remote{}}
	for _, f := range o.flags {
		from, to := mount(f)
		switch {
		case strings.ContainsAny(from, "/.~"):
			c.Use(Use{Path: from, Access: Read | Write, Deep: true, Assumed: true}, c.Site)
			inside.remote.mounts = append(inside.remote.mounts, [2]string{path.Clean(to), Absolute(c.Dir, from)})
		case in("-w --workdir", f.name):
			inside.Dir = f.value
		case f.name == "--env-file" && hasWord(command, "env printenv sh bash"):
			c.use(Read, f.value)
		}
	}
	c.Run(command, inside)
	return c.unknownOutput(nil)
}

// mount returns the two sides of a flag that mounts a folder in a container.
func mount(f flag) (from, to string) {
	if in("-v --volume", f.name) {
		from, to, _ = strings.Cut(strings.TrimPrefix(f.value, "="), ":")
		if below, rest, ok := strings.Cut(to, ":/"); ok && len(from) == 1 { // C:\work:/app
			from, to = from+":"+strings.ReplaceAll(below, `\`, "/"), "/"+rest
		}
		to, _, _ = strings.Cut(to, ":")
	} else if f.name == "--mount" {
		for field := range strings.SplitSeq(f.value, ",") {
			key, value, _ := strings.Cut(field, "=")
			if in("source src", key) {
				from = value
			} else if in("target destination dst", key) {
				to = value
			}
		}
	}
	return from, to
}
