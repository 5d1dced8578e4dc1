package testenv

import (
	"bufio"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Postgres starts a private PostgreSQL server that ends with the test, and
// returns the URL of an empty database on it, as its superuser. The server
// listens only on a socket in a folder of its own.
func Postgres(t testing.TB) string {
	t.Helper()
	initdb, postgres := Tool(t, "initdb"), Tool(t, "postgres")
	// The path of t.TempDir can be too long for a socket.
	dir, err := os.MkdirTemp("", "ccp-pg") //nolint:usetesting // see above
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	command := func(argv ...string) *exec.Cmd {
		if os.Geteuid() == 0 {
			// PostgreSQL refuses root. A user namespace gives it another id even
			// where root is itself only mapped and so cannot switch users.
			argv = append([]string{"unshare", "--map-user=1000", "--map-group=1000"}, argv...)
		}
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Dir, cmd.Env = dir, []string{"LC_ALL=C", "TZ=UTC"}
		return cmd
	}
	data := filepath.Join(dir, "data")
	if out, err := command(initdb, "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	server := command(postgres, "-D", data, "-k", dir, "-h", "", "-F")
	log, err := server.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Process.Signal(os.Interrupt) // a fast shutdown, which ends open sessions
		_ = server.Wait()
	})
	var said strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(log, &said)); lines.Scan(); {
		if strings.Contains(lines.Text(), "ready to accept connections") {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return "postgres://postgres@/postgres?port=5432&sslmode=disable&host=" + url.QueryEscape(dir)
		}
	}
	t.Fatalf("postgres did not start:\n%s", &said)
	return ""
}
