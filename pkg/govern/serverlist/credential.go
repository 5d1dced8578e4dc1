package serverlist

import (
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// The rules here are narrower than those for masking output, where a false alarm
// costs nothing: TOKEN_FILE, AUTH_MODE, a tenant's UUID and an image's digest pass.
var (
	issuedToken = pattern(`\b((ccp[a-z]|gh[pousr]|github_pat|sbp|sb_secret|[sr]k_(live|test)|lin_api|ntn)_\w{16,}|(glpat|xox[abprs])-[\w-]{16,}|sk-[\w-]*[A-Za-z0-9]{20}|(AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{30}|eyJ[\w-]{8,}\.[\w-]{8,})|PRIVATE KEY-----`)
	password    = pattern(`://[^/@\s:]*:[^/@\s]+@`)
	scheme      = pattern(`(?i)^(bearer|basic) +[^\s$]+$`)
	// An assignment starts a pair in a query, a header, a connection string, JSON or a command line.
	assignment = pattern(`([\w.-]+)["']?\s*[=:]\s*["']?|(--[\w-]+) +["']?`)
	word       = pattern(`[A-Z]+[a-z0-9]*|[a-z0-9]+`)
	longRun    = pattern(`[A-Za-z0-9]{20,}`)
	spelt      = pattern(`[a-z]{6}`)
	// A pointer says where a credential is, or whether there is one.
	pointer = pattern(`^([$~]|\.{0,2}/[\w.-]+(/|\.|$)|[A-Za-z]:[\\/]|\w+://|-|(?i:true|false|yes|no|on|off|none|0|1)$)`)
)

// HoldsCredential reports whether a value, under a name if it has one, seems to be
// or to contain a credential.
func HoldsCredential(name, value string) bool {
	if unescaped, err := url.PathUnescape(value); err == nil && unescaped != value && issuedToken().MatchString(unescaped) {
		return true
	}
	if issuedToken().MatchString(value) || password().MatchString(value) || isCredential(name, value) {
		return true
	}
	identifier := lastWord(name) == "id"
	for _, m := range assignment().FindAllStringSubmatchIndex(value, -1) {
		inner, rest := value[m[0]:m[1]], value[m[1]:]
		if end := strings.IndexAny(rest, `&;,"'`); end >= 0 {
			rest = rest[:end]
		}
		// In mcp-auth:latest the colon starts an image's tag.
		tag := strings.HasSuffix(inner, ":") && !strings.EqualFold(inner, "authorization:")
		if !tag && isCredential(inner, rest) {
			return true
		}
		identifier = identifier || lastWord(inner) == "id"
	}
	return !identifier && slices.ContainsFunc(longRun().FindAllString(value, -1), looksRandom)
}

func lastWord(name string) string {
	words := append([]string{""}, word().FindAllString(name, -1)...)
	return strings.ToLower(words[len(words)-1])
}

// isCredential judges a value by the last word of its name.
func isCredential(name, value string) bool {
	if value = strings.TrimSpace(value); value == "" || pointer().MatchString(value) || strings.Contains(value, " $") || strings.HasPrefix(name, "--no-") {
		return false
	}
	last, joined := lastWord(name), strings.ToLower(strings.Join(word().FindAllString(name, -1), ""))
	ends := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(s string) bool { return strings.HasSuffix(joined, s) })
	}
	switch {
	case scheme().MatchString(value), last == "pass", last == "pwd", last == "pat",
		ends("token", "secret", "password", "passwd", "passphrase", "authorization", "cookie", "apikey", "accesskey", "secretkey", "privatekey"):
		return true
	case ends("publickey"):
		return false
	}
	// These also name modes, projects and sort orders.
	doubtful := slices.Contains([]string{"key", "auth", "bearer", "credential", "credentials", "sig", "signature"}, last)
	return doubtful && len(value) >= 8 && strings.ContainsAny(value, "0123456789") && !strings.HasSuffix(value, ".json")
}

// looksRandom tells generated text from words run together, and from hexadecimal ids.
func looksRandom(run string) bool {
	class := func(c byte) int {
		return slices.IndexFunc([]func(rune) bool{unicode.IsLower, unicode.IsUpper, unicode.IsDigit}, func(is func(rune) bool) bool { return is(rune(c)) })
	}
	var seen [3]bool
	changes := 0
	for i := range len(run) {
		if seen[class(run[i])] = true; i > 0 && class(run[i]) != class(run[i-1]) {
			changes++
		}
	}
	return seen == [3]bool{true, true, true} && changes*5 >= len(run)*2 && (len(run) >= 40 || !spelt().MatchString(run))
}
