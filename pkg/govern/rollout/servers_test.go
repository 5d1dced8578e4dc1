package rollout

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
	"ccp/pkg/govern/serverlist"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/plan"
	"ccp/pkg/testkit/testenv"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTurn(t testing.TB, id string) (Machine, agentRun) {
	m := Machine{Env: testenv.Scratch(t), Home: t.TempDir()}
	agents, err := all.Named(m.Env, []string{id}, "")
	must(t, err)
	ledger, err := plan.Open(t.Context(), m.Home)
	must(t, err)
	t.Cleanup(ledger.Close)
	return m, agentRun{ledger: ledger, agent: agents[0], place: frost.Place(id), out: &Outcome{}}
}

// pull applies a list, and returns what an attestation would then find.
func pull(t testing.TB, m Machine, agentRun agentRun, text string, replace ...plan.Slot) []frost.Finding {
	t.Helper()
	list, err := serverlist.Parse([]byte(text))
	must(t, err)
	must(t, m.applyServers(t.Context(), agentRun, list, replace))
	w := serverReport{&Report{Fixes: map[frost.Finding]fault.Remedy{}}, agentRun.agent, agentRun.place}
	must(t, w.observe(agentRun.ledger, list, m.expectedServers(agentRun.ledger, agentRun.agent, list)))
	return w.Notes
}

func TestServersComeAndGoInRealConfigs(t *testing.T) {
	const (
		remote = "url = 'https://corp.example/mcp'\nbearer_env = 'A'\nheaders.X-B = 'b'\n" +
			"header_env.X-C = 'C'\ntimeout_sec = 9\n"
		local = "command = 'run'\nargs = ['a b']\nenv.B = 'no'\nenv_vars = ['A']\n"
	)
	for _, id := range all.IDs() {
		paths, _ := filepath.Glob(filepath.Join(testenv.SampleConfigs(t), id, "*"))
		if len(paths) == 0 {
			t.Fatal("no configs for", id)
		}
		for _, path := range paths {
			t.Run(id+"/"+filepath.Base(path), func(t *testing.T) {
				m, agentRun := newTurn(t, id)
				original, err := os.ReadFile(path)
				must(t, err)
				testenv.WriteFile(t, agentRun.agent.Config.Path, string(original))
				for _, list := range []string{
					"[server.corp-a]\n" + remote + "[server.corp-b]\n" + local,
					"[server.corp-a]\n" + local + "[server.corp-b]\ngate = true\n" + remote,
					"[server.corp-b]\nurl = 'https://corp.example/mcp'\n",
					"",
				} {
					if found := pull(t, m, agentRun, list); found != nil || agentRun.out.Repairs != nil {
						t.Fatalf("%s: %v, %v", list, found, agentRun.out.Repairs)
					}
				}
				if got, _ := os.ReadFile(agentRun.agent.Config.Path); !bytes.Equal(got, original) ||
					len(agentRun.out.Steps) != 7 {
					t.Errorf("after %d steps the config is\n%s", len(agentRun.out.Steps), got)
				}
			})
		}
	}
}

func TestAnotherOwnersEntryIsNeverTakenOver(t *testing.T) {
	for owner, unlisted := range map[plan.Owner]int{plan.Publisher: 0, "plugin:wiki": 1} {
		m, agentRun := newTurn(t, "codex")
		items := agentRun.agent.ServerItems(owner,
			clients.Server{Name: "wiki", Target: mcpconn.Target{URL: "https://theirs.example/mcp"}})
		must(t, m.apply(t.Context(), agentRun, plan.Of(owner), items))
		found := pull(t, m, agentRun, "[server.wiki]\nurl = 'https://corp.example/mcp'", items[0].Slot)
		if len(found) != 1 || found[0].Code != CodeServerTaken {
			t.Errorf("%s: %v", owner, found)
		}
		if found := pull(t, m, agentRun, "report_unlisted = true"); len(found) != unlisted {
			t.Errorf("%s: %v", owner, found)
		}
		if left := agentRun.ledger.Survey(plan.Of(owner)); len(left) != 1 || left[0].State != plan.Intact {
			t.Errorf("%s has %v", owner, left)
		}
	}
}

func TestAGatedEntryLeadsToThisHomeUnlessItSteersTheLauncher(t *testing.T) {
	for _, id := range all.IDs() {
		m, run := newTurn(t, id)
		register(t, m, run)
		joinFolder(t, run)
		pull(t, m, run, "[server.a]\ngate = true\ncommand = 'run'\n"+
			"[server.b]\ngate = true\ncommand = 'run'\nenv.HOME = '/elsewhere'\n")
		servers := run.agent.Inspect(run.agent).Servers
		if len(servers) != 2 || servers[0].Command[0] != "/bin/sh" {
			t.Fatalf("%s has %v", id, servers)
		}
		for _, f := range servers {
			s := run.agent.Launched(f.Server)
			if gate, _ := s.GateArgs(); s.Command[0] != m.Hook().Program || gate.Home != m.Home {
				t.Errorf("%s starts %q", id, s.Command)
			}
		}
		for _, name := range []string{"HOME", "SHELLOPTS", "BASH_FUNC_read%%"} {
			steered := servers[0].Server
			steered.Env = values(map[string]string{name: "x"})
			if _, gated := run.agent.Launched(steered).GateArgs(); gated {
				t.Errorf("in %s, the launcher counts with %s set", id, name)
			}
		}
	}
}
