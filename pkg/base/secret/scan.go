package secret

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unsafe"
)

// A Kind is a set of sorts of credential.
type Kind uint8

// The sorts of credential that [Find] knows.
const (
	Own             Kind = 1 << iota // one of ccp's codes, tokens and keys, even if cut short or mistyped
	ServiceKey                       // a private key, or a key with a service's whole authority
	AccessToken                      // a token that acts for an account
	PublicKey                        // shaped like a credential, and made to be published
	DatabaseURL                      // a whole URL with a database's scheme, with or without a password
	URLPassword                      // the password in any URL
	KeywordPassword                  // the value in "password=" or "pwd="

	tokens    = Own | ServiceKey | AccessToken
	sensitive = tokens | URLPassword | KeywordPassword
)

// A Match is a credential at text[Start:End]. That span holds no double quote and
// splits no escape, so replacing it keeps JSON valid, however often it is escaped.
type Match struct {
	Start, End int
	Kind       Kind
	What       string // for messages, such as "a GitHub token"
	// Doubtful marks what is more likely an example, or a fragment too short to
	// use. It is worth hiding, and no reason to refuse a file.
	Doubtful bool
}

// Find returns the credentials of some kinds in text, by where they start. They
// may overlap. It searches for fixed markers and reads only what surrounds them,
// so it takes linear time and needs no preparation.
func Find(text string, kinds Kind) []Match {
	s := scan{text: text, kinds: kinds}
	if kinds&Own != 0 {
		s.ownSecrets()
	}
	if kinds&(ServiceKey|AccessToken|PublicKey) != 0 {
		s.prefixedTokens()
		s.webTokens()
		s.privateKeys()
	}
	if kinds&(DatabaseURL|URLPassword) != 0 {
		s.urls()
	}
	if kinds&KeywordPassword != 0 {
		s.keywordPasswords()
	}
	slices.SortStableFunc(s.found, byStart)
	return s.found
}

func byStart(a, b Match) int { return cmp.Compare(a.Start, b.Start) }

type scan struct {
	text  string
	kinds Kind
	found []Match
}

func (s *scan) add(m Match) {
	if m.Kind&s.kinds != 0 {
		s.found = append(s.found, m)
	}
}

// Replace puts what note returns in the place of each match that [Find] gave for
// text. Matches that overlap share the first one's note.
func Replace(text string, matches []Match, note func(Match) string) string {
	if len(matches) == 0 {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	done := 0
	for _, m := range matches {
		if m.Start >= done {
			out.WriteString(text[done:m.Start])
			out.WriteString(note(m))
		}
		done = max(done, m.End)
	}
	out.WriteString(text[done:])
	return out.String()
}

// A FileScanner looks through one file for a credential that must not be
// published, a chunk at a time and in constant memory.
type FileScanner struct {
	tail   []byte // the end of the chunks so far
	judged int    // how much of tail was already judged, and is only context
	lines  int    // line breaks before tail
	utf16  bool
}

// lookAround is more than any real credential takes, so each is judged whole.
const lookAround = 8 << 10

// Scan says what it found and on which line, or returns "". It never returns the
// credential itself.
func (f *FileScanner) Scan(chunk []byte, last bool) (what string, line int) {
	if len(f.tail) == 0 {
		f.utf16 = bytes.HasPrefix(chunk, []byte("\xff\xfe")) || bytes.HasPrefix(chunk, []byte("\xfe\xff"))
	}
	if f.utf16 { // as Windows PowerShell saves text; credentials are ASCII
		chunk = bytes.ReplaceAll(chunk, []byte{0}, nil)
	}
	f.tail = append(f.tail, chunk...)
	text := unsafe.String(unsafe.SliceData(f.tail), len(f.tail)) //nolint:gosec // not read once tail changes
	until := len(text)
	if !last {
		until = max(f.judged, until-lookAround)
	}
	for _, m := range Find(text, sensitive) {
		if !m.Doubtful && f.judged <= m.Start && m.Start < until {
			return m.What, 1 + f.lines + strings.Count(text[:m.Start], "\n")
		}
	}
	if !last {
		cut := max(0, until-lookAround)
		f.judged, f.lines = until-cut, f.lines+strings.Count(text[:cut], "\n")
		f.tail = append(f.tail[:0], f.tail[cut:]...)
	}
	return "", 0
}
