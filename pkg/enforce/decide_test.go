package enforce_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/enforce"
	"ccp/pkg/policy"
	"ccp/pkg/testkit/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T, text string) (*enforce.Guard, host.Env, string) {
	env := testenv.Scratch(t)
	home, err := env.CCPHome()
	must(t, err)
	testenv.WriteFile(t, enforce.LocalPath(home), text)
	g, err := enforce.Load(t.Context(), env, nil)
	must(t, err)
	return g, env, home
}

func TestLinksAndWildcardsLeadNowhereNew(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it makes symbolic links")
	}
	g, env, _ := load(t, `rule = [{path = ["~/.ssh/**", "~/absent/**", ".env"], action = "deny"}]`)
	for _, name := range []string{"dotfiles/ssh/id", "dotfiles/ssh/sub/a", "work/.env", "work/a"} {
		testenv.WriteFile(t, env.Abs(name), "")
	}
	for link, target := range map[string]string{
		".ssh": "dotfiles/ssh", "work/sub": "../.ssh/sub", "work/new": "../.ssh/new", "work/loop": "loop",
	} {
		must(t, os.Symlink(target, env.Abs(link)))
	}
	for command, want := range map[string]policy.Action{
		"cat ../dotfiles/ssh/id": policy.Deny, "cat sub/../id": policy.Deny, ": >new": policy.Deny,
		"cat .e*": policy.Deny, "cat ~/.s?h/id": policy.Deny, "rg key ~/dotfiles": policy.Deny,
		"cat a* loop '.e*'": policy.Allow, "ls ~/dotfiles": policy.Allow,
	} {
		call := policy.Call{Kind: policy.Shell, Command: command, Dir: env.Abs("work")}
		if got := g.Decide(t.Context(), call, enforce.Caller{}); got.Action != want {
			t.Errorf("%s: got %v, want %v", command, got.Action, want)
		}
	}
	for dir, want := range map[string]policy.Action{
		env.Dir: policy.Deny, env.Abs("work/sub/a"): policy.Deny, env.Abs("work"): policy.Allow,
	} {
		call := policy.Call{Kind: policy.Read, Paths: []string{dir}}
		if got := g.Decide(t.Context(), call, enforce.Caller{}); got.Action != want {
			t.Errorf("searching %s: got %v, want %v", dir, got.Action, want)
		}
	}
}

func TestRefreshFollowsEditsAndFailsClosed(t *testing.T) {
	g, _, home := load(t, "")
	for _, step := range []struct{ text, want string }{
		{`rule = [{tool = "a", action = "deny", reason = "No"}]`, "No. Rule:"},
		{"[[rul]]", "policy.toml:1"}, {"# nothing", ""},
	} {
		testenv.WriteFile(t, enforce.LocalPath(home), step.text)
		_ = g.Refresh(t.Context())
		v := g.Decide(t.Context(), policy.Call{Kind: policy.MCP, Server: "s", Tool: "a"}, enforce.Caller{})
		if (v.Action == policy.Allow) != (step.want == "") || !strings.Contains(v.Message, step.want) {
			t.Errorf("%s: got %+v", step.text, v)
		}
	}
}

func TestTheLogIsPrivateAndBounded(t *testing.T) {
	g, _, home := load(t, `rule = [{tool = "*", action = "deny"}]`)
	for range 8000 {
		g.Decide(t.Context(), policy.Call{
			Kind: policy.Shell, Tool: strings.Repeat("x", 300), Command: "hunter2", Input: []byte(`"hunter2"`),
		}, enforce.Caller{})
	}
	logs, _ := filepath.Glob(enforce.LogPath(home) + "*")
	for _, path := range logs {
		data, err := os.ReadFile(path)
		must(t, err)
		private, _ := safefile.IsPrivate(path)
		if !private || len(data) > 1<<20+1000 || strings.Contains(string(data), "hunter2") {
			t.Errorf("%s: private %v, %d bytes, starting %.400s", path, private, len(data), data)
		}
	}
	if got := enforce.LastDenials(home, 3); len(logs) != 2 || len(got) != 3 {
		t.Errorf("logs %q, denials %v", logs, got)
	}
}
