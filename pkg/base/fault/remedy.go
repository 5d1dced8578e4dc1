package fault

import "fmt"

// A Remedy is what ends a failure: a step for a person, a repair by ccp, or the step and then the repair.
// Failed checks, hook faults and errors all carry one. Code decides by its fields, never by its text.
type Remedy struct {
	Step   string
	Repair Repair
	Path   string // what the repair changes, for the kinds that say so
	Client string // the agent that a pull must name, because a plain pull may not reach it
	// Consent says that the pull must be told --yes, because the user has not agreed to the agent's hook.
	Consent bool
}

// A Repair is a change that ccp can make itself. The zero value is none.
type Repair int

// The repairs.
const (
	Pull          Repair = iota + 1 // fetch the bundle, and restore what has drifted from it
	RegisterHook                    // register the hook again, which needs no server
	CopyProgram                     // copy ccp into the CCP_HOME at Path
	MakePrivate                     // take the file at Path away from other users
	MakeOptional                    // stop the server's entry in Path from being required
	ReplaceServer                   // replace the user's own entry at Path with the bundle's
	RemoveHook                      // take out an entry for the hook that no ccp on this machine answers
	RebuildLedger                   // find ccp's entries again, for a ledger that is damaged
	Reschedule                      // set the scheduled sync up again
)

// Manual returns a remedy that only a person can carry out.
func Manual(format string, args ...any) Remedy { return Remedy{Step: fmt.Sprintf(format, args...)} }

// Automatic reports whether ccp can carry out all of r itself. Some repairs ask for consent first.
func (r Remedy) Automatic() bool { return r.Step == "" && r.Repair != 0 }

// PullCommand returns the pull that reaches what r is about.
func (r Remedy) PullCommand() string {
	command := "ccp pull"
	if r.Client != "" {
		command += " --client " + r.Client
	}
	if r.Consent {
		command += " --yes"
	}
	return command
}

// String tells a person what to do.
func (r Remedy) String() string {
	var repair string
	isPlain := r.Client == "" && !r.Consent
	switch r.Repair {
	case Pull:
		repair = "run '" + r.PullCommand() + "'"
		if r.Automatic() && isPlain {
			repair += " or 'ccp doctor --fix'"
		}
	case RegisterHook:
		repair = "run 'ccp doctor --fix'" // a pull fails where the hook serves only a local policy
		if !isPlain {
			repair = "run '" + r.PullCommand() + "'"
		}
	case CopyProgram, RebuildLedger, Reschedule:
		repair = "run 'ccp doctor --fix'"
	case RemoveHook:
		repair = "run 'ccp doctor --fix' to end the block; to be governed here, run 'ccp enroll' with a new invite"
	case MakePrivate:
		repair = "run 'ccp doctor --fix', which makes it private"
	case MakeOptional:
		repair = "fix the failure above, or run 'ccp doctor --fix' to set required = false"
	case ReplaceServer:
		repair = "rename yours at " + r.Path + ", or have '" + r.PullCommand() + " --yes' replace it"
	default:
		return r.Step
	}
	if r.Step != "" {
		return r.Step + ", then " + repair
	}
	return repair
}

// UnmarshalText reads a sentence back as a step for a person.
func (r *Remedy) UnmarshalText(text []byte) error {
	*r = Remedy{Step: string(text)}
	return nil
}

// MarshalText makes a remedy its sentence in JSON.
func (r Remedy) MarshalText() ([]byte, error) { return []byte(r.String()), nil }
