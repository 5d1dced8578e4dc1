package mcpconn

import (
	"net/url"
	"slices"
	"strings"

	"ccp/pkg/base/host"
	"ccp/pkg/base/secret"
)

// Secrets returns the parts of t that may be credentials: values whose name says
// so, passwords in URLs, and words that look random.
func (t Target) Secrets() []secret.Value {
	var found []secret.Value
	if t.Auth != nil {
		found = slices.Clone(t.Auth.Secrets())
	}
	var consider func(name, value string)
	consider = func(name, value string) {
		if u, err := url.Parse(value); err == nil && u.Host != "" {
			password, _ := u.User.Password()
			consider("password", password)
			for part := range strings.SplitSeq(u.Path, "/") {
				consider("", part)
			}
			for name, values := range u.Query() {
				consider(name, values[0])
			}
		} else if secret.WorthHiding(name, value) {
			found = append(found, secret.New(strings.TrimPrefix(strings.TrimPrefix(value, "Bearer "), "Basic ")))
		}
	}
	consider("", t.URL)
	for _, named := range []map[string]secret.Value{t.Headers, t.Env} {
		for name, value := range named {
			consider(name, value.Reveal())
		}
	}
	for i := 1; i < len(t.Command); i++ {
		flag, value, joined := strings.Cut(t.Command[i], "=")
		if !joined || !strings.HasPrefix(flag, "-") {
			flag, value = t.Command[i-1], t.Command[i]
		}
		if !strings.HasPrefix(flag, "-") {
			flag = ""
		}
		consider(flag, value)
	}
	return found
}

// Redact masks t's credentials in text that its server or an agent sent.
func (t Target) Redact(text string) string { return secret.Redact(text, t.Secrets()...) }

// secretVariables returns the credentials in a program's environment, which it may print.
func secretVariables(env host.Env) []secret.Value {
	var found []secret.Value
	for _, pair := range env.Vars {
		if name, value, _ := strings.Cut(pair, "="); secret.InSetting(name, value) {
			found = append(found, secret.New(value))
		}
	}
	return found
}
