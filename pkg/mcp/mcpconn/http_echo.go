package mcpconn

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"ccp/pkg/base/rawjson"
	"ccp/pkg/base/secret"
)

// minCredential is the shortest credential that is hidden. Hiding a shorter one would
// shred ordinary text.
const minCredential = 6

// headerCredentials returns those of t's headers that hold a credential, without a scheme.
func (t Target) headerCredentials() (found []secret.Value) {
	for name, value := range t.Headers {
		words := strings.Fields(value.Reveal())
		isID := strings.HasSuffix(strings.ToLower(name), "-id") // It looks random, and results need it.
		if len(words) > 0 && !isID && secret.WorthHiding(name, value.Reveal()) {
			found = append(found, secret.New(words[len(words)-1]))
		}
	}
	return found
}

// hideCredentials takes the pipe's own credentials out of a server's message, since
// some servers echo a request's headers. A message with none is only searched.
func (p *httpPipe) hideCredentials(message rawjson.Value) rawjson.Value {
	for _, credential := range p.credentials {
		message = hide(message, credential)
	}
	if p.target.Auth != nil {
		for _, credential := range p.target.Auth.Secrets() {
			message = hide(message, credential)
		}
	}
	return message
}

func hide(message rawjson.Value, credential secret.Value) rawjson.Value {
	text := credential.Reveal()
	if len(text) < minCredential || !bytes.Contains(message, []byte(neverEscaped(text))) {
		return message
	}
	if credential.IsWord() { // Anywhere else, it is just that word.
		text = "Bearer " + text
	}
	echo := echoPattern(text)
	return message.MapText(func(s string) string { return echo.ReplaceAllLiteralString(s, "[redacted]") })
}

func mayBeEscaped(r rune) bool {
	return (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && r != '-' && r != '_' && r != '.'
}

// neverEscaped returns the longest part of text that JSON and URLs write as it is.
func neverEscaped(text string) (longest string) {
	for part := range strings.FieldsFuncSeq(text, mayBeEscaped) {
		if len(part) > len(longest) {
			longest = part
		}
	}
	return longest
}

// echoPattern matches text as it is, in a URL, or in JSON that a string holds.
func echoPattern(text string) *regexp.Regexp {
	var pattern strings.Builder
	for _, r := range text {
		plain := regexp.QuoteMeta(string(r))
		if mayBeEscaped(r) {
			plain = fmt.Sprintf(`(?i:\\+u%04x|%%%02x|\\*%s)`, r, r, plain)
		}
		pattern.WriteString(plain)
	}
	return regexp.MustCompile(pattern.String())
}
