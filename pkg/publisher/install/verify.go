package install

import (
	"context"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/doctor"
	"ccp/pkg/home/installs"
	"ccp/pkg/mcp/mcpconn"
)

// verify runs doctor's checks on the new entries as they stand in the config.
func (in *Installer) verify(ctx context.Context, agent clients.Agent, out *Outcome, listed [][]string) error {
	written := doctor.Written{Records: []installs.Record{out.Grant}, Probes: listed, NoProbe: in.NoProbe}
	for _, s := range out.Grant.Servers {
		written.Names = append(written.Names, s.Name)
	}
	dialer := mcpconn.Dialer{Env: in.Env, Transport: in.Transport}
	out.Checks = append(out.Checks, doctor.Verify(ctx, dialer, agent, written)...)
	if r, failed := check.FirstFailure(out.Checks); failed {
		return fault.Drifted.Errorf("the config is written, but a check failed: %s", r.Detail).
			Hint("the config is kept and no new code is needed")
	}
	return nil
}
