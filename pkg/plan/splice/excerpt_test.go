package splice

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

// padded puts enough other keys before and after a generated document for it to have an excerpt.
func (g generator) padded() string {
	long := strings.Repeat("x", largeDocument/8)
	filler := func(name string) string {
		var b strings.Builder
		for i := range 12 {
			if g.format == TOML {
				fmt.Fprintf(&b, "[%s.p%d]%snote = '%s'%s", name, i, g.eol(), long, g.eol())
			} else {
				fmt.Fprintf(&b, "%s%d:%s%s", name, i, pick(g, " ", "\n   n: ", "\n- ", " |+\n  ")+long, g.eol())
			}
		}
		return b.String()
	}
	if g.format == YAML {
		return filler("before") + g.yaml("", 0) + pick(g, "", filler("after"))
	}
	pairs, sections := g.toml("", "", 0)
	return pairs + filler("before") + strings.Join(sections, pick(g, "", "\n")) + filler("after")
}

func TestABatchGivesWhatSingleEditsGive(t *testing.T) {
	for _, f := range []Format{TOML, YAML} {
		excerpts := 0
		for seed := range uint64(200) {
			g := generator{rand.New(rand.NewPCG(seed, 1)), f}
			src := pick(g, savedAs(g.padded())...)
			single, err := Parse(f, []byte(src))
			if err != nil {
				continue // some orders of sections define a table twice
			}
			var keys []string
			var actions []action
			for range 1 + g.IntN(5) {
				p := g.path(pick(g, "s1", "m1", "ours", "l1"))
				keys = append(keys, p[0])
				actions = append(actions, pick(g, set(p.String(), g.table()), del(p.String()), push(p.String(), 1)))
			}
			batched := mustParse(t, f, src)
			edits := func(d *Doc) error {
				if d != single && d != batched {
					excerpts++
				}
				for _, do := range actions {
					if err := do(d); err != nil {
						return err
					}
				}
				return nil
			}
			wantErr, err := edits(single), batched.Batch(keys, edits)
			got, want := contents(t, batched), contents(t, single)
			if got != want || !reflect.DeepEqual(err, wantErr) || !reflect.DeepEqual(batched.Undo(), single.Undo()) {
				t.Fatalf("%s, seed %d: got %v and\n%s\nwant %v and\n%s", f, seed, err, got, wantErr, want)
			}
			for _, key := range single.Keys(nil) {
				p := Path{key}
				got, _ := batched.Get(p)
				want, _ := single.Get(p)
				if !Equal(got, want) || batched.Line(p) != single.Line(p) {
					t.Fatalf("%s, seed %d: %s is %v on line %d, want %v on line %d",
						f, seed, p, got, batched.Line(p), want, single.Line(p))
				}
			}
		}
		if excerpts < 150 {
			t.Errorf("%s: only %d documents had an excerpt", f, excerpts)
		}
	}
}

func TestABatchRefusesWhatWouldChangeAPartLeftOut(t *testing.T) {
	filler := ""
	for i := range 9 {
		filler += fmt.Sprintf("k%d: %s\n", i, strings.Repeat("x", largeDocument/8))
	}
	src := "servers: &all\n  a: 1\n" + strings.Replace(filler, "k4:", "copy: *all\nk4:", 1)
	d := mustParse(t, YAML, src)
	if err := d.Batch([]string{"servers"}, set("servers.b", 2)); err == nil || contents(t, d) != src {
		t.Errorf("got %v and\n%s", err, contents(t, d))
	}
}
