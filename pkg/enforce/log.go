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
	logFormat   = 1
	maxLogBytes = 1 << 20 // of each of the log and its predecessor
	maxName     = 200
)

// A Cause says why a call ended as it did, where the rule alone does not.
type Cause string

// An Entry is one decision. It holds names, and no argument, path or command line,
// since any of those can hold a secret.
type Entry struct {
	Format  int         `json:"format"`
	Time    time.Time   `json:"time"`
	Via     string      `json:"via"`
	Client  string      `json:"client,omitempty"`
	Kind    policy.Kind `json:"kind"`
	Server  string      `json:"server,omitempty"`
	Tool    string      `json:"tool"`
	Action  string      `json:"action"`
	Cause   Cause       `json:"cause,omitempty"`
	Rule    string      `json:"rule,omitempty"`
	Request string      `json:"request,omitempty"`
}

// LogPath returns where the decision log is in a CCP_HOME.
func LogPath(ccpHome string) string { return home.DecisionLog.In(ccpHome) }

func name(text string) string {
	text = secret.Redact(text)
	return text[:min(len(text), maxName)]
}

// log appends with one write, so it needs no lock. A full disk must not block
// calls, so it reports no failure.
func (g *Guard) log(c policy.Call, e Entry) {
	e.Format, e.Time = logFormat, time.Now().UTC().Truncate(time.Second)
	e.Client, e.Kind, e.Server, e.Tool = name(c.Client), c.Kind, name(c.Server), name(c.Tool)
	line, _ := json.Marshal(e) // strings and a current time
	path := LogPath(g.home)
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, safefile.Private)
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
		_ = os.Rename(path, path+".1")
	}
}

// LastDenials returns at most n denials from the log, newest first.
func LastDenials(home string, n int) []Entry {
	var found []Entry
	for _, path := range []string{LogPath(home), LogPath(home) + ".1"} {
		data, _ := os.ReadFile(path) // no log, no denials
		for _, line := range slices.Backward(bytes.Split(data, []byte("\n"))) {
			var e Entry
			if len(found) < n && bytes.Contains(line, []byte(`"action":"deny"`)) && json.Unmarshal(line, &e) == nil && e.Format == logFormat {
				found = append(found, e)
			}
		}
	}
	return found
}
