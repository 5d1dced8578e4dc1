package splice

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"ccp/pkg/base/tomltable"
)

// agreesWithGoTOML checks that d, which is nil if src was refused, has what go-toml's decoder finds.
func agreesWithGoTOML(t *testing.T, src []byte, d *Doc) {
	t.Helper()
	if bytes.HasPrefix(src, []byte(bom)) {
		return // a second mark, which Parse would take for the first
	}
	want := map[string]any{}
	wantErr := toml.Unmarshal(src, &want)
	if (wantErr == nil) != (d != nil) {
		t.Fatalf("%q: accepted: %t, but go-toml says %v", src, d != nil, wantErr)
	}
	if d == nil {
		line, _, cause := tomltable.Syntax(wantErr)
		_, err := indexTOML(src)
		got, _ := errors.AsType[*Error](err)
		if cause == tomltable.DefinedTwice && got.Cause == cause && got.Line > line {
			t.Fatalf("%q: got %v, but the first repeat is on line %d", src, err, line)
		}
		return
	}
	if got, _ := d.Get(nil); !Equal(got, datesAsText(want)) {
		t.Fatalf("%q: got %#v, want %#v", src, got, want)
	}
}

func TestTheIndexReadsAsGoTOMLDoes(t *testing.T) {
	statements := []string{
		"", "a = 1", "a.b = 'x'", `"\u0061" . c = true`, "b = 1", "b.c = 1", "a = {}", "a = {b = 1, c.d = [{e = 1}, [{e = 2}]]}",
		"[a]", "['a'.b]", "[a.b.c]", "[ a.c ]", "[[a]]", "[[a.b]]", "[b]",
		"x = {k = 1, k = 2}", "x = [{k = 1}, {k = 1, k.l = 1}]", "x = {k = {}, k.l = 1}",
		"x = [9223372036854775807, 0x7fffffffffffffff, 1e308, 2026-02-28, 07:32:00]",
		"x = 9223372036854775808", "x = [[0xffffffffffffffff]]", "x = 1e999", "x = 2026-02-30", "x = 'open", "'' = -inf",
	}
	for _, first := range statements {
		for _, second := range statements {
			for _, third := range statements {
				src := []byte(first + "\n" + second + "\r\n" + third)
				d, _ := Parse(TOML, src)
				agreesWithGoTOML(t, src, d)
			}
		}
	}
}

func TestEachKeyOfALargeTableIsFoundAndNoneMayRepeat(t *testing.T) {
	const keys = 3000
	var pairs []string
	for i := range keys {
		pairs = append(pairs, fmt.Sprintf(`"/work/%d".n = %[1]d`, i))
	}
	for _, form := range []struct{ open, between, end string }{{"[p]\n", "\n", "\n"}, {"p = {", ", ", "}"}} {
		src := form.open + strings.Join(pairs, form.between)
		d := mustParse(t, TOML, src+form.end)
		for i := range keys {
			if got, _ := d.Get(Path{"p", fmt.Sprint("/work/", i), "n"}); !Equal(got, i) {
				t.Fatalf("key %d has %v", i, got)
			}
		}
		_, err := Parse(TOML, []byte(src+form.between+"'/work/7'.n = 0"+form.end))
		if err == nil || !strings.Contains(err.Error(), tomltable.DefinedTwice) {
			t.Errorf("a repeated key: %v", err)
		}
	}
}
