package splice

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

func manyProjects(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "[projects.\"/work/%d\"]\ntrust_level = \"trusted\"\n", i)
	}
	return text.String()
}

func TestBatchesDecodeAsTheWholeDocumentDoes(t *testing.T) {
	parts := []string{
		"", "model = 1\n", "projects = 1\n", "projects.x = 1\n", "[projects]\nx = 1\n",
		"[projects]\n\"/work/200\" = 1\n",
		"[projects.\"/work/0\"]\n", "[projects.\"/work/0\".sub]\nx = 1", "[projects.\"/work/200\".trust_level]\n",
		"[[projects]]\n", "[[hooks.a]]\nx = 1\n[[hooks.a.b]]\n", "[[list]]\n[list.a]\n", "[other.a]\nx = [\n[1]]\n",
	}
	projects := manyProjects(2*tablesPerBatch + 1)
	for _, before := range parts {
		for _, after := range parts {
			source := before + "\n" + projects + after
			want := map[string]any{}
			wantErr := toml.Unmarshal([]byte(source), &want)
			got, err := parseTOML(text(source))
			if wantErr != nil && !reflect.DeepEqual(err, tomlError(wantErr)) ||
				wantErr == nil && (err != nil || !reflect.DeepEqual(got.root, want)) {
				t.Errorf("between %q and %q: got %v, want %v and the same values", before, after, err, wantErr)
			}
		}
	}
}

func BenchmarkManyTOMLTables(b *testing.B) {
	for _, n := range []int{4_000, 40_000} {
		source := text(manyProjects(n))
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				if _, err := parseTOML(source); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
