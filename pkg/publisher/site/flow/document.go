package flow

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// A document is a JSON object whose values stay as they were written.
type document map[string]json.RawMessage

// parse returns nil for anything but an object that reads only one way.
func parse(data []byte) document {
	var d document
	if !jsontext.Value(data).IsValid() || json.Unmarshal(data, &d) != nil {
		return nil
	}
	return d
}

// maxDepth bounds how far down a field is looked for, and a result is unfolded.
const maxDepth = 8

// collect returns the wanted members or, if there are none, those of the objects
// inside. A list holds other things than the one asked about, so it is not entered.
func (d document) collect(want func(string, json.RawMessage) bool, depth int) (found []json.RawMessage) {
	for name, v := range d {
		if string(v) != "null" && want(name, v) {
			found = append(found, v)
		}
	}
	if len(found) > 0 || depth == maxDepth {
		return found
	}
	for _, v := range d {
		found = append(found, parse(v).collect(want, depth+1)...)
	}
	return found
}

// sole returns the wanted value, or nil if there is none or there are different ones.
func (d document) sole(want func(string, json.RawMessage) bool) json.RawMessage {
	found := d.collect(want, 0)
	if len(found) == 0 || slices.ContainsFunc(found, func(v json.RawMessage) bool { return !bytes.Equal(v, found[0]) }) {
		return nil
	}
	return found[0]
}

func (d document) field(name string) json.RawMessage {
	return d.sole(func(key string, _ json.RawMessage) bool { return key == name })
}

// text returns the one string under any of the names, or "".
func (d document) text(names ...string) string { return text(d.sole(stringNamed(names...))) }

func stringNamed(names ...string) func(string, json.RawMessage) bool {
	return func(key string, v json.RawMessage) bool { return v[0] == '"' && slices.Contains(names, key) }
}

func (d document) state() string { return d.text("status", "state", "phase") }

func (d document) receipt() json.RawMessage {
	v := d.sole(func(key string, v json.RawMessage) bool { return isReceipt(key) && v[0] != 't' && v[0] != 'f' })
	if string(v) == `""` {
		return nil
	}
	return v
}

func isReceipt(name string) bool { return strings.HasSuffix(strings.ToLower(name), "receipt") }

// text returns a JSON string's value, and "" for anything else.
func text(v json.RawMessage) (s string) {
	_ = json.Unmarshal(v, &s)
	return s
}

func quote(s string) json.RawMessage { return marshal(s) }

// marshal encodes strings, and values that came from JSON, which cannot fail.
func marshal(v any) []byte {
	data, _ := json.Marshal(v)
	return data
}

func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// failed also counts a result that calls itself a failure without being marked as one.
func (r Reply) failed() bool {
	d := parse(r.Body)
	return r.Err != nil || string(d["ok"]) == "false" || !slices.Contains([]string{"", "null", "false", `""`}, string(d["error"]))
}

// answered reports whether the tool itself spoke, and not something on the way to it.
func (r Reply) answered() bool { return r.Err == nil || r.Refused }

var codeWord = pattern(`\b[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+\b`)

// code returns the tool's error code: a field, or else the only code in an error's text.
func (r Reply) code() string {
	if !r.answered() {
		return ""
	}
	said := string(r.Body)
	if fields := parse(r.Body).collect(stringNamed("code", "errorCode"), 0); len(fields) > 0 {
		said = ""
		for _, field := range fields {
			if code := text(field); codeWord().FindString(code) != code {
				return ""
			}
			said += " " + text(field)
		}
	} else if !r.failed() {
		said = parse(r.Body).state()
	}
	words := codeWord().FindAllString(said, -1)
	if words = slices.Compact(words); len(words) != 1 {
		return ""
	}
	return words[0]
}

// says reports whether a tool's error holds a lower-case word, in any case.
func (r Reply) says(word string) bool {
	return r.answered() && r.failed() && strings.Contains(strings.ToLower(string(r.Body)), word)
}

// ordered sorts the keys of JSON, and leaves its numbers as they are.
func ordered(data jsontext.Value) []byte {
	_ = data.Format(jsontext.ReorderRawObjects(true)) // it is valid
	return data
}
