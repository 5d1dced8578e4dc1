package rawjson

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
)

// A vector is an input, and its spelling in each form or "" if that refuses it.
type vector struct {
	input string
	want  [3]string
}

func vectors(t testing.TB) (all []vector) {
	data, err := os.ReadFile("testdata/canonical.txt")
	for line := range strings.Lines(string(data)) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		var v vector
		_, err := fmt.Sscanf(line, "%q %q %q %q", &v.input, &v.want[Sorted], &v.want[Normalized], &v.want[CaseFolded])
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		all = append(all, v)
	}
	if len(all) == 0 {
		t.Fatalf("no vectors were loaded: %v", err)
	}
	return all
}

func TestCanonicalFormsNeverChange(t *testing.T) {
	for _, v := range vectors(t) {
		for form, want := range v.want {
			input := []byte(v.input)
			got, err := Canonical(input, Form(form))
			if string(got) != want || (err != nil) != (want == "") || string(input) != v.input {
				t.Errorf("%q in form %d: got %q, %v; want %q", v.input, form, got, err, want)
			}
		}
	}
}

func TestCanonicalSaysWhyAndQuotesNothing(t *testing.T) {
	for input, want := range map[string]string{
		`{"secret":1,"secret":2}`: "it has a duplicate key",
		`{"secret":"\ud83d"}`:     "it is not valid Unicode",
		`{"secret":}`:             "it is not valid JSON",
	} {
		if _, err := Canonical([]byte(input), CaseFolded); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %q", input, err, want)
		}
	}
}

// An approver checks a request by making its arguments canonical a second time.
func FuzzCanonicalIsStable(f *testing.F) {
	for _, v := range vectors(f) {
		f.Add([]byte(v.input))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		once, err := Canonical(data, CaseFolded)
		if err != nil {
			return
		}
		if twice, err := Canonical(once, CaseFolded); string(twice) != string(once) {
			t.Errorf("%q becomes %q, and then %q, %v", data, once, twice, err)
		}
	})
}

func TestUnmarshalAgreesWithEncodingJSON(t *testing.T) {
	type record struct {
		Name  string
		Every time.Duration
		At    time.Time
		Sum   [2]byte
		Blob  []byte
		Raw   json.RawMessage
		Any   any
	}
	for _, text := range []string{
		`{"name":"a","Name":"\ud83d","every":5,"At":"2026-01-02T03:04:05Z","Sum":[1,2],"Blob":"AQI=","more":1}`,
		`{"Raw":{"b": 1.0,"b":2},"Any":[1,{"a":null}],"Name":null}`,
		`{"Name":1}`, `{} {}`, `{"Name":"a"`, ``,
	} {
		var got, want record
		err, wantErr := Unmarshal([]byte(text), &got), json.Unmarshal([]byte(text), &want)
		if (err != nil) != (wantErr != nil) || err == nil && !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v; want %+v, %v", text, got, err, want, wantErr)
		}
	}
}
