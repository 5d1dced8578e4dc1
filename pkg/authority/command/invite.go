package command

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ccp/pkg/authority"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
)

// maxRefusalsShown keeps the error for a bad list readable.
const maxRefusalsShown = 20

func (a *app) inviteCommand() *cobra.Command {
	var r authority.InviteRequest
	var from, out string
	ttl := duration(authority.DefaultInviteTTL)
	cmd := &cobra.Command{
		Use:   "invite NAME | --from FILE",
		Short: "Print a single-use invite that enrols one machine as NAME",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if (len(args) == 1) == (from != "") || out != "" && from == "" {
				return fault.Usage.Errorf("give one NAME, or a list with --from FILE and optionally --out FILE")
			}
			r.TTL = time.Duration(ttl)
			return a.operate(cmd.Context(), func(op authority.Operator) error {
				if from != "" {
					out = cmp.Or(out, strings.TrimSuffix(from, filepath.Ext(from))+"-invites.csv")
					return a.inviteList(cmd.Context(), op, r, a.env.Abs(from), a.env.Abs(out))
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
	return cmd
}

func (a *app) invite(ctx context.Context, op authority.Operator, r authority.InviteRequest) error {
	outcome, err := op.InviteAll(ctx, authority.InviteBatch{Requests: []authority.InviteRequest{r}})
	if refused := outcome.Refused[0]; refused != nil {
		return refused
	} else if err := cmp.Or(err, checkCount(outcome, 1)); err != nil {
		return err
	}
	made := outcome.Invites[0]
	a.ui.SecretResult(made)
	if !a.ui.JSON {
		if _, err := fmt.Fprintln(a.ui.Out, made.Invite); err != nil {
			return err
		}
		a.ui.Notef("This invite enrols one machine as %s, on channel %s, until %s. Paste it into 'ccp install'.",
			made.Name, made.Channel, made.Expires)
	}
	if r.Replace {
		a.ui.Notef("Any key that has this name works until the invite is redeemed. If that key is lost or stolen, "+
			"run 'ccpd revoke %s' and invite again.", made.Name)
	}
	a.warnUnpublished(ctx, op, outcome.Invites)
	return nil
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
	known := map[string]bool{}
	for _, v := range versions.List {
		known[v.Channel] = true
	}
	for _, made := range invites {
		if !known[made.Channel] {
			known[made.Channel] = true
			a.ui.Warnf("nothing is published on channel %s yet", made.Channel)
		}
	}
}

// inviteList opens invites only once they are safely on disk, so that a lost
// invite cannot block a name. A second run opens the same ones.
func (a *app) inviteList(
	ctx context.Context, op authority.Operator, shared authority.InviteRequest, from, out string,
) error {
	if err := checkAbsent("list of invites", out, "name another file with --out"); err != nil {
		return err
	}
	rows, err := readNames(from)
	if err != nil {
		return err
	}
	batch := authority.InviteBatch{DryRun: true}
	earlier := readDrafts(pendingPath(out))
	for _, row := range rows {
		r := shared
		r.Draft = earlier[strings.ToLower(row.name)]
		r.Name, r.Channel = row.name, cmp.Or(row.channel, shared.Channel)
		batch.Requests = append(batch.Requests, r)
	}
	drafts, err := op.InviteAll(ctx, batch)
	if err := cmp.Or(err, listRefusals(from, rows, drafts), checkCount(drafts, len(rows))); err != nil {
		return err
	}
	records := [][]string{{"name", "channel", "expires", "invite"}}
	for i, d := range drafts.Invites {
		batch.Requests[i].Draft, batch.Requests[i].Channel = d.Invite, d.Channel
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
	a.ui.Result(struct {
		File    string `json:"file"`
		Invited int    `json:"invited"`
	}{out, len(rows)})
	a.ui.Printf("Wrote %s to %s. Each is a secret: send every person only their own.\n", ui.Count(len(rows), "invite"),
		out)
	a.warnUnpublished(ctx, op, opened.Invites)
	return nil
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
	err := fault.Usage.Errorf("nobody was invited, because of %s in %s", ui.Count(len(outcome.Refused), "line"), from)
	taken := false
	for shown, i := range slices.Sorted(maps.Keys(outcome.Refused)) {
		if refused := outcome.Refused[i]; shown < maxRefusalsShown && i >= 0 && i < len(rows) && refused != nil {
			err = err.Hint("line %d: %s", rows[i].line, refused.Message)
			taken = taken || refused.Code == frost.CodeNameTaken
		}
	}
	if taken {
		err = err.Hint(takenHint)
	}
	return err
}

func (a *app) revokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "revoke NAME",
		Short: "End a machine's attestations, read tokens, invite and relayed approvals",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.operate(cmd.Context(), func(op authority.Operator) error {
				r, err := op.Revoke(cmd.Context(), args[0])
				if err != nil {
					return err
				}
				a.ui.Result(r)
				if r.Key {
					a.ui.Printf("Revoked %s. Its history stays, and so do the rules installed on the machine.\n",
						r.Name)
				}
				if r.Invite {
					a.ui.Printf("Revoked the open invite for %s.\n", r.Name)
				}
				if !r.Key && !r.Invite {
					a.ui.Printf("%s was already revoked.\n", r.Name)
				}
				return nil
			})
		},
	}
}
