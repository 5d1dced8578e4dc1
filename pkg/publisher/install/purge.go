package install

import (
	"context"
	"errors"
	"os"

	"ccp/pkg/enforce"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/home"
	"ccp/pkg/home/plugins"
	"ccp/pkg/mcp/signin"
	"ccp/pkg/plan"
)

// Purge follows an uninstall. It drops the sign-ins, added servers, approvals,
// deployments in progress, decision log, roster and the schedule's variables, and
// the ledger once it is empty. The user's own key, policy and settings stay, and
// so do the marks of spent codes.
func (in *Installer) Purge(ctx context.Context, schedule Schedule) error {
	signIns, err := signin.Open(in.Env, in.Transport)
	if err != nil {
		return err
	}
	errs := []error{signIns.Purge(ctx), schedule.ForgetVariables(), rollout.Machine{Env: in.Env, Home: in.Home}.Forget()}
	log := enforce.LogPath(in.Home)
	for _, path := range []string{plugins.Store{Home: in.Home}.Dir(), log, log + ".1", home.Approvals.In(in.Home), home.GateLocks.In(in.Home), home.Sites.In(in.Home)} {
		errs = append(errs, os.RemoveAll(path))
	}
	ledger, err := plan.Open(ctx, in.Home)
	if err == nil {
		defer ledger.Close()
		err = ledger.DropIfEmpty()
	}
	return errors.Join(append(errs, err)...)
}
