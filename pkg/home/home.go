// Package home names everything that ccp keeps in CCP_HOME, and says what
// 'ccp uninstall --purge' does with it. What is inside a folder is the business
// of the package that owns the folder.
package home

import (
	"os"
	"path/filepath"
	"slices"
)

// An Entry is a file or a folder directly inside CCP_HOME.
type Entry struct {
	Name  string
	Purge Fate
}

// A Fate is what a purge does with an entry.
type Fate int

const (
	// Removed entries are deleted by [Purge].
	Removed Fate = iota
	// Released entries are deleted by their owner once nothing needs them: a lock
	// while it is held, the ledger when it is empty, a key with its keyring item, the
	// copy of ccp when no hook runs it.
	Released
	// Kept entries are the user's own, or must outlive any enrolment.
	Kept
)

// The entries, in the order in which a purge removes them. The identity goes last:
// until then, a pull can undo a purge that was cut short.
var (
	Settings    = define("settings.toml", Kept)
	Policy      = define("policy.toml", Kept)
	ApproverKey = define("approver.key", Kept)
	SpentCodes  = define("spent-v1", Kept)
	Aside       = define("aside", Kept)

	Ledger        = define("ledger.json", Released)
	DamagedLedger = define("ledger.json.damaged", Released)
	LedgerLock    = define("ledger.lock", Released)
	BundleLock    = define("bundle.lock", Released)
	Programs      = define("bin", Released)
	Secrets       = define("secrets", Released)

	EarlierSettings = define("earlier-settings.json", Released)

	SettingsTrial     = define("trial", Removed)
	SignIns           = define("signin", Removed)
	Plugins           = define("plugins", Removed)
	Installs          = define("grants.json", Removed)
	Sites             = define("sites", Removed)
	Approvals         = define("approvals", Removed)
	GateLocks         = define("gate", Removed)
	ShellDirs         = define("shells", Removed)
	DecisionLog       = define("decisions.log", Removed)
	OlderDecisionLog  = define("decisions.log.1", Removed)
	Counts            = define("counts", Removed)
	Schedule          = define("schedule.json", Removed)
	ScheduleTask      = define("task", Removed)
	ScheduleVariables = define("environment.json", Removed)
	Agents            = define("agents.json", Removed)
	LostBefore        = define("lost-before", Removed)
	Answers           = define("answers", Removed)
	BundleRecord      = define("bundle.json", Removed)
	Bundles           = define("bundles", Removed)
	InForce           = define("in-force.json", Removed)
	JobStart          = define("job-start.json", Removed)
	RepairHistory     = define("history", Removed)
	Forks             = define("forks", Removed)
	RefusedBundle     = define("refused.json", Removed)
	Receipts          = define("receipts", Removed)
	SyncLoopLock      = define("sync.lock", Removed)
	LastDenial        = define("denied", Removed)
	UpdateCheck       = define("checking", Removed)
	LastSync          = define("sync.json", Removed)
	Move              = define("move.json", Removed)
	Job               = define("job.json", Removed)
	SpareIdentity     = define("identity.spare", Removed)
	Identity          = define("identity.json", Removed)
)

var entries []Entry

func define(name string, purge Fate) Entry {
	entry := Entry{name, purge}
	entries = append(entries, entry)
	return entry
}

// Entries returns everything that may be directly inside CCP_HOME.
func Entries() []Entry { return slices.Clone(entries) }

// Confidential returns the entries that hold a key, a token or a password.
func Confidential() []Entry {
	return []Entry{Secrets, SignIns, ApproverKey, ScheduleVariables, EarlierSettings, SettingsTrial}
}

// In returns the path of e, or of something below it, in the CCP_HOME at dir.
func (e Entry) In(dir string, below ...string) string {
	return filepath.Join(dir, e.Name, filepath.Join(below...))
}

// Purge deletes every entry of the CCP_HOME at dir whose fate is [Removed].
func Purge(dir string) error {
	for _, entry := range entries {
		if entry.Purge != Removed {
			continue
		}
		// Windows keeps a lock that a running sync or gate has open. It is an empty file.
		if err := os.RemoveAll(entry.In(dir)); err != nil && entry != SyncLoopLock && entry != GateLocks {
			return err
		}
	}
	return nil
}
