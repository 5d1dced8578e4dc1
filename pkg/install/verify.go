package install

import (
	"context"
	"slices"
	"sync"
	"time"

	"ccp/clients"
	"ccp/pkg/check"
	"ccp/pkg/fault"
	"ccp/pkg/mcpconn"
)

const verifyTimeout = 15 * time.Second

// verify checks the entries as they stand in the config, first over ccp's own
// connection and then through the agent.
func (in *Installer) verify(ctx context.Context, agent clients.Agent, out *Outcome, listed [][]string) error {
	written, err := agent.ServersIn(agent.Config.Path)
	if err != nil {
		out.Checks = append(out.Checks, check.Config.Failure(err, "correct the file"))
	}
	runner := &clients.Runner{Agent: agent}
	results := make([][]check.Result, len(out.Grant.Servers))
	var names []string
	var wg sync.WaitGroup
	for i, want := range out.Grant.Servers {
		j := slices.IndexFunc(written, func(s clients.Server) bool { return s.Name == want.Name && s.URL == want.URL })
		if j < 0 {
			results[i] = []check.Result{check.Config.Is(check.Fail, "the entry is no longer in the config").About(want.Name).Do("%s", out.Grant.Renewal())}
			continue
		}
		names, runner.Secrets = append(names, want.Name), append(runner.Secrets, written[j].Token())
		wg.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, verifyTimeout)
			defer cancel()
			server := check.Server{Name: want.Name, Target: written[j].Target, Tools: want.Tools, FirstCall: want.FirstCall}
			results[i] = server.Run(ctx, mcpconn.Dialer{Env: in.Env, Transport: in.Transport})
		})
	}
	wg.Wait()
	out.Checks = append(out.Checks, slices.Concat(results...)...)
	if in.NoProbe {
		out.Checks = append(out.Checks, check.Client.Is(check.Skip, "%s's own check was skipped (--no-probe)", agent.Spec().Label))
	} else {
		out.Checks = slices.Concat(out.Checks, runner.RunListed(ctx, listed, names), agent.Probe(ctx, runner, names))
	}
	if r, failed := check.FirstFailure(out.Checks); failed {
		return fault.Drifted.Errorf("the config is written, but a check failed: %s", r.Detail).
			Hint("the config is kept and no new code is needed")
	}
	return nil
}
