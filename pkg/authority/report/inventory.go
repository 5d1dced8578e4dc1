package report

import (
	"strings"

	"ccp/pkg/authority/store"
	"ccp/pkg/frost"
)

// System returns a host's OS and architecture, or "" if it has reported none.
func System(h store.Host) string {
	if h.OS == "" {
		return ""
	}
	return h.OS + "/" + h.Arch
}

// CcpVersion returns a host's version of ccp, [store.OlderCcp], or "" if it has never attested.
func CcpVersion(h store.Host) string {
	if h.OlderCcp {
		return store.OlderCcp
	}
	return h.CcpVersion
}

// Agents lists a host's agents on one line. It is "" for a host that has never attested.
func Agents(h store.Host) string {
	switch {
	case h.OlderCcp:
		return "not reported by its older ccp"
	case h.CcpVersion != "" && len(h.Agents) == 0:
		return "none"
	}
	var list []string
	for _, a := range h.Agents {
		list = append(list, a.String())
	}
	return strings.Join(list, "; ")
}

// RepairMark says that a host repaired a hook lately, or is "".
func RepairMark(h store.Host, now frost.Time) string {
	if h.HookRepair.Time == 0 || now.Time().Sub(h.HookRepair.Time.Time()) >= store.RepairMarkLife {
		return ""
	}
	return "hook repaired in " + h.HookRepair.Where() + " on " + h.HookRepair.Time.Time().Format("2006-01-02")
}

// lastCall returns when any hook of a host last decided a call.
func lastCall(h store.Host) (last frost.Time) {
	for _, a := range h.Agents {
		last = max(last, a.LastCall)
	}
	return last
}
