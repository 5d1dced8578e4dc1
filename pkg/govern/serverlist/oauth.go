package serverlist

import (
	"slices"
	"strings"
	"unicode"

	"ccp/pkg/base/httpx"
	"ccp/pkg/base/tomltable"
)

// OAuth is what an admin states once, in place of each user's flags for 'ccp mcp login'.
type OAuth struct {
	ClientID, ClientSecretEnv string
	Scopes                    []string
	CallbackHost              string
	Port                      int
	Issuer, Audience          string
}

func oauthKeys() []string {
	return []string{"client_id", "client_secret_env", "scopes", "callback_host", "port", "issuer", "audience"}
}

func readOAuth(t table, login bool) OAuth {
	for _, key := range oauthKeys() {
		if t.Has(key) && !login {
			t.Fail(key, "%s needs login = true", key)
		}
	}
	const ports = "a whole number from 1 to 65535"
	port := tomltable.Get[int64](t, "port", ports)
	if t.Has("port") && (port < 1 || port > 65535) {
		t.Fail("port", "port must be %s", ports)
	}
	o := OAuth{
		ClientID: word(t, "client_id"), ClientSecretEnv: word(t, "client_secret_env"), Scopes: texts(t, "scopes"),
		CallbackHost: word(t, "callback_host"), Port: int(port),
		Issuer: word(t, "issuer"), Audience: word(t, "audience"),
	}
	if t.Has("scopes") && (len(o.Scopes) == 0 || slices.ContainsFunc(o.Scopes, notOneWord)) {
		t.Fail("scopes", `scopes must list each scope by itself, as in ["read", "profile"]`)
	}
	if t.Has("client_secret_env") {
		variable(t, "client_secret_env", o.ClientSecretEnv)
		if o.ClientID == "" {
			t.Fail("client_secret_env", "client_secret_env needs client_id")
		}
	}
	if !slices.Contains([]string{"", "127.0.0.1", "localhost"}, o.CallbackHost) {
		t.Fail("callback_host", "callback_host must be 127.0.0.1 or localhost")
	}
	if _, err := httpx.ParseSecureURL("issuer", o.Issuer); t.Has("issuer") && err != nil {
		t.Fail("issuer", "issuer must be a whole https address, such as https://login.example.com")
	}
	return o
}

func word(t table, key string) string {
	value := text(t, key)
	if t.Has(key) && notOneWord(value) {
		t.Fail(key, "%s is empty or has a space", key)
	}
	return value
}

func notOneWord(text string) bool { return text == "" || strings.ContainsFunc(text, unicode.IsSpace) }
