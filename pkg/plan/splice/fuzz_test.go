package splice

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/titanous/json5"
	"go.yaml.in/yaml/v3"
)

// fuzz checks that an entry added to any document leaves the other values, as
// an independent decoder reads them, unchanged, and can be deleted again.
func fuzz(f *testing.F, format Format, oracle func([]byte, any) error, extra func(*testing.T, []byte, *Doc)) {
	for _, src := range fixtures(f, format) {
		f.Add([]byte(src))
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		d, _ := Parse(format, src)
		if extra != nil {
			extra(t, bytes.TrimPrefix(src, []byte(bom)), d)
		}
		if d == nil {
			return
		}
		p := slices.Concat(serversAt[format], Path{"ours"})
		for _, key := range d.Keys(nil) {
			if _, ok := d.Get(Path{key}); !ok || d.Line(Path{key}) == 0 {
				t.Fatalf("key %q is listed but not found", key)
			}
		}
		original, _ := d.Get(nil)
		if _, taken := d.Get(p); taken || d.Set(p, entry) != nil {
			return
		}
		out := contents(t, d)
		var before, after map[string]any
		if oracle(bytes.TrimPrefix(src, []byte(bom)), &before) == nil {
			if err := oracle(bytes.TrimPrefix([]byte(out), []byte(bom)), &after); err != nil {
				t.Fatalf("%v in %q", err, out)
			}
			maps.DeleteFunc(before, func(key string, _ any) bool { return key == p[0] })
			maps.DeleteFunc(after, func(key string, _ any) bool { return key == p[0] })
			if !Equal(before, after) {
				t.Fatalf("other values changed in %q", out)
			}
		}
		d = reopen(t, d, out)
		if err := d.Delete(p); err != nil {
			t.Fatalf("%v in %q", err, out)
		}
		if got, _ := d.Get(nil); !Equal(got, original) || contents(t, d) != string(src) {
			t.Fatalf("%q became %q by way of %q", src, contents(t, d), out)
		}
	})
}

func FuzzJSON(f *testing.F) {
	fuzz(f, JSON, json.Unmarshal, func(t *testing.T, src []byte, d *Doc) {
		if text(src).blank(0, len(src)) || len(src) > maxDepth {
			return
		}
		if json.Valid(src) != (d != nil) {
			t.Fatalf("accepted: %t", d != nil)
		}
		if d == nil {
			return
		}
		var want any
		dec := json.NewDecoder(bytes.NewReader(src))
		dec.UseNumber()
		if got, _ := d.Get(nil); dec.Decode(&want) != nil || !Equal(got, want) {
			t.Fatalf("got %#v, want %#v", got, want)
		}
	})
}

func FuzzJSON5(f *testing.F) {
	fuzz(f, JSON5, json5.Unmarshal, func(t *testing.T, src []byte, d *Doc) {
		if d == nil && json.Valid(src) && len(src) < maxDepth {
			t.Fatal("JSON was refused")
		}
	})
}

func FuzzTOML(f *testing.F) { fuzz(f, TOML, toml.Unmarshal, agreesWithGoTOML) }
func FuzzYAML(f *testing.F) { fuzz(f, YAML, yaml.Unmarshal, nil) }
