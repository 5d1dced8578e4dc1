// Package plan compares what ccp wants with what is on disk, and is the only
// code that changes a file outside CCP_HOME.
//
// Dry runs print a [Plan], installs apply it, and an uninstall is the plan for
// no items. A [Ledger] records what ccp owns, by digest: it never holds a token
// or any of the user's text. Only an [Earlier] value is kept, in a file of its own.
package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"ccp/pkg/frost"
	"ccp/pkg/plan/splice"
)

// An Owner is the part of ccp that an item belongs to.
type Owner string

// The owners.
const (
	Publisher Owner = "publisher" // the servers that a one-time code paid for
	Bundle    Owner = "bundle"    // the company's skills and servers
	Hook      Owner = "hook"
	Schedule  Owner = "schedule"

	Instructions Owner = "instructions" // the company's, and what delivers them
	Settings     Owner = "settings"     // the agent's own keys that the company sets; see [SettingItem]
)

const pluginPrefix = "plugin:"

// Plugin returns the owner of the entries of a server that the user added.
func Plugin(name string) Owner { return Owner(pluginPrefix + name) }

// IsPlugin reports whether o came from [Plugin].
func (o Owner) IsPlugin() bool { return strings.HasPrefix(string(o), pluginPrefix) }

// A File is a document that ccp shares with an agent and its user or, with no
// format, the folder of a [Tree].
type File struct {
	Path   string        `json:"path"`
	Format splice.Format `json:"format,omitempty"`
	Lock   Lock          `json:"lock,omitempty"`
	// LockPath is where the lock is. If empty, it is Path plus ".lock", beside a link and not its target.
	LockPath string `json:"lock_path,omitempty"`
	// LockExpiry is the age at which the agent takes a lock for abandoned. If zero, it is ten seconds.
	LockExpiry time.Duration `json:"lock_expiry,omitempty"`
	// Copies are globs for the agent's backups of the file. What ccp removes from
	// the file it removes from them too, or a restore would bring tokens back.
	Copies []string `json:"copies,omitempty"`
	// Restore is the copy that the agent puts back when the file shrinks by half.
	Restore string `json:"restore,omitempty"`
	// Blank is what a file of ccp's own must hold beside its entries. The file goes with the last of them.
	Blank string `json:"blank,omitempty"`
	// Managed, if set, says what declares the file externally managed.
	Managed string `json:"-"`
}

// A Slot is a place in a file, and who fills it.
type Slot struct {
	Owner  Owner       `json:"owner"`
	Client string      `json:"client,omitempty"`
	Home   string      `json:"home,omitempty"` // the agent's folder, where a client may have several
	File   File        `json:"file"`
	At     splice.Path `json:"at,omitempty"`
	Member bool        `json:"member,omitempty"` // At is a list, and the slot is one member of it
	Secret bool        `json:"secret,omitempty"` // the value holds a credential, so the file must be private
	Shared bool        `json:"shared,omitempty"` // the tree's folder holds other files, which ccp leaves alone
	// Name tells apart the members that ccp has in one list.
	Name string `json:"name,omitempty"`
	// Within names a list inside a member, to which the user may add. If they do,
	// ccp takes its own element out and leaves them the member.
	Within string `json:"within,omitempty"`
	// Filler takes the place of a removed member that others follow, where their
	// positions matter.
	Filler any `json:"filler,omitempty"`
	// Tolerates, if set, makes any key that is added to the entry drift, but for
	// these: each with the one value that it may have, or nil for any.
	Tolerates map[string]any `json:"tolerates,omitempty"`
}

// IsTree reports whether the slot is a folder.
func (s Slot) IsTree() bool { return s.File.Format == "" }

func (s Slot) is(o Slot) bool {
	return s.File.Path == o.File.Path && slices.Equal(s.At, o.At) && s.Member == o.Member &&
		(!s.Member || s.Name == o.Name)
}

// An Item is the value that ccp wants in a slot.
type Item struct {
	Slot
	Value any // as splice takes it
	// Mark is a string in Value that only ccp would write, such as a token. It
	// tells our entry, even edited, from another in its place. A member needs one.
	Mark string
	// Named says that the slot bears ccp's name, so whatever is in it is ours.
	Named bool
	// Yields leaves an entry that is not this item's alone, in place of replacing it.
	Yields bool
	// Keeps, if set, reports whether a value that the user gave one of the entry's keys outlasts an update.
	Keeps func(key string, value any) bool
	Tree  *Tree // in place of Value
}

// A Record is what the ledger stores about an item.
type Record struct {
	Slot
	// Leaves are the keys that ccp wrote inside the value. Keys that the user adds
	// beside them are not drift, and outlive an update.
	Leaves []splice.Path    `json:"leaves,omitempty"`
	Digest string           `json:"digest,omitempty"`
	Files  []frost.Artifact `json:"files,omitempty"` // of a tree
	// Marks are digests of the item's mark and of the one before it, since the
	// ledger is written ahead of the file.
	Marks []string `json:"marks,omitempty"`
	// Earlier is what the slot held of the user's, if anything.
	Earlier *Earlier `json:"earlier,omitempty"`
	// Document is a setting's own value in the file's format, so that it can outlast the bundle that gave it.
	Document string `json:"document,omitempty"`
}

// A Scope selects the records that a plan is responsible for. The plan removes
// those for which it has no item.
type Scope func(Slot) bool

// Of selects an owner's records for some clients. An empty owner or no client
// means any.
func Of(owner Owner, clients ...string) Scope {
	return func(s Slot) bool {
		return (owner == "" || s.Owner == owner) && (len(clients) == 0 || slices.Contains(clients, s.Client))
	}
}

func (it Item) record() Record {
	if it.Tree != nil {
		return Record{Slot: it.Slot, Files: it.Tree.Files}
	}
	value := splice.Plain(it.Value)
	r := Record{Slot: it.Slot}
	if !it.Member {
		r.Leaves = leaves(value, nil)
	}
	r.Digest = r.digestOf(value)
	if it.Mark != "" {
		r.Marks = []string{digest(it.Mark)}
	}
	return r
}

// digestOf digests the part of value that r is responsible for.
func (r Record) digestOf(value any) string {
	if len(r.Leaves) == 0 {
		return digest(value)
	}
	parts := make([]any, len(r.Leaves))
	for i, leaf := range r.Leaves {
		parts[i] = leaf.In(value)
	}
	for _, key := range r.extraKeys(value) {
		parts = append(parts, key)
	}
	return digest(parts)
}

// marked reports whether value holds one of r's marks.
func (r Record) marked(value any) bool {
	switch v := value.(type) {
	case string:
		return slices.Contains(r.Marks, digest(v))
	case []any:
		return slices.ContainsFunc(v, r.marked)
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(v)), r.marked)
	}
	return false
}

func digest(plain any) string {
	data, _ := json.Marshal(plain) // only NaN fails, which ccp never writes, so no digest matches
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func leaves(plain any, at splice.Path) []splice.Path {
	object, _ := plain.(map[string]any)
	if len(object) == 0 && len(at) > 0 {
		return []splice.Path{at}
	}
	var all []splice.Path
	for _, key := range slices.Sorted(maps.Keys(object)) {
		all = append(all, leaves(object[key], append(slices.Clip(at), key))...)
	}
	return all
}
