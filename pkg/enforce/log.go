package enforce

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"time"

	"ccp/pkg/base/safefile"
	"ccp/pkg/base/secret"
	"ccp/pkg/home"
	"ccp/pkg/policy"
)

const (
	logFormat   = 2
	maxLogBytes = 1 << 20 // of each of the log and its predecessor
	maxName     = 200
)

// A Cause says why a call ended as it did, where the rule alone does not.
type Cause string

// The causes. The log stores their values.
const (
	ByRule            Cause = ""
	UnclearCommand    Cause = "it is not clear what the command runs"
	PolicyBroken      Cause = "the policy does not load"
	BundleRequired    Cause = "the admin's entry requires the company's rules, and this user had none"
	NeedsGate         Cause = "it needs the gate"
	WrongGate         Cause = "its gate does not apply this policy"
	LeftToGate        Cause = "left to the gate"
	NotAsPinned       Cause = "it is not as it was pinned"
	HookDenied        Cause = "a bundle's hook denied it"
	HookFailed        Cause = "a bundle's hook failed"
	CannotAsk         Cause = "nobody could be asked"
	Confirmed         Cause = "the user confirmed"
	Declined          Cause = "the user declined"
	NotConfirmed      Cause = "the user declined, or the agent did not ask"
	AwaitsApproval    Cause = "it awaits approval"
	Approved          Cause = "approved"
	ApproverDenied    Cause = "an approver denied it"
	StateUnread       Cause = "its target's state could not be read"
	ApprovalUnchecked Cause = "its approval could not be checked"
)

// An Entry is one decision. It holds names, and no argument, path or command line,
// since any of those can hold a secret.
type Entry struct {
	Format  int         `json:"format"`
	Time    time.Time   `json:"time"`
	Via     Via         `json:"via"`
	Client  string      `json:"client,omitempty"`
	Kind    policy.Kind `json:"kind"`
	Server  string      `json:"server,omitempty"`
	Tool    string      `json:"tool"`
	Action  string      `json:"action"`
	Cause   Cause       `json:"cause,omitempty"`
	Rule    string      `json:"rule,omitempty"`
	Layer   string      `json:"layer,omitempty"` // of the rule
	Request string      `json:"request,omitempty"`
	Audit   *Audited    `json:"audit,omitempty"`
}

// Audited is what would have happened to a call if no rule were in audit mode.
type Audited struct {
	Action string `json:"action"`
	Rule   string `json:"rule,omitempty"`
	Layer  string `json:"layer,omitempty"`
}

// ruleName names a rule for the log, and is empty for none.
func ruleName(rule policy.Source) string {
	if rule == (policy.Source{}) {
		return ""
	}
	return rule.String()
}

// LogPath returns where the decision log is in a CCP_HOME.
func LogPath(ccpHome string) string { return home.DecisionLog.In(ccpHome) }

func loggedName(text string) string {
	text = secret.Redact(text)
	return text[:min(len(text), maxName)]
}

// log appends with one write, so it needs no lock. A full disk must not block
// calls, so it reports no failure.
func (g *Guard) log(c policy.Call, via Via, v Verdict) {
	e := Entry{
		Format: logFormat, Time: time.Now().UTC().Truncate(time.Second), Via: via,
		Client: loggedName(c.Client), Kind: c.Kind, Server: loggedName(c.Server), Tool: loggedName(c.Tool),
		Action: v.Action.String(), Cause: v.Cause, Request: v.RequestID,
		Rule: ruleName(v.Policy.Rule), Layer: v.Policy.Rule.Layer,
	}
	if d := v.Policy.Audit; d != nil {
		e.Audit = &Audited{v.Would.String(), ruleName(d.Rule), d.Rule.Layer}
	}
	line, _ := json.Marshal(e) // strings and a current time
	path := LogPath(g.home)
	f, err := safefile.Append(path)
	if err != nil {
		return
	}
	_, _ = f.Write(append(line, '\n'))
	written, err := f.Stat()
	_ = f.Close()
	if err != nil || written.Size() < maxLogBytes {
		return
	}
	if now, err := os.Stat(path); err == nil && os.SameFile(now, written) { // or another writer has moved it
		_ = os.Rename(path, home.OlderDecisionLog.In(g.home))
	}
}

// LastDenials returns at most n denials from the log, newest first.
func LastDenials(ccpHome string, n int) []Entry {
	return lastEntries(ccpHome, n, `"action":"deny"`, func(e Entry) bool { return e.Action == "deny" })
}

// LastAudited returns at most n calls that audit mode let go, newest first.
func LastAudited(ccpHome string, n int) []Entry {
	return lastEntries(ccpHome, n, `"audit":`, func(e Entry) bool {
		return e.Audit != nil && e.Audit.Action != "allow" && e.Action != "deny"
	})
}

// lastEntries returns the newest wanted entries. It decodes only the lines that hold a mark.
func lastEntries(ccpHome string, n int, mark string, wanted func(Entry) bool) []Entry {
	var found []Entry
	for _, path := range []string{LogPath(ccpHome), home.OlderDecisionLog.In(ccpHome)} {
		data, _ := os.ReadFile(path) // no log, no entries
		for _, line := range slices.Backward(bytes.Split(data, []byte("\n"))) {
			if len(found) == n || !bytes.Contains(line, []byte(mark)) {
				continue
			}
			var e Entry
			if err := json.Unmarshal(line, &e); err == nil && e.Format <= logFormat && wanted(e) {
				found = append(found, e)
			}
		}
	}
	return found
}
