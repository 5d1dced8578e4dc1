package secret

import (
	"slices"
	"strings"
)

var databaseSchemes = []string{
	"postgres", "postgresql", "mysql", "mariadb", "mssql", "sqlserver", "mongodb",
	"redis", "rediss", "amqp", "amqps", "clickhouse",
}

func (s *scan) urls() {
	done := 0
	for colon := range indexes(s.text, ":") {
		rest, ok := cutSlash(s.text[colon+1:])
		if !ok {
			continue
		}
		if rest, ok = cutSlash(rest); !ok {
			continue
		}
		authority := len(s.text) - len(rest)
		if s.kinds&DatabaseURL != 0 && colon >= done {
			done = s.databaseURL(colon, authority)
		}
		s.urlPassword(authority)
	}
}

// cutSlash removes a slash, which some JSON writers escape.
func cutSlash(text string) (string, bool) {
	for text != "" && text[0] == '\\' {
		text = text[1:]
	}
	return strings.CutPrefix(text, "/")
}

// databaseURL returns where the URL ends, or 0 if it is not a database's.
func (s *scan) databaseURL(colon, authority int) int {
	end := colon
	if driver := startOfRun(s.text[:end], isWordByte); driver > 0 && s.text[driver-1] == '+' {
		end = driver - 1 // as in mongodb+srv
	}
	for _, scheme := range databaseSchemes {
		start := end - len(scheme)
		if start < 0 || s.text[start]|0x20 != scheme[0] || !strings.EqualFold(s.text[start:end], scheme) {
			continue
		}
		if n := valueLength(s.text[authority:], " ", "'<>(),.;`"); n > 0 {
			s.add(Match{Start: start, End: authority + n, Kind: DatabaseURL, What: "a database's URL"})
			return authority + n
		}
	}
	return 0
}

func (s *scan) urlPassword(at int) {
	inURL := func(c byte) bool { return c > ' ' && c != '"' && c != '\\' }
	authority := run(s.text[at:], len(s.text), func(c byte) bool { return inURL(c) && c != '/' })
	host := strings.LastIndexByte(authority, '@')
	_, port, hasColon := strings.Cut(authority, ":")
	// People paste a base64 password without escaping its slashes.
	slashed := host < 0 && hasColon && !only(port, digits)
	if slashed {
		authority = run(s.text[at:], maxJudged, inURL)
		host = strings.IndexByte(authority, '@')
	}
	if host < 0 {
		return
	}
	user, password, _ := strings.Cut(authority[:host], ":")
	generated := isGeneratedPassword(password)
	if password == "" || slashed && !generated {
		return
	}
	doubtful := !generated && isExamplePassword(user, password, authority[host+1:])
	s.add(Match{at + len(user) + 1, at + host, URLPassword, "a password in a URL", doubtful})
}

// isGeneratedPassword ignores punctuation, which a generator may put anywhere, so
// that a leading $ or a bracket does not make a real password pass as a template.
func isGeneratedPassword(password string) bool {
	plain := strings.Join(slices.Collect(parts(password)), "")
	return len(plain) >= 8 && isRandom(plain) && !readsAsName(plain) && !isFiller(plain)
}

// keywordPasswords finds libpq's "host=db password=x", ADO's "Password=x;" and PGPASSWORD=x.
func (s *scan) keywordPasswords() {
	done := 0
	for at := range indexes(s.text, "=") {
		if at < done+3 || s.text[at-1]|0x20 != 'd' {
			continue
		}
		if !strings.EqualFold(s.text[at-3:at], "pwd") && !strings.EqualFold(s.text[max(0, at-8):at], "password") {
			continue
		}
		rest := s.text[at+1:]
		value := rest[:quotedLength(rest)]
		if value == "" {
			value = rest[:valueLength(rest, " ;,}", "")]
		}
		if value != "" {
			done = at + 1 + len(value)
			// In a program, nearly all that follows "password=" is a variable or an expression.
			word := run(strings.TrimPrefix(value, "'"), maxJudged, isAlphanumeric)
			s.add(Match{at + 1, done, KeywordPassword, "a password", len(word) < 12 || !isRandom(word) ||
				isFiller(word)})
		}
	}
}

// valueLength measures the unquoted value that starts text. It ends before a
// control character, a double quote or one of stops, and not in one of trailing.
func valueLength(text, stops, trailing string) (length int) {
	for i := 0; i < len(text); {
		c, next := text[i], i+1
		if c == '\\' {
			// Some JSON writers escape these characters.
			escape := strings.TrimLeft(text[i:], `\`)
			next = len(text) - len(escape) + 1
			codes := []string{"u0026", "u0027", "u003c", "u003e"}
			if n := slices.Index(codes, strings.ToLower(escape[:min(len(escape), 5)])); n >= 0 {
				c, next = "&'<>"[n], next+4
			} else if !strings.HasPrefix(escape, "/") {
				break
			}
		}
		if c < ' ' || c == '"' || strings.IndexByte(stops, c) >= 0 {
			break
		}
		if i = next; strings.IndexByte(trailing, c) < 0 {
			length = i
		}
	}
	return length
}

// quotedLength measures the value in single quotes that starts text, if one does.
func quotedLength(text string) int {
	if !strings.HasPrefix(text, "'") {
		return 0
	}
	for i := 1; i < len(text) && text[i] != '"' && text[i] != '\n'; i++ {
		if text[i] == '\'' && text[i-1] != '\\' {
			return i + 1
		}
	}
	return 0
}

// stockWords make up the passwords that documentation uses, longer words first.
var stockWords = []string{
	"password", "passwd", "pass", "pwd", "pw", "secret", "token", "key", "api", "access", "auth", "x-oauth-basic",
	"username", "user", "admin", "root", "guest", "postgres", "database", "db", "proxy", "my", "your", "the", "some",
	"here", "change", "me", "it", "test", "dev", "foo", "bar", "baz", "123456", "1234", "123",
}

// isExamplePassword reports whether a URL's password is a stand-in or a pattern.
func isExamplePassword(user, password, host string) bool {
	port := run(password, 6, isDigit)
	switch {
	case strings.IndexByte("$%<[{(", password[0]) >= 0 && !isPercentEscape(password),
		strings.ContainsAny(password, "<>{}[]`'…"), strings.Contains(password, "$("), strings.Contains(password, "..."):
		return true // a variable or a template
	case strings.ContainsAny(user, "?#[,'"), port != "" && strings.IndexAny(password[len(port):], "?#,") == 0:
		return true // the @ comes after the host
	case password == user, isFiller(password), only(password, "xX*•.+)|_-"), only(password, upperCase+"_-"):
		return true
	}
	rest := strings.ToLower(password)
	for rest != "" {
		i := slices.IndexFunc(stockWords, func(word string) bool { return strings.HasPrefix(rest, word) })
		if i < 0 {
			break
		}
		rest = strings.TrimLeft(rest[len(stockWords[i]):], "-_.")
	}
	host = strings.ToLower(run(host, maxJudged, func(c byte) bool { return isWordByte(c) || c == '.' }))
	local := host == "127.0.0.1" || !strings.Contains(host, ".") || strings.Contains(host, "example")
	return len(rest) <= 2 || local && len(password) <= 8 && only(password, lowerCase)
}

func isPercentEscape(text string) bool {
	return len(text) >= 3 && text[0] == '%' && isDigit(text[1]) && only(text[2:3], hexDigits)
}
