package demo

import (
	"bytes"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"ccp/pkg/base/ui"
	"ccp/pkg/testkit/testenv"
)

func TestStory(t *testing.T) {
	var out bytes.Buffer
	exit := Run(t.Context(), nil, &ui.Console{Out: &out, Err: &out})
	story := regexp.MustCompile(`(?s)# My laptop.*Bearer ccpv_\[redacted\].*is compliant` +
		`.*is drifted.*modified +hooks/guard.(sh|cmd).*repaired.*is compliant`)
	if exit != 0 || !story.Match(out.Bytes()) {
		t.Fatalf("exit %d:\n%s", exit, &out)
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
