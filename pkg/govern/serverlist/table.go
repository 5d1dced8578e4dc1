package serverlist

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"ccp/pkg/base/secret"
	"ccp/pkg/base/tomltable"
)

type table = tomltable.Table

// without refuses the keys that belong to the other kind of entry.
func without(t table, keys []string, kind string) {
	if i := slices.IndexFunc(keys, t.Has); i >= 0 {
		t.Fail(keys[i], "%s does not go with %s", keys[i], kind)
	}
}

func seconds(t table, key string) time.Duration {
	const day, want = 24 * 60 * 60, "a whole number of seconds, from 1 to 86400"
	n := tomltable.Get[int64](t, key, want)
	if t.Has(key) && (n < 1 || n > day) {
		t.Fail(key, "%s must be %s", key, want)
	}
	return time.Duration(n) * time.Second
}

func text(t table, key string) string {
	if !t.Has(key) {
		return ""
	}
	return plain(t, key, t.Values[key], "a string")
}

func texts(t table, key string) []string {
	const want = "a list of strings"
	var list []string
	for _, member := range tomltable.Get[[]any](t, key, want) {
		list = append(list, plain(t, key, member, want))
	}
	return list
}

// plain returns a value as text, and refuses text that would not mean the same in every agent.
func plain(t table, key string, value any, want string) string {
	var text string
	switch value := value.(type) {
	case time.Time:
		text = value.Format(time.RFC3339Nano)
	case string, fmt.Stringer: // a date needs no quotes
		text = fmt.Sprint(value)
	default:
		t.Fail(key, "%s must be %s", key, want)
	}
	if strings.Contains(text, "${") {
		t.Fail(key, "%s has ${...}, which only some agents fill in; "+
			"name a variable in bearer_env, header_env or env_vars", key)
	} else if strings.ContainsFunc(text, unicode.IsControl) {
		t.Fail(key, "%s has a line break or another control character", key)
	}
	return text
}

// variable checks the name of a variable that each user is to set.
func variable(t table, key, name string) string {
	if !variableName().MatchString(name) || secret.Redact(name) != name {
		t.Fail(key, "%s must name a variable in capitals, such as WIKI_TOKEN, and never hold its value", key)
	} else if strings.HasPrefix(name, "CCP_") {
		t.Fail(key, "%s names one of ccp's own variables", key)
	}
	return name
}

// each returns a table of strings, and has check look at each of them.
func each(t table, key string, check func(t table, name, value string)) map[string]string {
	inner, values := t.Table(key), map[string]string{}
	for _, name := range inner.Keys() {
		values[name] = text(inner, name)
		check(inner, name, values[name])
	}
	return values
}
