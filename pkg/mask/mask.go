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

// A pattern is compiled and run only for text that holds one of its needles.
type pattern struct {
	needles []string
	re      func() *regexp.Regexp
}

func newPattern(expr string, needles ...string) pattern {
	return pattern{needles, sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })}
}

func (p pattern) mayMatch(s string) bool {
	return slices.ContainsFunc(p.needles, func(needle string) bool { return strings.Contains(s, needle) })
}

func (p pattern) replace(s, template string) string {
	if !p.mayMatch(s) {
		return s
	}
	return p.re().ReplaceAllString(s, template)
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
	jwt         = newPattern(`eyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]+`, ".eyJ")
	secretKey   = newPattern(`sb_secret_[\w-]{8,}`, "sb_secret_")
	accessToken = newPattern(`sbp_(?:[a-z0-9]+_)?[A-Za-z0-9]{20,}`, "sbp_")
	databaseURL = newPattern(`(?i:postgres(?:ql)?|mysql|mariadb|mssql|sqlserver|mongodb|rediss?|amqps?|clickhouse)(?:\+\w+)?:`+
		slash+slash+urlChar+`*(?:[^\s"\\'<>(),.;\x60]|\\+/)`, "://", `:\`)
	databaseSchemes = pattern{needles: []string{"postgres", "mysql", "mariadb", "mssql", "sqlserver", "mongodb", "redis", "amqp", "clickhouse"}}
	urlPassword     = newPattern(`(:`+slash+slash+`[^\s"\\/:@]*:)[^\s"\\/]+@`, "://", `:\`)
	// As in libpq's "host=db password=x", ADO's "Password=x;" and PGPASSWORD=x.
	keywordPassword = newPattern(`((?i:password|pwd)=)(?:'(?:[^'"\\\n]|\\+'|(?:\\\\)+)*'|(?:[^\s"\\;,}]|\\+/|\\+u00(?:26|27|3[cCeE]))+)`,
		"assword=", "ASSWORD=", "wd=", "WD=")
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
	// Most text with a URL in it has neither, and the patterns are slow.
	if databaseURL.mayMatch(s) && databaseSchemes.mayMatch(strings.ToLower(s)) {
		s = databaseURL.replace(s, "[masked connection string]")
	}
	if strings.Contains(s, "@") {
		s = urlPassword.replace(s, "${1}[masked]@")
	}
	return keywordPassword.replace(s, "${1}[masked]")
}

// tokens replaces the JSON Web Tokens whose role is secret, or cannot be read.
func tokens(s, note string, secret func(role string) bool) string {
	if !jwt.mayMatch(s) {
		return s
	}
	return jwt.re().ReplaceAllStringFunc(s, func(token string) string {
		var claims struct {
			Role string `json:"role"`
		}
		payload, err := base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1])
		if err != nil || json.Unmarshal(payload, &claims) != nil || secret(claims.Role) {
			return note
		}
		return token
	})
}
