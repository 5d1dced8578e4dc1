package splice

import (
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
)

func path(s string) Path { return strings.Split(s, ".") }

func mustParse(t testing.TB, f Format, src string) *Doc {
	t.Helper()
	d, err := Parse(f, []byte(src))
	if err != nil {
		t.Fatalf("Parse: %v\n%s", err, src)
	}
	return d
}

func contents(t testing.TB, d *Doc) string {
	t.Helper()
	out, err := d.Bytes()
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

// reopen starts a new run on src, with the Undo of d stored and read back.
func reopen(t testing.TB, d *Doc, src string) *Doc {
	t.Helper()
	stored, err := json.Marshal(d.Undo())
	if err != nil {
		t.Fatal(err)
	}
	var u Undo
	if err := json.Unmarshal(stored, &u); err != nil {
		t.Fatal(err)
	}
	next := mustParse(t, d.format, src)
	next.Resume(u)
	return next
}

type action func(*Doc) error

func set(p string, v any) action    { return func(d *Doc) error { return d.Set(path(p), v) } }
func del(p string) action           { return func(d *Doc) error { return d.Delete(path(p)) } }
func push(p string, v any) action   { return func(d *Doc) error { return d.Append(path(p), v) } }
func remove(p string, i int) action { return func(d *Doc) error { return d.Remove(path(p), i) } }
func swap(p string, i int, v any) action {
	return func(d *Doc) error { return d.Replace(path(p), i, v) }
}

var entry = Object{{"u", "x"}}

func TestSetWritesInTheFilesStyleAndDeleteUndoesIt(t *testing.T) {
	for _, c := range []struct {
		name      string
		format    Format
		src, want string
	}{
		{"empty", JSON, "", "{\n  \"m\": {\n    \"a\": {\n      \"u\": \"x\"\n    }\n  }\n}\n"},
		{"minified", JSON, `{"k":1}`, `{"k":1,"m":{"a":{"u":"x"}}}`},
		{"minified null", JSON, `{"m":null,"k":1}`, `{"m":{"a":{"u":"x"}},"k":1}`},
		{"tabs", JSON, "{\n\t\"m\": {}\n}", "{\n\t\"m\": {\n\t\t\"a\": {\n\t\t\t\"u\": \"x\"\n\t\t}\n\t}\n}"},
		{
			"PowerShell", JSON, "{\r\n    \"m\":  {\r\n\r\n          }\r\n}",
			"{\r\n    \"m\":  {\r\n        \"a\":  {\r\n            \"u\":  \"x\"\r\n        }\r\n\r\n          }\r\n}",
		},
		{"last duplicate", JSON, `{"m":{},"\u006d":{"b":1}}`, `{"m":{},"\u006d":{"b":1,"a":{"u":"x"}}}`},
		{
			"trailing commas", JSON5, "{\n  m: {\n    b: 1, // c\n  },\n}",
			"{\n  m: {\n    b: 1, // c\n    a: {\n      u: \"x\",\n    },\n  },\n}",
		},
		{
			"comment after last", JSON5, "{m: {\n  b: 1 // c }\n}}",
			"{m: {\n  b: 1, // c }\n  a: {\n    u: \"x\"\n  }\n}}",
		},
		{"single quotes", JSON5, "{ 'm': { 'b': 1 } }", "{ 'm': { 'b': 1, 'a': { 'u': 'x' } } }"},
		{"only a comment inside", JSON5, "{m: {/* c */}}", `{m: {/* c */ a: {u: "x"}}}`},
		{"only a comment", JSON5, "// c", "// c\n{\n  \"m\": {\n    \"a\": {\n      \"u\": \"x\"\n    }\n  }\n}"},

		{"empty", TOML, "", "[m.a]\nu = \"x\"\n"},
		{"no final newline", TOML, "k = 1", "k = 1\n\n[m.a]\nu = \"x\""},
		{
			"beside siblings", TOML, "[m.b]\nk = 1\n# k = 2\n\n# z\n[z]\n",
			"[m.b]\nk = 1\n# k = 2\n\n[m.a]\nu = \"x\"\n\n# z\n[z]\n",
		},
		{"dotted", TOML, "m.b.k = 1\nz = 1\n", "m.b.k = 1\nz = 1\n\n[m.a]\nu = \"x\"\n"},
		{"empty inline", TOML, "m = {} # c\n", "m = { a = { u = \"x\" } } # c\n"},
		{"multi-line inline", TOML, "m = {\n  b = 1, # c\n}\n", "m = {\n  b = 1, # c\n  a = { u = \"x\" },\n}\n"},

		{"empty", YAML, "", "m:\n  a:\n    u: \"x\"\n"},
		{"markers", YAML, "%YAML 1.1\n---\nk: 1\n...\n", "%YAML 1.1\n---\nk: 1\nm:\n  a:\n    u: \"x\"\n...\n"},
		{"only markers", YAML, "---\n# c\n...", "---\n# c\nm:\n  a:\n    u: \"x\"\n..."},
		{"null root", YAML, "null\n", "{m: {a: {u: \"x\"}}}\n"},
		{"indented root", YAML, "  k:\n      j: 1", "  k:\n      j: 1\n  m:\n      a:\n          u: \"x\""},
		{"tilde", YAML, "m:   ~ # c\nk: 1\n", "m: # c\n  a:\n    u: \"x\"\nk: 1\n"},
		{"comments below", YAML, "m: {}\n  # b: 1\n# k\nk: 1\n", "m:\n  # b: 1\n  a:\n    u: \"x\"\n# k\nk: 1\n"},
		{"anchored null", YAML, "m: &n\nk: 1\n", "m: &n {a: {u: \"x\"}}\nk: 1\n"},
		{
			"kept blank lines", YAML, "m:\n  b: |+\n    # t\n\n\nk: 1\n",
			"m:\n  b: |+\n    # t\n\n\n  a:\n    u: \"x\"\nk: 1\n",
		},
		{"block scalar ends the file", YAML, "m:\n  b: |\n    t", "m:\n  a:\n    u: \"x\"\n  b: |\n    t"},
		{
			"level dashes", YAML, "m:\n  b:\n  - é: 1\n  -\nk: 1\n",
			"m:\n  b:\n  - é: 1\n  -\n  a:\n    u: \"x\"\nk: 1\n",
		},
		{"flow", YAML, "m: {é: 'it''s', c: [d: 1], e}\n", "m: {é: 'it''s', c: [d: 1], e, a: {u: \"x\"}}\n"},
		{"JSON", YAML, `{"m":null}`, `{"m": {a: {u: "x"}}}`},
		{
			"merge among siblings", YAML, "x: &x {b: 1}\nm:\n  <<: *x\n",
			"x: &x {b: 1}\nm:\n  <<: *x\n  a:\n    u: \"x\"\n",
		},
		{"overrides a merge", YAML, "x: &x {a: 1}\nm:\n  <<: *x\n", "x: &x {a: 1}\nm:\n  <<: *x\n  a:\n    u: \"x\"\n"},
	} {
		t.Run(string(c.format)+" "+c.name, func(t *testing.T) {
			d := mustParse(t, c.format, c.src)
			check(t, d, set("m.a", entry), c.want)
			d = reopen(t, d, c.want)
			check(t, d, del("m.a"), c.src)
			if !d.Undo().IsZero() {
				t.Errorf("left to undo: %+v", d.Undo())
			}
		})
	}
}

func check(t *testing.T, d *Doc, do action, want string) {
	t.Helper()
	if err := do(d); err != nil {
		t.Fatal(err)
	}
	if got := contents(t, d); got != want {
		t.Fatalf("got\n%q\nwant\n%q", got, want)
	}
}

func TestEditsOfExistingEntries(t *testing.T) {
	for _, c := range []struct {
		format Format
		src    string
		do     action
		want   string
	}{
		{JSON, `{"a":1,"b":2,"\u0061":3}`, del("a"), `{"b":2}`},
		{JSON, `{"a":1,"a":2}`, set("a", 3), `{"a":1,"a":3}`},
		{JSON, `{"a":1}`, del("a.b.c"), `{"a":1}`},
		{JSON, `{"l": [1, 2, 3]}`, remove("l", 0), `{"l": [2, 3]}`},
		{JSON, `{"l": [1, 2, 3]}`, remove("l", 2), `{"l": [1, 2]}`},
		{JSON, `{"k": [1, 2, 3]}`, swap("k", 1, nil), `{"k": [1, null, 3]}`},
		{JSON5, "{\n // 1\n a: 1 /* 2 */, // 3\n b: 2}", del("a"), "{\n // 1\n /* 2 */ // 3\n b: 2}"},
		{JSON5, "{a: 1, // c\n b: 2}", del("b"), "{a: 1 // c\n }"},

		{TOML, "[a]\nx = 1 # c\n", set("a.x", 2.0), "[a]\nx = 2.0 # c\n"},
		{TOML, "[a]\n  x = 1\n[a.b]\n", set("a.y", true), "[a]\n  x = 1\n  y = true\n[a.b]\n"},
		{TOML, "#:schema s\n# a\n[a]\n", set("k", 1), "#:schema s\nk = 1\n# a\n[a]\n"},
		{TOML, "a.x = 1\nz = 1\n", set("a.y", 2), "a.x = 1\na.y = 2\nz = 1\n"},
		{TOML, "a.x = 1\nz = 1\na.y = 2\n", set("a", entry), "a = { u = \"x\" }\nz = 1\n"},
		{TOML, "m = { a.x = 1, b = 2, a.y = 3 }\n", del("m.a"), "m = { b = 2 }\n"},
		{TOML, "m = { a.x = 1 }\n", set("m.a.y", 2), "m = { a.x = 1, a.y = 2 }\n"},
		{TOML, "# 1\n[a]\nx = 1\n# 2\n[z]\n\n[a.b]\ny = 1\n", del("a"), "# 1\n# 2\n[z]\n"},
		{TOML, "[a.b]\ny = 1\n[z]\n[a]\nx = 1\n", set("a", entry), "[a]\nu = \"x\"\n[z]\n"},
		{TOML, "[m.a]\ny = 1\n", set("m.a", 1), "[m]\na = 1\n"},
		{TOML, "[[l]]\n[[l.h]]\n[z]\n", push("l", entry), "[[l]]\n[[l.h]]\n\n[[l]]\nu = \"x\"\n[z]\n"},
		{TOML, "[[l]]\n[[l.h]]\n[[l]]\nk = 1\n", remove("l", 0), "[[l]]\nk = 1\n"},
		{TOML, "[[l]]\n[l.h]\n[[l]]\nk = 1\n", swap("l", 0, entry), "[[l]]\nu = \"x\"\n[[l]]\nk = 1\n"},
		{
			TOML, "l = [[1], {a = [true]}, 1979-05-27 07:32:00]", swap("l", 1, "]"),
			`l = [[1], "]", 1979-05-27 07:32:00]`,
		},

		{YAML, "m: &m # c\n  a: 1\n", del("m.a"), "m: &m {} # c\n"},
		{YAML, "# 1\na: 1 # 2\n# 3\nb: 2\n", del("a"), "# 1\n# 2\n# 3\nb: 2\n"},
		{YAML, "b: |\n  t\na: 1", del("a"), "b: |\n  t\n"},
		{YAML, "a: >-\n  t\n\nb: 2\n", set("a", "no"), "a: \"no\"\n\nb: 2\n"},
		{YAML, "l:\n- a\n", push("l", Object{
			{"on", []string{"b"}}, {"y", 1e21},
		}), "l:\n- a\n- \"on\":\n  - \"b\"\n  \"y\": 1.0e+21\n"},
		{YAML, "l:\n  - a\n  - b: 1\n    c: 2\n", swap("l", 1, 1), "l:\n  - a\n  - 1\n"},
		{YAML, "l:\n- a\nk: 1\n", remove("l", 0), "l: []\nk: 1\n"},
		{YAML, "l: [a, b] # c\n", push("l", "c"), "l: [a, b, \"c\"] # c\n"},
	} {
		t.Run(string(c.format), func(t *testing.T) { check(t, mustParse(t, c.format, c.src), c.do, c.want) })
	}
}

func TestRemovalKeepsWhatTheUserAdded(t *testing.T) {
	for _, c := range []struct {
		format            Format
		src, edited, want string
	}{
		{JSON, `{"m":null}`, `{"m":{"a":{"u":"x"},"b":1}}`, `{"m":{"b":1}}`},
		{JSON, `{}`, `{"m": {"a": {"u": "x"}}, "k": 1}`, `{"k": 1}`},
		{JSON, `{"k":1}`, `{"m":{"b":1},"m":{"a":1}}`, `{"m":{"b":1},"m":{}}`},
		{JSON, `{"k":1}`, `{"k":1,"m":{}}`, `{"k":1}`},
		{JSON5, `{k:1}`, "{k:1,m:{\n// mine\na:1\n}}", "{k:1,m:{\n// mine\n}}"},
		{TOML, "", "[m]\n\n[m.a]\nu = \"x\"\n# mine\n", "[m]\n# mine\n"},
		{YAML, "m: {}\n", "m:\n  a: 1\n  b: 2\n", "m:\n  b: 2\n"},
		{YAML, "m: {}\n", "k: 1\nm:\n  # mine\n  a: 1\n", "k: 1\nm: {}\n  # mine\n"},
		{YAML, "k: 1\n", "k: 1\nm: # mine\n  a: 1\n", "k: 1\n# mine\n"},
		{YAML, "m:\n", "{m: {a: 1}, k: 1}\n", "{m: {}, k: 1}\n"},
		{YAML, "m:\n  b: |+\n    t\n", "m:\n  b: |+\n    t\n  a: 1\n\n    # mine\n", "m:\n  b: |+\n    t\n  # mine\n"},
	} {
		t.Run(string(c.format), func(t *testing.T) {
			d := mustParse(t, c.format, c.src)
			if err := d.Set(path("m.a"), entry); err != nil {
				t.Fatal(err)
			}
			check(t, reopen(t, d, c.edited), del("m.a"), c.want)
		})
	}
}

func TestErrorsGiveLineAndCauseButNoText(t *testing.T) {
	bomb := "a0: &a0 [SECRET, 2]\n"
	for _, n := range "012345678" {
		bomb += "a" + string(n+1) + ": &a" + string(n+1) + " [" + strings.Repeat("*a"+string(n)+", ", 9) + "]\n"
	}
	for _, c := range []struct {
		format Format
		src    string
		do     action // nil if Parse must fail
		line   int
		cause  string
	}{
		{JSON, "{\n\"SECRET\": 1,\n}", nil, 2, "trailing comma"},
		{JSON, "{\n// SECRET\n}", nil, 2, "comments"},
		{JSON, "{\"a\":\n\"SECRET", nil, 2, "not closed"},
		{JSON, "{}\nSECRET", nil, 2, "after the end"},
		{JSON, strings.Repeat("[", 1e5), nil, 1, "too deeply"},
		{JSON, "\xff\xfe{\x00}\x00", nil, 1, "UTF-16"},
		{JSON5, "{}\n/* SECRET", nil, 2, "not closed"},
		{TOML, "a = 1\nb = '''SECRET\nc = '''x'''\n", nil, 2, "not closed"},
		{TOML, "a = '''x'''\nb = \"\"\"SECRET\nc = 1\nd = 2\n", nil, 2, "not closed"},
		{TOML, "a = '''x'''\nb = '''SECRET\nc = 1\nd = 2\n", nil, 2, "not closed"},
		{JSON, "[]", set("a", 1), 1, "the document is not a map"},
		{JSON, "{\n\"m\": \"SECRET\"}", set("m.a", 1), 2, "m is not a map"},
		{JSON, `{"m": {}}`, push("m", 1), 1, "m is not a list"},
		{JSON, `{"m": []}`, remove("m", 0), 1, "no member 0"},
		{JSON, `{}`, set("m", math.NaN()), 0, "not finite"},
		{JSON, `{}`, set("m", struct{}{}), 0, "not supported"},
		{JSON, `{}`, set("m", json.Number(`1,"x":2`)), 0, "malformed"},
		{TOML, "[SECRET]\n[SECRET]\n", nil, 2, "twice"},
		{TOML, "SECRET = 1\nSECRET = 2\n", nil, 2, "twice"},
		{TOML, "a = 1\nb = SECRET\n", nil, 2, "value"},
		{TOML, "", set("a", nil), 0, "no null"},
		{TOML, "\n[[m]]\n", set("m.a", 1), 2, "not a map"},
		{YAML, "a: 1\nb: *SECRET\nc: 1\n", nil, 2, "no anchor"},
		{YAML, "a: 1\nb: !SECRET x\n", nil, 2, "unknown tag"},
		{YAML, "a: 1\n---\nSECRET: 1\n", nil, 2, "second document"},
		{YAML, "a:\n\tSECRET: 1\n", nil, 2, "tab"},
		{YAML, "a: 1\nb: 1\nm: {}\n  SECRET: 1\nc: 1\n", nil, 4, "indentation"},
		{YAML, "a: 1\n# \x01\n", nil, 2, "control"},
		{YAML, "a: &a [*a]\n", nil, 1, "too deeply"},
		{YAML, bomb, nil, 2, "too many"},
		{YAML, "m: {}\nm: {}\n", set("m.a", 1), 2, "m appears twice"},
		{YAML, "x: &x {b: SECRET}\nm: *x\n", set("m.a", 1), 2, "alias"},
		{YAML, "m: &x\n  b: SECRET\nx: *x\n", set("m.a", 1), 1, "other values"},
		{YAML, "m:\n  a: &x SECRET\nx: *x\n", del("m.a"), 2, "other values"},
		{YAML, "<<: {m: {b: 1}}\n", set("m.a", 1), 1, "merge key"},
	} {
		d, err := Parse(c.format, []byte(c.src))
		if err == nil && c.do != nil {
			if err = c.do(d); contents(t, d) != c.src || !d.Undo().IsZero() {
				t.Errorf("%q: a refused edit changed the document", c.src)
			}
		}
		e, ok := errors.AsType[*Error](err)
		if !ok || e.Line != c.line || !strings.Contains(e.Cause, c.cause) || strings.Contains(e.Error(), "SECRET") {
			t.Errorf("%.60q: got %v, want line %d and %q", c.src, err, c.line, c.cause)
		}
	}
}

func TestGetSeesWhatTheAgentSees(t *testing.T) {
	for _, c := range []struct {
		format Format
		src    string
		want   any
	}{
		{JSON, `{"v": [9007199254740993, 18446744073709551616, 1e3, "\ud83e\udd9e\ud800"]}`, []any{
			9007199254740993, json.Number("18446744073709551616"), 1000.0, "🦞\ufffd",
		}},
		{JSON5, "{\\u0076: [-0x1F, +5., .5, -Infinity, 'a\\\r\n\\x41\\'\\q',],}", []any{
			-31, 5.0, 0.5, math.Inf(-1), "aA'q",
		}},
		{TOML, "v = [2026-03-14, 1979-05-27T07:32:00Z, 0x10]", []any{"2026-03-14", "1979-05-27T07:32:00Z", 16}},
		{YAML, `v: [off, Yes, "no", y, 0027, 4_096, 1:30, 1e3, 1.5, 0o7, 09, 2026-03-14, ~, !!str on]`, []any{
			false, true, "no", "y", 23, 4096, 90, "1e3", 1.5, "0o7", "09", "2026-03-14", nil, "on",
		}},
		{
			YAML, "a: &a {x: 1, z: 1}\nb: &b {x: 2, w: 2}\nv: {z: 3, <<: [*a, *b]}",
			map[string]any{"x": 1, "w": 2, "z": 3},
		},
		{YAML, "v:\n- |\n  # a\n  # b\n- \"c\n  # d\"\n# e\n", []any{"# a\n# b\n", "c # d"}},
	} {
		if got, _ := mustParse(t, c.format, c.src).Get(Path{"v"}); !reflect.DeepEqual(got, Plain(c.want)) {
			t.Errorf("%s: got %#v", c.src, got)
		}
	}
}

func TestKeysAndLines(t *testing.T) {
	for f, src := range map[Format]string{
		JSON: "{\"m\": {\"z\": 1,\n\"z\": 1,\n\"a\": {}}}",
		TOML: "m.z = 1\n\n[m.a.b]\n",
		YAML: "m:\n  <<: {z: 1}\n  a: {}\n",
	} {
		d := mustParse(t, f, src)
		if got := d.Keys(path("m")); !reflect.DeepEqual(got, []string{"z", "a"}) || d.Keys(path("m.z")) != nil {
			t.Errorf("%s: keys %q", f, got)
		}
		if got := d.Line(path("m.a")); got != 3 || d.Line(path("m.q")) != 0 {
			t.Errorf("%s: line %d", f, got)
		}
	}
}

func TestDuplicate(t *testing.T) {
	if e := mustParse(t, JSON, `[{"a":1},{"a":{"a":1}}]`).Duplicate(); e != nil {
		t.Errorf("false duplicate: %v", e)
	}
	if e := mustParse(t, JSON, "[{\"a\":1,\n \"\\u0061\":2}]").Duplicate(); e == nil || e.Line != 2 || e.Column != 2 {
		t.Errorf("got %v, want line 2, column 2", e)
	}
}

func TestEqual(t *testing.T) {
	if !Equal(Object{{"a", 120}, {"b", []string{"c"}}}, map[string]any{"b": []any{"c"}, "a": 120.0}) {
		t.Error("equal values differ")
	}
	for _, c := range [][2]any{
		{int64(1<<53 + 1), float64(1 << 53)}, {1, "1"}, {nil, Object{}}, {Object{{"a", nil}}, Object{{"b", nil}}},
	} {
		if Equal(c[0], c[1]) {
			t.Errorf("%v equals %v", c[0], c[1])
		}
	}
}

func TestRender(t *testing.T) {
	got, err := Render(TOML, Path{"hooks", "/a.json:0"}, map[string]any{"h": Object{{"A", "\"\x1b"}}, "a": 1})
	if want := "[hooks.\"/a.json:0\"]\na = 1\nh = { A = \"\\\"\\u001b\" }\n"; got != want || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestEditsLeaveEarlierBytesAlone(t *testing.T) {
	src := append(make([]byte, 0, 99), `{"a":1}`...)
	d, err := Parse(JSON, src)
	if err != nil {
		t.Fatal(err)
	}
	check(t, d, set("a", 2), `{"a":2}`)
	first, _ := d.Bytes()
	check(t, d, set("a", 3), `{"a":3}`)
	if string(src) != `{"a":1}` || string(first) != `{"a":2}` {
		t.Errorf("source %s, first result %s", src, first)
	}
}

func TestLocalProofRefusesWrongEdits(t *testing.T) {
	const src = `{a:1, b:2, c:3}`
	for _, wrong := range []string{`b:5`, `b:4, x:1`, `b:4, b:4`, `b:4 //`, `b:4, x`, `b:4} /*`, `b:4} //`, `b:{x:4`} {
		d := mustParse(t, JSON5, src).ed.(*jsonDoc)
		f := d.flow(0)
		err := d.rewrite(path("b"), f, 1, 2, []edit{{f.items[1].start(), f.items[1].end(), wrong}}, Object{{"b", 4}})
		if err == nil || string(d.bytes()) != src {
			t.Errorf("%s was accepted: %s", wrong, d.bytes())
		}
	}
}

func TestAKeyThatALargeObjectLackedIsFoundOnceItIsSet(t *testing.T) {
	d := mustParse(t, JSON, `{`+strings.Repeat(`"a": 0, `, manyMembers)+`"z": 0}`)
	if _, found := d.Get(path("new")); found {
		t.Fatal("an absent key was found")
	}
	if err := d.Set(path("new"), 1); err != nil {
		t.Fatal(err)
	}
	if got, _ := d.Get(path("new")); !Equal(got, 1) {
		t.Errorf("got %v", got)
	}
}
