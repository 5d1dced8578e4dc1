//go:build unix

package demo

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"ccp/pkg/base/host"
	"ccp/pkg/base/ui"
	"ccp/pkg/cli"
)

// TestMain lets the test binary be the ./ccp that the demo says to build.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "ccp" {
		os.Exit(cli.Run(context.Background(), os.Args[1:], host.Current(), ui.Stdio()))
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestServePrintsWhatWorks(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	r, w := io.Pipe()
	in, keyboard := io.Pipe()
	defer func() { _ = keyboard.Close() }()
	done := make(chan int, 1)
	go func() {
		done <- Run(ctx, []string{"--serve"}, &ui.Console{In: in, Out: w, Err: w})
		_ = w.Close()
	}()
	printed, lines := map[string][]string{}, bufio.NewScanner(r)
	readTo := func(last string) {
		for lines.Scan() {
			line := strings.TrimSpace(lines.Text())
			name, value, _ := strings.Cut(line, " ")
			printed[name] = append(printed[name], strings.TrimSpace(value))
			if strings.HasPrefix(line, last) {
				return
			}
		}
		t.Fatalf("the demo never prints %q", last)
	}
	readTo("Press Ctrl-C")
	dir := t.TempDir()
	self, err := os.Executable()
	must(t, err)
	must(t, os.Symlink(self, filepath.Join(dir, "ccp")))
	try := func(command, paste string) { follow(t, dir, "try() "+printed["try()"][0]+"\ntry "+command, paste) }
	commands := printed["try"]
	for i, paste := range []string{printed["Code"][0], printed["Code"][1], "", printed["Invite"][0], ""} {
		try(commands[i], paste)
	}

	_, _ = fmt.Fprintln(keyboard)
	readTo("Upload")
	try(commands[1], printed["Code"][2])
	try(strings.Replace(commands[2], printed["Upload"][0], printed["Upload"][1]+" --replace", 1), "")
	stop()
	if exit := <-done; exit != 0 {
		t.Errorf("exit %d", exit)
	}
}

// follow runs a script at a terminal, does what it asks, and wants it to succeed.
func follow(t *testing.T, dir, script, paste string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 40*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin"}
	terminal, err := pty.Start(cmd)
	must(t, err)
	defer func() { _ = terminal.Close() }()
	cue := regexp.MustCompile(`(?i)((?:code|invite)[^\n]*: )$|(\[y/n\] ?)$|(http\S+)#(\S+)\s|type '(.*)': `)
	var screen, unread string
	for buffer := make([]byte, 4096); ; {
		n, err := terminal.Read(buffer)
		if err != nil {
			break
		}
		screen, unread = screen+string(buffer[:n]), unread+string(buffer[:n])
		found := cue.FindStringSubmatch(unread)
		switch {
		case found == nil:
			continue
		case found[1] != "":
			_, _ = fmt.Fprintln(terminal, paste)
		case found[2] != "":
			_, _ = fmt.Fprintln(terminal, "y")
		case found[3] != "": // This is what the page's button does.
			form, _ := url.ParseQuery(found[4])
			resp, err := http.PostForm(found[3], form)
			must(t, err)
			must(t, resp.Body.Close())
		default:
			_, _ = fmt.Fprintln(terminal, found[5])
		}
		unread = ""
	}
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, screen)
	}
}
