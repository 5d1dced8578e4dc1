package command

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ccp/pkg/authority"
	"ccp/pkg/authority/store"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
)

// maxRefusalsShown keeps the error for a bad list readable.
const maxRefusalsShown = 20

func (a *app) inviteCommand() *cobra.Command {
	var r authority.InviteRequest
	var from, out string
	var skipExisting bool
	ttl := duration(authority.DefaultInviteTTL)
	cmd := &cobra.Command{
		Use:   "invite NAME | PREFIX --uses N | --from FILE",
		Short: "Print an invite that enrols one machine as NAME, or N machines under a PREFIX",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch shared := cmd.Flags().Changed("uses"); {
			case (len(args) == 1) == (from != ""), from == "" && (out != "" || skipExisting):
				return fault.Usage.
					Errorf("give one NAME, or a list with --from FILE and optionally --out FILE and --skip-existing")
			case shared && r.Uses < 1:
				return fault.Usage.Errorf("--uses is the number of machines, 1 or more")
			}
			r.TTL, r.Channel = time.Duration(ttl), strings.ToLower(r.Channel)
			return a.operate(cmd.Context(), func(op authority.Operator) error {
				if from != "" {
					out = cmp.Or(out, outBeside(a.env.Abs(from), skipExisting))
					return a.inviteList(cmd.Context(), op, r, a.env.Abs(from), a.env.Abs(out), skipExisting)
				}
				r.Name = args[0]
				return a.invite(cmd.Context(), op, r)
			})
		},
	}
	cmd.Flags().StringVar(&r.Channel, "channel", "",
		"the `CHANNEL` that the machine follows (default "+frost.DefaultChannel+", or with --replace the one it had)")
	cmd.Flags().Var(&ttl, "ttl", "how long the invite stays open")
	cmd.Flags().BoolVar(&r.Replace, "replace", false,
		"allow a taken name: its open invite ends now, and its key when this invite is redeemed")
	cmd.Flags().StringVar(&from, "from", "",
		"invite every name in `FILE`: one on each line, or a CSV with name and channel columns")
	cmd.Flags().StringVar(&out, "out", "",
		"write the invites of --from to the new, private CSV `FILE` (default: beside the list, as LIST-invites.csv)")
	cmd.Flags().BoolVar(&skipExisting, "skip-existing", false, "with --from, leave out the names that are taken")
	cmd.Flags().IntVar(&r.Uses, "uses", 0, "make one invite for `N` machines, each named PREFIX-HOSTNAME")
	cmd.MarkFlagsMutuallyExclusive("uses", "from")
	cmd.MarkFlagsMutuallyExclusive("skip-existing", "replace")
	return cmd
}

func (a *app) invite(ctx context.Context, op authority.Operator, r authority.InviteRequest) error {
	outcome, err := op.InviteAll(ctx, authority.InviteBatch{Requests: []authority.InviteRequest{r}})
	if refused := outcome.Refused[0]; refused != nil && r.Uses > 0 && refused.Code == frost.CodeNameTaken {
		return fault.Usage.Errorf("%s", refused.Message).
			Hint("choose another prefix; if an invite has this one, --replace ends that invite")
	} else if refused != nil {
		return refused
	} else if err := cmp.Or(err, checkCount(outcome, 1)); err != nil {
		return err
	}
	made := outcome.Invites[0]
	if made.Uses != r.Uses {
		return fault.Failed.Errorf("the server made a single-use invite, as it does not know --uses").
			Hint("upgrade ccpd there, and run this again with --replace")
	}
	a.ui.SecretResult(made)
	if !a.ui.JSON {
		if _, err := fmt.Fprintln(a.ui.Out, made.Invite); err != nil {
			return err
		}
		a.describeInvite(made)
	}
	if r.Replace && r.Uses == 0 {
		a.ui.Notef("Any key that has this name works until the invite is redeemed. If that key is lost or stolen, "+
			"run 'ccpd revoke %s' and invite again.", made.Name)
	}
	a.warnUnpublished(ctx, op, outcome.Invites)
	return nil
}

func (a *app) describeInvite(made frost.InviteReply) {
	if made.Uses == 0 {
		a.ui.Notef("This invite enrols one machine as %s, on channel %s, until %s. Paste it into 'ccp install'.",
			made.Name, made.Channel, made.Expires)
		return
	}
	a.ui.Notef("This invite enrols up to %s as %s-HOSTNAME, on channel %s, until %s. "+
		"Run 'ccp enroll --yes --schedule' as each user, with it in %s. 'ccpd revoke %s' ends it.",
		ui.Count(made.Uses, "machine"), strings.TrimSuffix(made.Name, "-"), made.Channel, made.Expires,
		host.AccessCodeVar, made.Name)
}

// checkCount makes sure of a server's reply before it is printed or saved.
func checkCount(outcome authority.InviteOutcome, want int) error {
	if len(outcome.Invites) != want {
		return fault.Failed.Errorf("the server gave %d invites for %d names", len(outcome.Invites), want)
	}
	for _, made := range outcome.Invites {
		_, err := frost.ParseInvite(made.Invite)
		if err := cmp.Or(err, frost.CheckName(made.Name), frost.CheckChannel(made.Channel)); err != nil {
			return fault.Failed.Errorf("the server's reply: %w", err)
		}
	}
	return nil
}

