// Package mask hides credentials in what a server returns.
//
// It works on plain text and on JSON escaped any number of times alike: a
// replacement holds no quote or backslash and never splits an escape, so valid
// JSON stays valid.
package mask

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var kinds = map[string]func(string) string{
	"service-keys":       serviceKeys,
	"access-tokens":      accessTokens,
	"connection-strings": connectionStrings,
}

// Known reports whether Text can mask the kind: "service-keys",
// "access-tokens" or "connection-strings".
func Known(kind string) bool { return kinds[kind] != nil }

// Text replaces each credential of the given kinds by a note in brackets.
func Text(s string, names []string) string {
	for _, name := range names {
		if hide := kinds[name]; hide != nil {
			s = hide(s)
		}
	}
	return s
}

// A pattern is run only on the stretches of text that hold one of its needles,
// since a regexp is a hundred times slower than a search.
type pattern struct {
	needles []string
	stops   string // characters that no match holds, which end a stretch
	re      func() *regexp.Regexp
}

const wordEnd = " \t\n\f\r\""

func newPattern(expr, stops string, needles ...string) pattern {
	return pattern{needles, stops, sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })}
}

// stretches replaces each stretch of s that holds a needle by what edit makes of it.
func (p pattern) stretches(s string, edit func(string) string) string {
	var found []int
	for _, needle := range p.needles {
		for at := 0; ; at += len(needle) {
			i := strings.Index(s[at:], needle)
			if i < 0 {
				break
			}
			at += i
			found = append(found, at)
		}
	}
	slices.Sort(found)
	var out strings.Builder
	copied, end := 0, 0
	for _, at := range found {
		if at < end {
			continue
		}
		start := end + strings.LastIndexAny(s[end:at], p.stops) + 1
		if end = at + strings.IndexAny(s[at:], p.stops); end < at {
			end = len(s)
		}
		if edited := edit(s[start:end]); edited != s[start:end] {
			out.WriteString(s[copied:start])
			out.WriteString(edited)
			copied = end
		}
	}
	if copied == 0 {
		return s
	}
	return out.String() + s[copied:]
}

func (p pattern) replace(s, template string) string {
	return p.stretches(s, func(stretch string) string { return p.re().ReplaceAllString(stretch, template) })
}

const (
	serviceKeyNote = "[masked service key]"
	tokenNote      = "[masked access token]"

	// Some JSON writers escape the slash, and Go's escapes the ampersand.
	slash   = `\\*/`
	urlChar = `(?:[^\s"\\]|\\+/|\\+u00(?:26|27|3[cCeE]))`
)

// No pattern starts at a word boundary: after an escaped newline there is none.
var (
	jwt         = newPattern(`eyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]+`, wordEnd, ".eyJ")
	secretKey   = newPattern(`sb_secret_[\w-]{8,}`, wordEnd, "sb_secret_")
	accessToken = newPattern(`sbp_(?:[a-z0-9]+_)?[A-Za-z0-9]{20,}`, wordEnd, "sbp_")
	databaseURL = newPattern(`(?i:postgres(?:ql)?|mysql|mariadb|mssql|sqlserver|mongodb|rediss?|amqps?|clickhouse)(?:\+\w+)?:`+
		slash+slash+urlChar+`*(?:[^\s"\\'<>(),.;\x60]|\\+/)`, wordEnd, ":/", `:\`)
	databaseSchemes = []string{"postgres", "mysql", "mariadb", "mssql", "sqlserver", "mongodb", "redis", "amqp", "clickhouse"}
	urlPassword     = newPattern(`(:`+slash+slash+`[^\s"\\/:@]*:)[^\s"\\/]+@`, wordEnd, ":/", `:\`)
	// As in libpq's "host=db password=x", ADO's "Password=x;" and PGPASSWORD=x.
	keywordPassword = newPattern(`((?i:password|pwd)=)(?:'(?:[^'"\\\n]|\\+'|(?:\\\\)+)*'|(?:[^\s"\\;,}]|\\+/|\\+u00(?:26|27|3[cCeE]))+)`,
		"\"\n", "assword=", "ASSWORD=", "wd=", "WD=")
)

func serviceKeys(s string) string {
	return tokens(secretKey.replace(s, serviceKeyNote), serviceKeyNote, func(role string) bool {
		return role == "service_role" || role == "supabase_admin" || role == "postgres"
	})
}

// accessTokens spares only the anon key, which is made to be published.
func accessTokens(s string) string {
	return tokens(accessToken.replace(s, tokenNote), tokenNote, func(role string) bool { return role != "anon" })
}

func connectionStrings(s string) string {
	s = databaseURL.stretches(s, func(url string) string {
		// Most URLs have neither a database's scheme nor a password.
		lower := strings.ToLower(url)
		if slices.ContainsFunc(databaseSchemes, func(scheme string) bool { return strings.Contains(lower, scheme) }) {
			url = databaseURL.re().ReplaceAllString(url, "[masked connection string]")
		}
		if strings.Contains(url, "@") {
			url = urlPassword.replace(url, "${1}[masked]@")
		}
		return url
	})
	return keywordPassword.replace(s, "${1}[masked]")
}

// tokens replaces the JSON Web Tokens whose role is secret, or cannot be read.
func tokens(s, note string, secret func(role string) bool) string {
	hide := func(token string) string {
		var claims struct {
			Role string `json:"role"`
		}
		payload, err := base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1])
		if err != nil || json.Unmarshal(payload, &claims) != nil || secret(claims.Role) {
			return note
		}
		return token
	}
	return jwt.stretches(s, func(word string) string { return jwt.re().ReplaceAllStringFunc(word, hide) })
}
