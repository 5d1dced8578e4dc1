package splice

import (
	"bytes"
	"fmt"
	"slices"

	"ccp/pkg/base/host"
)

// smallestGap is the size from which a stretch is worth leaving out of an excerpt.
const smallestGap = 1 << 10

// A tomlGap is a stretch of statements that an excerpt leaves out, and the statement that stands in for it.
type tomlGap struct {
	span
	standIn []byte
}

// gaps returns the long stretches of statements that lie below other top-level keys than the given ones.
func (x *tomlIndex) gaps(keys []string) []tomlGap {
	var edited []nodeID
	for _, key := range keys {
		edited = append(edited, x.find(0, []byte(key)))
	}
	var gaps []tomlGap
	for i := 0; i < len(x.runs); i++ {
		first := x.runs[i]
		joins := func(r tomlRun) bool { return r.inSection == first.inSection && !slices.Contains(edited, r.top) }
		if !joins(first) {
			continue
		}
		for i+1 < len(x.runs) && joins(x.runs[i+1]) {
			i++
		}
		form := "'%s%d' = [%s]" // It has a line ending, which new lines take after.
		if first.inSection {
			form = "['%s%d']%sk = 0"
		}
		if stretch := (span{first.from, x.runs[i].to}); stretch.to-stretch.from >= smallestGap {
			gaps = append(gaps, tomlGap{stretch, fmt.Appendf(nil, form, gapMark, len(gaps), x.src.eol())})
		}
	}
	return gaps
}

// excerpt puts a stand-in in each gap: a pair for pairs of the root table, and a table for
// sections. Statements below different top-level keys cannot bear on each other, and each edit
// proves that the stand-ins are as they were, so the gaps need not be parsed again.
func (d *tomlDoc) excerpt(keys []string) (editor, func(editor) editor) {
	gaps := d.index().gaps(keys)
	if len(gaps) == 0 {
		return nil, nil
	}
	var standIns []edit
	for _, gap := range gaps {
		standIns = append(standIns, edit{gap.start(), gap.end(), string(gap.standIn)})
	}
	short := d.with(standIns)
	small, err := parseTOML(short)
	if err != nil {
		return nil, nil
	}
	return small, func(edited editor) editor {
		if after := edited.bytes(); !bytes.Equal(after, short) {
			return d.filled(after, keys, gaps)
		}
		return d
	}
}

// filled returns the document that an edited excerpt stands for, or nil if it has lost or gained a stand-in.
func (d *tomlDoc) filled(short text, keys []string, gaps []tomlGap) editor {
	if bytes.Count(short, []byte(gapMark)) != len(gaps) {
		return nil
	}
	full := host.Buffer(len(short) + len(d.src))
	var moved []span
	for _, gap := range gaps {
		before, after, found := bytes.Cut(short, gap.standIn)
		if !found {
			return nil
		}
		full, short = append(full, before...), after
		start := len(full) - len(d.bom)
		moved = append(moved, newSpan(start, start+gap.end()-gap.start()))
		full = append(full, d.src[gap.from:gap.to]...)
	}
	next := validTOML(append(full, short...))
	next.recent = &tomlBatch{keys: keys, earlier: d.index(), index: indexLater(next.src, moved...)}
	return next
}

// A tomlBatch lets a document be read after edits of an excerpt, without parsing the gaps again.
type tomlBatch struct {
	keys    []string
	index   func() *tomlIndex // of all but the gaps, so it has those keys
	earlier *tomlIndex        // of the document before, which has the others
}
