package cli

import (
	"github.com/spf13/cobra"

	"ccp/pkg/base/fault"
	"ccp/pkg/govern"
)

// A transportOption is the --transport of a command that talks to ccpd.
type transportOption string

func (t *transportOption) addFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar((*string)(t), "transport", "",
		"reach the server over `rest|mcp` (default: CCP_TRANSPORT, or else rest)")
}

// open opens this machine's governance state.
func (t transportOption) open(a *app) (*govern.Host, error) {
	h, err := govern.Open(a.env, a.transport)
	if err != nil {
		return nil, err
	}
	return h, h.UseTransport(string(t))
}

// noEmptyFlags keeps an unset variable in a script from switching a check off.
func noEmptyFlags(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if f := cmd.Flag(name); f.Changed && f.Value.String() == "" {
			return fault.Usage.Errorf("--%s is empty", name).Hint("give it a value, or leave it out")
		}
	}
	return nil
}
