package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"ccp/pkg/base/rawjson"
)

var accepted = []string{
	`{"jsonrpc":"2.0","id":18446744073709551617,"method":"tools/call",` +
		`"params":{"name":"a","arguments":{"x":1e400,"X":"\ud83d\ude00"}}}`,
	` { "method" : "tools\/call", "id" : "\u0061", "params" : {"n\u0061me":"a", "arguments":null}, "extra": [] } `,
	`{"method":"notifications/progress","params":[1]}`,
	`{"id":null,"error":{"code":1,"message":""}}`,
	`{"id":-1.0,"result":{},"error":null}`,
}

var refused = map[string]string{
	`{"id":1,"method":"ping","method":"tools/call"}`:                                              "duplicate",
	`{"id":1,"method":"tools/call","params":{"name":"a","arguments":{"b":[{"c":1,"\u0063":2}]}}}`: "duplicate",
	`{"id":1,"method":"ping","Method":"tools/call"}`:                                              "could be taken",
	`{"id":1,"result":{},"METHOD":"tools/call"}`:                                                  "could be taken",
	`{"id":1,"method":"ping","method\u0000":"tools/call"}`:                                        "could be taken",
	`{"id":1,"method":"tools/call","params":{"name":"a"},"paramſ":{"name":"b"}}`:                  "could be taken",
	`{"id":1,"method":"tools/call","params":{"name":"a","Arguments":{}}}`:                         "could be taken",
	`{"id":1,"method":"x","params":{"k":1,"\u212a":2}}`:                                           "could be taken",
	`{"id":1,"method":"Tools/Call","params":{"name":"a"}}`:                                        "could be taken",
	"{\"id\":1,\"method\":\"ping\",\"x\":\"\xff\"}":                                               "UTF-8",
	`{"id":1,"method":"ping","x":"\ud800"}`:                                                       "surrogate",
	`[{"id":1,"method":"ping"}]`:                                                                  "batch",
	`{"id":1,"method":"ping"}{"id":2,"method":"ping"}`:                                            "more follows",
	"{\"id\":1,\"method\":\"ping\",\"x\":\r{\"id\":2,\"method\":\"tools/call\"}\r}":               "line break",
	`{"id":1,"method":"ping","result":{}}`:                                                        "both a request",
	`{"id":1,"result":{},"error":{}}`:                                                             "both a result",
	`{"method":"tools/call","params":{"name":"a"}}`:                                               "no id",
	`{"id":null,"method":"tools/call","params":{"name":"a"}}`:                                     "no id",
	`{"id":1.5,"method":"ping"}`:                                                                  "whole number",
	`{"id":1,"method":["tools/call"]}`:                                                            "no method",
	`{"id":1,"method":"tools/call","params":["a",{}]}`:                                            "name is missing",
	`{"id":1,"method":"tools/call","params":{"name":"a\u0000"}}`:                                  "control",
	`{"id":1,"method":"tools/call","params":{"name":"a","arguments":"{}"}}`:                       "not an object",
	`{"id":1,"method":"ping","x":` + strings.Repeat("[", 20000):                                   "depth",
}

func TestParse(t *testing.T) {
	for _, line := range accepted {
		if _, err := Parse([]byte(line)); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
	for line, want := range refused {
		if _, err := Parse([]byte(line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.100q: got %v, want %q", line, err, want)
		}
	}
	if _, err := ParseReply([]byte(`{"id":1,"result":{"text":"cut \ud83d"}}`)); err != nil {
		t.Errorf("a server's cut text: %v", err)
	}
}

func TestKey(t *testing.T) {
	for _, same := range [][2]string{{"1", "1.0"}, {"100", "1e2"}, {"0", "-0"}, {`"a"`, `"\u0061"`}} {
		if a, b := Key(rawjson.Value(same[0])), Key(rawjson.Value(same[1])); a != b || a == "" {
			t.Errorf("%q have the keys %q and %q", same, a, b)
		}
	}
	if Key(rawjson.Value("1")) == Key(rawjson.Value(`"1"`)) ||
		Key(rawjson.Value("9007199254740993")) == Key(rawjson.Value("9007199254740992")) {
		t.Error("different ids share a key")
	}
}

func TestReaderGoesOnAfterAMessagePastTheLimit(t *testing.T) {
	big := strings.Repeat("x", MaxMessage)
	in := NewReader(io.MultiReader(
		strings.NewReader(`{"result":"`), strings.NewReader(big), strings.NewReader("\",\"id\":7}\n\r\n"),
		strings.NewReader("\ufeff{\"method\":\"a\"}\r\n{\"method\":\"b\"}")), Parse)
	if m, err := in.Next(); !errors.Is(err, ErrTooLarge) || string(m.ID) != "7" {
		t.Fatalf("got id %s, %v", m.ID, err)
	}
	for _, want := range []string{"a", "b"} {
		if m, err := in.Next(); err != nil || m.Method != want {
			t.Fatalf("got %v, %v; want %s", m, err, want)
		}
	}
	if m, _ := in.Next(); m != nil {
		t.Errorf("got %s after the end", m.Raw)
	}
}

// FuzzParse holds what is accepted against encoding/json, which ignores the case
// of keys and takes the last of two.
func FuzzParse(f *testing.F) {
	for _, line := range accepted {
		f.Add([]byte(line))
	}
	for line := range refused {
		f.Add([]byte(line[:min(len(line), 200)]))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		before := bytes.Clone(line)
		m, err := Parse(line)
		if refusal := Failure(m.ID, InvalidRequest, ""); !json.Valid(refusal.Raw) || !bytes.Equal(line, before) {
			t.Fatalf("the refusal is %q and the input %q", refusal.Raw, line)
		}
		if err != nil {
			return
		}
		var lax struct{ ID, Method, Params json.RawMessage }
		if err := json.Unmarshal(line, &lax); err != nil || !utf8.Valid(line) || bytes.ContainsAny(line, "\r\n") {
			t.Fatalf("accepted, but %v", err)
		}
		var method string
		_ = json.Unmarshal(lax.Method, &method)
		if method != m.Method || Key(rawjson.Value(lax.ID)) != Key(m.ID) {
			t.Fatalf("read as %q %s, and as %q %s", m.Method, m.ID, method, lax.ID)
		}
		var call struct {
			Name      string
			Arguments json.RawMessage
		}
		if method == ToolsCall && (json.Unmarshal(lax.Params, &call) != nil ||
			call.Name != m.Params.Get("name").Text() || !bytes.Equal(call.Arguments, m.Params.Get("arguments"))) {
			t.Fatalf("another reader sees the call %+v", call)
		}
		if !json.Valid(m.Raw.MapText(func(s string) string { return s + `"` })) ||
			!json.Valid(m.With("x", rawjson.Obj()).Raw) {
			t.Fatal("an edit broke it")
		}
	})
}
