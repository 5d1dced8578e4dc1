package testenv

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Postgres starts a private PostgreSQL server that never syncs and ends with
// the test, and returns the URL of an empty database on it, as its superuser.
func Postgres(t testing.TB) string {
	t.Helper()
	Tool(t, "initdb")
	url, stop, err := StartPostgres(filepath.Dir(Tool(t, "postgres")), "-F")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	return url
}

// StartPostgres runs the server whose programs are in bin, with flags, until
// stop. It listens only on a socket in a temporary folder of its own.
func StartPostgres(bin string, flags ...string) (source string, stop func(), err error) {
	dir, err := os.MkdirTemp("", "ccp-pg") // a test's own folder can be too long a path for a socket
	if err != nil {
		return "", nil, err
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(dir)
		}
	}()
	command := func(program string, args ...string) *exec.Cmd {
		argv := append([]string{filepath.Join(bin, program), "-D", "data"}, args...)
		if os.Geteuid() == 0 {
			// PostgreSQL refuses root. A user namespace gives it another id even
			// where root is itself only mapped and so cannot switch users.
			argv = append([]string{"unshare", "--map-user=1000", "--map-group=1000"}, argv...)
		}
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Dir, cmd.Env = dir, []string{"LC_ALL=C", "TZ=UTC"}
		return cmd
	}
	initdb := command("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		return "", nil, fmt.Errorf("initdb: %w\n%s", err, out)
	}
	server := command("postgres", append([]string{"-k", dir, "-h", ""}, flags...)...)
	log, err := server.StderrPipe()
	if err != nil {
		return "", nil, err
	}
	if err := server.Start(); err != nil {
		return "", nil, err
	}
	stop = func() {
		_ = server.Process.Signal(os.Interrupt) // a fast shutdown, which ends open sessions
		_ = server.Wait()
		_ = os.RemoveAll(dir)
	}
	var said strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(log, &said)); lines.Scan(); {
		if strings.Contains(lines.Text(), "ready to accept connections") {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return "postgres://postgres@/postgres?port=5432&sslmode=disable&host=" + url.QueryEscape(dir), stop, nil
		}
	}
	stop()
	return "", nil, fmt.Errorf("postgres did not start:\n%s", &said)
}

// PgBouncer starts a pooler in transaction mode, with two sessions, in front of a
// database from [Postgres]. It returns the URL that leads through it.
func PgBouncer(t testing.TB, database string) string {
	t.Helper()
	argv := []string{Tool(t, "pgbouncer"), "pgbouncer.ini"}
	if os.Geteuid() == 0 { // as for PostgreSQL
		argv = append([]string{"unshare", "--map-user=1000", "--map-group=1000"}, argv...)
	}
	u, err := url.Parse(database)
	if err != nil {
		t.Fatal(err)
	}
	dir := u.Query().Get("host")
	WriteFile(t, filepath.Join(dir, "pgbouncer.ini"), "[databases]\npostgres = user=postgres host="+dir+
		"\n[pgbouncer]\nlisten_port = 6432\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 2\n"+
		"server_round_robin = 1\nunix_socket_dir = "+dir+"\n")
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, []string{"LC_ALL=C"}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	WaitFor(t, "PgBouncer to listen", func() bool {
		conn, err := net.Dial("unix", filepath.Join(dir, ".s.PGSQL.6432"))
		return err == nil && conn.Close() == nil
	})
	return strings.Replace(database, "port=5432", "port=6432", 1)
}
