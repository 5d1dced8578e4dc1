package splice

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// repeat writes pattern, numbered, until it has size bytes.
func repeat(pattern string, size int) string {
	var b strings.Builder
	for i := 0; b.Len() < size; i++ {
		fmt.Fprintf(&b, pattern, i)
	}
	return b.String()
}

// BenchmarkInstall does to a config all that an install does.
func BenchmarkInstall(b *testing.B) {
	history := strings.Repeat(`fix the \"build\" on main, then run every test again and report\n`, 30)
	for _, c := range []struct {
		name   string
		format Format
		src    string
	}{
		{
			"20MB of history", JSON, `{"projects": {` +
				repeat("\n  \"/home/p%d\": {\n    \"history\": [\""+history+"\"]\n  },", 20<<20) + `"z": {}}}`,
		},
		{
			"20MB of small projects", JSON,
			`{"projects": {` +
				repeat("\n    \"/home/p%d\": {\n      \"allowedTools\": [],\n"+
					"      \"trusted\": true,\n      \"cost\": 0.25\n    },", 20<<20) + `"z": {}}}`,
		},
		{"20MB of root members", JSON, `{` + repeat(`"k%d":1,`, 20<<20) + `"z":1}`},
		{
			"126KB of YAML", YAML, repeat(strings.Repeat("# A setting, explained at the length that is usual ──\n",
				25)+"k%d:\n  a: true\n  b: [x, y]\n\n", 126<<10),
		},
		{"small TOML", TOML, fixtures(b, TOML)["commented.toml"]},
	} {
		b.Run(c.name, func(b *testing.B) {
			src := []byte(c.src)
			one, two := slices.Concat(serversAt[c.format], Path{"one"}), slices.Concat(serversAt[c.format], Path{"two"})
			b.ReportAllocs()
			for b.Loop() {
				d, err := Parse(c.format, src)
				if err != nil {
					b.Fatal(err)
				}
				d.Get(Path{"projects", "/home/p1", "mcpServers"})
				for _, p := range []Path{one, two} {
					d.Get(p)
					if err := d.Set(p, server("t")); err != nil {
						b.Fatal(err)
					}
				}
				out, _ := d.Bytes()
				if d, err = Parse(c.format, out); err != nil {
					b.Fatal(err)
				}
				if _, ok := d.Get(two); !ok {
					b.Fatal("the entry is missing")
				}
			}
		})
	}
}
