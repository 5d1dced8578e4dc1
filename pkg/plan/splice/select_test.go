package splice

import (
	"reflect"
	"testing"
)

func TestSelect(t *testing.T) {
	want := map[string]map[string]any{"x": {"a": int64(1), "b": []any{"s"}}, "z": {"a": true}}
	for format, text := range map[Format]string{
		JSON: `{"p": {"y": {"a": 0}, "x": {"a": 0, "c": 2, "a": 1, "b": ["s"]}, "y": {"c": 1}, ` +
			`"n": null, "z": {"a": true}}, "q": {"x": {"a": 5}}}`,
		TOML: "[p.x]\na = 1\nb = ['s']\nc = 2\n[p.y]\nc = 1\n[p.z]\na = true\n",
	} {
		doc, err := Parse(format, []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if got := doc.Select(Path{"p"}, "a", "b"); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v", format, got)
		}
		if got := doc.Select(Path{"absent"}, "a"); len(got) != 0 {
			t.Errorf("%s: got %v from nowhere", format, got)
		}
	}
}
