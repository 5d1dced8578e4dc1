//go:build unix

package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/creack/pty"

	"ccp/pkg/base/ui"
	"ccp/pkg/testkit/testenv"
)

// onTerminal starts a command on a terminal, and returns its screen.
func (w *installed) onTerminal(args ...string) io.Reader {
	screen, tty, err := pty.Open()
	if err != nil {
		testenv.Need(w, "needs a terminal: %v", err)
	}
	w.Cleanup(func() { _ = screen.Close() })
	w.must(pty.Setsize(screen, &pty.Winsize{Rows: 50, Cols: 200}))
	go func() {
		Run(w.Context(), args, w.env, &ui.Console{In: tty, Out: tty, Err: tty})
		_ = tty.Close()
	}()
	return screen
}

// readUntil reads a screen until it has shown some text, or to its end.
func readUntil(screen io.Reader, text string) (shown string) {
	for chunk := make([]byte, 4096); text == "" || !strings.Contains(shown, text); {
		n, err := screen.Read(chunk)
		if shown += string(chunk[:n]); err != nil {
			break
		}
	}
	return shown
}

func TestATerminalIsRemindedOfExpiry(t *testing.T) {
	w := newInstalled(t, "codex")
	for days, want := range map[int]int{15: 0, 13: 1, -1: 1} {
		expiring(time.Duration(days) * 24 * time.Hour)(w)
		if shown := readUntil(w.onTerminal("policy", "check"), ""); strings.Count(shown,
			"reminder: the tokens for codex expire") != want {
			t.Errorf("%d days before expiry:\n%s", days, shown)
		}
		if out := ccp(t, w.env, nil, 0, "", "status"); strings.Contains(out, "reminder") {
			t.Errorf("a pipe is reminded:\n%s", out)
		}
	}
}

// silent adds servers to Codex that answer nothing until release, and counts their callers.
func (w *installed) silent(n int) (waiting *atomic.Int32, release func()) {
	waiting, released := &atomic.Int32{}, make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		waiting.Add(1)
		<-released
	}))
	w.Cleanup(server.Close)
	for i := range n {
		edit("", fmt.Sprintf("\n[mcp_servers.silent%d]\nurl = %q\n", i, server.URL))(w)
	}
	return waiting, func() { close(released) }
}

func TestTheChecklistFillsInWhileAServerIsSilent(t *testing.T) {
	w := newInstalled(t, "codex")
	w.env = w.env.With("NO_COLOR=", "TERM=xterm")
	_, release := w.silent(1)
	screen := w.onTerminal("doctor", "--no-probe", "--timeout", "1m")
	if early := readUntil(screen, "get_site_requirements works"); !strings.Contains(early, "✓") ||
		strings.Contains(early, "silent0") {
		t.Errorf("while it waits:\n%s", early)
	}
	release()
	if late := readUntil(screen, ""); !strings.Contains(late, "✗") || !strings.Contains(late, "root cause") {
		t.Errorf("at the end:\n%s", late)
	}
	w.env = w.env.With("NO_COLOR=1")
	if plain := readUntil(w.onTerminal("doctor", "--no-probe"), ""); strings.Contains(plain, "\x1b") ||
		!strings.Contains(plain, "fail") {
		t.Errorf("under NO_COLOR:\n%q", plain)
	}
}

// If the servers took turns under one deadline, the later ones would never be called.
// If each had a deadline of its own in turn, this would take 40 of them.
func TestSilentServersShareOneDeadline(t *testing.T) {
	t.Parallel()
	w := newInstalled(t, "codex")
	const servers, deadline = 40, 2 * time.Second
	waiting, release := w.silent(servers)
	defer release()
	start := time.Now()
	out := ccp(t, w.env, nil, 3, "", "doctor", "--no-probe", "--timeout", deadline.String())
	if took := time.Since(start); waiting.Load() < servers || strings.Count(out, "fail network") != servers ||
		took > servers*deadline/4 {
		t.Errorf("%d were called, in %s:\n%s", waiting.Load(), took, out)
	}
}
