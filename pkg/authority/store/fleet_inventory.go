package store

import (
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"ccp/pkg/frost"
)

// RepairMarkLife is how long a host is listed as having repaired a hook.
const RepairMarkLife = 30 * 24 * time.Hour

// OlderCcp, as [InventoryFilter.CcpVersion], picks the hosts whose ccp sends no inventory.
const OlderCcp = "older"

// An InventoryFilter picks hosts by their latest inventory. Its zero values pick all.
// A version also picks those that continue it: 2.1 picks 2.1.295, and not 2.10.0.
type InventoryFilter struct {
	System     string // an OS, an architecture, or both as in linux/arm64
	CcpVersion string
	Agent      string // an id; the next three are then about this agent
	// AgentVersion needs Agent.
	AgentVersion string
	// Governed is "yes" or "no". Without Agent, "no" picks a host with any agent that is
	// not governed, and "yes" one that has agents and governs them all.
	Governed string
	// Idle picks a host with agents whose hook has decided no call for this long.
	Idle time.Duration
	// Repaired picks a host that repaired a hook within [RepairMarkLife].
	Repaired bool
	// NeedsUpgrade picks a host whose ccp is too old for its channel. It needs [FleetQuery.TooOld].
	NeedsUpgrade bool
}

// An UpgradeTest tells which hosts need an upgrade.
type UpgradeTest struct {
	Oldest map[string]int // by channel, the oldest format of attestations whose ccp can use its bundle
	Causes []string       // for refusing a bundle
}

func (f *fleetSQL) needsUpgrade() string {
	const format = `CASE WHEN h.attested_format <> 0 THEN h.attested_format WHEN h.ccp_version = '' THEN 2 END`
	tooOld, saysSo := "1 = 0", "1 = 0"
	for channel, oldest := range f.TooOld.Oldest {
		tooOld += fmt.Sprintf(" OR h.channel = %s AND %s < %d", f.arg(channel), format, oldest)
	}
	for _, cause := range f.TooOld.Causes {
		saysSo += " OR h.refused LIKE " + f.arg("%: "+literal(cause)) + " ESCAPE '!'"
	}
	return fmt.Sprintf("h.attested_at <> 0 AND ((%s) AND %s NOT IN ('r', 'x') OR (%s) AND %[2]s NOT IN ('r', 'c'))",
		tooOld, f.state(), saysSo)
}

// The agents column has ";ID STATUS LAST_CALL VERSION." for each agent. It is written with the
// host's row, so an attestation costs no further statement and a filter needs no join.
// STATUS is one of these letters, and LAST_CALL has a fixed width, so that it sorts as text.
const (
	governed    = "g"
	notGoverned = "n"
	seenOnly    = "s"

	timeWidth  = 10
	latestTime = 9_999_999_999
)

func timeText(t frost.Time) string { return fmt.Sprintf("%0*d", timeWidth, min(max(t, 0), latestTime)) }

// agentsText returns the agents column, and the latest call of any agent. No call is later than now.
func agentsText(agents []frost.InventoryAgent, now frost.Time) (text string, lastCall frost.Time) {
	for _, a := range agents {
		status, at := notGoverned, min(a.LastCall, now)
		if a.Governed {
			status = governed
		} else if a.SeenOnly {
			status = seenOnly
		}
		text += ";" + a.ID + " " + status + " " + timeText(at) + " " + a.Version + "."
		lastCall = max(lastCall, at)
	}
	return text, lastCall
}

// agentsIn is the reverse of [agentsText].
func agentsIn(text string) (agents []frost.InventoryAgent) {
	for entry := range strings.SplitSeq(text, ";") {
		if f := strings.Fields(entry); len(f) == 4 {
			at, _ := strconv.ParseInt(f[2], 10, 64)
			agents = append(agents, frost.InventoryAgent{
				ID: f[0], Governed: f[1] == governed, SeenOnly: f[1] == seenOnly, LastCall: frost.Time(at),
				Version: strings.TrimSuffix(f[3], "."),
			})
		}
	}
	return agents
}

