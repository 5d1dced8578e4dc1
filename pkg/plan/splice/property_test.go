package splice

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

// fixtures returns the sample configs of one format by name.
func fixtures(t testing.TB, f Format) map[string]string {
	t.Helper()
	names, _ := filepath.Glob("testdata/*/*." + string(f))
	if len(names) == 0 {
		t.Fatalf("no %s fixtures", f)
	}
	all := map[string]string{}
	for _, name := range names {
		src, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		all[filepath.Base(name)] = string(src)
	}
	return all
}

var serversAt = map[Format]Path{
	JSON: {"mcpServers"}, JSON5: {"mcp", "servers"}, TOML: {"mcp_servers"}, YAML: {"mcp_servers"},
}

func server(token string) Object {
	return Object{{"url", "https://mcp.example.com/#x"}, {
		"headers", Object{{"Authorization", "Bearer " + token}},
	}, {"timeout", 120}}
}

// savedAs returns src in the forms that editors save it in.
func savedAs(src string) []string {
	crlf := strings.ReplaceAll(strings.ReplaceAll(src, "\r\n", "\n"), "\n", "\r\n")
	marked := bom + strings.TrimPrefix(crlf, bom)
	return []string{src, crlf, marked, strings.TrimRight(src, "\r\n"), strings.TrimRight(marked, "\r\n")}
}

func TestFixturesComeBackByteForByte(t *testing.T) {
	for f, servers := range serversAt {
		all := fixtures(t, f)
		all["empty"], all["blank"] = "", " \n\n"
		a, b := slices.Concat(servers, Path{"acme"}), slices.Concat(servers, Path{"acme.admin"})
		for name, fixture := range all {
			t.Run(string(f)+" "+name, func(t *testing.T) {
				for _, src := range savedAs(fixture) {
					for _, order := range [][]Path{{a, b}, {b, a}} {
						s := newStory(t, f, src)
						s.set(a, server("one"))
						s.set(b, server("two"))
						s.set(a, server("three"))
						if out := contents(t, s.doc); strings.Contains(src, "\r\n") &&
							strings.Count(out, "\n") != strings.Count(out, "\r\n") {
							t.Errorf("mixed line endings: %q", out)
						}
						s.delete(order[0])
						s.delete(order[1])
						s.wantOriginal()
					}
				}
			})
		}
	}
}

// A story edits a document over several runs, and checks each step against the
// same edit made to its values.
type story struct {
	t     testing.TB
	doc   *Doc
	src   string
	model map[string]any
	log   []string
	steps int
}

func newStory(t testing.TB, f Format, src string) *story {
	d := mustParse(t, f, src)
	root, _ := d.Get(nil)
	return &story{t: t, doc: d, src: src, model: root.(map[string]any)}
}

func (s *story) parent(p Path) map[string]any {
	m := s.model
	for _, key := range p[:len(p)-1] {
		if m[key] == nil {
			m[key] = map[string]any{}
		}
		m = m[key].(map[string]any)
	}
	return m
}

func (s *story) set(p Path, v any) {
	s.parent(p)[p[len(p)-1]] = Plain(v)
	s.after("set", p, s.doc.Set(p, v))
	if got, _ := s.doc.Get(p); !reflect.DeepEqual(got, Plain(v)) {
		s.fail("got %#v", got)
	}
}

func (s *story) delete(p Path) {
	delete(s.parent(p), p[len(p)-1])
	s.after("delete", p, s.doc.Delete(p))
}

func (s *story) list(p Path) []any {
	list, _ := s.parent(p)[p[len(p)-1]].([]any)
	return list
}

func (s *story) append(p Path, v any) {
	s.parent(p)[p[len(p)-1]] = append(s.list(p), Plain(v))
	s.after("append", p, s.doc.Append(p, v))
}

func (s *story) replace(p Path, i int, v any) {
	s.list(p)[i] = Plain(v)
	s.after("replace", p, s.doc.Replace(p, i, v))
}

func (s *story) remove(p Path, i int) {
	s.parent(p)[p[len(p)-1]] = slices.Delete(s.list(p), i, i+1)
	s.after("remove", p, s.doc.Remove(p, i))
}

// pruned drops null and empty members, which scaffolding may add or take away.
func pruned(v any) any {
	m, ok := v.(map[string]any)
	if !ok {
		return v
	}
	out := map[string]any{}
	for key, e := range m {
		if e = pruned(e); !isEmpty(e) {
			out[key] = e
		}
	}
	return out
}

