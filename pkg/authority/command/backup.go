package command

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ccp/pkg/authority"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
)

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Write all of the authority's data to a new, private FILE; safe while it serves",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			service, err := a.open(cmd.Context())
			if err != nil {
				return err
			}
			defer service.Close()
			path := a.env.Abs(args[0])
			if err := writeBackup(cmd.Context(), service.Backup, path); err != nil {
				return err
			}
			a.ui.Result(struct {
				File string `json:"file"`
			}{path})
			a.ui.Printf("Wrote %s. It holds the receipt key, so keep it private. The signing key is not in it.\n", path)
			return nil
		},
	}
}

// writeBackup lets path appear only once it is whole and on disk.
func writeBackup(ctx context.Context, backUp authority.BackupFunc, path string) error {
	const fix = "name another file"
	if err := checkAbsent("backup", path, fix); err != nil {
		return err
	}
	batch, err := safefile.NewBatch(filepath.Dir(path))
	if err != nil {
		return fault.Usage.Wrap(err).Hint(fix)
	}
	defer batch.Discard()
	const name = "backup"
	err = batch.Add(name, safefile.Private, func(w io.Writer) error {
		out := bufio.NewWriter(w)
		return errors.Join(backUp(ctx, out, batch.Dir()), out.Flush())
	})
	if err := errors.Join(err, batch.Sync(), checkAbsent("backup", path, fix)); err != nil {
		return err
	}
	return safefile.Commit(filepath.Join(batch.Dir(), name), path)
}

type restoreResult struct {
	Dir      string     `json:"dir"`
	URL      string     `json:"url"`
	Made     frost.Time `json:"backup_time"`
	Replaced string     `json:"replaced_backup,omitempty"` // holds what was there before
	authority.Restored
}

func (a *app) restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "restore FILE",
		Short: "Verify a backup and put it in --dir or --database",
		Args:  cobra.ExactArgs(1),
		RunE:  func(cmd *cobra.Command, args []string) error { return a.restore(cmd.Context(), a.env.Abs(args[0])) },
	}
}

func (a *app) restore(ctx context.Context, path string) error {
	at, err := a.location()
	if err := errors.Join(a.checkLocal(), err); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return fault.Usage.Wrap(err).Hint("name a file that 'ccpd backup' wrote")
	}
	defer file.Close()
	scratch, err := os.MkdirTemp(a.env.Get("TMPDIR"), "ccpd-restore-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	backup, err := authority.OpenBackup(ctx, file, scratch)
	if err != nil {
		return fmt.Errorf("cannot restore %s: %w", path, err)
	}
	defer backup.Close()

	r := restoreResult{Dir: at.String(), URL: backup.URL, Made: frost.At(backup.Made)}
	consent := func() error {
		return a.ui.Confirm(ctx, "%s already holds this authority. Replace its data with the backup of %s?", at, r.Made)
	}
	r.Restored, err = backup.Restore(ctx, at, consent, func(existing authority.BackupFunc) error {
		beside := filepath.Dir(path)
		if !at.IsPostgres() {
			beside = at.Dir
		}
		r.Replaced = filepath.Join(beside, "before-restore-"+time.Now().UTC().Format("20060102-150405.000")+".backup")
		if err := writeBackup(ctx, existing, r.Replaced); err != nil {
			return fault.Failed.Errorf("nothing was replaced, because what is there could not be saved first: %w", err).
				Hint("restore to an empty --dir or --database")
		}
		return nil
	})
	if err != nil {
		return err
	}
	a.printRestored(r)
	return nil
}

func (a *app) printNames(heading string, names []string) {
	if len(names) == 0 {
		return
	}
	a.ui.Printf("%s\n", heading)
	for _, line := range wrap(strings.Join(names, ", "), ", ", 96) {
		a.ui.Printf("  %s\n", line)
	}
}

func (a *app) printRestored(r restoreResult) {
	a.ui.Result(r)
	a.ui.Printf("Restored %s to %s, as of %s. Open invites, approvals and read tokens are void.\n", r.URL, r.Dir,
		r.Made)
	var void []string
	for _, in := range r.VoidInvites {
		text := in.Name + " on " + in.Channel
		if in.Shared {
			text += " (shared by " + ui.Count(in.Uses-in.Used, "more machine") + ")"
		}
		void = append(void, text)
	}
	a.printNames("These invites were open:", void)
	a.printNames("These machines enrolled after the backup, and are now unknown:", r.LostMachines)
	steps := []string{
		"Publish on each channel, changed or not: that reaches hosts which have a later version.",
		"Invite again whoever had an open invite, or enrolled since the backup.",
	}
	if r.Replaced != "" {
		a.ui.Printf("Later rotations, revocations, moves and staff tokens are kept. What was there is in %s.\n",
			r.Replaced)
	} else {
		steps = slices.Concat([]string{
			"Repeat each 'ccpd revoke' and change of a staff token that came after the backup.",
			"If you have rotated since, run 'ccpd rotate'. Nothing else can be signed before that.",
		}, steps, []string{"Repeat each later 'ccpd move'. Once machines have synced, 'ccpd fleet' names those."})
	}
	a.ui.Printf("Next, in this order:\n")
	for i, step := range steps {
		a.ui.Printf("  %d. %s\n", i+1, step)
	}
	if r.KeyRetired {
		a.ui.Warnf("the backup's bundles are signed by a key that was rotated out since, so machines refuse them " +
			`with "untrusted key" until you publish on their channel`)
	}
}
