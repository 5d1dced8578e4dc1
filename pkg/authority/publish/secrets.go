package publish

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const secretFix = "remove it: anyone who can reach the server can read a bundle"

func isSecretName(name string) bool {
	name = strings.ToLower(name)
	if slices.Contains([]string{".example", ".sample", ".template"}, path.Ext(name)) {
		return false // its content is still scanned
	}
	return strings.HasPrefix(name, ".env.") || slices.Contains([]string{
		".env", ".envrc", ".netrc", ".pgpass", ".git-credentials", ".p12", ".pfx", ".jks", ".ppk",
	}, path.Ext(name))
}

type secretShape struct {
	what    string
	pattern *regexp.Regexp
}

// secretShapes match a secret's body, not only its marker, so that a hook or
// skill which looks for secrets can be published. Each starts with a literal,
// which the regexp package finds at the speed of a byte search.
var secretShapes = sync.OnceValue(func() []secretShape {
	return []secretShape{
		{"a private key", regexp.MustCompile(`PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]|["'+,#>]|[A-Z][\w-]+: [^\n]+\n)*[A-Za-z0-9+/]{16}`)},
		{"a private key", regexp.MustCompile(`AGE-SECRET-KEY-1[0-9A-Z]{58}`)},
		{"a ccp code, token or key", regexp.MustCompile(`ccp[a-z]_[A-Za-z0-9]{20,200}`)},
		{"a GitHub token", regexp.MustCompile(`gh[opsur]_[A-Za-z0-9]{36}`)},
		{"a GitHub token", regexp.MustCompile(`github_pat_\w{60}`)},
		{"a GitLab token", regexp.MustCompile(`glpat-[\w-]{20}`)},
		{"an AWS access key", regexp.MustCompile(`AKIA[A-Z2-7]{16}\b`)},
		{"a Slack token", regexp.MustCompile(`xox[abp]-\d{8,20}-[\w-]{20}`)},
		{"a model provider's API key", regexp.MustCompile(`sk-(?:ant|proj)-[\w-]{40}`)},
	}
})

// overlapBytes is more than any real match, so that one which spans two chunks
// is seen whole.
const overlapBytes = 1024

// A secretScanner looks through one file, a chunk at a time.
type secretScanner struct {
	tail  []byte // the end of the chunks so far
	lines int    // line breaks before tail
}

// scan returns what it found and on which line, or "". It never returns the
// secret itself.
func (s *secretScanner) scan(chunk []byte) (what string, line int) {
	text := chunk
	if len(s.tail) > 0 {
		text = slices.Concat(s.tail, chunk)
	}
	for _, shape := range secretShapes() {
		for _, at := range shape.pattern.FindAllIndex(text, -1) {
			if !isPlaceholder(text[at[0]:at[1]]) {
				return shape.what, 1 + s.lines + bytes.Count(text[:at[0]], []byte("\n"))
			}
		}
	}
	cut := max(0, len(text)-overlapBytes)
	s.lines += bytes.Count(text[:cut], []byte("\n"))
	s.tail = bytes.Clone(text[cut:])
	return "", 0
}

// isPlaceholder recognises the stand-ins that documentation uses.
func isPlaceholder(match []byte) bool {
	return bytes.HasSuffix(match, []byte("EXAMPLE")) || bytes.Contains(bytes.ToLower(match), []byte("xxxxxxxxxxxx"))
}
