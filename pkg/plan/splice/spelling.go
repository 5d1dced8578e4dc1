package splice

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
)

// A Spelling is a value's own text in a document, with its quotes, layout and inner comments.
type Spelling struct {
	Text string `json:"text"`
	// Before and After are the bytes around a short value that Text also takes the place of.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	// Table says that the short value is a table, which in TOML stays where its header is.
	Table bool `json:"table,omitempty"`
	// Apart are the value's statements that others separate from Text, in file order.
	Apart []distantStmt `json:"apart,omitempty"`
}

// A distantStmt is the text of a TOML section or pair, and where it was.
type distantStmt struct {
	Text    string `json:"text"`
	Follows string `json:"follows"` // the id of the statement above it
	Offset  int    `json:"offset"`  // from the end of that statement's last line
}

// standIn is put in a value's place in order to find that place, in any format.
const standIn = "ccp-stand-in-4f1d9b7e52c8"

// around returns the text on either side of a short value at p.
func (d *Doc) around(p Path, table bool) (before, after []byte, ok bool) {
	var short any = standIn
	if table {
		short = Object{{"key", standIn}}
	}
	scratch := d.Clone()
	if scratch.Set(p, short) != nil {
		return nil, nil, false
	}
	before, after, ok = bytes.Cut(scratch.ed.bytes(), []byte(standIn))
	if len(after) > 0 && (after[0] == '"' || after[0] == '\'') {
		before, after = before[:len(before)-1], after[1:]
	}
	return before, after, ok
}

// Spelling returns how the value at p is written, or the zero value if that cannot be told.
// next is the value that is about to take its place.
func (d *Doc) Spelling(p Path, next any) Spelling {
	var s Spelling
	if toml, isTOML := d.ed.(*tomlDoc); isTOML {
		_, s.Table = Plain(next).(map[string]any)
		toml, s.Apart = toml.withoutDistant(p)
		d.needsWhole = d.needsWhole || s.Apart != nil
		d = &Doc{format: TOML, ed: toml}
	}
	before, after, ok := d.around(p, s.Table)
	if !ok {
		return Spelling{}
	}
	text := d.ed.bytes()
	for len(before) > 0 && len(text) > 0 && before[0] == text[0] {
		before, text = before[1:], text[1:]
	}
	for len(after) > 0 && len(text) > 0 && after[len(after)-1] == text[len(text)-1] {
		after, text = after[:len(after)-1], text[:len(text)-1]
	}
	s.Text, s.Before, s.After = string(text), string(before), string(after)
	return s
}

// Respell writes the value at p as it was once written. It does nothing if that would change any value.
func (d *Doc) Respell(p Path, s Spelling) {
	d.needsWhole = d.needsWhole || s.Apart != nil
	before, after, ok := d.around(p, s.Table)
	before, startFits := bytes.CutSuffix(before, []byte(s.Before))
	after, endFits := bytes.CutPrefix(after, []byte(s.After))
	if !ok || !startFits || !endFits {
		return
	}
	respelt, err := Parse(d.format, bytes.Join([][]byte{before, after}, []byte(s.Text)))
	if err != nil {
		return
	}
	if toml, isTOML := respelt.ed.(*tomlDoc); isTOML {
		respelt.ed = toml.withDistant(s.Apart)
	}
	was, _ := d.Get(nil)
	if is, _ := respelt.Get(nil); samePlain(was, is) {
		d.ed = respelt.ed
	}
}

// id names a statement in text that JSON can hold, which the key of an [element] is not.
func (s tomlStmt) id() string { return fmt.Sprintf("%q", []string(s.path)) }

// withoutDistant takes out the statements of p that come after a statement of another value.
func (d *tomlDoc) withoutDistant(p Path) (*tomlDoc, []distantStmt) {
	var apart []distantStmt
	for {
		own := d.standalone(p)
		if len(own) < 2 {
			return d, apart
		}
		first, s := own[0], own[len(own)-1]
		_, separated := d.first(func(o tomlStmt) bool {
			return o.start > first.start && o.start < s.start && !o.path.under(p)
		})
		if !separated || s.inside != nil {
			return d, apart
		}
		above, _ := d.last(func(o tomlStmt) bool {
			return o.start < s.start && o.header == s.header && o.inside == nil
		})
		removal := d.src.cutEntry(s.start, s.end)
		if s.header {
			removal = d.cutSection(s)
		}
		next := d.edited(removal)
		if next == nil {
			return d, apart
		}
		text := string(d.src[removal.start:removal.end])
		apart = slices.Insert(apart, 0, distantStmt{text, above.id(), removal.start - d.src.lineEnd(above.end)})
		d = next
	}
}

// withDistant is the inverse of withoutDistant. It stops at a statement whose place is gone.
func (d *tomlDoc) withDistant(apart []distantStmt) *tomlDoc {
	for _, s := range apart {
		above, ok := d.first(func(o tomlStmt) bool { return o.id() == s.Follows })
		at := d.src.lineEnd(above.end) + s.Offset
		if !ok || at < 0 || at > len(d.src) {
			break
		}
		d = cmp.Or(d.edited(insert(at, s.Text)), d)
	}
	return d
}
