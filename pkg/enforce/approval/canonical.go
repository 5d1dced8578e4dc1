package approval

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// maxDepth keeps an indented display in proportion to what it shows.
const maxDepth = 100

// canonical gives JSON one spelling: no spaces, sorted keys, one way to escape.
// Numbers stay as written. It refuses what two readers could take differently,
// and its errors quote nothing.
func canonical(data []byte) (json.RawMessage, error) {
	if !json.Valid(data) {
		return nil, errors.New("it is not valid JSON")
	}
	// The decoder would turn all of these into one replacement character.
	if !utf8.Valid(data) || hasLoneSurrogate(data) {
		return nil, errors.New("it is not valid Unicode")
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	return canonicalValue(d, 0)
}

func canonicalValue(d *json.Decoder, depth int) ([]byte, error) {
	token, err := d.Token()
	if err != nil {
		return nil, err
	}
	open, nested := token.(json.Delim)
	if !nested {
		return marshal(token)
	} else if depth == maxDepth {
		return nil, fmt.Errorf("it is nested more than %d deep", maxDepth)
	}
	type member struct {
		order string
		text  []byte
	}
	var members []member
	seen := map[string]bool{}
	for d.More() {
		var m member
		if open == '{' {
			name, err := canonicalValue(d, depth)
			if err != nil {
				return nil, err
			} else if seen[string(name)] {
				return nil, errors.New("it has a duplicate key")
			}
			seen[string(name)] = true
			// Keys that differ only in case keep their order, which decides
			// between them on a server that ignores case.
			m = member{strings.ToLower(strings.ToUpper(string(name))), append(name, ':')}
		}
		value, err := canonicalValue(d, depth+1)
		if err != nil {
			return nil, err
		}
		members = append(members, member{m.order, append(m.text, value...)})
	}
	slices.SortStableFunc(members, func(a, b member) int { return strings.Compare(a.order, b.order) })
	out := []byte(open.String())
	for i, m := range members {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, m.text...)
	}
	end, err := d.Token()
	return fmt.Append(out, end), err
}

// hasLoneSurrogate looks through valid JSON for half of an escaped pair.
func hasLoneSurrogate(data []byte) bool {
	escaped := func(i int) rune {
		if !bytes.HasPrefix(data[i:], []byte(`\u`)) {
			return 0
		}
		n, _ := strconv.ParseUint(string(data[i+2:i+6]), 16, 16)
		return rune(n)
	}
	for i := 0; i < len(data); i++ {
		if data[i] != '\\' {
			continue
		}
		if r := escaped(i); utf16.IsSurrogate(r) {
			if i += 6; utf16.DecodeRune(r, escaped(i)) == utf8.RuneError {
				return true
			}
		}
		i++
	}
	return false
}

// marshal is json.Marshal that leaves <, > and & readable.
func marshal(v any) ([]byte, error) {
	var out bytes.Buffer
	e := json.NewEncoder(&out)
	e.SetEscapeHTML(false)
	err := e.Encode(v)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}
