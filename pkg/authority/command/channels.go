package command

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"ccp/pkg/authority"
	"ccp/pkg/authority/publish"
	"ccp/pkg/authority/store"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
)

const canaryChannel = "canary"

func (a *app) promoteCommand() *cobra.Command {
	var o publishOptions
	var from string
	cmd := &cobra.Command{
		Use:   "promote [FROM [TO]]",
		Short: "Publish one channel's content as another's next version (default: canary to stable)",
		Args:  cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && from != "" || len(args) > 1 && o.channel != "" {
				return fault.Usage.Errorf("a channel is named both as an argument and by a flag")
			}
			from, o.channel = cmp.Or(from, cell(args, 0), canaryChannel),
				cmp.Or(o.channel, cell(args, 1), frost.DefaultChannel)
			if from == o.channel {
				return fault.Usage.Errorf("channel %s cannot be promoted to itself", from).
					Hint("to go back to an older version, use 'ccpd republish VERSION'")
			}
			return a.publishCopy(cmd.Context(), from, 0, o)
		},
	}
	cmd.Flags().StringVar(&from, "from", "", "the `CHANNEL` FROM, as a flag")
	cmd.Flags().StringVar(&o.channel, "to", "", "the `CHANNEL` TO, as a flag")
	o.register(cmd)
	return cmd
}

func (a *app) republishCommand() *cobra.Command {
	var o publishOptions
	cmd := &cobra.Command{
		Use:   "republish VERSION",
		Short: "Go back: publish an older version's content as the channel's next version",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			version, err := strconv.ParseInt(args[0], 10, 64)
			if err != nil || version < 1 {
				return fault.Usage.Errorf("%q is not a version number", args[0]).Hint("'ccpd versions' lists them")
			}
			return a.publishCopy(cmd.Context(), o.channel, version, o)
		},
	}
	cmd.Flags().StringVar(&o.channel, "channel", frost.DefaultChannel, "the `CHANNEL` to go back on")
	o.register(cmd)
	return cmd
}

func (a *app) publishCopy(ctx context.Context, channel string, version int64, o publishOptions) error {
	return a.operate(ctx, func(op authority.Operator) error {
		options, err := a.signing(ctx, op, o)
		if err != nil {
			return err
		}
		release, err := publish.PrepareCopy(ctx, op, channel, version, options)
		if err != nil {
			return err
		}
		source := release.Source.Manifest()
		a.ui.Printf("From version %d of channel %s, published %s:\n", source.Version, source.Channel, source.Published)
		if source.KeyID != options.Key.ID() {
			a.ui.Warnf("that version is signed by key %s, which is retired; if it was stolen, publish from your own "+
				"copy of the folder instead", source.KeyID)
		}
		if source.Expires != 0 && o.expires == 0 {
			a.ui.Warnf("that version expires, and without --expires the new one does not")
		}
		return a.release(ctx, op, release, o.dryRun, nil)
	})
}

func (a *app) versionsCommand() *cobra.Command {
	var channel string
	cmd := &cobra.Command{
		Use:   "versions",
		Short: "List what has been published on each channel, newest first",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.operate(cmd.Context(), func(op authority.Operator) error {
				versions, err := op.Versions(cmd.Context())
				if err != nil {
					return err
				}
				versions.List = slices.DeleteFunc(versions.List, func(v store.Version) bool {
					return channel != "" && v.Channel != channel
				})
				a.ui.Result(versions)
				a.printVersions(versions)
				return nil
			})
		},
	}
	cmd.Flags().StringVar(&channel, "channel", "", "list only `CHANNEL`")
	return cmd
}

func (a *app) printVersions(versions authority.Versions) {
	if len(versions.List) == 0 {
		a.ui.Printf("Nothing is published yet.\n")
	}
	for i, v := range versions.List {
		if i == 0 || versions.List[i-1].Channel != v.Channel {
			a.ui.Printf("%s\n", v.Channel)
			if v.Version <= versions.Floor {
				a.ui.Warnf("channel %s has had no publish since the restore, so hosts with a later version refuse it",
					v.Channel)
			}
		}
		by := ""
		if v.Author != "" {
			by = ", by " + v.Author
		}
		a.ui.Printf("  %4d  %s  bundle %s, %s%s\n", v.Version, v.Published, v.BundleID.Short(),
			ui.Count(v.Files, "file"), by)
		for line := range strings.Lines(v.Message) {
			a.ui.Printf("        %s\n", strings.TrimRight(line, "\r\n"))
		}
	}
}

// channelsOf returns the channels that have a version.
func channelsOf(versions []store.Version) (channels []string) {
	for _, v := range versions {
		channels = append(channels, v.Channel)
	}
	return slices.Compact(channels)
}

// warnOfNewChannel shows a misspelt channel, on which a version would reach nobody.
func (a *app) warnOfNewChannel(ctx context.Context, op authority.Operator, versions []store.Version, channel string) {
	channels := channelsOf(versions)
	if channel == frost.DefaultChannel || slices.Contains(channels, channel) {
		return
	}
	// The filter is refused for a channel that no name has, and this is only advice.
	page, _ := op.Fleet(ctx, store.FleetQuery{Channel: channel, Limit: 1})
	if len(page.Hosts) > 0 && page.Hosts[0].Channel == channel {
		return
	}
	a.ui.Warnf("channel %s is new, and no machine is on it; the channels with a bundle so far are: %s", channel,
		cmp.Or(strings.Join(channels, ", "), "none"))
}

// checkPublished refuses a channel that has no version, and lists those that have one.
func checkPublished(versions []store.Version, channel string) error {
	channels := channelsOf(versions)
	if slices.Contains(channels, channel) {
		return nil
	}
	return fault.Usage.Errorf("nothing is published on channel %s yet", channel).
		Hint("the channels with a bundle are: %s", cmp.Or(strings.Join(channels, ", "), "none"))
}
