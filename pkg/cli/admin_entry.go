package cli

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
)

type adminEntryOptions struct {
	hook   clients.Hook
	system string
}

func adminEntryCommand(a *app) *cobra.Command {
	var o adminEntryOptions
	cmd := &cobra.Command{
		Use:   "admin-entry CLIENT",
		Short: "Print the file that registers the hook for every user, for device management",
		Long: `Print the file that registers the hook for every user of a machine. Its place in the
agent's admin directory goes to standard error. Where it is, ccp adds no entry of its own.`,
		Args:      cobra.ExactArgs(1),
		ValidArgs: all.IDs(),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := noEmptyFlags(cmd, "system"); err != nil {
				return err
			}
			return o.run(a, args[0])
		},
	}
	cmd.Flags().StringVar(&o.hook.Program, "program", "",
		"the `PATH` of ccp on the managed machines (default: this one's)")
	cmd.Flags().StringVar(&o.system, "system", "",
		"the managed machines' `SYSTEM`: linux, darwin or windows (default: this one's)")
	requireEnrolmentFlag(cmd, &o.hook.RequireEnrolment)
	return cmd
}

// target returns the environment of the managed machines, and the hook there.
func (o adminEntryOptions) target(here host.Env) (env host.Env, hook clients.Hook, err error) {
	hook = o.hook
	if o.system == "" || o.system == here.OS {
		if hook.Program == "" {
			hook.Program, err = os.Executable()
		}
		hook.Program = here.Abs(hook.Program)
		return here, hook, err
	}
	if !slices.Contains([]string{"linux", "darwin", "windows"}, o.system) {
		return env, hook, fault.Usage.Errorf("--system: there is no system %.40q", o.system).
			Hint("use linux, darwin (for macOS) or windows")
	}
	absolute, example := `^/`, "/usr/local/bin/ccp"
	if o.system == "windows" {
		absolute, example = `^([A-Za-z]:[\\/]|\\\\)`, `'C:\Program Files\ccp\ccp.exe'`
	}
	if !regexp.MustCompile(absolute).MatchString(hook.Program) {
		return env, hook, fault.Usage.Errorf("--system %s needs the full path of ccp on those machines", o.system).
			Hint("give it as in --program %s", example)
	}
	// None of this machine's variables holds there. The entry does not depend on the user's home.
	vars := []string{"HOME=.", "USERPROFILE=.", `ProgramData=C:\ProgramData`}
	return host.Env{OS: o.system, Dir: here.Dir, Vars: vars}, hook, nil
}

func (o adminEntryOptions) run(a *app, id string) error {
	env, hook, err := o.target(a.env)
	if err != nil {
		return err
	}
	agents, err := all.Named(env, []string{id}, "")
	if err != nil {
		return err
	}
	item, ok := agents[0].AdminEntry(agents[0], hook)
	if !ok {
		return fault.Usage.Errorf("%s has no admin directory", agents[0].Spec().Label).
			Hint("have each enrolled user run 'ccp pull --client %s'", id)
	}
	text, err := item.Document()
	if err != nil {
		return err
	}
	separator := "/"
	if env.OS == "windows" {
		separator = `\`
	}
	path := strings.ReplaceAll(item.File.Path, string(os.PathSeparator), separator)
	a.ui.Result(struct {
		Path    string `json:"path"`
		Content string `json:"content"`
	}{path, text})
	a.ui.Notef("Deploy this as %s, or merge it into that file:", path)
	a.ui.PrintLines(text)
	return nil
}
