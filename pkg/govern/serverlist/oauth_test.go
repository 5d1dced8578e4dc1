package serverlist

import (
	"strings"
	"testing"
)

func TestBadOAuthKeysAreRefused(t *testing.T) {
	for keys, want := range map[string]string{
		`client_id = "a"`:                            "needs login = true",
		"login = true\nclient_id = ''":               "is empty",
		"login = true\nport = 65536":                 "from 1 to 65535",
		"login = true\nscopes = ['a b']":             "each scope by itself",
		"login = true\nissuer = 'http://a.example'":  "https address",
		"login = true\ncallback_host = 'a.example'":  "127.0.0.1 or localhost",
		"login = true\nclient_secret_env = 'SECRET'": "needs client_id",
	} {
		_, err := Parse([]byte("[server.crm]\nurl = 'https://crm.example/mcp'\n" + keys))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}
