package command

import (
	"context"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"ccp/pkg/authority"
	"ccp/pkg/base/fault"
)

// fleetSettings are serve's flags about what hosts have attested.
type fleetSettings struct{ silentAfter, retention duration }

func (s *fleetSettings) addFlags(cmd *cobra.Command) {
	s.silentAfter = duration(authority.DefaultSilentAfter)
	cmd.Flags().Var(&s.silentAfter, "silent-after", "show a machine as silent once its last receipt is this old")
	cmd.Flags().Var(&s.retention, "retention",
		"delete attestations older than this, such as 400d, but never a machine's latest (default: keep all)")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		// "12m" is minutes, and whoever meant months would lose a year of evidence.
		if s.retention != 0 && time.Duration(s.retention) < day {
			return fault.Usage.Errorf("--retention %s is less than a day", &s.retention).
				Hint("give it in days, such as 90d")
		}
		return nil
	}
}

// apply puts the settings in force until stop.
func (s *fleetSettings) apply(
	ctx context.Context, service *authority.Service, log *slog.Logger,
) (stop func(), err error) {
	if err := service.SetSilentAfter(ctx, time.Duration(s.silentAfter)); err != nil {
		return nil, err
	}
	return service.Retain(ctx, time.Duration(s.retention), log), nil
}
