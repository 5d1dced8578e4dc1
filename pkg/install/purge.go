package install

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"ccp/pkg/guard"
	"ccp/pkg/plan"
	"ccp/pkg/plugin"
	"ccp/pkg/signin"
)

// Purge drops the sign-ins, added servers, approvals and decision log, and the
// ledger once it is empty. The user's own key, policy and settings stay.
func (in *Installer) Purge(ctx context.Context) error {
	signIns, err := signin.Open(in.Env, in.Transport)
	if err != nil {
		return err
	}
	errs := []error{signIns.Purge(ctx)}
	log := guard.LogPath(in.Home)
	for _, path := range []string{plugin.Store{Home: in.Home}.Dir(), log, log + ".1", filepath.Join(in.Home, "approvals"), filepath.Join(in.Home, "gate")} {
		errs = append(errs, os.RemoveAll(path))
	}
	ledger, err := plan.Open(ctx, in.Home)
	if err == nil {
		defer ledger.Close()
		err = ledger.DropIfEmpty()
	}
	return errors.Join(append(errs, err)...)
}
