package frost

import (
	"cmp"
	"slices"
	"strings"
)

const maxInventoryAgents = 32

// An Inventory is what a host says of itself. It never changes the verdict.
type Inventory struct {
	OS      string           `json:"os"`   // as Go names it: linux, darwin, windows
	Arch    string           `json:"arch"` // likewise: amd64, arm64
	Version string           `json:"ccp_version"`
	Agents  []InventoryAgent `json:"agents,omitempty"`
}

// An InventoryAgent is an agent that a host has, with all its profiles.
type InventoryAgent struct {
	ID      string `json:"id"`
	Version string `json:"version,omitempty"` // empty if its program gave none, or was not run
	// Governed says that the agent runs ccp's hook.
	Governed bool `json:"governed"`
	// SeenOnly marks an agent that this ccp cannot govern.
	SeenOnly bool `json:"seen_only,omitempty"`
	LastCall Time `json:"last_call,omitzero"` // when its hook last decided a call
}

// A HookRepair is when a host last reported that it had put a hook back, and where.
type HookRepair struct {
	Time   Time     `json:"time"`
	Place  Place    `json:"place"`            // one of Places
	Places []string `json:"places,omitempty"` // an older ccpd sends none
}

// Where names the places for a person.
func (r HookRepair) Where() string { return cmp.Or(strings.Join(r.Places, ", "), string(r.Place)) }

// IsZero reports whether the host sent no inventory, as a ccp before format 3 does not.
func (v Inventory) IsZero() bool { return v.OS+v.Arch+v.Version == "" && len(v.Agents) == 0 }

// Status says in a word or two whether the agent is governed.
func (a InventoryAgent) Status() string {
	switch {
	case a.Governed:
		return "governed"
	case a.SeenOnly:
		return "seen"
	}
	return "not governed"
}

// String gives all of a for people, as in "codex 0.177.4 (governed, last call 2027-01-02T16:20:00Z)".
func (a InventoryAgent) String() string {
	status := a.Status()
	if a.LastCall != 0 {
		status += ", last call " + a.LastCall.String()
	} else if a.Governed {
		status += ", no call yet"
	}
	return strings.TrimSpace(a.ID+" "+a.Version) + " (" + status + ")"
}

// VersionWord returns a program's version as an inventory carries it, or "" if text is none.
func VersionWord(text string) string {
	if text = strings.ToLower(text); isName(text, 64, ".-+") {
		return text
	}
	return ""
}

func (v Inventory) check() error {
	if v.IsZero() {
		return nil
	}
	isVersion := func(text string) bool { return VersionWord(text) == text }
	if !isWord(v.OS, 16, "") || !isWord(v.Arch, 16, "") || v.Version == "" || !isVersion(v.Version) ||
		len(v.Agents) > maxInventoryAgents {
		return invalid("attestation", "its inventory has a malformed system or version, or more than %d agents",
			maxInventoryAgents)
	}
	for i, a := range v.Agents {
		twice := slices.ContainsFunc(v.Agents[:i], func(o InventoryAgent) bool { return o.ID == a.ID })
		if twice || !Place(a.ID).valid() || !isVersion(a.Version) || a.Governed && a.SeenOnly || a.LastCall < 0 {
			return invalid("attestation", "agent %.40q of its inventory is malformed or listed twice", a.ID)
		}
	}
	return nil
}

func (v Inventory) canonical() canon {
	if v.IsZero() {
		return nil
	}
	c := canon{}.str(v.OS).str(v.Arch).str(v.Version).count(len(v.Agents))
	for _, a := range v.Agents {
		c = c.str(a.ID).str(a.Version).bool(a.Governed).bool(a.SeenOnly).int(int64(a.LastCall))
	}
	return c
}
