package rollout

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"ccp/clients"
	"ccp/pkg/base/host"
	"ccp/pkg/frost"
	"ccp/pkg/plan"
	"ccp/pkg/testkit/testenv"
)

func TestAnAnswerIsKeptForADayAtMost(t *testing.T) {
	for _, tt := range []struct {
		reason frost.Reason
		age    time.Duration
		want   bool
	}{
		{"", 23 * time.Hour, true},
		{"", 25 * time.Hour, false},
		{"", -time.Hour, false}, // the clock was set back
		{frost.NoAnswer, time.Minute, true},
		{frost.NoAnswer, time.Hour, false},
	} {
		kept := answer{Inputs: frost.Digest{1}, Time: time.Now().Add(-tt.age), Reason: tt.reason}
		if got := kept.holds(frost.Digest{1}, 0); got != tt.want {
			t.Errorf("with reason %q, after %s: holds = %t", tt.reason, tt.age, got)
		}
	}
}

// A silentAgent never answers, and has little time to.
type silentAgent struct{ clients.Client }

func (silentAgent) Spec() *clients.Spec {
	return &clients.Spec{ID: "silent", RunTimeout: time.Millisecond}
}

func (silentAgent) Locate(env host.Env, _ string) (clients.Home, error) {
	return clients.Home{Dir: env.Dir}, nil
}

func (silentAgent) Inspect(clients.Agent) clients.Survey { return clients.Survey{} }

func (silentAgent) Sources(clients.Agent, []string) clients.Sources { return clients.Sources{} }

func (silentAgent) SelfReport(ctx context.Context, _ *clients.Runner, _ clients.Question) (clients.SelfReport, error) {
	<-ctx.Done()
	return clients.SelfReport{}, ctx.Err()
}

func TestAnAgentThatHangsIsGivenUpOn(t *testing.T) {
	env := testenv.Scratch(t)
	program := filepath.Join(env.Dir, "silent")
	if runtime.GOOS == "windows" {
		program += ".exe"
	}
	must(t, os.WriteFile(program, nil, 0o755))
	m := Machine{Env: env.With("PATH=" + env.Dir), Home: env.Dir}
	agent, err := clients.Find(silentAgent{}, m.Env, "")
	must(t, err)
	ledger, err := plan.Read(m.Home)
	must(t, err)
	if _, said := m.ask(t.Context(), ledger, agent, AskIfChanged); said.Reason != frost.NoAnswer ||
		said.Said != "it ran out of time" {
		t.Errorf("got %+v", said)
	}
}
