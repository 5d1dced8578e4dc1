package policy

import (
	"bytes"
	"encoding/json"
	"iter"
	"strconv"
	"strings"
)

// A value is JSON that keeps repeated keys, since servers differ on which counts. It is a view of
// the text, so that a long array costs no memory.
type value struct {
	raw []byte // nil if the text is not JSON
	// containers describes this object or array, and then each one inside it, in order.
	containers []container
}

type container struct{ length, inside int32 }

func parseValue(data []byte) *value {
	if !json.Valid(data) { // which also bounds the depth
		return &value{}
	}
	v := &value{raw: bytes.TrimSpace(data)}
	var open []int
	for i := 0; i < len(v.raw); i++ {
		switch v.raw[i] {
		case '"':
			i += scalarLength(v.raw[i:]) - 1
		case '{', '[':
			open = append(open, len(v.containers))
			v.containers = append(v.containers, container{length: int32(-i)})
		case '}', ']':
			n := open[len(open)-1]
			open = open[:len(open)-1]
			v.containers[n] = container{v.containers[n].length + int32(i+1), int32(len(v.containers) - n - 1)}
		}
	}
	return v
}

// scalarLength returns the length of the string, number or word that valid JSON starts with.
func scalarLength(raw []byte) int {
	i := 1
	if raw[0] != '"' {
		for i < len(raw) && raw[i] > ' ' && raw[i] != ',' && raw[i] != ']' && raw[i] != '}' {
			i++
		}
		return i
	}
	for ; raw[i] != '"'; i++ {
		if raw[i] == '\\' {
			i++
		}
	}
	return i + 1
}

// kind is the value's first character, or 0 if it is not JSON.
func (v value) kind() byte {
	if v.raw == nil {
		return 0
	}
	return v.raw[0]
}

func (v value) isContainer() bool { return v.kind() == '{' || v.kind() == '[' }

// members yields an object's keys and values, or an array's values with no key.
func (v value) members() iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		if !v.isContainer() {
			return
		}
		rest, containers := v.raw[1:len(v.raw)-1], v.containers[1:]
		skip := func() {
			for len(rest) > 0 && (rest[0] <= ' ' || rest[0] == ',' || rest[0] == ':') {
				rest = rest[1:]
			}
		}
		next := func() (member value) {
			if rest[0] == '{' || rest[0] == '[' {
				member = value{rest[:containers[0].length], containers[:containers[0].inside+1]}
			} else {
				member.raw = rest[:scalarLength(rest)]
			}
			rest, containers = rest[len(member.raw):], containers[len(member.containers):]
			skip()
			return member
		}
		for skip(); len(rest) > 0; {
			key := ""
			if v.kind() == '{' {
				key = next().text()
			}
			if !yield(key, next()) {
				return
			}
		}
	}
}

// text spells a scalar as a pattern does.
func (v value) text() string {
	if v.kind() == '"' {
		return unquote(v.raw)
	}
	text := string(v.raw)
	if strings.ContainsAny(text, ".eE") {
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			return strconv.FormatFloat(f, 'f', -1, 64)
		}
	}
	return text
}

func unquote(raw []byte) string {
	if !bytes.ContainsFunc(raw, func(r rune) bool { return r == '\\' || r > '~' }) {
		return string(raw[1 : len(raw)-1])
	}
	var text string
	_ = json.Unmarshal(raw, &text) // it is valid
	return text
}

// embedded returns the JSON inside a string, which some servers unpack.
func (v value) embedded() *value {
	if v.kind() != '"' || !bytes.ContainsAny(v.raw, `{[\`) {
		return nil
	}
	if inner := parseValue([]byte(strings.TrimSpace(v.text()))); inner.isContainer() {
		return inner
	}
	return nil
}

// scalar returns a scalar in a form that encodes as the same JSON value.
func (v value) scalar() any {
	if v.kind() == '"' {
		return v.text()
	}
	return json.RawMessage(v.raw)
}
