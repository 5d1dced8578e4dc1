// Package secret holds values that must never be printed, and is the one place
// that knows what a credential looks like.
//
// [Find] is the scanner. Publishing uses it through [FileScanner] and [InSetting],
// a policy's masks through [Replace], and output through [Redact] and [RedactOwn].
package secret

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

const mask = "[redacted]"

// A Value is a secret. Every way of formatting or encoding it gives a mask.
type Value struct {
	// A pointer, because fmt prints unexported fields without calling their methods.
	s *string
}

// New wraps s.
func New(s string) Value { return Value{&s} }

// Reveal returns the secret, for the one place that it is meant to go.
func (v Value) Reveal() string {
	if v.s == nil {
		return ""
	}
	return *v.s
}

// IsZero reports whether the secret is empty.
func (v Value) IsZero() bool { return v.Reveal() == "" }

// Format prints the mask.
func (Value) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, mask) }

// MarshalText returns the mask.
func (Value) MarshalText() ([]byte, error) { return []byte(mask), nil }

// IsWord reports whether v is an ordinary word, as the passwords of development
// databases often are.
func (v Value) IsWord() bool { return only(v.Reveal(), lowerCase+upperCase) && readsAsName(v.Reveal()) }

// Redact hides every credential in what another program said, for an error, a log
// or a finding. It also hides the known secrets, which need have no shape.
func Redact(text string, known ...Value) string { return redact(text, tokens|URLPassword, known) }

// RedactOwn hides only ccp's own secrets and the known ones. It is for output that
// the user asked for, such as a tool's result, where a policy chooses the masks.
func RedactOwn(text string, known ...Value) string { return redact(text, Own, known) }

func redact(text string, kinds Kind, known []Value) string {
	found := slices.DeleteFunc(Find(text, kinds), func(m Match) bool { return m.Doubtful && m.Kind == URLPassword })
	for _, v := range known {
		found = append(found, v.findIn(text)...)
	}
	slices.SortStableFunc(found, byStart)
	return Replace(text, found, func(m Match) string {
		if m.Kind == Own {
			return text[m.Start:m.Start+ownPrefixLength] + mask
		}
		return mask
	})
}

const ownPrefixLength = len("ccpx_")

// findIn finds v in text, with or without its prefix.
func (v Value) findIn(text string) (found []Match) {
	s := strings.TrimPrefix(v.Reveal(), "Bearer ")
	if len(s) > ownPrefixLength && strings.HasPrefix(s, "ccp") && s[ownPrefixLength-1] == '_' {
		s = s[ownPrefixLength:]
	}
	// Masking a very short value would shred the text and hide nothing.
	if len(s) < 6 {
		return nil
	}
	for at := range indexes(text, s) {
		end := at + len(s)
		// The password "postgres" is not given away by the tool postgres_query.
		inName := endsInWord(text[:at]) || strings.HasSuffix(text[:at], "_") || run(text[end:], 1, isWordByte) != ""
		if !inName || !v.IsWord() {
			found = append(found, Match{Start: at, End: end})
		}
	}
	return found
}
