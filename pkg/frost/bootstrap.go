package frost

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	bootstrapProtocol = "FROST/1"
	bootstrapTitle    = "GOVERNANCE_BOOTSTRAP"
	bootstrapEnd      = "END"
)

// ErrTruncated marks a bootstrap document that does not end in END.
var ErrTruncated = errors.New("the bootstrap document is cut short")

// A Record is one line of a bootstrap document: a tag, then its fields.
type Record []string

// A Bootstrap is a server's description of itself: the records between the
// title and END. It is not signed, so it may stop a host and never redirects one.
type Bootstrap []Record

// ParseBootstrap reads a whole document, or returns nothing to act on.
func ParseBootstrap(text string) (Bootstrap, error) {
	const what = "bootstrap document"
	if len(text) > MaxSmallBytes {
		return nil, invalid(what, "it is larger than %d MiB", MaxSmallBytes>>20)
	}
	var b Bootstrap
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		record := strings.Split(line, "|")
		for i, field := range record {
			record[i] = strings.TrimSpace(field)
		}
		b = append(b, record)
	}
	if len(b) == 0 {
		return nil, fmt.Errorf("%w: it is empty", ErrTruncated)
	}
	switch title := strings.Fields(b[0][0]); {
	case len(title) < 2 || title[1] != bootstrapTitle || !strings.HasPrefix(title[0], "FROST/"):
		return nil, invalid(what, "it does not start with %s %s", bootstrapProtocol, bootstrapTitle)
	case title[0] != bootstrapProtocol:
		return nil, fmt.Errorf("%w: the server speaks %.20q and this program speaks %s", ErrFormat, title[0],
			bootstrapProtocol)
	case b[len(b)-1][0] != bootstrapEnd:
		return nil, fmt.Errorf("%w: its last record is not %s", ErrTruncated, bootstrapEnd)
	}
	return b[1 : len(b)-1], nil
}

// Has reports whether a record starts with the given fields, of which "*"
// matches any. So unknown tags and trailing fields are ignored.
func (b Bootstrap) Has(start ...string) bool {
	return slices.ContainsFunc(b, func(r Record) bool {
		return len(r) >= len(start) && slices.EqualFunc(r[:len(start)], start, func(got, want string) bool {
			return want == "*" || got == want
		})
	})
}

// String returns the document. The grammar has no escapes, so a separator inside
// a field is percent-encoded.
func (b Bootstrap) String() string {
	escape := strings.NewReplacer("|", "%7C", "\n", "%0A")
	var text strings.Builder
	text.WriteString(bootstrapProtocol + " " + bootstrapTitle + "\n")
	for _, record := range b {
		for i, field := range record {
			if i > 0 {
				text.WriteByte('|')
			}
			text.WriteString(escape.Replace(field))
		}
		text.WriteByte('\n')
	}
	return text.String() + bootstrapEnd + "\n"
}
