package ui

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

const day = 24 * time.Hour

// ErrDuration is the error of a flag that is given no usable length of time.
var ErrDuration = errors.New("want a length of time such as 30m, 12h or 7d")

// A Duration is a flag's value that also takes whole days, such as "7d".
type Duration time.Duration

// DurationFlag adds a [Duration] flag to a command.
func DurationFlag(cmd *cobra.Command, target *time.Duration, name string, value time.Duration, usage string) {
	*target = value
	cmd.Flags().Var((*Duration)(target), name, usage)
}

// Type implements pflag.Value.
func (*Duration) Type() string { return "duration" }

// String gives the short form, such as "1h" or "7d".
func (d Duration) String() string {
	switch value := time.Duration(d); {
	case value == 0:
		return "0"
	case value%day == 0:
		return strconv.Itoa(int(value/day)) + "d"
	default:
		return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(value.String())
	}
}

// Set implements pflag.Value.
func (d *Duration) Set(text string) error {
	value, err := time.ParseDuration(text)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		var n uint64
		n, err = strconv.ParseUint(days, 10, 16)
		value = time.Duration(n) * day
	}
	if err != nil {
		return ErrDuration
	}
	*d = Duration(value)
	return nil
}
