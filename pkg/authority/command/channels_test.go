package command

import (
	"fmt"
	"testing"
	"time"

	"ccp/pkg/authority/publish"
	"ccp/pkg/authority/server"
)

func TestPublishingOnANewChannelWithNoMachineIsSaid(t *testing.T) {
	t.Parallel()
	o := newOffice(t, server.Limits{})
	signed := " --key k" + o.remote()
	o.runWithout("publish b"+signed, "is new")
	o.run("publish b --channel stabel"+signed, 0, "channel stabel is new, and no machine is on it", "are: stable")
	o.run("promote stable canry"+signed, 0, "channel canry is new")
	o.run("invite ann --channel canary"+o.at, 0)
	o.runWithout("publish b --channel canary"+signed, "is new")
}

// publishAt publishes folder b as if that had been done some minutes ago.
func (o office) publishAt(channel string, minutesAgo int) {
	key, err := readKey(o.env.Abs("k"))
	must(o.T, err)
	folder, err := publish.Read(o.Context(), o.env, o.env.Abs("b"))
	must(o.T, err)
	defer folder.Close()
	then := time.Now().Add(-time.Duration(minutesAgo) * time.Minute)
	options := publish.Options{Channel: channel, Key: key, Now: then}
	release, err := publish.Prepare(o.Context(), o.service, folder, options)
	must(o.T, err)
	must(o.T, release.Publish(o.Context(), o.service))
}

func TestPromoteSaysWhatItUndoes(t *testing.T) {
	t.Parallel()
	o := newOffice(t, server.Limits{})
	signed := " --key k" + o.remote()
	rules := func(names ...string) {
		var text string
		for _, name := range names {
			text += fmt.Sprintf("[[rule]]\nname = %q\ncommand = %[1]q\naction = 'deny'\n", name)
		}
		o.write("b/policies/a.toml", text)
	}
	rules("old")
	o.publishAt("stable", 9)
	rules("trial", "both")
	o.publishAt("canary", 8)
	rules("old", "both")
	o.publishAt("stable", 7)
	o.runWithout("promote --dry-run"+signed, "UNDOES")

	rules("old", "both", "hotfix")
	o.write("b/docs/a.md", "fixed")
	o.publishAt("stable", 6)
	const undone = "UNDOES its changes to: rule hotfix in policies/a.toml, docs/a.md\n"
	o.run("promote --dry-run"+signed, 0, undone)
	o.run("rotate"+signed, 0) // which gives both channels a version of this moment
	o.run("promote"+signed, 0, undone, "Published version 5")
	o.runWithout("republish 1"+signed, "UNDOES")
}

func TestPromoteSaysWhatItUndoesThoughCanaryMovedOn(t *testing.T) {
	t.Parallel()
	o := newOffice(t, server.Limits{})
	promote := "promote --dry-run --key k" + o.remote()
	minutesAgo := 20
	publishWith := func(channel, fix, feature string) {
		o.write("b/docs/fix.md", fix)
		o.write("b/docs/feature.md", feature)
		minutesAgo--
		o.publishAt(channel, minutesAgo)
	}
	publishWith("stable", "none", "0")
	publishWith("canary", "none", "1")
	publishWith("stable", "none", "1")
	publishWith("canary", "none", "2")
	o.runWithout(promote, "UNDOES")

	publishWith("stable", "hot", "1")
	publishWith("canary", "none", "3")
	o.run(promote, 0, "UNDOES its changes to: docs/fix.md\n")
	publishWith("canary", "hot", "3")
	o.runWithout(promote, "UNDOES")

	// A rollback is a change too, though canary once had that content.
	publishWith("stable", "hot", "3")
	publishWith("stable", "none", "1")
	o.run(promote, 0, "UNDOES its changes to: docs/feature.md, docs/fix.md\n")
}
