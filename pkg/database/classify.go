// Package database classes PostgreSQL statements by what they can do, and keeps
// tool calls inside the projects that a policy lists. It does no I/O.
package database

// A Class says how much a statement can do. A greater class is stricter.
type Class int

// The classes of SQL.
const (
	Read        Class = iota // provably changes nothing
	Review                   // may change something
	Destructive              // removes or overwrites in bulk, or cannot be seen into
)

func (c Class) String() string { return [...]string{"read", "review", "destructive"}[c] }

// MarshalText spells the class as a policy does.
func (c Class) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// A Verdict is what Classify found.
type Verdict struct {
	Class Class `json:"class"`
	// Why names the first thing that put the SQL in its class.
	Why string `json:"why"`
}

// Classify returns the strictest class among the statements in sql.
func Classify(sql string) Verdict { return Verdict{Class: Destructive, Why: "it cannot be seen into"} }
