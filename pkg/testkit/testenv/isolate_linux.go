package testenv

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// Isolate runs test in a new process that has the given host name, a loopback network of its
// own, and an empty folder at dir. So it may use fixed ports and paths, and the machine sees
// none of it. The process runs the calling test from its start, up to this call, with the flags given.
func Isolate(t *testing.T, hostname, dir string, test func(*testing.T), flags ...string) {
	t.Helper()
	if os.Getenv(isolatedVar) == t.Name() {
		err := errors.Join(unix.Mount("tmpfs", dir, "tmpfs", 0, "mode=0755"), unix.Sethostname([]byte(hostname)))
		if err = errors.Join(err, startLoopback()); err != nil {
			Need(t, "needs to set up a user namespace: %v", err)
		}
		test(t)
		return
	}
	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), os.Args[0], append([]string{"-test.v", "-test.run", only}, flags...)...)
	cmd.Env = append(os.Environ(), isolatedVar+"="+t.Name())
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   unix.CLONE_NEWUSER | unix.CLONE_NEWNET | unix.CLONE_NEWUTS,
		Unshareflags: unix.CLONE_NEWNS, // given here, Go also makes every mount private
		UidMappings:  []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings:  []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	switch {
	case cmd.Process == nil:
		Need(t, "needs user namespaces: %v", err)
	case err != nil || !bytes.Contains(out, []byte("=== RUN   "+t.Name()+"\n")):
		t.Fatalf("the isolated test failed or did not run: %v\n%s", err, out)
	case bytes.Contains(out, []byte("--- SKIP")):
		Need(t, "%s", out)
	}
	t.Logf("%s", out)
}

func startLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
