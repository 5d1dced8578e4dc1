package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/govern/rollout"
)

// clientFlag adds the repeatable --client.
func clientFlag(cmd *cobra.Command, ids *[]string, usage string) {
	cmd.Flags().StringSliceVar(ids, "client", nil, usage+": `ID` is "+strings.Join(all.IDs(), ", "))
	_ = cmd.RegisterFlagCompletionFunc("client", cobra.FixedCompletions(all.IDs(), cobra.ShellCompDirectiveNoFileComp))
}

// agents locates the named agents or, with none named, those on this machine.
func (a *app) agents(ids []string, profile string) ([]clients.Agent, error) {
	if len(ids) == 0 {
		return all.Detected(a.env, profile), nil
	}
	return all.Named(a.env, ids, profile)
}

func (a *app) machine() (rollout.Machine, error) {
	home, err := a.env.CCPHome()
	return rollout.Machine{Env: a.env, Home: home}, err
}
