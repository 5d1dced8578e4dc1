package publisher

import (
	"testing"
	"time"

	"ccp/clients/all"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/secret"
	"ccp/pkg/base/ui"
	"ccp/pkg/publisher/contract"
	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

func TestALateReplySpendsTheCode(t *testing.T) {
	p := standin.StartPublisherFor(t)
	env := testenv.Scratch(t)
	in := &Installer{
		Env: env, Home: t.TempDir(), User: &ui.Console{Err: t.Output()}, NoProbe: true, claimTimeout: time.Second,
	}
	guide, _ := contract.ParseGuide(p.URL)
	agents, _ := all.Named(env, []string{"codex"}, "")
	code := secret.New(p.NewCode())
	for _, faults := range []standin.Faults{{Claim: standin.ClaimLate}, {}} {
		p.SetFaults(faults)
		_, err := in.Install(t.Context(), guide, agents[0], code)
		if fault.CodeOf(err) != fault.Spent || len(p.Claims()) != 1 {
			t.Fatalf("exit %d after %d claims: %v", fault.CodeOf(err), len(p.Claims()), err)
		}
	}
	if agents[0].Detected() {
		t.Error("the rehearsal left files")
	}
}