func (s *story) after(verb string, p Path, err error) {
	out := contents(s.t, s.doc)
	s.log = append(s.log, fmt.Sprintf("%s %s: %q", verb, p, out))
	if err != nil {
		s.fail("%v", err)
	}
	fresh := reopen(s.t, s.doc, out)
	for _, d := range []*Doc{s.doc, fresh} {
		if got, _ := d.Get(nil); !Equal(pruned(got), pruned(s.model)) {
			s.fail("got %v, want %v", got, s.model)
		}
	}
	if s.steps++; s.steps%3 == 0 {
		s.doc = fresh
	}
}

func (s *story) wantOriginal() {
	if contents(s.t, s.doc) != s.src || !s.doc.Undo().IsZero() {
		s.fail("not restored; left to undo: %+v", s.doc.Undo())
	}
}

func (s *story) fail(format string, args ...any) {
	s.t.Fatalf("%s\nfrom: %q\n%s", fmt.Sprintf(format, args...), s.src, strings.Join(s.log, "\n"))
}

// A generator writes documents in many layouts. Keys starting with m hold maps
// and those starting with l hold lists, or placeholders for them.
type generator struct {
	*rand.Rand
	format Format
}

func pick[T any](g generator, options ...T) T { return options[g.IntN(len(options))] }

func (g generator) keys(depth int) []string {
	keys := []string{"s1", "s2", "l1", "m1", "m2"}
	if depth > 2 {
		keys = keys[:3]
	}
	g.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	return keys[:g.IntN(len(keys))]
}

func (g generator) gap(indent string) string {
	gaps := []string{"", " ", "\n" + indent, "\n" + indent, " \n\n" + indent}
	switch g.format {
	case JSON5:
		gaps = append(gaps, " // c, }\n"+indent, " /* c */ ", "\n// c */\n"+indent)
	case TOML, YAML:
		gaps = append(gaps, " # c, }\n"+indent)
	}
	return pick(g, gaps...)
}

// flow writes the value of key with brackets.
func (g generator) flow(key, indent string, depth int) string {
	var members []string
	switch {
	case key[0] == 's':
		return pick(g, `1`, `true`, `"a # } // \" é"`, `1.50`)
	case g.format != TOML && depth > 0 && g.IntN(6) == 0:
		return "null"
	case key[0] == 'l':
		for range g.IntN(3) {
			members = append(members, g.flow(pick(g, "s", "m"), indent+" ", 3))
		}
	default:
		for _, k := range g.keys(depth) {
			lead := pick(g, `"`+k+`": `, `"`+k+`":`)
			if g.format == TOML {
				lead = k + " = "
			} else if g.format != JSON && g.IntN(2) == 0 {
				lead = pick(g, k, "'"+k+"'") + ": "
			}
			members = append(members, lead+g.flow(k, indent+" ", depth+1))
		}
	}
	var b strings.Builder
	for i, m := range members {
		b.WriteString(g.gap(indent+" ") + m)
		if i < len(members)-1 || g.format != JSON && g.IntN(3) == 0 {
			b.WriteString(pick(g, ",", ",", ",", g.gap(indent+" ")+","))
		}
	}
	if key[0] == 'l' {
		return "[" + b.String() + g.gap(indent+" ") + "]"
	}
	return "{" + b.String() + g.gap(indent+" ") + "}"
}

func (g generator) eol() string {
	return pick(g, "\n", "\n", " # c\n", "\n\n", "\n# c\n", "\n  # c\n\n", " \n")
}

// toml returns the pairs of a table, and the sections that must follow them.
func (g generator) toml(table, dotted string, depth int) (pairs string, sections []string) {
	for _, k := range g.keys(depth) {
		switch way := g.IntN(4); {
		case k[0] == 'm' && way == 0:
			p, s := g.toml(table+k+".", dotted+k+".", depth+1)
			pairs, sections = pairs+p, append(sections, s...)
		case k[0] == 'm' && way < 3:
			p, s := g.toml(table+k+".", "", depth+1)
			if sections = append(sections, s...); p != "" || way == 1 {
				sections = append(sections, "[ "+table+k+" ]"+g.eol()+p)
			}
		case k[0] == 'l' && way == 0:
			sections = append(sections, "[["+table+k+"]]"+g.eol()+"a = 1\n["+table+k+".sub]\n")
		case k[0] == 's' && way == 0:
			pairs += dotted + k + " = '''\n[m1]\n# t\n'''" + g.eol()
		default:
			pairs += pick(g, "", "  ") + dotted + k + " = " + g.flow(k, "", depth+1) + g.eol()
		}
	}
	return pairs, sections
}

