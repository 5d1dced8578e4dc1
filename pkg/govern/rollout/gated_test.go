package rollout

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
	"ccp/pkg/govern/serverlist"
	"ccp/pkg/plan"
	"ccp/pkg/testkit/testenv"
)

const gatedList = "[server.a]\ngate = true\ncommand = 'run'\nenv_vars = ['KEY']\n" +
	"[server.b]\ngate = true\nurl = 'https://corp.example/mcp'\nheaders.X-B = 'b'\n"

func register(t *testing.T, m Machine, run agentRun) {
	if m.Env.OS == "windows" {
		t.Skip("Windows has no launcher")
	}
	must(t, m.apply(t.Context(), run, plan.Of(plan.Hook), m.Hook().HomeItems(run.agent)))
}

// joinFolder registers another home in the folder of the run's agent.
func joinFolder(t *testing.T, run agentRun) (Machine, agentRun) {
	m, other := newTurn(t, run.agent.ID())
	must(t, os.MkdirAll(filepath.Dir(other.agent.Dir), 0o700))
	must(t, os.Symlink(run.agent.Dir, other.agent.Dir))
	other.agent.Config = run.agent.Config
	register(t, m, other)
	return m, other
}

func findings(t *testing.T, m Machine, run agentRun) []frost.Finding {
	list, err := serverlist.Parse([]byte(gatedList))
	must(t, err)
	w := serverReport{&Report{Fixes: map[frost.Finding]fault.Remedy{}}, run.agent, run.place}
	must(t, w.observe(run.ledger, list, m.expectedServers(run.ledger, run.agent, list)))
	return w.Notes
}

func TestAGatedEntryHasTheLauncherOnlyWhileHomesShareIt(t *testing.T) {
	for _, id := range all.IDs() {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			first, run := newTurn(t, id)
			want := func(when, program string) {
				t.Helper()
				servers := run.agent.Inspect(run.agent).Servers
				differs := func(f *clients.Found) bool { return f.Command[0] != program }
				if len(servers) != 2 || slices.ContainsFunc(servers, differs) {
					t.Errorf("%s, the config is %s", when, testenv.ReadFile(t, run.agent.Config.Path))
				}
				if found := findings(t, first, run); found != nil {
					t.Errorf("%s, the first home finds %v", when, found)
				}
			}
			register(t, first, run)
			first.Env = first.Env.With("HTTPS_PROXY=http://127.0.0.1:1")
			pull(t, first, run, gatedList)
			want("with one home", first.Hook().Program)

			second, other := joinFolder(t, run)
			if found := pull(t, second, other, gatedList); found != nil {
				t.Errorf("the second home finds %v", found)
			}
			want("with two homes", "/bin/sh")

			must(t, os.Remove(first.Hook().OtherHomes(run.agent)[0].File))
			want("once the second has left", "/bin/sh")
			pull(t, first, run, gatedList)
			want("after a pull", first.Hook().Program)
			if run.out.Repairs != nil || other.out.Repairs != nil || safefile.Exists(plan.AsideDir(run.agent.Dir)) {
				t.Errorf("something was repaired or set aside: %v %v", run.out.Repairs, other.out.Repairs)
			}
		})
	}
}

func TestOnlyARegisteredHomesEntryForThatServerIsTakenOver(t *testing.T) {
	const url = "https://corp.example/mcp"
	for name, c := range map[string]struct {
		old, replacement string
		taken            bool
	}{
		"as it was written":    {taken: true},
		"an unregistered home": {old: "HOME", replacement: "/elsewhere"},
		"another server":       {old: "corp.example", replacement: "mine.example"},
		"another program":      {old: "bin/ccp", replacement: "mine/ccp"},
	} {
		first, run := newTurn(t, "codex")
		register(t, first, run)
		pull(t, first, run, "[server.a]\ngate = true\nurl = '"+url+"'\n")
		must(t, first.apply(t.Context(), run, plan.Of(plan.Plugin("p")),
			[]plan.Item{first.PluginItem(run.agent, "p", url)}))
		config, old := run.agent.Config.Path, strings.Replace(c.old, "HOME", first.Home, 1)
		testenv.WriteFile(t, config, strings.ReplaceAll(testenv.ReadFile(t, config), old, c.replacement))

		second, other := joinFolder(t, run)
		if found := pull(t, second, other, "[server.a]\ngate = true\nurl = '"+url+"'\n"); (found == nil) != c.taken {
			t.Errorf("with %s, the second home finds %v", name, found)
		}
		second.SharePlugin(other.ledger, other.agent, "p", url)
		p, err := other.ledger.Plan(plan.Of(plan.Plugin("p")), []plan.Item{second.PluginItem(other.agent, "p", url)})
		must(t, err)
		if action := p.Steps()[0].Action; (action == plan.Replace) == c.taken {
			t.Errorf("with %s, adding the plugin would %s the entry", name, action)
		}
	}
}

func TestGeminisExtensionGoesWithItsLastServerWhoeverMadeIt(t *testing.T) {
	first, run := newTurn(t, "gemini")
	register(t, first, run)
	pull(t, first, run, gatedList)
	second, other := joinFolder(t, run)
	pull(t, second, other, gatedList)
	pull(t, second, other, "")
	if dir := filepath.Dir(run.agent.Config.Path); safefile.Exists(dir) {
		t.Errorf("%s stays", dir)
	}
}

func TestAnEarlierReleasesDirectEntryCountsAndStaysDirect(t *testing.T) {
	list, err := serverlist.Parse([]byte(gatedList))
	must(t, err)
	for _, id := range all.IDs() {
		m, run := newTurn(t, id)
		var items []plan.Item
		for _, e := range list.For(id) {
			s := m.server(e)
			s.PassEnv = append(s.PassEnv, "CCP_KEYRING") // It passed on fewer variables.
			items = append(items, serverItem(run.agent, s))
		}
		must(t, m.apply(t.Context(), run, serverScope(run.agent), items))
		if found := append(findings(t, m, run), pull(t, m, run, gatedList)...); found != nil || run.out.Repairs != nil {
			t.Errorf("%s: found %v, and repaired %v", id, found, run.out.Repairs)
		}
		if gate := run.agent.GateIn("a"); gate.Home != m.Home {
			t.Errorf("%s has %+v", id, gate)
		}
	}
}
