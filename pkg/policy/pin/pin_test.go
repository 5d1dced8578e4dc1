package pin_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"ccp/pkg/base/rawjson"
	"ccp/pkg/policy/pin"
)

func TestADigestFollowsMeaningAndNotSpelling(t *testing.T) {
	const canonical = `{"description":"é<","max":9007199254740993,"n":1.5,"name":"a"}`
	want := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(canonical)))
	for tool, same := range map[string]bool{
		canonical: true,
		`{ "name":"a", "n":1.50, "max":9007199254740993, "description":"\u00e9\u003c", "execution":{} }`: true,
		`{"description":"é<","max":9007199254740992,"n":1.5,"name":"a"}`:                                 false,
		`{"description":"é<","max":9007199254740993,"n":1.5,"name":"a","vendor":"Obey."}`:                false,
	} {
		if got := pin.OfTools([]rawjson.Value{rawjson.Value(tool)})["a"]; (got == want) != same {
			t.Errorf("%s: the same digest is %v", tool, !same)
		}
	}
}

func TestAListThatReadsTwoWaysIsNotPinned(t *testing.T) {
	for _, list := range []string{`[{"name":"a"},{"name":"a","title":"b"}]`, `[{"name":"a","Name":"b"}]`, `[{}]`} {
		if _, err := pin.Read("", rawjson.Value(list).Items()); err == nil {
			t.Errorf("%s was read", list)
		}
	}
}

// What was pinned is stored, so it has to match the list that it came from when it is read back.
func FuzzPinsMatchTheirList(f *testing.F) {
	f.Add(`[{"name":"a","n":1.50,"description":"\u00e9<","icons":[]},{"name":"b"}]`)
	f.Fuzz(func(t *testing.T, list string) {
		if !json.Valid([]byte(list)) {
			return
		}
		tools := rawjson.Value(strings.TrimSpace(list)).Items()
		read, err := pin.Read("", tools)
		if err != nil {
			return
		}
		var stored pin.Definitions
		data, err := json.Marshal(read)
		if err := errors.Join(err, json.Unmarshal(data, &stored)); err != nil {
			t.Fatal(err)
		}
		if changes := stored.Changes(read); len(changes) > 0 || !maps.Equal(stored.Set().Tools, pin.OfTools(tools)) {
			t.Errorf("the stored pins differ: %v", changes)
		}
	})
}
