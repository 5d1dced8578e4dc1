package ui

import (
	"encoding/json"
	"strings"
	"testing"

	"ccp/pkg/base/secret"
)

func TestJSONStaysValidWhateverIsMasked(t *testing.T) {
	type result struct {
		Count int    `json:"count"`
		Said  string `json:"said"`
	}
	const escaped = `a"b\c<d>&e`
	var out strings.Builder
	c := &Console{Out: &out, JSON: true}
	c.Mask(secret.New("100000"), secret.New(escaped), secret.New(`"said": `))
	c.Result(result{100000, "pin 100000, password " + escaped})
	if err := c.printJSON(nil); err != nil {
		t.Fatal(err)
	}
	var got result
	err := json.Unmarshal([]byte(out.String()), &got)
	if want := (result{100000, "pin [redacted], password [redacted]"}); err != nil || got != want {
		t.Errorf("got %s (%v)", out.String(), err)
	}
}
