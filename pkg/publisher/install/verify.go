package install

import (
	"context"
	"time"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/doctor"
	"ccp/pkg/home/installs"
	"ccp/pkg/mcp/mcpconn"
)

const verifyTimeout = 15 * time.Second

// verify runs doctor's checks on the new entries as they stand in the config.
func (in *Installer) verify(ctx context.Context, agent clients.Agent, out *Outcome, listed [][]string) error {
	checker := doctor.Checker{
		Dialer: mcpconn.Dialer{Env: in.Env, Transport: in.Transport}, Grants: []installs.Record{out.Grant},
		Deadline: time.Now().Add(verifyTimeout), Probe: !in.NoProbe, Listed: listed,
	}
	for _, s := range out.Grant.Servers {
		checker.Fresh = append(checker.Fresh, s.Name)
	}
	out.Checks = append(out.Checks, checker.Agent(ctx, agent)...)
	if r, failed := check.FirstFailure(out.Checks); failed {
		return fault.Drifted.Errorf("the config is written, but a check failed: %s", r.Detail).
			Hint("the config is kept and no new code is needed")
	}
	return nil
}
