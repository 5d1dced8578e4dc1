package secret

import (
	"net/url"
	"strings"
)

// minShared is how many bytes in a row a text must share with a private value to be taken from it.
const minShared = 6

// Private holds the values that stand where a credential may, such as arguments and headers. It hides
// them by where they came from and not by their looks, even if a program has cut or respelt them.
type Private struct {
	values strings.Builder // each after a NUL
	words  map[string]bool // those that stand alone in a value
}

// Add adds values. A URL's scheme and host, and a header's scheme, stay public.
func (p *Private) Add(values ...string) {
	if p.words == nil {
		p.words = map[string]bool{}
	}
	for _, value := range values {
		value = strings.TrimPrefix(value, "Bearer ")
		if u, err := url.Parse(value); err == nil && u.Host != "" {
			_, rest, _ := strings.Cut(value, u.Host)
			password, _ := u.User.Password()
			value = strings.Join([]string{u.User.String(), password, rest, u.Path}, "\x00")
		}
		p.values.WriteString("\x00" + value)
		for word := range strings.FieldsFuncSeq(value, func(r rune) bool { return r > 'z' || !isWordByte(byte(r)) }) {
			p.words[word] = true
		}
	}
}

// Hide masks all that a short text from another program shares with the values. It leaves an ordinary
// word that is only part of a name in them, as "server" is of mcp-server-git.
func (p *Private) Hide(text string) string {
	var shared []Match
	for at := 0; at+minShared <= len(text); at++ {
		if !strings.Contains(p.values.String(), text[at:at+minShared]) {
			continue
		}
		if last := len(shared) - 1; last >= 0 && at <= shared[last].End {
			shared[last].End = at + minShared
		} else {
			shared = append(shared, Match{Start: at, End: at + minShared})
		}
	}
	return strings.ToValidUTF8(Replace(text, shared, func(m Match) string {
		found := text[m.Start:m.End]
		if word := strings.Trim(found, " -/.:"); New(word).IsWord() && !p.words[word] {
			return found
		}
		return mask
	}), "")
}

// InName reports whether a user has put a URL or a token where a name goes.
func InName(name string) bool { return strings.Contains(name, "://") || InSetting("", name) }

// IsPath reports whether a command's first word can only be the name or path of a program, and so may be
// shown. An assignment, a URL or a token cannot.
func IsPath(word string) bool {
	if len(word) > 2 && word[1] == ':' { // a drive
		word = word[2:]
	}
	return !strings.ContainsAny(strings.ReplaceAll(word, "/@", "/"), "=:@?&;|<>(` \t\r\n") &&
		!InSetting("", word[strings.LastIndexAny(word, `/\`)+1:])
}

// Program returns the base name of the program that a command line starts with, or "" if it starts with
// anything else. Nothing more of a command may be shown.
func Program(line string) string {
	words := strings.Fields(line)
	if len(words) == 0 || !IsPath(words[0]) {
		return ""
	}
	return strings.Trim(words[0][strings.LastIndexAny(words[0], `/\`)+1:], `"'`)
}
