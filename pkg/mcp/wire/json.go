package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"sync"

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

// lenient reads what has been checked already, or has been refused.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// split returns the parts of v, an object or an array by its opening byte, as
// slices of v. With an error it returns the parts before the fault.
func split(v Value, open jsontext.Kind, options ...jsontext.Options) (Object, error) {
	s := scanners.Get().(*scanner)
	defer scanners.Put(s)
	s.input = *bytes.NewBuffer(v) // which the decoder reads in place
	d := &s.decoder
	d.Reset(&s.input, options...)
	next := func() (Value, error) {
		value, err := d.ReadValue()
		end := int(d.InputOffset())
		return v[end-len(value) : end : end], err
	}
	if token, err := d.ReadToken(); err != nil {
		return nil, err
	} else if token.Kind() != open {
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
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(v)), v) // mends what is not Unicode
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
			value, _ = json.Marshal(pair[1]) // scalars cannot fail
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
	quoted, _ := jsontext.AppendQuote(nil, text) // mends what is not Unicode
	return quoted
}

// TextContent returns a block of a tool's result.
func TextContent(text string) Value { return Obj("type", "text", "text", String(text)) }

// OneLine returns v, compacted if it spans lines. What is not JSON is only trimmed.
func (v Value) OneLine() Value {
	text := jsontext.Value(bytes.TrimSpace(v))
	if bytes.IndexByte(text, '\n') >= 0 || bytes.IndexByte(text, '\r') >= 0 {
		_ = text.Compact() // leaves it as it is, for the parser to refuse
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
