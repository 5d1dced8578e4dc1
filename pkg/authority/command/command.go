// Package command is ccpd's command line. Each command parses, calls and prints.
package command

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"ccp/pkg/authority"
	"ccp/pkg/authority/store"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/ui"
)

const dirVar = "CCPD_DIR"

// app is what every command runs in.
type app struct {
	env          host.Env
	ui           *ui.Console
	dirFlag      string
	databaseFlag string
	remote       remoteFlags
}

// Run runs ccpd with args and returns its exit code. "serve" runs until ctx ends.
func Run(ctx context.Context, args []string, env host.Env, console *ui.Console) int {
	a := &app{env: env, ui: console}
	return ui.Execute(ctx, a.root(), console, args)
}

// Command returns the command tree, for generating the reference from.
func Command() *cobra.Command { return (&app{}).root() }

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:     "ccpd",
		Short:   "Publish signed hooks, policies and skills, and grade the machines that run them",
		Version: host.Version,
	}
	root.PersistentFlags().StringVar(&a.dirFlag, "dir", "",
		"keep the authority's data in `DIR` (default $"+dirVar+", or ccpd in your config folder)")
	root.PersistentFlags().
		StringVar(&a.databaseFlag, "database", "", "keep it in the PostgreSQL database at `URL` instead (default $"+
			host.DatabaseURLVar+", which keeps a password out of the process list)")
	a.remote.register(root)
	root.AddCommand(a.revokeCommand(), a.promoteCommand(), a.republishCommand(), a.versionsCommand(), a.rotateCommand(),
		a.backupCommand(), a.restoreCommand(), a.supportTokenCommand())
	root.AddCommand(a.initCommand(), a.serveCommand(), a.publishCommand(), a.inviteCommand(), a.fleetCommand(),
		a.operatorTokenCommand())
	root.AddCommand(a.newCommand(), a.checkCommand(), a.findingsCommand())
	root.AddCommand(a.invitesCommand(), a.moveCommand())
	root.AddCommand(a.diffCommand(), a.approvalsCommand())
	root.AddCommand(a.decisionsCommand())
	explainFullDisk(root)
	return root
}

// explainFullDisk gives cmd, and the commands below it, a next step for when a write finds no space.
func explainFullDisk(cmd *cobra.Command) {
	for _, below := range cmd.Commands() {
		explainFullDisk(below)
	}
	run := cmd.RunE
	if run == nil {
		return
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		if !store.MayBeFull(err) {
			return err
		}
		return fault.CodeOf(err).Wrap(err).Hint("the disk seems to be full: free some space, then run this again; " +
			"do not delete the database's own files, such as ccpd.db-wal")
	}
}

func (a *app) dir() (string, error) {
	if dir := cmp.Or(a.dirFlag, a.env.Get(dirVar)); dir != "" {
		return a.env.Abs(dir), nil
	}
	config, err := a.env.ConfigDir()
	if err != nil {
		return "", fault.Usage.Wrap(err).Hint("name the data folder with --dir")
	}
	return filepath.Join(config, "ccpd"), nil
}

func (a *app) open(ctx context.Context) (*authority.Service, error) {
	at, err := a.location()
	if err := cmp.Or(a.checkLocal(), err); err != nil {
		return nil, err
	}
	return authority.Open(ctx, at)
}

const day = 24 * time.Hour

// A duration is a [ui.Duration] of at least a second.
type duration time.Duration

func (*duration) Type() string { return "duration" }

func (d *duration) String() string { return ui.Duration(*d).String() }

func (d *duration) Set(text string) error {
	var value ui.Duration
	if err := value.Set(text); err != nil || time.Duration(value) < time.Second {
		return ui.ErrDuration
	}
	*d = duration(value)
	return nil
}
