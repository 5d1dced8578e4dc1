package database

import "encoding/json"

// Settings is the [server.NAME.database] table of a policy.
type Settings struct{}

// Validate reports the first setting that cannot work.
func (s *Settings) Validate() error { return nil }

// Merge lays a server's own settings over its preset's. Either may be nil.
func Merge(preset, own *Settings) *Settings { return own }

// A Fact is something an approver should know about a call.
type Fact struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// A Finding is what Inspect learnt about a call.
type Finding struct {
	HasSQL bool
	Class  Class
	Why    string // what put the SQL in its class
	Denied string // why the project boundary refuses the call
	Facts  []Fact
}

// Inspect classes a call's SQL and holds it against the project boundary.
func (s *Settings) Inspect(tool string, args json.RawMessage, upstream []string) Finding {
	return Finding{}
}