func (g generator) yaml(indent string, depth int) string {
	var b strings.Builder
	for _, k := range g.keys(depth) {
		b.WriteString(indent + k + ":")
		inner := indent + pick(g, "  ", "    ", " ")
		switch way := g.IntN(5); {
		case way == 0:
			b.WriteString(" " + g.flow(k, inner, depth+1) + g.eol())
		case k[0] == 's':
			b.WriteString(strings.ReplaceAll(pick(g, " off\n", " a > b *c\n_  d\n", " |\n_t\n_# u\n", " |+\n_t\n\n",
				" >-\n_t\n\n_u\n\n", " 'a\n_# b'\n", " &a !!str é\n", " |\n_t\n_  \n"), "_", inner))
		case way == 1:
			b.WriteString(pick(g, "", " ~", "  null", " !!null", "\n"+inner+"~", " # c\n"+inner+"~") + g.eol())
		case k[0] == 'l':
			b.WriteString(g.eol())
			dash := pick(g, indent, inner)
			for range g.IntN(3) {
				b.WriteString(dash + pick(g, "- a", "-", "- a: 1\n"+dash+"  b: 2", "- - a",
					"-\n"+dash+"  a: []") + g.eol())
			}
		default:
			b.WriteString(pick(g, "", "", " &b") + g.eol() + g.yaml(inner, depth+1))
		}
	}
	return b.String()
}

func (g generator) document() string {
	var src string
	switch g.format {
	case TOML:
		pairs, sections := g.toml("", "", 0)
		g.Shuffle(len(sections), func(i, j int) { sections[i], sections[j] = sections[j], sections[i] })
		src = pick(g, "", "\n", "# c\n") + pairs + strings.Join(sections, "")
		if toml.Unmarshal([]byte(src), new(any)) != nil { // some orders define a table twice
			return g.document()
		}
	case YAML:
		src = pick(g, "", "---\n", "# c\n") + g.yaml(pick(g, "", "", "  "), 0) + pick(g, "", "", "# c\n")
	default:
		src = g.gap("") + pick(g, "", g.flow("m", "", 0), g.flow("m", "", 0), g.flow("m", "", 0)) + g.gap("")
	}
	return pick(g, savedAs(src)...)
}

func (g generator) path(last string) Path {
	var p Path
	for range g.IntN(4) {
		p = append(p, pick(g, "m1", "m1", "m2"))
	}
	return append(p, last)
}

func (g generator) table() Object {
	return pick(g, server("t"), Object{}, Object{
		{"l", []any{entry, []any{}, 1.0}}, {"no", "'\"\\\n\x00\u0085\u2028 é: #"},
	})
}

func (g generator) value() any {
	return pick[any](g, g.table(), g.table(), "off", 7, []string{"a", "b"})
}

const seeds uint64 = 600

func eachDocument(t *testing.T, test func(g generator, s *story)) {
	for f := range serversAt {
		t.Run(string(f), func(t *testing.T) {
			for seed := range seeds {
				g := generator{rand.New(rand.NewPCG(seed, 0)), f}
				test(g, newStory(t, f, g.document()))
			}
		})
	}
}

func TestRemovalInAnyOrderUndoesInsertion(t *testing.T) {
	eachDocument(t, func(g generator, s *story) {
		var undo []func()
		for i := range 1 + g.IntN(4) {
			if g.IntN(3) > 0 {
				p, v := g.path(fmt.Sprint("ours/", i)), g.value()
				s.set(p, v)
				if _, ok := v.(Object); ok && g.IntN(2) == 0 {
					s.set(p, g.table())
				}
				undo = append(undo, func() { s.delete(p) })
				continue
			}
			p := g.path("l1")
			s.append(p, g.table())
			s.replace(p, len(s.list(p))-1, Object{{"id", i}})
			undo = append(undo, func() {
				s.remove(p, slices.IndexFunc(s.list(p), func(v any) bool { return Equal(v, Object{{"id", i}}) }))
			})
		}
		for _, i := range g.Perm(len(undo)) {
			undo[i]()
		}
		s.wantOriginal()
	})
}

func TestEditsOfTheUsersEntriesChangeNothingElse(t *testing.T) {
	eachDocument(t, func(g generator, s *story) {
		for range 4 {
			switch p, l := g.path(pick(g, "s1", "m1", "m2")), g.path("l1"); {
			case len(s.list(l)) > 0 && g.IntN(2) == 0:
				s.remove(l, g.IntN(len(s.list(l))))
			case len(s.list(l)) > 0:
				s.replace(l, g.IntN(len(s.list(l))), g.table())
			case g.IntN(2) == 0:
				s.delete(p)
			case p[len(p)-1] == "s1":
				s.set(p, g.value())
			default:
				s.set(p, g.table())
			}
		}
	})
}
