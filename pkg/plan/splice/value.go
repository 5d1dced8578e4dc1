package splice

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Member is one key of an [Object].
type Member struct {
	Key   string
	Value any
}

// An Object is a map whose keys are written in order.
//
// The other values that can be written are string, bool, int, int64, finite
// float64, [json.Number], nil (but not in TOML), []any, []string and
// map[string]any, whose keys are sorted.
type Object []Member

// Plain returns v as [Doc.Get] would after writing it: made of map[string]any,
// []any, string, bool, int64, float64 and nil, with a [json.Number] for an
// integer too large for int64. Get gives dates as strings.
func Plain(v any) any {
	switch v := canonical(v).(type) {
	case Object:
		out := make(map[string]any, len(v))
		for _, m := range v {
			out[m.Key] = Plain(m.Value)
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, e := range v {
			out[i] = Plain(e)
		}
		return out
	default:
		return v
	}
}

// canonical converts the outermost level of v to the one type that stands for
// its kind in a value to write.
func canonical(v any) any {
	switch v := v.(type) {
	case int:
		return int64(v)
	case json.Number:
		if n, ok := decimal(string(v)); ok {
			return n
		}
	case []string:
		out := make([]any, len(v))
		for i, s := range v {
			out[i] = s
		}
		return out
	case map[string]any:
		out := make(Object, 0, len(v))
		for _, k := range slices.Sorted(maps.Keys(v)) {
			out = append(out, Member{k, v[k]})
		}
		return out
	}
	return v
}

// normalize returns a copy of v that is canonical throughout, or says why
// format f cannot hold it.
func normalize(f Format, v any, depth int) (any, error) {
	if depth > maxDepth {
		return nil, errors.New("the value is nested too deeply")
	}
	var err error
	switch v := canonical(v).(type) {
	case Object:
		out, seen := slices.Clone(v), make(map[string]bool, len(v))
		for i, m := range v {
			if seen[m.Key] || !utf8.ValidString(m.Key) {
				return nil, errors.New("a key is repeated or is not UTF-8")
			}
			seen[m.Key] = true
			if out[i].Value, err = normalize(f, m.Value, depth+1); err != nil {
				return nil, err
			}
		}
		return out, nil
	case []any:
		out := make([]any, len(v))
		for i, e := range v {
			if out[i], err = normalize(f, e, depth+1); err != nil {
				return nil, err
			}
		}
		return out, nil
	default:
		return v, checkScalar(f, v)
	}
}

func checkScalar(f Format, v any) error {
	switch v := v.(type) {
	case bool, int64:
	case string:
		if !utf8.ValidString(v) {
			return errors.New("a string is not UTF-8")
		}
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return errors.New("a number is not finite")
		}
	case json.Number:
		if _, ok := integer(string(v), 10); !ok || f == TOML {
			return errors.New("a number is malformed or too large")
		}
	case nil:
		if f == TOML {
			return errors.New("TOML has no null")
		}
	default:
		return fmt.Errorf("type %T is not supported", v)
	}
	return nil
}

// Equal reports whether two values, plain or not, mean the same. The order of
// keys does not matter, numbers are compared by value, and NaN equals itself.
func Equal(a, b any) bool { return samePlain(Plain(a), Plain(b)) }

func samePlain(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, samePlain)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, samePlain)
	case string, bool, nil:
		return a == b
	case float64:
		if b, ok := b.(float64); ok {
			return a == b || math.IsNaN(a) && math.IsNaN(b)
		}
	}
	if reflect.DeepEqual(a, b) {
		return true
	}
	x, y := exact(a), exact(b)
	return x != nil && y != nil && x.Cmp(y) == 0
}

// exact returns a finite plain number without rounding, and otherwise nil.
func exact(v any) *big.Rat {
	switch v := v.(type) {
	case int64:
		return big.NewRat(v, 1)
	case float64:
		return new(big.Rat).SetFloat64(v)
	case json.Number:
		r, _ := new(big.Rat).SetString(string(v))
		return r
	}
	return nil
}

// maxDigits bounds the integers that are converted exactly, which takes
// quadratic time.
const maxDigits = 4300

// integer parses digits with an optional sign into a plain number.
func integer(s string, base int) (any, bool) {
	n, err := strconv.ParseInt(s, base, 64)
	if !errors.Is(err, strconv.ErrRange) || len(s) > maxDigits {
		return n, err == nil
	}
	large, ok := new(big.Int).SetString(s, base)
	if !ok {
		return nil, false
	}
	return json.Number(large.String()), true
}

// decimal parses an integer or a fraction into a plain number. One that is
// past all range becomes infinite, as in JavaScript.
func decimal(s string) (any, bool) {
	if n, ok := integer(s, 10); ok {
		return n, true
	}
	f, err := strconv.ParseFloat(s, 64)
	return f, err == nil || errors.Is(err, strconv.ErrRange)
}

// nest wraps v in one map for each key of p.
func nest(p Path, v any) any {
	for _, key := range slices.Backward(p) {
		v = Object{{key, v}}
	}
	return v
}

// scalarText spells a normalized scalar in a way that all the formats share.
func scalarText(v any) string {
	switch v := v.(type) {
	case nil:
		return "null"
	case string:
		return quote(v, '"')
	case float64:
		// YAML 1.1 reads a number as a float only if it has a point.
		s := strconv.FormatFloat(v, 'g', -1, 64)
		if strings.Contains(s, ".") {
			return s
		}
		if digits, exponent, ok := strings.Cut(s, "e"); ok {
			return digits + ".0e" + exponent
		}
		return s + ".0"
	}
	return fmt.Sprint(v)
}

// quote uses only the escapes that all the formats share, and escapes whatever
// one of them forbids or takes for a line break.
func quote(s string, mark rune) string {
	var b strings.Builder
	b.WriteRune(mark)
	for _, r := range s {
		switch {
		case r == mark || r == '\\':
			b.WriteByte('\\')
			b.WriteRune(r)
		case r == '\n':
			b.WriteString(`\n`)
		case r == '\t':
			b.WriteString(`\t`)
		case unicode.IsControl(r) || strings.ContainsRune("\u2028\u2029\ufeff\ufffe\uffff", r):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteRune(r)
		}
	}
	b.WriteRune(mark)
	return b.String()
}

// isWord reports whether s is made of ASCII letters, digits and the bytes of
// extra, and is not empty.
func isWord(s, extra string) bool {
	for _, c := range []byte(s) {
		if !isLetter(c) && !isDigit(c) && strings.IndexByte(extra, c) < 0 {
			return false
		}
	}
	return s != ""
}

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }
func isDigit(c byte) bool  { return c-'0' < 10 }

// tomlKey spells a path as a dotted key.
func tomlKey(p Path) string {
	parts := slices.Clone(p)
	for i, key := range p {
		if !isWord(key, "_-") {
			parts[i] = quote(key, '"')
		}
	}
	return strings.Join(parts, ".")
}

// unique drops all but the first of each key.
func unique(keys []string) []string {
	seen := make(map[string]bool, len(keys))
	return slices.DeleteFunc(keys, func(k string) bool {
		repeated := seen[k]
		seen[k] = true
		return repeated
	})
}
