// Package report puts a fleet and a host's history into words, CSV and JSON,
// for the command line and the pages alike. A host's text stays text.
package report

import (
	"fmt"
	"strings"

	"ccp/pkg/authority/store"
	"ccp/pkg/frost"
)

// Describe says in a few words why a host is in its state at now.
func Describe(h store.Host, now frost.Time) string {
	switch {
	case h.State == store.Invited && h.InviteExpires <= now:
		return "the invite has expired"
	case h.State == store.Invited:
		return "open until " + When(h.InviteExpires)
	case h.Attested == 0:
		return "has never attested"
	case h.State == store.Silent, h.State == store.Revoked:
		return "no current verdict"
	}
	why, unmoved := describeState(h), describeMove(h)
	if unmoved == "" || h.State == store.Uninstalled {
		return why
	} else if h.State == store.Behind && h.Refused == "" {
		return unmoved
	}
	return why + "; " + unmoved
}

// describeState is for a host that has a recent verdict.
func describeState(h store.Host) string {
	switch {
	case h.NeedsUpgrade && h.State == store.Drifted:
		return findingsOf(h) + "; " + needsUpgrade(h)
	case h.NeedsUpgrade:
		return needsUpgrade(h)
	case h.Refused != "" && h.State == store.Drifted:
		return findingsOf(h) + "; refused " + h.Refused
	case h.Refused != "" && (h.State == store.Behind || h.State == store.Unknown):
		return "refused " + h.Refused
	case h.State == store.Unknown:
		return "has no bundle that is published here"
	case h.State == store.Uninstalled:
		return "ccp was removed from it"
	case h.State == store.Drifted && h.Findings == 0:
		return "earlier findings in " + strings.Join(h.DriftedPlaces, ", ") + ", which the last receipt did not cover"
	case h.State == store.Drifted:
		return findingsOf(h)
	case h.State == store.Behind:
		return fmt.Sprint("version ", h.LatestVersion, " is out")
	}
	return ""
}

// describeMove says why a host has another channel's bundle, if it has.
func describeMove(h store.Host) string {
	switch {
	case h.BundleChannel == h.Channel, h.BundleChannel == "":
		return ""
	case h.Format < frost.EvidenceFormat:
		return "has a bundle of channel " + h.BundleChannel + ", and needs a newer ccp to follow a move"
	case h.MoveMayBeLost:
		return fmt.Sprintf("is on channel %[1]s, and a restore may have lost that move; run 'ccpd move %[2]s %[1]s'",
			h.BundleChannel, h.Name)
	}
	return "has a bundle of channel " + h.BundleChannel + " until its next sync"
}

// Bundle gives the version that a host has, with its channel if the host is listed on another.
func Bundle(h store.Host) string {
	if h.BundleVersion == 0 {
		return ""
	} else if h.BundleChannel != h.Channel {
		return fmt.Sprint(h.BundleVersion, " of ", h.BundleChannel)
	}
	return fmt.Sprint(h.BundleVersion)
}

func needsUpgrade(h store.Host) string {
	return fmt.Sprint("needs an upgrade: its ccp is too old for version ", h.LatestVersion)
}

// When gives a time as people read it.
func When(t frost.Time) string { return t.Time().Format("2006-01-02 15:04 UTC") }
