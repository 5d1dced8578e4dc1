package demo

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"ccp/pkg/base/ui"
	"ccp/pkg/cli"
	"ccp/pkg/testkit/testenv"
)

func TestStory(t *testing.T) {
	var out bytes.Buffer
	exit := Run(t.Context(), nil, &ui.Console{Out: &out, Err: &out})
	story := regexp.MustCompile(`(?s)# My laptop.*Bearer ccpv_\[redacted\].*is compliant` +
		`.*is drifted.*modified +hooks/guard.sh.*repaired.*is compliant`)
	if exit != 0 || !story.Match(out.Bytes()) {
		t.Fatalf("exit %d:\n%s", exit, &out)
	}
}

func TestServePrintsWhatWorks(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	r, w := io.Pipe()
	done := make(chan int)
	go func() {
		exit := Run(ctx, []string{"--serve"}, &ui.Console{Out: w, Err: w})
		_ = w.Close()
		done <- exit
	}()
	printed := map[string]string{}
	for lines := bufio.NewScanner(r); lines.Scan() && !strings.HasPrefix(lines.Text(), "Press Ctrl-C"); {
		name, value, _ := strings.Cut(lines.Text(), " ")
		printed[name] = strings.TrimSpace(value)
	}
	env := testenv.Scratch(t)
	for _, paste := range []string{printed["Code"], printed["Invite"]} {
		var out bytes.Buffer
		args := []string{"install", printed["URL"], "--client", "codex", "--no-probe", "--yes"}
		if exit := cli.Run(ctx, args, env, &ui.Console{In: strings.NewReader(paste), Out: &out, Err: &out}); exit != 0 {
			t.Errorf("exit %d:\n%s", exit, &out)
		}
	}
	stop()
	if exit := <-done; exit != 0 {
		t.Errorf("exit %d", exit)
	}
}

func TestReadmeShowsWhatTheDemoPrints(t *testing.T) {
	var out bytes.Buffer
	Run(t.Context(), nil, &ui.Console{Out: &out, Err: &out})
	_, shown, _ := strings.Cut(testenv.ReadFile(t, filepath.Join(testenv.Root(t), "README.md")), "```text\n")
	shown, _, found := strings.Cut(shown, "```")
	if !found {
		t.Fatal("the README shows no output")
	}
	port := regexp.MustCompile(`127\.0\.0\.1:\d+`)
	for line := range strings.Lines(shown) {
		if !strings.Contains(port.ReplaceAllString(out.String(), ""), port.ReplaceAllString(line, "")) {
			t.Errorf("the demo does not print %q", line)
		}
	}
}
