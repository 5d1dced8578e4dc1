package plan

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ccp/pkg/base/safefile"
	"ccp/pkg/base/secret"
	"ccp/pkg/home"
	"ccp/pkg/plan/splice"
	"ccp/pkg/testkit/testenv"
)

// server is an entry like a bundle's, which has no mark.
func (f fixture) server(name, url string) Item {
	slot := Slot{Owner: Bundle, Home: filepath.Dir(f.file.Path), File: f.file, At: splice.Path{"s", name}}
	slot.Tolerates = map[string]any{"timeout": nil}
	return Item{Slot: slot, Value: map[string]any{"url": url}}
}

func (f fixture) must(owner Owner, items ...Item) {
	f.Helper()
	if _, err := f.apply(f.Context(), owner, items...); err != nil {
		f.Fatal(err)
	}
}

func TestAReplacedEntryIsGivenBackByteForByte(t *testing.T) {
	t.Parallel()
	large := strings.Repeat("# padding\n", 500)
	for format, texts := range map[splice.Format][]string{
		splice.JSON: {
			`{"s":{"x":{"c":"\u0041","n":1.50},"o":"neighbour"}}`, `{"s":{"x":null}}`,
			"{\n\t\"s\": {\n\t\t\"y\": {},\n\t\t\"x\": {\n\t\t\t\"z\": [1,2], \"a\": 1e3\n\t\t}\n\t}\n}\n",
		},
		splice.JSON5: {"{s: {x: {c: 'x', // d\n n: 0x10,}, /* e */ o: 'neighbour',},}"},
		splice.TOML: {
			"[s.x] # c\nc = 'x' # d\nsince = 2020-01-02\n\n[s.o]\nk = 'neighbour'\n", "[s.x]\nc = 1", "[s.x]\n",
			"# top\n[s.x]\nc = 1\n\n# e\n[s.x.env]\nA = '1'\n\n[s.y]\n  c = 2\n[t]\nk = 'neighbour'\n",
			"[s.x]\nc = 1\n[s.o]\nk = 'neighbour' # c\n\n# e\n[s.x.env]\nA = '1'\n[[t]]\n[s.x.a]\n\n[s.x.b]\nk = 1",
			"[s.x.env]\nA = '1'\n\n[s.x]\nc = 1\n", "[s.x]\nc = 1\n[s.y]\nc = 2\n[s.x.env]\nA = 1\n[s.y.env]\nA = 2\n",
			"[s]\nx = {c='x'} # c\no = 'neighbour'\n", "s = { x = { c = 1 }, o = 'neighbour' }\n",
			"[s]\nx.c = 1 # c\no = 'neighbour'\n  x.d = 2 # d\nx.e = 3\n", "s.x.c = 1\ns.x.d = 2\n",
			"[s.x]\nc = 'x'\n[a]\n[b]\n" + large + "[c]\nk = 'neighbour'\n[s.x.env]\nA = '1'\n",
			"[s.x]\nc = 1\n[a]\n" + large + "[b]\nk = 'neighbour'\n[s.x.env]\nA = 1\n[c]\n",
		},
		splice.YAML: {
			"s:\n  x: # c\n    c: 'x' # d\n    # e\n  o: neighbour\n", "s:\n  x: {c: yes}\n", "s: {x: {c: 'x'}}",
			"s:\n    x:\n        c: |\n            x\n    y:\n        a:\n        - 1\n", "s:\n  x:\n",
			"d: &d\n  k: 1\ns:\n  x:\n    <<: *d\n    c: 1",
		},
	} {
		for _, text := range texts {
			for _, text := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
				f := fixture{t, t.TempDir(), File{Path: filepath.Join(t.TempDir(), "config"), Format: format}}
				testenv.WriteFile(t, f.file.Path, text)
				f.must(Bundle, f.server("x", "first"), f.server("y", "first"))
				f.must(Bundle, f.server("x", "later"), f.server("y", "later"))
				if strings.Contains(testenv.ReadFile(t, home.EarlierSettings.In(f.home)), "neighbour") {
					t.Errorf("of %q, ccp has kept another entry's value", text)
				}
				f.must(Bundle)
				if got := testenv.ReadFile(t, f.file.Path); got != text {
					t.Errorf("%q is given back as %q", text, got)
				}
				if safefile.Exists(AsideDir(filepath.Dir(f.file.Path))) ||
					safefile.Exists(home.EarlierSettings.In(f.home)) {
					t.Errorf("a copy from %q is left", text)
				}
			}
		}
	}
}

func TestOnlyCCPsEntryGivesWayToTheEarlierOne(t *testing.T) {
	t.Parallel()
	const mine, ours = `{"s":{"x":{"c":"mine"}}}`, `{"s":{"x":{"url":"u"}}}`
	for _, c := range []struct {
		edited, want string
		state        State
		action       Action
		copies       int
	}{
		{`{"s":{"x":{"url":"u"},"new":1}}`, `{"s":{"x":{"c":"mine"},"new":1}}`, Intact, Remove, 0},
		{`{"s":{"x":{"url":"u","added":1}}}`, mine, Modified, Remove, 1},
		{`{"s":{"x":{"url":"newer"}}}`, `{"s":{"x":{"url":"newer"}}}`, Foreign, Forget, 1},
		{`{"s":{}}`, `{"s":{}}`, Missing, Forget, 1},
		{mine, mine, Foreign, Forget, 0}, // as a killed run leaves it
	} {
		f := newFixture(t, mine)
		f.want(Foreign, Replace, ours, Bundle, f.server("x", "u"))
		testenv.WriteFile(t, f.file.Path, c.edited)
		f.want(c.state, c.action, c.want, Bundle)
		if copies, _ := os.ReadDir(AsideDir(filepath.Dir(f.file.Path))); len(copies) != c.copies {
			t.Errorf("after %s, the copies are %v", c.edited, copies)
		}
	}
}

func TestCCPsOwnEntryNeverComesBack(t *testing.T) {
	t.Parallel()
	const ours = `{"s":{"x":{"n":1,"t":"X"}}}`
	f := newFixture(t, `{"s":{"x":{"t":"Bearer `+secret.DeployerPrefix+strings.Repeat("a", secret.TokenDigits)+`"}}}`)
	f.want(Foreign, Replace, ours, "o", f.key("o", "x", "X"))
	f.want(Intact, Remove, `{"s":{}}`, "o")

	f = newFixture(t, `{"s":{"x":"mine"}}`)
	f.must("first", f.key("first", "x", "F"))
	f.want(Foreign, Replace, ours, "o", f.key("o", "x", "X"))
	f.want(Intact, Remove, `{"s":{"x":"mine"}}`, "o")
}

func TestEarlierSettingsOfFormat1AreGivenBack(t *testing.T) {
	t.Parallel()
	f := newFixture(t, `{"a":1.50}`)
	f.must(Settings, SettingItem(Slot{Owner: Settings, File: f.file, At: splice.Path{"a"}}, true))
	stored := fixture{T: t, file: File{Path: home.EarlierSettings.In(f.home)}}
	before := testenv.ReadFile(t, stored.file.Path)
	stored.edit(`"format": 2`, `"format": 1`)
	if testenv.ReadFile(t, stored.file.Path) == before {
		t.Fatalf("no format in %s", before)
	}
	f.want(Intact, Remove, `{"a":1.50}`, Settings)
}
