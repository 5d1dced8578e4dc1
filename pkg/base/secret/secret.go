// Package secret holds values that must never be printed.
package secret

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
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

var shapes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(ccp[a-z]_)[\w-]{8,}`)
})

// variables are the names of ccpd's that have the shape of a secret.
var variables = []string{"CCPD_DATABASE_URL", "CCPD_OPERATOR_TOKEN", "CCPD_PUBLISHER_KEY"}

// Redact masks, in text from elsewhere, everything shaped like one of ccp's
// secrets, and each of the known secrets with or without its prefix.
func Redact(text string, known ...Value) string {
	if hasPrefix(text) {
		text = shapes().ReplaceAllStringFunc(text, func(word string) string {
			if slices.Contains(variables, word) {
				return word
			}
			return word[:strings.IndexByte(word, '_')+1] + mask
		})
	}
	for _, v := range known {
		s := strings.TrimPrefix(v.Reveal(), "Bearer ")
		if len(s) > 5 && strings.HasPrefix(s, "ccp") && s[4] == '_' {
			s = s[5:]
		}
		// Masking a very short value would shred the text and hide nothing.
		if len(s) >= 6 {
			text = strings.ReplaceAll(text, s, mask)
		}
	}
	return text
}

// hasPrefix spares most commands from compiling the pattern.
func hasPrefix(text string) bool {
	for i := len("ccpx"); i < len(text); i++ {
		if text[i] == '_' && strings.EqualFold(text[i-4:i-1], "ccp") {
			return true
		}
	}
	return false
}
