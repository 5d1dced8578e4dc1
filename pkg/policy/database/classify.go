// Package database classifies PostgreSQL statements by what they can do, and keeps
// tool calls inside the projects that a policy lists. It does no I/O.
package database

import (
	"fmt"
	"time"
)

// A Class says how much a statement can do. A greater class is stricter.
type Class int

// The classes of SQL.
const (
	Read        Class = iota // provably changes nothing
	Review                   // may change something
	Destructive              // removes or overwrites in bulk, or cannot be analysed
)

func (c Class) String() string { return [...]string{"read", "review", "destructive"}[c] }

// MarshalText spells the class as a policy does.
func (c Class) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// A Verdict is what Classify found.
type Verdict struct {
	Class Class `json:"class"`
	// Why names the first thing that put the SQL in its class.
	Why string `json:"why"`

	effects []effect
}

// An effect is one thing that SQL does besides reading.
type effect struct {
	class  Class
	what   string // completes "it ..."
	table  table  // zero if it is not confined to one
	rows   string
	record *record // set if it stores values in rows

	transaction bool // it only begins, ends or marks a transaction
}

// deadline is well below the time that a hook has to answer.
const deadline = 2 * time.Second

const tooSlow = "takes too long to parse"

// Classify returns the strictest class among the statements in sql. SQL that
// cannot be parsed, or not within the limits, is Destructive.
func Classify(sql string) Verdict {
	return within(deadline, func() []effect {
		a := analysis{until: time.Now().Add(deadline)}
		a.source(sql)
		return a.effects
	})
}

// within gives the verdict on what analyse finds, or Destructive if it panics or takes longer than limit.
func within(limit time.Duration, analyse func() []effect) Verdict {
	done := make(chan []effect, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- []effect{{class: Destructive, what: fmt.Sprintf("cannot be parsed: %v", cause)}}
			}
		}()
		done <- analyse()
	}()
	v := Verdict{Why: "it only reads"}
	select {
	case v.effects = <-done:
	case <-time.After(limit):
		v.effects = []effect{{class: Destructive, what: tooSlow}}
	}
	for _, e := range v.effects {
		if e.class > v.Class {
			v.Class, v.Why = e.class, "it "+e.what
		}
	}
	return v
}