// inventoryColumns returns the assignments that keep what a says of its host.
func inventoryColumns(a *frost.Attestation, now frost.Time, param func(any) string) string {
	v := a.Inventory
	agents, lastCall := agentsText(v.Agents, now)
	set := `os = ` + param(v.OS) + `, arch = ` + param(v.Arch) + `, ccp_version = ` + param(v.Version) +
		`, agents = ` + param(agents) + `, last_call = ` + param(int64(lastCall)) +
		`, attested_format = ` + param(int64(a.Format))
	var places []string
	for _, r := range a.History {
		if r.Hook {
			places = append(places, string(r.Place))
		}
	}
	if places == nil {
		return set
	}
	slices.Sort(places)
	return set + `, hook_repaired_at = ` + param(int64(now)) +
		`, hook_repaired_places = ` + param(strings.Join(slices.Compact(places), ","))
}

// repairedPlaces scans the column hook_repaired_places into a repair.
type repairedPlaces struct{ into *frost.HookRepair }

func (p repairedPlaces) Scan(value any) error {
	var text sql.NullString
	if err := text.Scan(value); err != nil || text.String == "" {
		return err
	}
	p.into.Places = strings.Split(text.String, ",")
	p.into.Place = frost.Place(p.into.Places[0])
	return nil
}

// inventoryMatches returns the conditions of the inventory filter, each followed by AND.
func (f *fleetSQL) inventoryMatches() (where string) {
	and := func(condition string) { where += "(" + condition + ") AND " }
	like := func(column, pattern string) string { return column + " LIKE " + f.arg(pattern) + " ESCAPE '!'" }
	if os, arch, both := strings.Cut(f.System, "/"); both {
		and("h.os = " + f.arg(os) + " AND h.arch = " + f.arg(arch))
	} else if os != "" {
		and(f.arg(os) + " IN (h.os, h.arch)")
	}
	if f.CcpVersion == OlderCcp {
		and("h.ccp_version = '' AND h.attested_at <> 0")
	} else if f.CcpVersion != "" {
		and(like("h.ccp_version || '.'", literal(f.CcpVersion)+".%"))
	}
	if f.Repaired {
		and(fmt.Sprint("h.hook_repaired_at > ", max(0, f.now.Time().Add(-RepairMarkLife).Unix())))
	}
	if f.NeedsUpgrade {
		and(f.needsUpgrade())
	}
	idleSince := frost.At(f.now.Time().Add(-f.Idle))
	if f.Agent == "" {
		const anyUngoverned = "(h.agents LIKE '% " + notGoverned + " %' OR h.agents LIKE '% " + seenOnly + " %')"
		switch f.Governed {
		case "yes":
			and("h.agents <> '' AND NOT " + anyUngoverned)
		case "no":
			and(anyUngoverned)
		}
		if f.Idle > 0 {
			and(fmt.Sprint("h.agents <> '' AND h.last_call < ", max(1, int64(idleSince))))
		}
		return where
	}
	start, rest := ";"+f.Agent+" ", "%"
	if f.AgentVersion != "" {
		rest = "_ " + strings.Repeat("_", timeWidth) + " " + literal(f.AgentVersion) + ".%"
	}
	and(like("h.agents", "%"+literal(start)+rest))
	if f.Governed != "" {
		isGoverned := like("h.agents", "%"+literal(start)+governed+"%")
		if f.Governed == "no" {
			isGoverned = "NOT " + isGoverned
		}
		and(isGoverned)
	}
	if f.Idle > 0 {
		find := "instr"
		if f.postgres {
			find = "strpos"
		}
		and(fmt.Sprintf("substr(h.agents, %s(h.agents, %s) + %d, %d) < %s", find, f.arg(start),
			len(start+governed+" "), timeWidth, f.arg(timeText(max(1, idleSince)))))
	}
	return where
}

// literal makes text match itself alone in LIKE ... ESCAPE '!'.
func literal(text string) string {
	return strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(text)
}
