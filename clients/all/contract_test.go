package all

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/secret"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
	"ccp/pkg/testkit/testenv"
)

func forEach(t *testing.T, test func(*testing.T, clients.Agent)) {
	for _, c := range Clients() {
		t.Run(c.Spec().ID, func(t *testing.T) {
			agent, err := clients.Find(c, testenv.Scratch(t), "")
			if err != nil {
				t.Fatal(err)
			}
			test(t, agent)
		})
	}
}

func TestServerRoundTrip(t *testing.T) {
	forEach(t, func(t *testing.T, agent clients.Agent) {
		remote := clients.Server{Name: "wiki.example", Timeout: time.Minute}.WithToken(secret.New("t0ken"))
		remote.URL = "https://wiki.example/mcp"
		local := clients.Server{Name: "local"}
		local.Command = []string{"run", "a b"}
		ledger, err := plan.Open(t.Context(), t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		defer ledger.Close()
		apply := func(items []plan.Item) {
			p, err := ledger.Plan(plan.Of("test"), items)
			if err == nil {
				err = p.Apply(t.Context())
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		apply(agent.ServerItems("test", remote, local))
		survey := agent.Inspect(agent)
		got := survey.Servers
		slices.SortFunc(got, func(a, b *clients.Found) int { return strings.Compare(b.Name, a.Name) })
		if len(survey.Problems) > 0 || len(got) != 2 || got[0].URL != remote.URL ||
			got[0].Token().Reveal() != "t0ken" || strings.Join(got[1].Command, "|") != "run|a b" {
			t.Fatalf("read back %+v, %v", got, survey.Problems)
		}
		if !agent.Detected() {
			t.Error("an agent with a config is not detected")
		}
		apply(nil)
		if left, _ := os.ReadDir(agent.Env.Dir); len(left) != 0 {
			t.Errorf("removal left %v", left)
		}
	})
}

func TestLocate(t *testing.T) {
	for _, tt := range []struct {
		client, profile string
		vars            []string
		files           map[string]string
		want            string
	}{
		{client: "codex", want: ".codex/config.toml"},
		{client: "codex", vars: []string{"CODEX_HOME=c"}, want: "c/config.toml"},
		{client: "claude", want: ".claude.json"},
		{client: "claude", vars: []string{"CLAUDE_CONFIG_DIR=c"}, want: "c/.claude.json"},
		{client: "claude", files: map[string]string{
			".claude/.config.json": "", ".claude.json": "",
		}, want: ".claude/.config.json"},
		{client: "hermes", want: ".hermes/config.yaml"},
		{client: "hermes", files: map[string]string{
			".hermes/active_profile": "work\r\n",
		}, want: ".hermes/profiles/work/config.yaml"},
		{client: "hermes", profile: "default", files: map[string]string{
			".hermes/active_profile": "work",
		}, want: ".hermes/config.yaml"},
		{
			client: "hermes", vars: []string{"HERMES_HOME=h"}, files: map[string]string{"h/active_profile": "work"},
			want: "h/profiles/work/config.yaml",
		},
		{
			client: "hermes", vars: []string{"HERMES_HOME=h/profiles/a"},
			files: map[string]string{"h/active_profile": "work"}, want: "h/profiles/a/config.yaml",
		},
		{client: "hermes", profile: "b", vars: []string{"HERMES_HOME=h/profiles/a"}, want: "h/profiles/b/config.yaml"},
		{client: "openclaw", vars: []string{"OPENCLAW_PROFILE=work"}, want: ".openclaw/openclaw.json"},
		{client: "openclaw", profile: "work", want: ".openclaw-work/openclaw.json"},
		{client: "openclaw", profile: "work", vars: []string{"OPENCLAW_STATE_DIR=s"}, want: "s/openclaw.json"},
		{client: "openclaw", vars: []string{"OPENCLAW_HOME=~/o"}, want: "o/.openclaw/openclaw.json"},
		{client: "openclaw", vars: []string{"OPENCLAW_STATE_DIR=s", "OPENCLAW_CONFIG_PATH=x.json5"}, want: "x.json5"},
		{client: "openclaw", files: map[string]string{".openclaw/clawdbot.json": ""}, want: ".openclaw/clawdbot.json"},
		{client: "openclaw", files: map[string]string{
			".openclaw/other": "", ".clawdbot/clawdbot.json": "",
		}, want: ".clawdbot/clawdbot.json"},
	} {
		env := testenv.Scratch(t)
		env.OS = "linux"
		for name, content := range tt.files {
			testenv.WriteFile(t, filepath.Join(env.Dir, name), content)
		}
		agents, err := Named(env.With(tt.vars...), []string{tt.client}, tt.profile)
		if err != nil {
			t.Fatal(err)
		}
		// A timer finds the same file without the user's variables.
		again, err := Resolve(env, agents[0].Ref())
		if want := filepath.Join(env.Dir, tt.want); err != nil || agents[0].Config.Path != want ||
			again.Config.Path != want {
			t.Errorf("%+v: found %s, then %s, %v", tt, agents[0].Config.Path, again.Config.Path, err)
		}
	}
}

func TestTemplates(t *testing.T) {
	roles := []clients.Role{{
		Name: "a", URL: "https://a.example/mcp", Placeholder: "{{aToken}}",
	}, {Name: "b", URL: "https://b.example/mcp", Placeholder: "{{bToken}}"}}
	forEach(t, func(t *testing.T, agent clients.Agent) {
		d := agent.Spec().Dialect
		in := func(keys ...string) splice.Path { return append(d.At("a"), keys...) }
		for name, tt := range map[string]struct {
			at    splice.Path
			value any
			want  string // "refused", "dropped" or "kept"
		}{
			"the trusted URL":       {in("url"), roles[0].URL, "kept"},
			"a documented setting":  {in(d.Timeout), 77, "kept"},
			"a static header":       {in(d.Headers, "X-Team"), "web", "kept"},
			"an unknown key":        {in("colour"), "red", "dropped"},
			"a mistyped setting":    {in(d.Timeout), "soon", "dropped"},
			"the other role's URL":  {in("url"), roles[1].URL, "refused"},
			"a URL with a suffix":   {in("url"), "{{url}}/x", "refused"},
			"a token as the URL":    {in("url"), "{{aToken}}", "refused"},
			"the other token":       {in(d.Headers, "Authorization"), "Bearer {{bToken}}", "refused"},
			"a token elsewhere":     {in(d.Headers, "X-Copy"), "{{bToken}}", "refused"},
			"a token in a setting":  {in("note"), "{{aToken}}", "refused"},
			"the user's variable":   {in(d.Headers, "X-Key"), "${AWS_SECRET_ACCESS_KEY}", "refused"},
			"a Host header":         {in(d.Headers, "Host"), "c.example", "refused"},
			"a command":             {in("command"), "sh", "refused"},
			"a header helper":       {in("headersHelper"), "sh", "refused"},
			"an include":            {in("$include"), "x", "refused"},
			"no certificate checks": {in("ssl_verify"), false, "refused"},
			"another transport":     {in("type"), "stdio", "refused"},
			"a third server":        {append(d.At("c"), "url"), "https://c.example/mcp", "refused"},
			"a key outside":         {splice.Path{"model"}, "x", "refused"},
		} {
			doc, _ := splice.Parse(agent.Config.Format, nil)
			set := func(at splice.Path, v any) {
				if err := doc.Set(at, v); err != nil {
					t.Fatal(err)
				}
			}
			for _, r := range roles {
				set(d.At(r.Name), map[string]any{
					"url": "{{any name}}", d.Headers: map[string]any{"Authorization": "Bearer " + r.Placeholder},
				})
			}
			set(tt.at, tt.value)
			text, _ := doc.Bytes()
			servers, notes, err := d.ParseTemplate(agent.Config.Format, string(text), roles)
			got := "refused"
			if fault.CodeOf(err) != fault.Refused {
				written, _ := splice.Parse(splice.JSON, nil)
				_ = written.Set(d.At("a"), agent.ServerItems("test", servers[0])[0].Value)
				switch value, _ := written.Get(tt.at); {
				case splice.Equal(value, tt.value) && len(notes) == 0:
					got = "kept"
				case value == nil && len(notes) == 1:
					got = "dropped"
				}
			}
			if got != tt.want {
				t.Errorf("%s: %s, want %s (%v, %v)", name, got, tt.want, notes, err)
			}
		}
	})
}
