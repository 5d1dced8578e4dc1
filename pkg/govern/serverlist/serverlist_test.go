package serverlist

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"
)

const full = `report_unlisted = true
[server.wiki]
url = "https://wiki.example.com/mcp"
login = true
timeout_sec = 90
[server.files]
command = "npx"
args = ["-y", "files"]
env = { MODE = "ro" }
env_vars = ["FILES_TOKEN"]
clients = ["codex"]
`

func TestParseReadsAFileHoweverItWasSaved(t *testing.T) {
	want := List{ReportUnlisted: true, Servers: []Entry{
		{
			Name: "wiki", URL: "https://wiki.example.com/mcp", Login: true, Gate: true, Timeout: 90 * time.Second,
			Headers: map[string]string{}, HeaderEnv: map[string]string{},
		},
		{
			Name: "files", Command: []string{"npx", "-y", "files"}, Env: map[string]string{"MODE": "ro"},
			EnvVars: []string{"FILES_TOKEN"}, Clients: []string{"codex"},
		},
	}}
	for _, text := range []string{full, "\ufeff" + strings.ReplaceAll(full, "\n", "\r\n")} {
		if got, err := Parse([]byte(text)); err != nil || !reflect.DeepEqual(got, want) ||
			len(got.For("claude")) != 1 || len(got.For("codex")) != 2 {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}

const (
	remote = "[server.a]\nurl = 'https://a.example/mcp'\n"
	local  = "[server.a]\ncommand = 'run'\n"
)

func TestFaultsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"[servers.a]\n":                                  `:1: unknown key "servers"`,
		"format = 2\nnew = 1":                            ":1: format 2 is newer",
		"\n[server.a]\n":                                 ":2: a needs a url",
		"[server.a]\nurl = \n":                           ":2: it is not valid TOML",
		"[server.a]\nurl = 'http://a.example'":           ":2: url must be https",
		"[server.a]\nurl = 'wiki'":                       ":2: url must be a whole",
		"[server.a]\ncommand = 'npx -y a'":               ":2: command must be one",
		"[server.a__b]\ncommand = 'a'":                   ":1: a server's name",
		"[server.a-b]\ncommand = 'a'\n[server.A_b]":      ":3: some agents cannot tell",
		"[[server]]\nurl = 'https://a.example'":          ":1: server must be a table",
		remote + "token = 'x'":                           `:3: unknown key "token"`,
		remote + "args = []":                             ":3: args does not go with url",
		remote + "login = true\ngate = false":            ":4: login = true needs the gate",
		remote + "login = true\nbearer_env = 'A'":        ":4: the header Authorization is given twice",
		remote + "bearer_env = 'CCP_IDENTITY'":           ":3: bearer_env names one of ccp's",
		remote + "headers.Authorization = 'Bearer ${A}'": ":3: Authorization has ${",
		remote + "timeout_sec = '2m'":                    ":3: timeout_sec must be",
		remote + "clients = ['cursor']":                  ":3: clients must list",
		strings.Repeat("#", maxBytes+1):                  ": it is larger",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.HasPrefix(err.Error(), Path+want) {
			t.Errorf("%.80q: %v, want %s", text, err, want)
		}
	}
}

func TestCredentialsAreRefusedAndNotQuoted(t *testing.T) {
	for _, text := range []string{
		"[server.a]\nurl = 'https://me:hunter2@a.example'",
		"[server.a]\nurl = 'https://hunter2@a.example'",
		"[server.a]\nurl = 'https://a.example/mcp?team=a&api_key=hunter2'",
		"[server.a]\nurl = 'https://a.example/mcp?accessToken=hunter2'",
		"[server.a]\nurl = 'https://a.example/s/hunter2/Zx8Kq3Lm9Tb2Vn7Rc4Wd1Ys6/mcp'",
		remote + "bearer_env = 'hunter2'",
		remote + "headers = { Authorization = 'hunter2' }",
		remote + "headers = { X-Api-Key = 'hunter2' }",
		remote + "headers = { X-Custom = 'Bearer hunter2' }",
		remote + "header_env = { X-Api-Key = 'hunter2' }",
		local + "env = { PGPASSWORD = 'hunter2' }",
		local + "env = { OPENAI_KEY = 'hunter2hunter2' }",
		local + "env = { DB = 'postgres://app:hunter2@db/x' }",
		local + "env = { DB = 'Server=db;Password=hunter2;' }",
		local + "env = { X = 'ccpm_hunter2hunter2hunter2' }",
		local + "args = ['--token', 'hunter2']",
		local + "args = ['--api-key=hunter2']",
		local + "args = ['-e', 'GITHUB_TOKEN=hunter2']",
		local + "args = ['-c', 'serve --password hunter2']",
		local + "args = ['--header', 'Authorization: Bearer hunter2']",
		local + `args = ['{"apiKey":"hunter2"}']`,
	} {
		if _, err := Parse([]byte(text)); err == nil || strings.Contains(err.Error(), "hunter2") ||
			!strings.Contains(err.Error(), "credential") && !strings.Contains(err.Error(), "its value") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestOrdinaryEntriesPass(t *testing.T) {
	for _, text := range []string{
		"",
		"[server.a]\nurl = 'http://127.0.0.1:8080/mcp'",
		"[server.a]\nurl = 'https://auth:8443/mcp'",
		"[server.a]\nurl = 'https://mcp.supabase.com/mcp?project_ref=abcdefghij0123456789&read_only=true'",
		"[server.a]\nurl = 'https://a.example/t/3f2504e0-4f89-11d3-9a0c-0305e82c3301/MyCompanyMcpServerV2Prod?key=ENG'",
		remote + "headers = { X-Tenant = '3f2504e04f8911d39a0c0305e82c3301', X-Author = 'platform' }",
		local +
			"env = { AUTH_MODE = 'oauth', MAX_TOKENS = '4096', TOKEN_FILE = 't', " +
			"PROJECT_KEY = 'ENG', BYPASS = 'x', USE_TOKEN = 'true' }",
		local +
			"env = { GOOGLE_APPLICATION_CREDENTIALS = '/etc/gcp/sa-1.json', " +
			"FOLDER_ID = 'Zx8Kq3Lm9Tb2Vn7Rc4Wd1Ys6', TOKEN_URL = 'https://a.example/token' }",
		local +
			"args = ['-y', '@scope/server-github@2025.4.8', 'mcp-server-postgres==0.6.2', " +
			"'postgres://app@db/x', '--auth', 'oauth2', '--use-token', '--verbose']",
		local + "args = ['run', '-e', 'GITHUB_TOKEN', 'corp/mcp-token:latest', 'a@sha256:" + strings.Repeat("9f",
			32) + "']",
		local + `args = ['-c', 'serve --token "$A" --header "Authorization: Bearer $B"']`,
		`[server.a]` + "\n" + `command = 'C:\Program Files\a.exe'`,
	} {
		if _, err := Parse([]byte(text)); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(full))
	f.Fuzz(func(t *testing.T, data []byte) {
		list, err := Parse(data)
		if _, ok := errors.AsType[*Error](err); err != nil && !ok {
			t.Fatal(err)
		}
		for _, s := range list.Servers {
			if (s.URL == "") == (s.Command == nil) {
				t.Fatalf("%+v", s)
			}
		}
	})
}
