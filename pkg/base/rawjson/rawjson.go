// Package rawjson reads and edits JSON without rewriting what it does not change,
// and gives JSON one spelling where it is digested or signed.
package rawjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// A Value is JSON text, exactly as it was sent. Its methods take a missing
// value, or one of another kind, as empty.
type Value []byte

// A Member is a name and its value in an object.
type Member struct {
	Name  string
	Value Value
}

// An Object is the members of a JSON object, in order.
type Object []Member

type scanner struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// lenient options are for text that has been checked already, or has been refused.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// split returns the parts of v, an object or an array by its opening byte, as
// slices of v. With an error it returns the parts before the fault.
func split(v Value, open jsontext.Kind, options ...jsontext.Options) (Object, error) {
	s := scanners.Get().(*scanner)
	defer scanners.Put(s)
	s.input = *bytes.NewBuffer(v) // The decoder reads a Buffer in place.
	d := &s.decoder
	d.Reset(&s.input, options...)
	next := func() (Value, error) {
		value, err := d.ReadValue()
		end := int(d.InputOffset())
		return v[end-len(value) : end : end], err
	}
	token, err := d.ReadToken()
	if err != nil {
		return nil, err
	}
	if token.Kind() != open {
		return nil, errors.New("it is not a JSON object")
	}
	parts := make(Object, 0, 4)
	for kind := d.PeekKind(); kind != '}' && kind != ']'; kind = d.PeekKind() {
		var name Value
		var err error
		if open == '{' {
			if name, err = next(); err != nil {
				return parts, err
			}
		}
		value, err := next()
		if err != nil {
			return parts, err
		}
		parts = append(parts, Member{name.Text(), value})
	}
	if _, err := d.ReadToken(); err != nil {
		return parts, err
	}
	if len(bytes.Trim(v[d.InputOffset():], " \t\r\n")) > 0 {
		return parts, errors.New("more follows its end")
	}
	return parts, nil
}

// Parse returns the members of an object that has no duplicate name, at any depth,
// and is valid Unicode. With an error it returns the members before the fault.
func Parse(data []byte) (Object, error) { return parse(data) }

// ParseAnyText is [Parse] that accepts strings which are not valid Unicode.
func ParseAnyText(data []byte) (Object, error) {
	return parse(data, jsontext.AllowInvalidUTF8(true))
}

func parse(data []byte, options ...jsontext.Options) (Object, error) {
	members, err := split(data, '{', options...)
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		return members, err
	}
	// The library's own message starts with its name, which means nothing to a user.
	if errors.Is(err, jsontext.ErrDuplicateName) {
		return members, fmt.Errorf("it has a duplicate key, %.60q", syntax.JSONPointer.LastToken())
	}
	return members, fmt.Errorf("%w at byte %d", syntax.Err, syntax.ByteOffset)
}

// Valid reports whether v is JSON that has no duplicate name and is valid Unicode.
func (v Value) Valid() bool { return jsontext.Value(v).IsValid() }

// Is reports whether v starts with the byte that opens a kind of value.
func (v Value) Is(first byte) bool { return len(v) > 0 && v[0] == first }

// Object returns v's members.
func (v Value) Object() Object {
	if !v.Is('{') {
		return nil
	}
	members, _ := split(v, '{', lenient...)
	return members
}

// Items returns v's elements.
func (v Value) Items() []Value {
	if !v.Is('[') {
		return nil
	}
	parts, _ := split(v, '[', lenient...)
	items := make([]Value, len(parts))
	for i, part := range parts {
		items[i] = part.Value
	}
	return items
}

// Text returns the string that v holds.
func (v Value) Text() string {
	if !v.Is('"') {
		return ""
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(v)), v) // It replaces what is not Unicode.
	return string(text)
}

// Get returns the value at a path of names, or nil.
func (v Value) Get(path ...string) Value {
	for _, name := range path {
		v = v.Object().Get(name)
	}
	return v
}

// Get returns the value called name, or nil.
func (o Object) Get(name string) Value {
	for _, m := range o {
		if m.Name == name {
			return m.Value
		}
	}
	return nil
}

// With returns a copy of o in which name has this value. Nil removes it.
func (o Object) With(name string, value Value) Object {
	o = slices.Clone(o)
	i := slices.IndexFunc(o, func(m Member) bool { return m.Name == name })
	if i < 0 {
		return append(o, Member{name, value})
	}
	o[i].Value = value
	return o
}

// Value returns o as JSON, without the members whose value is nil.
func (o Object) Value() Value {
	out := Value{'{'}
	for _, m := range o {
		if m.Value == nil {
			continue
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		out = append(append(append(out, String(m.Name)...), ':'), m.Value...)
	}
	return append(out, '}')
}

// Obj returns an object of alternating names and values. A value is a [Value],
// left out if it is nil, or else a string, number or boolean.
func Obj(pairs ...any) Value {
	var o Object
	for pair := range slices.Chunk(pairs, 2) {
		value, ok := pair[1].(Value)
		if !ok {
			value, _ = json.Marshal(pair[1]) // A scalar always encodes.
		}
		o = append(o, Member{pair[0].(string), value})
	}
	return o.Value()
}

// Array returns an array of items.
func Array(items ...Value) Value {
	out := Value{'['}
	for i, item := range items {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, item...)
	}
	return append(out, ']')
}

// String returns text as a JSON string.
func String(text string) Value {
	quoted, _ := jsontext.AppendQuote(nil, text) // It replaces what is not Unicode.
	return quoted
}

// OneLine returns v, compacted if it spans lines. What is not JSON is only trimmed.
func (v Value) OneLine() Value {
	text := jsontext.Value(bytes.TrimSpace(v))
	if bytes.IndexByte(text, '\n') >= 0 || bytes.IndexByte(text, '\r') >= 0 {
		_ = text.Compact() // A failure changes nothing, and the parser then refuses it.
	}
	return Value(text)
}

// MapText returns v with each string in it, names included, passed through
// change. All that does not change keeps its bytes.
func (v Value) MapText(change func(string) string) Value {
	var out Value
	copied := 0
	for d := jsontext.NewDecoder(bytes.NewBuffer(v), lenient...); ; {
		if d.PeekKind() != '"' {
			if _, err := d.ReadToken(); err != nil {
				break
			}
			continue
		}
		quoted, err := d.ReadValue()
		if err != nil {
			break
		}
		text := Value(quoted).Text()
		if changed := change(text); changed != text {
			end := int(d.InputOffset())
			out = append(append(out, v[copied:end-len(quoted)]...), String(changed)...)
			copied = end
		}
	}
	if out == nil {
		return v
	}
	return append(out, v[copied:]...)
}

// Distinct fails if a reader that ignores case could take one of o's names for
// another, or for one of the known names.
func (o Object) Distinct(known ...string) error {
	seen := make(map[string]string, 8)
	for _, m := range o {
		folded := Fold(m.Name)
		other, taken := seen[folded]
		for _, name := range known {
			if name != m.Name && strings.EqualFold(name, folded) {
				other, taken = name, true
			}
		}
		if taken {
			return fmt.Errorf("the key %.60q could be taken for %.60q", m.Name, other)
		}
		seen[folded] = m.Name
	}
	return nil
}

// Fold spells a name as the most forgiving reader sees it. Going through upper
// case takes in the long s and the dotless i, and C strings end at a NUL.
func Fold(name string) string {
	name, _, _ = strings.Cut(name, "\x00")
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, strings.TrimSpace(name))
}