func (a *app) warnUnpublished(ctx context.Context, op authority.Operator, invites []frost.InviteReply) {
	versions, err := op.Versions(ctx)
	if err != nil {
		return // the invites are made, and this is only advice
	}
	known := channelsOf(versions.List)
	for _, made := range invites {
		if !slices.Contains(known, made.Channel) {
			known = append(known, made.Channel)
			a.ui.Warnf("nothing is published on channel %s yet", made.Channel)
		}
	}
}

// outBeside names the file for a list's invites. A list that has grown is given again, so its
// file then takes the first name that is free.
func outBeside(list string, again bool) string {
	stem := strings.TrimSuffix(list, filepath.Ext(list)) + "-invites"
	for n, out := 2, stem+".csv"; ; n, out = n+1, fmt.Sprint(stem, "-", n, ".csv") {
		if _, err := os.Lstat(out); err != nil || !again {
			return out
		}
	}
}

// checkListChannels refuses the rows whose channel looks misspelt: others have a bundle, and it has none.
// The default channel and that of --channel need none yet.
func checkListChannels(ctx context.Context, op authority.Operator, from string, rows []nameRow, flag string) error {
	versions, err := op.Versions(ctx)
	if err != nil || len(versions.List) == 0 {
		return err
	}
	published := channelsOf(versions.List)
	allowed := append([]string{"", frost.DefaultChannel, flag}, published...)
	wrong := slices.DeleteFunc(slices.Clone(rows), func(r nameRow) bool { return slices.Contains(allowed, r.channel) })
	if len(wrong) == 0 {
		return nil
	}
	refusal := nobodyInvited(len(wrong), from)
	for _, row := range wrong[:min(len(wrong), maxRefusalsShown)] {
		refusal = refusal.Hint("line %d: nothing is published on channel %.40q", row.line, row.channel)
	}
	return refusal.Hint("the channels with a bundle are: %s", strings.Join(published, ", ")).
		Hint("correct the list; for a new channel, publish on it first or name it with --channel too")
}

func nobodyInvited(lines int, from string) *fault.Error {
	return fault.Usage.Errorf("nobody was invited, because of %s in %s", ui.Count(lines, "line"), from)
}

// inviteList opens invites only once they are safely on disk, so that a lost
// invite cannot block a name. A second run opens the same ones.
func (a *app) inviteList(
	ctx context.Context, op authority.Operator, common authority.InviteRequest, from, out string, skipExisting bool,
) error {
	list, err := readNames(from)
	if err != nil {
		return err
	}
	rows, earlier := list.rows, readDrafts(pendingPath(out))
	batch := draftBatch(rows, common, earlier)
	drafts, err := op.InviteAll(ctx, batch)
	if err != nil {
		return err
	}
	result := listResult{Skipped: []string{}, Ignored: list.ignored, Channels: map[string]int{}}
	if skipExisting {
		rows, result.Skipped = withoutTaken(rows, drafts)
	}
	if len(rows) == 0 {
		a.ui.Result(result)
		a.ui.Printf("Every name in %s is taken already, so nobody was invited.\n", from)
		return nil
	}
	if len(result.Skipped) > 0 {
		batch = draftBatch(rows, common, earlier)
		drafts, err = op.InviteAll(ctx, batch)
	}
	err = cmp.Or(checkAbsent("list of invites", out, "name another file with --out"), err,
		listRefusals(from, rows, drafts), checkCount(drafts, len(rows)),
		checkListChannels(ctx, op, from, rows, common.Channel))
	if err != nil {
		return err
	}
	records := [][]string{{"name", "channel", "expires", "invite"}}
	for i, d := range drafts.Invites {
		batch.Requests[i].Draft, batch.Requests[i].Channel = d.Invite, d.Channel
		result.Channels[d.Channel]++
		records = append(records, []string{d.Name, d.Channel, d.Expires.String(), d.Invite})
	}
	var text bytes.Buffer
	if err := cmp.Or(csv.NewWriter(&text).WriteAll(records),
		writePending(out, strings.TrimSpace(text.String()))); err != nil {
		return fault.Usage.Wrap(err).Hint("nobody was invited; name another file with --out")
	}
	batch.DryRun = false
	opened, err := op.InviteAll(ctx, batch)
	if err != nil && !isRefusal(err) {
		return fault.Failed.Errorf("it is not known whether the server opened the invites: %w", err).
			Hint("keep %s, and run the same command again to finish", pendingPath(out))
	} else if err := cmp.Or(err, listRefusals(from, rows, opened)); err != nil {
		return err
	}
	if err := renameIfAbsent(pendingPath(out), out); err != nil {
		return fmt.Errorf("the invites are open, and still in %s: %w", pendingPath(out), err)
	}
	result.File, result.Invited = out, len(rows)
	a.ui.Result(result)
	if len(result.Skipped) > 0 {
		a.ui.Printf("Skipped %s that had a machine or an invite: %s.\n", ui.Count(len(result.Skipped), "name"),
			ui.Some(result.Skipped, maxRefusalsShown))
	}
	a.ui.Printf("Wrote %s to %s. Each is a secret: send every person only their own.\n", ui.Count(len(rows), "invite"),
		out)
	a.describeList(list, result.Channels)
	a.warnUnpublished(ctx, op, opened.Invites)
	return nil
}

