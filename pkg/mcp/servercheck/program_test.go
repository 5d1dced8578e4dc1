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
