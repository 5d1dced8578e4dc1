package rawjson

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A Form is a canonical spelling of JSON. Each has no spaces, sorted keys and one
// way to escape a string. Stored digests and signatures depend on every byte of a
// form, so none may ever change.
type Form int

const (
	// Sorted orders keys as RFC 8785 does. Numbers stay as written, since rounding
	// would merge two ids.
	Sorted Form = iota
	// Normalized is the form of a pin. It is Sorted, except that it respells numbers
	// with a fraction or exponent (1.50 is 1.5) and replaces what is not Unicode.
	Normalized
	// CaseFolded is the form of an approval. It is Sorted, except that it escapes
	// U+2028 and U+2029, limits nesting, and ignores the case of keys. Keys that
	// differ only in case keep their order, which decides between them on a server
	// that ignores case.
	CaseFolded
)

// maxDepth keeps an indented display of an approval in proportion to what it shows.
const maxDepth = 100

// Canonical returns a copy of data in the given form. It refuses what two readers
// could understand differently, and its errors quote nothing from data.
func Canonical(data []byte, form Form) ([]byte, error) {
	text := jsontext.Value(bytes.Clone(data))
	err := text.Format(
		jsontext.ReorderRawObjects(form != CaseFolded),
		jsontext.EscapeForJS(form == CaseFolded),
		jsontext.CanonicalizeRawFloats(form == Normalized),
		jsontext.AllowInvalidUTF8(form == Normalized),
	)
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return nil, errors.New("it has a duplicate key")
	case err != nil && jsontext.Value(data).IsValid(lenient...):
		return nil, errors.New("it is not valid Unicode")
	case err != nil:
		return nil, errors.New("it is not valid JSON")
	case form == CaseFolded:
		return sortIgnoringCase(jsontext.NewDecoder(bytes.NewBuffer(text)))
	}
	return text, nil
}

// sortIgnoringCase returns the next value of d, which reads valid, compact JSON.
// It compares keys as they are quoted.
func sortIgnoringCase(d *jsontext.Decoder) ([]byte, error) {
	open := d.PeekKind()
	if open != '{' && open != '[' {
		scalar, err := d.ReadValue()
		return bytes.Clone(scalar), err
	}
	if d.StackDepth() == maxDepth {
		return nil, fmt.Errorf("it is nested more than %d deep", maxDepth)
	}
	if _, err := d.ReadToken(); err != nil {
		return nil, err
	}
	type part struct {
		order string // It is "" in an array, which therefore keeps its order.
		text  []byte
	}
	var parts []part
	for d.PeekKind() != '}' && d.PeekKind() != ']' {
		var p part
		if open == '{' {
			key, err := d.ReadValue()
			if err != nil {
				return nil, err
			}
			p = part{strings.ToLower(strings.ToUpper(string(key))), append(bytes.Clone(key), ':')}
		}
		value, err := sortIgnoringCase(d)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part{p.order, append(p.text, value...)})
	}
	slices.SortStableFunc(parts, func(a, b part) int { return strings.Compare(a.order, b.order) })
	out := []byte{byte(open)}
	for i, p := range parts {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, p.text...)
	}
	end, err := d.ReadToken()
	return append(out, byte(end.Kind())), err
}