// describeList says how a list was read, so that its author can see a misreading.
func (a *app) describeList(list nameList, channels map[string]int) {
	var counts []string
	for _, channel := range slices.Sorted(maps.Keys(channels)) {
		counts = append(counts, fmt.Sprint(channels[channel], " on ", channel))
	}
	a.ui.Printf("Channels: %s.\n", strings.Join(counts, ", "))
	if len(list.ignored) > 0 {
		a.ui.Printf("Ignored %s: %s.\n", ui.Count(len(list.ignored), "column"), ui.Some(list.ignored, maxRefusalsShown))
	}
	first := list.rows[0]
	a.ui.Printf("The first name in the list is %s, on line %d.\n", first.name, first.line)
	// A lone word among names of another shape is most likely a heading.
	isWord := regexp.MustCompile(`^[A-Za-z]+$`).MatchString
	isAlike := func(r nameRow) bool { return isWord(r.name) && (r.name[0] < 'a') == (first.name[0] < 'a') }
	if !list.hasHeader && len(list.rows) > 1 && isWord(first.name) && !slices.ContainsFunc(list.rows[1:], isAlike) {
		a.ui.Warnf("%[1]s was taken as a name; if it is a heading, run 'ccpd revoke %[1]s'", first.name)
	}
}

// A listResult is the JSON of invite --from.
type listResult struct {
	File     string         `json:"file,omitempty"`
	Invited  int            `json:"invited"`
	Skipped  []string       `json:"skipped"`
	Channels map[string]int `json:"channels"` // the invites on each
	Ignored  []string       `json:"ignored_columns,omitempty"`
}

func draftBatch(rows []nameRow, common authority.InviteRequest, earlier map[string]string) authority.InviteBatch {
	batch := authority.InviteBatch{DryRun: true}
	for _, row := range rows {
		r := common
		r.Draft = earlier[strings.ToLower(row.name)]
		r.Name, r.Channel = row.name, cmp.Or(row.channel, common.Channel)
		batch.Requests = append(batch.Requests, r)
	}
	return batch
}

// withoutTaken sets apart the rows that were refused for a name that is taken.
func withoutTaken(rows []nameRow, outcome authority.InviteOutcome) (left []nameRow, taken []string) {
	taken = []string{}
	for i, row := range rows {
		if refused := outcome.Refused[i]; refused != nil && refused.Code == frost.CodeNameTaken {
			taken = append(taken, row.name)
		} else {
			left = append(left, row)
		}
	}
	return left, taken
}

// readDrafts returns the invites of a run that did not finish, if there was
// one, by name in lower case.
func readDrafts(path string) map[string]string {
	text, _ := readText(path, maxListBytes)
	records, _ := csv.NewReader(strings.NewReader(text)).ReadAll()
	drafts := map[string]string{}
	for _, r := range records {
		drafts[strings.ToLower(r[0])] = r[len(r)-1]
	}
	return drafts
}

func listRefusals(from string, rows []nameRow, outcome authority.InviteOutcome) error {
	if len(outcome.Refused) == 0 {
		return nil
	}
	err := nobodyInvited(len(outcome.Refused), from)
	taken := false
	for shown, i := range slices.Sorted(maps.Keys(outcome.Refused)) {
		if refused := outcome.Refused[i]; shown < maxRefusalsShown && i >= 0 && i < len(rows) && refused != nil {
			err = err.Hint("line %d: %s", rows[i].line, refused.Message)
			taken = taken || refused.Code == frost.CodeNameTaken
		}
	}
	if taken {
		err = err.Hint(takenHint).Hint("to invite only the others, pass --skip-existing")
	}
	return err
}

func (a *app) invitesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "invites",
		Short: "List the invites that are not spent or revoked, and how many machines have used each",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.operate(cmd.Context(), func(op authority.Operator) error {
				list, err := op.OpenInvites(cmd.Context())
				if err != nil {
					return err
				}
				a.ui.Result(struct {
					Invites []store.OpenInvite `json:"invites"`
				}{list})
				a.printInvites(list)
				return nil
			})
		},
	}
}

func (a *app) printInvites(list []store.OpenInvite) {
	if len(list) == 0 {
		a.ui.Printf("No invite is open.\n")
		return
	}
	rows := [][]string{{"NAME", "CHANNEL", "USED", "EXPIRES", "STATE"}}
	for _, in := range list {
		state := "open"
		if in.Used >= in.Uses {
			state = "used up"
		} else if !in.Expires.Time().After(time.Now()) {
			state = "expired"
		}
		used := fmt.Sprint(in.Used, " of ", in.Uses)
		rows = append(rows, []string{in.Name, in.Channel, used, in.Expires.String(), state})
	}
	a.table(rows, make([]int, len(rows[0])))
}
