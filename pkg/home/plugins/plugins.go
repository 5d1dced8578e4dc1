// Package plugins stores each server that the user added, with its allowed tools and pins.
package plugins

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/home"
	"ccp/pkg/policy"
	"ccp/pkg/policy/pin"
)

const (
	format  = 1
	maxName = 64
)

// An Auth is how a server knows its user.
type Auth string

// The kinds of auth.
const (
	OAuth  Auth = "oauth"
	Token  Auth = "token"
	NoAuth Auth = "none"
)

// A Permission is what a catalog advertises about one tool.
type Permission struct {
	ID               string   `json:"id"`
	Title            string   `json:"title"`
	Scopes           []string `json:"scopes"`
	ReadOnly         bool     `json:"read_only"`
	RequiresApproval bool     `json:"requires_approval"`
}

// A Record is an added server. It holds no credential.
type Record struct {
	Name     string   `json:"name"`
	URL      string   `json:"url"`
	Auth     Auth     `json:"auth"`
	Write    bool     `json:"write"`
	Scopes   []string `json:"scopes"`                   // that were asked for
	Resource string   `json:"oauth_resource,omitempty"` // as the catalog gives it
	// Catalog is the origin that listed it. If there is one, only Tools are allowed.
	Catalog string          `json:"catalog,omitempty"`
	Tools   []Permission    `json:"tool_permissions,omitempty"`
	Pinned  pin.Definitions `json:"pinned,omitzero"`
}

// CheckName refuses a name that is unsafe as a file's or an agent's entry's.
func CheckName(name string) error {
	if name == "" || len(name) > maxName || name[0] == '-' || policy.Fold(name) != strings.ReplaceAll(name, "-", "_") {
		return fault.Usage.Errorf("%.80q cannot be a server's name", name).
			Hint("use up to %d letters, digits, - and _", maxName)
	}
	return nil
}

// Permission returns what the catalog says about a tool, if it names it.
func (r Record) Permission(tool string) (Permission, bool) {
	i := slices.IndexFunc(r.Tools, func(p Permission) bool { return p.ID == tool })
	if i < 0 {
		return Permission{}, false
	}
	return r.Tools[i], true
}

// Ruling returns what becomes of a tool whose definition is as pinned.
func (r Record) Ruling(tool string) policy.Ruling {
	switch p, named := r.Permission(tool); {
	case r.Catalog == "":
	case !named:
		return policy.Ruling{Action: policy.Deny, Reason: "The catalog does not name this tool."}
	case !p.ReadOnly && !r.Write:
		reason := "It writes, and the plugin is read-only until the user runs 'ccp mcp add " + r.Name + " --write'."
		return policy.Ruling{Action: policy.Deny, Reason: reason}
	case p.RequiresApproval:
		return policy.Ruling{Action: policy.Confirm, Reason: "The catalog says that it needs approval."}
	}
	return policy.Ruling{}
}

// Layer returns the record as a layer of the policy.
func (r Record) Layer(name string) *policy.Layer {
	tools := map[string]policy.Ruling{}
	for _, p := range r.Tools {
		tools[p.ID] = r.Ruling(p.ID)
	}
	source := policy.Source{Layer: name, Name: "the added server " + r.Name}
	return policy.Fixed(source, r.Name, r.Pinned.Set(), tools, r.Ruling(""))
}

// A Store is the records in one CCP_HOME, one file each.
type Store struct{ Home string }

// Dir returns the folder of the records.
func (s Store) Dir() string { return home.Plugins.In(s.Home) }

// Path returns the file of a record, for a name that [CheckName] accepts.
func (s Store) Path(name string) string { return filepath.Join(s.Dir(), name+".json") }

// Get returns a record, or nil if no server of that name was added.
func (s Store) Get(name string) (*Record, error) {
	if CheckName(name) != nil {
		return nil, nil
	}
	var r Record
	err := safefile.LoadState(s.Path(name), format, &r)
	if err == nil && (r.Name != name || r.URL == "" || r.Pinned.Tools == nil) {
		err = fmt.Errorf("%s %w", s.Path(name), safefile.ErrCorrupt)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case errors.Is(err, safefile.ErrCorrupt):
		return nil, fault.Failed.Wrap(err).Hint("run 'ccp mcp remove %s', then add it again", name)
	case err != nil:
		return nil, err
	}
	return &r, nil
}

// All returns the records that can be read, by name, and what is wrong with the rest.
func (s Store) All() ([]Record, error) {
	files, err := os.ReadDir(s.Dir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var records []Record
	for _, file := range files {
		if name, ok := strings.CutSuffix(file.Name(), ".json"); ok {
			r, getErr := s.Get(name)
			err = errors.Join(err, getErr)
			if r != nil {
				records = append(records, *r)
			}
		}
	}
	return records, err
}

// Put saves a record. The caller holds the ledger.
func (s Store) Put(r Record) error { return safefile.SaveState(s.Path(r.Name), format, r) }

// Drop deletes a record, readable or not, and reports whether there was one.
func (s Store) Drop(name string) (bool, error) {
	err := os.Remove(s.Path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
