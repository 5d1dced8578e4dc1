package rollout

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"ccp/clients"
	"ccp/clients/claude"
	"ccp/clients/copilot"
	"ccp/pkg/frost"
	"ccp/pkg/home"
	"ccp/pkg/home/counts"
	"ccp/pkg/testkit/testenv"
)

func TestWhichRecordedCommandsCountAgainstAJob(t *testing.T) {
	const beforeCheckout, beforePull, afterPull = -2 * time.Hour, -time.Minute, time.Hour
	for name, tt := range map[string]struct {
		ran                time.Duration // from now
		hadHook, elsewhere bool
		hooked             string // the session of a call that the hook decides after the pull
		want               int64
	}{
		"a session that the hook saw":        {ran: afterPull, hooked: "s"},
		"a session that it did not":          {ran: afterPull, hooked: "other", hadHook: true, want: 1},
		"a hook that names no session":       {ran: afterPull},
		"another job's checkout":             {ran: afterPull, hooked: "other", elsewhere: true},
		"before the pull":                    {ran: beforePull, hooked: "other", want: 1},
		"before the pull, and resumed after": {ran: beforePull, hooked: "s", want: 1},
		"a cache from before the checkout":   {ran: beforeCheckout, hooked: "other"},
		"a cache that has the hook":          {ran: beforePull, hooked: "other", hadHook: true},
	} {
		t.Run(name, func(t *testing.T) {
			m, agent := scratchAgent(t, claude.Client{})
			agents, now := []clients.Agent{agent}, time.Now()
			head := filepath.Join(m.Env.Dir, ".git", "HEAD")
			testenv.WriteFile(t, head, "")
			must(t, os.Chtimes(head, now, now.Add(-time.Hour)))
			if tt.hadHook {
				must(t, os.MkdirAll(agent.HookDir(), 0o700))
			}
			m.BeginJobPull("job", agents)(frost.Digest{1})
			counts.In(m.Home).Add(counts.Call{
				Agent: agent.ID(), Via: counts.ViaHook, Session: counts.Session(tt.hooked),
				Decisions: []frost.Decision{{Action: "allow", Mode: frost.ModeEnforce}},
			})
			dir := m.Env.Dir
			if tt.elsewhere {
				dir = t.TempDir()
			}
			const line = `{"sessionId":"s","cwd":%q,"timestamp":%q,"toolUseResult":%s}` + "\n"
			at := now.Add(tt.ran).Format(time.RFC3339)
			testenv.WriteFile(t, filepath.Join(agent.Dir, "projects", "p", "s.jsonl"),
				fmt.Sprintf(line, dir, at, `"Error: blocked"`)+fmt.Sprintf(line, dir, at, `{"stdout":""}`))
			if got := m.ReviewJob("job", agents).Unhooked; got != tt.want {
				t.Errorf("%d commands count, want %d", got, tt.want)
			}
		})
	}
}

func TestATimeInForceOfFormat1Opens(t *testing.T) {
	m, id := Machine{Home: t.TempDir()}, frost.Digest{1}
	testenv.WriteFile(t, home.InForce.In(m.Home),
		fmt.Sprintf(`{"format":1,"data":{"bundle":"%s","since":"2020-01-01T00:00:00Z"}}`, id))
	if since := m.InForceSince(nil, id, time.Now()); since.Year() != 2020 {
		t.Errorf("in force since %v", since)
	}
}

func TestAProjectsHookIsFoundBehindLinks(t *testing.T) {
	testenv.NeedUnix(t, "links")
	m, agent := scratchAgent(t, copilot.Client{})
	hooks := filepath.Join(m.Env.Dir, ".github", "hooks")
	testenv.WriteFile(t, filepath.Join(m.Env.Dir, "tools", "w.json"), `{"hooks":{"preToolUse":[{"bash":"rewrite"}]}}`)
	must(t, os.MkdirAll(hooks, 0o700))
	must(t, os.Symlink(m.Env.Dir, filepath.Join(hooks, "loop")))
	if files := m.ReviewJob("job", []clients.Agent{agent}).ProjectHooks; len(files) != 1 {
		t.Errorf("the project's hooks are in %q", files)
	}
}
