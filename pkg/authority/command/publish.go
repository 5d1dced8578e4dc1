package command

import (
	"cmp"
	"context"
	"os/user"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ccp/pkg/authority"
	"ccp/pkg/authority/publish"
	"ccp/pkg/authority/store"
	"ccp/pkg/base/secret"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
)

type publishOptions struct {
	folder, channel, keyFile string
	expires                  duration
	dryRun                   bool
	note                     store.Note
}

type publishResult struct {
	Published bool         `json:"published"`
	Channel   string       `json:"channel"`
	Version   int64        `json:"version"`
	BundleID  frost.Digest `json:"bundle_id,omitzero"`
	Expires   frost.Time   `json:"expires,omitzero"`
	Files     int          `json:"files"`
	publish.Diff
	Skipped []string `json:"skipped,omitempty"`
	// NeedUpgrade counts the channel's machines whose ccp is too old for this version.
	NeedUpgrade int `json:"need_upgrade"`
	// Undoes is what a promotion takes back of the changes that its target has had since.
	Undoes []string `json:"undoes,omitempty"`
}

func (a *app) publishCommand() *cobra.Command {
	var o publishOptions
	cmd := &cobra.Command{
		Use:   "publish BUNDLE_DIR",
		Short: "Sign a folder of policies, hooks, skills and settings as a channel's next version",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.folder = a.env.Abs(args[0])
			return a.operate(cmd.Context(), func(op authority.Operator) error {
				return a.publish(cmd.Context(), op, o)
			})
		},
	}
	cmd.Flags().StringVar(&o.channel, "channel", frost.DefaultChannel, "the `CHANNEL` to publish on")
	o.register(cmd)
	return cmd
}

// register adds the flags of every command that signs a version.
func (o *publishOptions) register(cmd *cobra.Command) {
	keyFlag(cmd, &o.keyFile)
	cmd.Flags().Var(&o.expires, "expires", "have hosts refuse to install this version after so long (default: never)")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "only show what would change")
	cmd.Flags().StringVarP(&o.note.Message, "message", "m", "", "record `TEXT` as the reason, in 'ccpd versions'")
	cmd.Flags().StringVar(&o.note.Author, "author", "",
		"record `NAME` as who published (default: who started the CI job, or your user name)")
}

// author returns who is running this command, as far as the environment says.
func (a *app) author() string {
	for _, name := range []string{"GITHUB_ACTOR", "GITLAB_USER_LOGIN", "SUDO_USER", "USER", "USERNAME"} {
		if author := a.env.Get(name); author != "" {
			return author
		}
	}
	if account, err := user.Current(); err == nil {
		return account.Username
	}
	return ""
}

func (a *app) signing(ctx context.Context, op authority.Operator, o publishOptions) (publish.Options, error) {
	note := store.Note{Author: cmp.Or(o.note.Author, a.author())}
	note.Message = strings.TrimSpace(secret.Redact(o.note.Message))
	if err := authority.CheckNote(note); err != nil {
		return publish.Options{}, err
	}
	key, err := a.keyToSignWith(ctx, op, o.keyFile)
	if err != nil {
		return publish.Options{}, err
	}
	return publish.Options{
		Channel: o.channel, Lifetime: time.Duration(o.expires), Key: key, Now: time.Now(), Note: note,
	}, nil
}

func (a *app) publish(ctx context.Context, op authority.Operator, o publishOptions) error {
	options, err := a.signing(ctx, op, o)
	if err != nil {
		return err
	}
	folder, err := a.readFolder(ctx, o.folder)
	if err != nil {
		return err
	}
	defer folder.Close()
	if _, err := folder.Test(ctx, a.env); err != nil {
		a.ui.Notef("Nothing is published while a hook or a test fails.")
		return err
	}
	release, err := publish.Prepare(ctx, op, folder, options)
	if err != nil {
		return err
	}
	return a.release(ctx, op, release, o.dryRun, folder.Skipped)
}

// release shows what changes, lets a person at a terminal say no, and publishes.
func (a *app) release(
	ctx context.Context, op authority.Operator, release *publish.Release, dryRun bool, skipped []string,
) error {
	a.printDiff(release.Diff)

	b := release.Bundle
	r := publishResult{
		Channel: b.Channel(), Version: b.Version(), Expires: b.Manifest().Expires,
		Files: len(b.Artifacts()), Diff: release.Diff, Skipped: skipped,
	}
	tooOld, err := release.NeedUpgrade(ctx, op)
	if err != nil {
		return err
	}
	r.NeedUpgrade = len(tooOld)
	if r.NeedUpgrade > 0 {
		a.ui.Warnf("%s on channel %s will need an upgrade of ccp to use this version: %s",
			ui.Count(r.NeedUpgrade, "machine"), r.Channel, ui.Some(tooOld, maxRefusalsShown))
	}
	unmatched, err := release.UnmatchedApprovers(ctx, op)
	if err != nil {
		return err
	}
	for _, name := range unmatched {
		a.ui.Warnf("the approver %s matches no enrolled machine, so ccp cannot tell which agents are theirs; "+
			`list their machines, as in %[1]q = { key = "approver_...", machines = ["laptop-014"] }`, name)
	}
	versions, err := op.Versions(ctx)
	if err != nil {
		return err
	}
	a.warnOfNewChannel(ctx, op, versions.List, r.Channel)
	if r.Undoes, err = release.Undone(ctx, op, versions.List); err != nil {
		return err
	}
	question := "Publish version %d on channel %s?"
	if len(r.Undoes) > 0 {
		a.ui.Warnf("channel %s has changed apart from %s, and this UNDOES its changes to: %s",
			r.Channel, release.Source.Channel(), ui.Some(r.Undoes, maxRefusalsShown))
		a.ui.Notef("To keep them, publish a folder that has them on %s.", r.Channel)
		question = "Undo those changes, and publish version %d on channel %s?"
	}
	switch {
	case release.Unchanged:
		r.BundleID = b.ID()
		a.ui.Printf("Nothing changed: channel %s stays at version %d.\n", r.Channel, r.Version)
	case dryRun:
		a.ui.Printf("Would publish version %d on channel %s: %s.\n", r.Version, r.Channel, ui.Count(r.Files, "file"))
	default:
		if a.ui.Interactive() && !a.ui.JSON {
			if err := a.ui.Confirm(ctx, question, r.Version, r.Channel); err != nil {
				return err
			}
		}
		if err := release.Publish(ctx, op); err != nil {
			return err
		}
		r.Published, r.BundleID = true, b.ID()
		a.ui.Printf("Published version %d on channel %s: %s, bundle %s.\n", r.Version, r.Channel,
			ui.Count(r.Files, "file"), b.ID().Short())
	}
	if r.Expires != 0 {
		a.ui.Printf("It expires at %s.\n", r.Expires)
	}
	a.ui.Result(r)
	return nil
}
