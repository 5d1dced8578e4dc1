package frost

import "slices"

const maxProfileBytes = 64

// Coverage is what an attestation says of its own extent. Its receipt repeats it.
type Coverage struct {
	Agents []AgentRecord `json:"agents,omitempty"`
	// Partial says that the host looked at some of its agents only: those in Places.
	Partial bool `json:"partial,omitempty"`
	// Uninstalled says that ccp is being removed from the host.
	Uninstalled bool `json:"uninstalled,omitempty"`
}

// Outcome returns the receipt's verdict, or "uninstalled" if it answers a host's report of that.
func (r Receipt) Outcome() string {
	if r.Uninstalled {
		return "uninstalled"
	}
	return string(r.Verdict)
}

// An AgentRecord says which agent a place is, and what the findings there rest on.
type AgentRecord struct {
	Place   Place  `json:"place"`
	ID      string `json:"id"`
	Profile string `json:"profile,omitempty"`
	// Asked says that the agent's own program answered. Otherwise only its files
	// were read, and Reason says why.
	Asked  bool   `json:"asked"`
	Reason Reason `json:"reason,omitempty"`
}

// A Reason is why an agent was not asked. A reader accepts any word.
type Reason string

// The reasons that ccp gives.
const (
	NoProgram   Reason = "no_program"
	NoAnswer    Reason = "no_answer"
	NoProbe     Reason = "no_probe"
	Unsupported Reason = "unsupported"
)

// Name returns the agent's place, with its profile if it has one.
func (r AgentRecord) Name() string {
	if r.Profile == "" {
		return string(r.Place)
	}
	return string(r.Place) + " (profile " + r.Profile + ")"
}

// Basis says, for people, what the findings about the agent rest on.
func (r AgentRecord) Basis() string {
	why := string(r.Reason)
	switch r.Reason {
	case "":
		return "its own program was asked"
	case NoProgram:
		why = "no program found"
	case NoAnswer:
		why = "its program gave no answer"
	case NoProbe:
		why = "--no-probe"
	case Unsupported:
		why = "it has no safe way to be asked"
	}
	return "only its files were read (" + why + ")"
}

func (r AgentRecord) valid() bool {
	return r.Place.valid() && Place(r.ID).valid() && fits(r.Profile, maxProfileBytes) &&
		(r.Asked && r.Reason == "" || !r.Asked && isWord(string(r.Reason), 32, "_"))
}

// check also refuses coverage in version 1, whose signature would not cover it.
func (v Coverage) check(what string, format int) error {
	if format < CoverageFormat && !v.equal(Coverage{}) {
		return invalid(what, "format %d has no agents, partial or uninstalled", format)
	}
	if len(v.Agents) > MaxPlaces {
		return invalid(what, "it has more than %d agents", MaxPlaces)
	}
	for i, r := range v.Agents {
		if !r.valid() || slices.ContainsFunc(v.Agents[:i], func(o AgentRecord) bool { return o.Place == r.Place }) {
			return invalid(what, "the agent at place %.40q is malformed or listed twice", r.Place)
		}
	}
	return nil
}

func (v Coverage) equal(other Coverage) bool { return slices.Equal(v.fields(), other.fields()) }

func (v Coverage) fields() canon {
	var agents canon
	if len(v.Agents) > 0 {
		agents = agents.count(len(v.Agents))
	}
	for _, r := range v.Agents {
		agents = agents.bytes(canon{}.flag("asked", r.Asked).text("id", r.ID).text("place", string(r.Place)).
			text("profile", r.Profile).text("reason", string(r.Reason)))
	}
	return canon{}.field("agents", agents).flag("partial", v.Partial).flag("uninstalled", v.Uninstalled)
}

// field adds a named field, unless it is empty. So a field that is defined later
// leaves the bytes of a message without it as they were. Add fields in order of name.
func (c canon) field(name string, value canon) canon {
	if len(value) == 0 {
		return c
	}
	return c.str(name).bytes(value)
}

func (c canon) text(name, value string) canon { return c.field(name, canon(value)) }

func (c canon) flag(name string, set bool) canon {
	if !set {
		return c
	}
	return c.field(name, canon{}.bool(true))
}
