package command

import (
	"slices"
	"strings"
	"testing"

	"ccp/pkg/authority/server"
	"ccp/pkg/authority/store"
	"ccp/pkg/frost"
)

func TestInvitingAListWithSlips(t *testing.T) {
	t.Parallel()
	o := newOffice(t, server.Limits{})
	o.run("publish b --key k"+o.at, 0)
	o.write("l.csv", "Staff\nf1\nf2\n")
	o.run("invite --from l.csv"+o.at, 0, "Wrote 2 invites", "The first name in the list is f1, on line 2")
	first, err := readSecret(o.env.Abs("l-invites.csv"))
	must(t, err)

	o.write("l.csv", "Staff\nf1\nf2\nf3,canry\n")
	o.run("invite --from l.csv --skip-existing"+o.at, 2, `line 4: nothing is published on channel "canry"`,
		"are: stable", "--channel")
	o.run("fleet f3"+o.at, 2)
	o.run("invite --from l.csv --skip-existing --channel CANRY"+o.at, 0, "Wrote 1 invite", "l-invites-2.csv")
	if now, err := readSecret(o.env.Abs("l-invites.csv")); err != nil || now != first {
		t.Errorf("the first file changed: %v", err)
	}
	o.run("move f3 STABLE --key k"+o.at, 0, "from canry to stable")
	o.run("move f3 nope --key k"+o.at, 2, "are: stable")
}

func TestAListSaysHowItWasRead(t *testing.T) {
	t.Parallel()
	o := newOffice(t, server.Limits{})
	o.write("a.csv", "Name,Email,Release channel\nhal,h@example.com,canary\nian,,\n")
	o.run("invite --from a.csv"+o.at, 0, "Channels: 1 on canary, 1 on stable.", "Ignored 1 column: Email.")
	o.write("b.csv", "Folks\njo\nkim-laptop\n")
	o.run("invite --from b.csv"+o.at, 0, "if it is a heading, run 'ccpd revoke Folks'")
	o.write("c.csv", "lee\nmax\n")
	o.runWithout("invite --from c.csv"+o.at, "heading")
}

func TestDiffNamesTheChannelThatWasAsked(t *testing.T) {
	t.Parallel()
	o := newOffice(t, server.Limits{})
	o.run("publish b --channel rec --key k"+o.at, 0)
	o.run("diff rec:9"+o.at, 2, "channel rec has no version 9")
	o.run("diff 9 --channel REC"+o.at, 2, "channel rec has no version 9")
	o.run("diff nope:1"+o.at, 2, "nothing is published on channel nope", "are: rec")
	o.run("diff"+o.at, 2, "nothing is published on channel stable", "name a folder")
	o.run("diff REC:1 rec"+o.at, 0, "Nothing differs")
}

func TestLongCellsOfTheFleetWrap(t *testing.T) {
	h := store.Host{
		Name: "ann", State: store.Drifted, Attested: 1, Findings: 9, Label: strings.Repeat("é", 100), CcpVersion: "1",
		FirstFinding: frost.Finding{Code: frost.Modified, Path: strings.Repeat("long/", 40), Place: "claude"},
		Agents:       slices.Repeat([]frost.InventoryAgent{{ID: "claude", Version: "2.1.295", Governed: true}}, 6),
	}
	var text string
	for _, row := range slices.Concat(stateRows(h, 1), inventoryRows(h, 1)) {
		line := strings.Join(row, "")
		if text += line; len([]rune(line)) > 120 {
			t.Errorf("a row is %q", row)
		}
	}
	if strings.Count(text, "é") != 100 || strings.Count(text, "2.1.295") != 6 || !strings.Contains(text, "more") {
		t.Errorf("something is lost from %s", text)
	}
}
