package servercheck

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ccp/pkg/testkit/testenv"
)

func TestAMissingScriptIsNamedWithoutItsPath(t *testing.T) {
	testenv.NeedUnix(t, "a program that is only marked executable")
	env := testenv.Scratch(t)
	in := func(name string) string { return filepath.Join(env.Dir, name) }
	for _, name := range []string{"node", "server", "index.js"} {
		if err := os.WriteFile(in(name), nil, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for _, tt := range []struct {
		program, argument string
		fails             bool
	}{
		{"node", "gone.js", true}, {"node", "index.js", false}, {"node", "index", false}, {"server", "new.db", false},
	} {
		r, failed := Program(env, []string{in(tt.program), in(tt.argument)}, "config")
		if failed != tt.fails || strings.Contains(r.Detail, tt.argument) {
			t.Errorf("%s %s: %+v", tt.program, tt.argument, r)
		}
	}
}

func TestAMissingProgramsPathKeepsItsSpacesButNoArgument(t *testing.T) {
	env := testenv.Scratch(t)
	tools := filepath.Join(env.Dir, "My Tools")
	if err := os.Mkdir(tools, 0o700); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"server":                filepath.Join(tools, "server") + ", does not exist",
		"server --key hunter2":  filepath.Join(tools, "server") + " …, does not exist",
		"server hunter2/secret": filepath.Join(tools, "server") + " …, does not exist",
		"key=hunter2/server":    tools + " …, does not exist",
	} {
		r, _ := Program(env, []string{filepath.Join(tools, name)}, "config")
		if !strings.Contains(r.Detail, want) || strings.Contains(r.Detail, "hunter2") {
			t.Errorf("%s: %s", name, r.Detail)
		}
	}
}
