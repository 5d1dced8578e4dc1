package cli

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/spf13/cobra"

	"ccp/pkg/base/fault"
	"ccp/pkg/enforce/approval"
	"ccp/pkg/frost"
	"ccp/pkg/govern"
	"ccp/pkg/policy/approverkey"
)

// relay returns the way to approvers on other machines. It touches nothing.
func (a *app) relay() approval.Relay { return govern.NewRelay(a.env, a.transport) }

type approvalOptions struct{ key, server string }

func (a *app) approvalCommand() *cobra.Command {
	var o approvalOptions
	initialise := &cobra.Command{
		Use:   "init",
		Short: "Make an approver's key, and print the public key for a policy",
		Long: `Make an approver's key, and print the public key for a policy's [approvers].
The passphrase comes from a hidden prompt, or from standard input when that is
not a terminal. A key that exists is kept, and its public key is printed.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.initApprover(cmd.Context(), o) },
	}
	list := &cobra.Command{
		Use:   "list",
		Short: "Show the calls that wait for an approval",
		Long: `Show the calls that wait for an approval. Those from other machines are
encrypted, so reading them takes your key's passphrase.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.listApprovals(cmd.Context(), o) },
	}
	grant := &cobra.Command{
		Use:   "grant ID",
		Short: "Show one call, and approve it with your passphrase",
		Long: `Show one call, and approve it with your passphrase. The approval lets that exact
call through once. --yes approves nothing.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.grantApproval(cmd.Context(), o, args[0]) },
	}
	for _, cmd := range []*cobra.Command{list, grant} {
		cmd.Flags().StringVar(&o.server, "server", "", "the `URL` of the ccpd that relays requests (default: the one this machine is enrolled with)")
	}
	cmd := &cobra.Command{Use: "approval", Short: "Review and approve calls that the policy holds back"}
	cmd.PersistentFlags().StringVar(&o.key, "key", "", "the approver's key `FILE` (default: approver.key in CCP_HOME)")
	cmd.AddCommand(initialise, list, grant)
	return cmd
}

func (a *app) approverKey(o approvalOptions) (*approval.KeyFile, error) {
	path, err := approval.KeyPath(a.env, o.key)
	if err != nil {
		return nil, err
	}
	return approval.ReadKey(path)
}

func (a *app) initApprover(ctx context.Context, o approvalOptions) error {
	file, err := a.approverKey(o)
	created := errors.Is(err, fs.ErrNotExist)
	if created {
		file, err = a.newApproverKey(ctx, o)
	}
	if err != nil {
		return err
	}
	a.ui.Result(struct {
		PublicKey string `json:"public_key"`
		File      string `json:"file"`
		Created   bool   `json:"created"`
	}{file.Public.String(), file.Path, created})
	if created {
		a.ui.Notef("Your key is in %s. Add this public key to a group under [approvers] in the policy:", file.Path)
	} else {
		a.ui.Notef("%s exists, and is unchanged. Its public key:", file.Path)
	}
	a.ui.Printf("%s\n", file.Public)
	return nil
}

func (a *app) newApproverKey(ctx context.Context, o approvalOptions) (*approval.KeyFile, error) {
	path, err := approval.KeyPath(a.env, o.key)
	if err != nil {
		return nil, err
	}
	passphrase, err := a.ui.Secret(ctx, "New passphrase")
	if err != nil {
		return nil, err
	}
	if a.ui.Interactive() && !passphrase.IsZero() {
		if again, err := a.ui.Secret(ctx, "The same again"); err != nil {
			return nil, err
		} else if again.Reveal() != passphrase.Reveal() {
			return nil, fault.Usage.Errorf("the two passphrases differ").Hint("no key was made; run this again")
		}
	}
	return approval.CreateKey(ctx, path, passphrase)
}

func (a *app) listApprovals(ctx context.Context, o approvalOptions) error {
	store, err := approval.Open(a.env, nil)
	if err != nil {
		return err
	}
	requests, err := store.List(ctx)
	if err != nil {
		return err
	}
	relayed, err := a.relayedApprovals(ctx, o)
	const local = "only this machine's requests are shown"
	switch asked := o.server != ""; {
	case errors.Is(err, approval.ErrNoServer):
		a.ui.Notef("This machine has no server, so %s; --server names one.", local)
		err = nil
	case !asked && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, approval.ErrNoPassphrase) || fault.CodeOf(err) == fault.Unreachable):
		a.ui.Warnf("%s: %v", local, err)
		err = nil
	}
	for _, r := range relayed {
		if !slices.ContainsFunc(requests, func(own *approval.Request) bool { return own.ID() == r.ID() }) {
			requests = append(requests, r)
		}
	}
	a.ui.Result(struct {
		Requests []*approval.Request `json:"requests"`
	}{append([]*approval.Request{}, requests...)})
	for _, r := range requests {
		for _, line := range append(r.Lines(), "") {
			a.ui.Printf("%s\n", line)
		}
	}
	if len(requests) > 0 {
		a.ui.Printf("Approve one with 'ccp approval grant ID'.\n")
	} else if err == nil {
		a.ui.Printf("No request is open.\n")
	}
	return err
}

func (a *app) relayedApprovals(ctx context.Context, o approvalOptions) ([]*approval.Request, error) {
	inbox, err := govern.OpenInbox(a.env, a.transport, o.server)
	if err != nil {
		return nil, err
	}
	file, err := a.approverKey(o)
	if err != nil {
		return nil, err
	}
	_, requests, err := a.readInbox(ctx, inbox, file)
	return requests, err
}

func (a *app) unlock(ctx context.Context, file *approval.KeyFile, prompt string) (*approverkey.Private, error) {
	passphrase, err := a.ui.Secret(ctx, prompt)
	if err != nil {
		return nil, err
	}
	return file.Unlock(passphrase)
}

func (a *app) readInbox(ctx context.Context, inbox approval.Inbox, file *approval.KeyFile) (*approverkey.Private, []*approval.Request, error) {
	k, err := a.unlock(ctx, file, "Passphrase, to read the requests at "+inbox.Server())
	if err != nil {
		return nil, nil, err
	}
	requests, skipped, err := approval.Fetch(ctx, inbox, k)
	for _, why := range skipped {
		a.ui.Warnf("%v", why)
	}
	return k, requests, err
}

// findApproval looks on this machine and then at the server, which takes
// unlocking the key.
func (a *app) findApproval(ctx context.Context, o approvalOptions, store *approval.Store, file *approval.KeyFile, id string) (*approval.Request, *approverkey.Private, error) {
	requests, err := store.List(ctx)
	if r := approval.Find(requests, id); r != nil || err != nil {
		return r, nil, err
	}
	inbox, err := govern.OpenInbox(a.env, a.transport, o.server)
	if errors.Is(err, approval.ErrNoServer) {
		return nil, nil, fault.Usage.Wrap(approval.NotOpen(id)).Hint("for a request from another machine, name its ccpd with --server")
	} else if err != nil {
		return nil, nil, err
	}
	k, requests, err := a.readInbox(ctx, inbox, file)
	if r := approval.Find(requests, id); r != nil || err != nil {
		return r, k, err
	}
	return nil, nil, fault.Usage.Wrap(approval.NotOpen(id)).Hint("%s shows a request only to the keys that the policy names", inbox.Server())
}

func (a *app) grantApproval(ctx context.Context, o approvalOptions, id string) error {
	if err := approval.CheckID(id); err != nil {
		return err
	}
	store, err := approval.Open(a.env, nil)
	if err != nil {
		return err
	}
	file, err := a.approverKey(o)
	if err != nil {
		return err
	}
	r, k, err := a.findApproval(ctx, o, store, file, id)
	if err != nil {
		return err
	}
	// A person must see the call beside the prompt, wherever stdout goes.
	for _, line := range r.Lines() {
		if a.ui.Interactive() {
			a.ui.Notef("%s", line)
		} else {
			a.ui.Printf("%s\n", line)
		}
	}
	if err := r.CheckApprover(file.Public); err != nil {
		return err
	}
	// A passphrase that was typed to read a request has not approved it.
	if k == nil || a.ui.Interactive() {
		if k, err = a.unlock(ctx, file, "Passphrase, to approve this call"); err != nil {
			return err
		}
	}
	expires, err := store.Grant(ctx, r, k)
	if err != nil {
		return err
	}
	a.ui.Result(struct {
		Granted *approval.Request `json:"granted"`
		Expires frost.Time        `json:"expires"`
	}{r, expires})
	a.ui.Printf("Granted %s until %s. Once every group has granted it, the same call goes through, once.\n", id, expires)
	return nil
}
