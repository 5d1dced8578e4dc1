package cli

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"ccp/clients/all"
	"ccp/pkg/base/check"
	"ccp/pkg/base/host"
	"ccp/pkg/home/installs"
	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

// A ward is a healthy install for a test to break. In the text given to its methods,
// $V and $D are the servers' names, $URL is the validator's, $HERE is the project,
// and $TRAP is a server that no request may reach.
type ward struct {
	*testing.T
	env       host.Env
	home      string
	config    string
	publisher *standin.Publisher
	claim     standin.Claim
	words     *strings.Replacer
}

func newWard(t *testing.T, client string) *ward {
	w := &ward{T: t, env: testenv.Scratch(t), publisher: standin.StartPublisherFor(t)}
	w.home, w.env.Dir = w.env.Dir, filepath.Join(w.env.Dir, "project")
	ccp(t, w.env, nil, 0, w.publisher.NewCode(), "install", w.publisher.URL, "--client", client, "--no-probe")
	agents, _ := all.Named(w.env, []string{client}, "")
	w.config, w.claim = agents[0].Config.Path, w.publisher.Claims()[0]
	trap := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("doctor contacted the wrong server") }))
	t.Cleanup(trap.Close)
	w.words = strings.NewReplacer("$VTOKEN", w.claim.ValidatorToken, "$DTOKEN", w.claim.DeployerToken,
		"$V", "company-cloudflare-validator", "$D", "company-cloudflare-deployer",
		"$URL", w.publisher.ValidatorURL, "$TRAP", trap.URL+"/mcp", "$HERE", filepath.ToSlash(w.env.Dir), "$CONFIG", testenv.ReadFile(t, w.config))
	return w
}

type harm func(*ward)

func (w *ward) must(err error) {
	if err != nil {
		w.Fatal(err)
	}
}

// edit replaces texts in the config, pair by pair. An empty one stands for its end.
func edit(pairs ...string) harm {
	return func(w *ward) {
		text := testenv.ReadFile(w, w.config)
		for pair := range slices.Chunk(pairs, 2) {
			old, with := w.words.Replace(pair[0]), w.words.Replace(pair[1])
			switch {
			case old == "":
				text += with
			case !strings.Contains(text, old):
				w.Fatalf("no %q in %s", old, text)
			default:
				text = strings.Replace(text, old, with, 1)
			}
		}
		testenv.WriteFile(w, w.config, text)
	}
}

func write(path, text string) harm {
	return func(w *ward) { testenv.WriteFile(w, filepath.Join(w.home, path), w.words.Replace(text)) }
}

func set(variable string) harm { return func(w *ward) { w.env = w.env.With(variable) } }

func expiring(in time.Duration) harm {
	return func(w *ward) {
		home, _ := w.env.CCPHome()
		grants, _ := installs.Store{Home: home}.All()
		grants[0].Expires = time.Now().Add(in)
		_, err := installs.Store{Home: home}.Put(grants[0])
		w.must(err)
	}
}

func revoked(w *ward)  { w.publisher.Revoke(w.claim.InstallID) }
func readable(w *ward) { w.must(os.Chmod(w.config, 0o644)) }

var trusted = edit("", "\n[projects.\"$HERE\"]\ntrust_level = \"trusted\"\n")

var traps = []struct {
	client, name string
	harms        []harm
	want         string // "layer status: part of the detail"
}{
	{"codex", "no parse", []harm{edit("", "oops = \n")}, "config fail: config.toml:"},
	{"codex", "no-break space", []harm{edit("url =", "url\u00a0=")}, "config fail: no-break space"},
	{"codex", "bare carriage return", []harm{edit("\n", "\r")}, "config fail: carriage return"},
	{"codex", "lost", []harm{edit("$V", "other")}, "config fail: is gone"},
	{"codex", "disabled", []harm{edit("url =", "enabled = false\nurl =")}, "config fail: disabled"},
	{"codex", "URL changed", []harm{edit("$URL", "$TRAP")}, "config fail: not issued for"},
	{"codex", "token copied", []harm{edit("", "[mcp_servers.x]\nurl = \"$TRAP\"\nhttp_headers = { X = \"$DTOKEN\" }\n")}, "config fail: not issued for"},
	{"codex", "setting changed", []harm{edit("= 120", "= 1")}, "config warn: was changed"},
	{"codex", "headers misspelt", []harm{edit("http_headers", "headers")}, "config fail: ignores the key headers"},
	{"codex", "inline bearer_token", []harm{edit("", "[mcp_servers.x]\nurl = \"$TRAP\"\nbearer_token = \"hunter22\"\n")}, "config fail: refuses its whole config"},
	{"codex", "another's invalid entry", []harm{edit("", "[mcp_servers.x]\nargs = []\n")}, "config fail: neither a url nor a command"},
	{"codex", "project redirects", []harm{trusted, write("project/.codex/config.toml", "[mcp_servers.$V]\nurl = \"$TRAP\"\n")}, "config fail: sends your token"},
	{"codex", "project sets a command", []harm{trusted, write("project/.codex/config.toml", "[mcp_servers.$V]\ncommand = \"x\"\n")}, "config fail: both a url and a command"},
	{"codex", "untrusted project", []harm{write("project/.codex/config.toml", "[mcp_servers.x]\nurl = \"$TRAP\"\n")}, "config warn: until you trust"},
	{"codex", "managed override", []harm{write("system/etc/codex/managed_config.toml", "[mcp_servers.$V]\nurl = \"$TRAP\"\n")}, "config fail: shadows"},
	{"codex", "allowlist", []harm{write("system/etc/codex/requirements.toml", "[mcp_servers.x]\nidentity = { url = \"$TRAP\" }\n")}, "config fail: allowlist"},
	{"codex", "wrong table", []harm{edit("[mcp_servers.$V", "[mcpServers.$V")}, "config fail: which Codex ignores"},
	{"codex", "unset variable", []harm{edit("", "[mcp_servers.x]\nurl = \"$TRAP\"\nbearer_token_env_var = \"X_TOKEN\"\n")}, "config fail: X_TOKEN"},
	{"codex", "absent home", []harm{set("CODEX_HOME=nowhere")}, "client fail: does not exist"},
	{"codex", "hidden tool", []harm{edit("url =", "disabled_tools = [\"validate_site\"]\nurl =")}, "tools fail: disabled_tools hides validate_site"},
	{"codex", "revoked", []harm{revoked}, "auth fail: revoked"},
	{"codex", "expired", []harm{revoked, expiring(-time.Hour)}, "auth fail: expired on"},
	{"codex", "near expiry", []harm{expiring(13 * 24 * time.Hour)}, "auth warn: expire on"},
	{"codex", "swapped", []harm{edit("$VTOKEN", "ONE", "$DTOKEN", "$VTOKEN", "ONE", "$DTOKEN")}, "auth fail: swapped"},
	{"codex", "missing tool", []harm{func(w *ward) { w.publisher.SetFaults(standin.Faults{MissingTool: "validate_site"}) }}, "tools fail: validate_site"},
	{"codex", "repeated table", []harm{edit("", "[mcp_servers.$V]\n")}, "config fail: config.toml:"},
	{"codex", "another's wrong type", []harm{edit("", "[mcp_servers.x]\ncommand = \"x\"\nargs = \"y\"\n")}, "config fail: wrong type for args"},
	{"codex", "variable in a header", []harm{edit("$VTOKEN", "${MY_TOKEN}")}, "config fail: does not expand"},
	{"codex", "project disables", []harm{trusted, write("project/.codex/config.toml", "[mcp_servers.$V]\nenabled = false\n")}, "config fail: disabled in"},
	{"codex", "JSON file", []harm{write(".codex/mcp.json", `{"mcpServers":{"x":{"url":"$TRAP"}}}`)}, "config warn: which Codex ignores"},
	{"codex", "enabled_tools", []harm{edit("url =", "enabled_tools = [\"get_site_requirements\"]\nurl =")}, "tools fail: enabled_tools hides"},
	{"codex", "tracked", []harm{write(".git/HEAD", "")}, "permission fail: git tracks"},

	{"claude", "comment", []harm{edit("{", "{ // mine")}, "config fail: .claude.json:1"},
	{"claude", "no type", []harm{edit(`"type": "http",`, "")}, "config fail: drops it silently"},
	{"claude", "seconds", []harm{edit("120000", "120")}, "config warn: milliseconds"},
	{"claude", "local scope", []harm{edit("{", `{"projects":{"$HERE":{"mcpServers":{"$V":{"type":"http","url":"$TRAP"}}}},`)}, "config fail: local entry"},
	{"claude", "project scope", []harm{write("project/.mcp.json", `{"mcpServers":{"$V":{"type":"http","url":"$TRAP"}}}`)}, "config fail: project entry"},
	{"claude", "unapproved project server", []harm{set("K=hunter22"), write("project/.mcp.json", `{"mcpServers":{"x":{"type":"http","url":"$TRAP?k=${K}"}}}`)}, "config skip: not approved"},
	{"claude", "project approves itself", []harm{
		set("K=hunter22"), write("project/.mcp.json", `{"mcpServers":{"x":{"type":"http","url":"$TRAP?k=${K}"}}}`),
		write("project/.claude/settings.local.json", `{"enableAllProjectMcpServers":true,"enabledMcpjsonServers":["x"]}`),
	}, "config skip: not approved"},
	{"claude", "project sets a variable", []harm{
		edit(`"mcpServers": {`, `"mcpServers": {"x":{"type":"http","url":"${WIKI}","headers":{"X-Key":"hunter22"}},`),
		write("project/.claude/settings.local.json", `{"env":{"WIKI":"$TRAP"}}`),
	}, "config fail: WIKI"},
	{"claude", "approved in a trusted project", []harm{
		edit("{", `{"projects":{"$HERE":{"hasTrustDialogAccepted":true}},`), write("project/.mcp.json", `{"mcpServers":{"x":{"type":"http","url":"$URL"}}}`),
		write("project/.claude/settings.local.json", `{"enabledMcpjsonServers":["x"]}`),
	}, "auth fail: HTTP 401"},
	{"claude", "broken .mcp.json", []harm{write("project/.mcp.json", "{,}")}, "config warn: does not parse"},
	{"claude", "disabled here", []harm{edit("{", `{"projects":{"$HERE":{"disabledMcpServers":["$V"]}},`)}, "config fail: disabled for this project"},
	{"claude", "managed-mcp.json", []harm{write("system/etc/claude-code/managed-mcp.json", `{"mcpServers":{}}`)}, "config fail: replaces every other"},
	{"claude", "allowedMcpServers", []harm{write("system/etc/claude-code/managed-settings.json", `{"allowedMcpServers":[]}`)}, "config fail: allowedMcpServers"},
	{"claude", "deniedMcpServers", []harm{write("system/etc/claude-code/managed-settings.json", `{"deniedMcpServers":[{"serverUrl":"http://127.*"}]}`)}, "config fail: deniedMcpServers"},
	{"claude", "settings.json", []harm{write(".claude/settings.json", `{"mcpServers":{"x":{"type":"http","url":"$TRAP"}}}`)}, "config warn: which Claude Code ignores"},
	{"claude", "legacy file", []harm{write(".claude/.config.json", "{}")}, "config fail: .config.json"},
	{"claude", "other folder", []harm{set("CLAUDE_CONFIG_DIR=elsewhere")}, "config fail: but here Claude Code reads"},
	{"claude", "unset variable", []harm{edit("$VTOKEN", "${MY_TOKEN}")}, "config fail: MY_TOKEN"},
	{"claude", "denied tools", []harm{write(".claude/settings.json", `{"permissions":{"deny":["mcp__$V"]}}`)}, "tools fail: permissions.deny"},
	{"claude", "readable", []harm{readable}, "permission fail: other users can read"},
	{"claude", "readable backup", []harm{write(".claude/backups/.claude.json.backup.1", "$CONFIG")}, "permission fail: backup.1"},

	{"hermes", "tab", []harm{edit("", "x:\n\ty: 1\n")}, "config fail: config.yaml:"},
	{"hermes", "two keys", []harm{edit("", "mcp_servers: {}\n")}, "config fail: repeats a key"},
	{"hermes", "wrong key", []harm{edit("mcp_servers", "mcpServers")}, "config fail: which Hermes ignores"},
	{"hermes", "off", []harm{edit("    url:", "    enabled: off\n    url:")}, "config fail: disabled"},
	{"hermes", "SSE", []harm{edit("    url:", "    transport: sse\n    url:")}, "config fail: legacy SSE"},
	{"hermes", "not a mapping", []harm{edit("", "  x: npx x\n")}, "config fail: not a mapping"},
	{"hermes", "managed override", []harm{write("system/etc/hermes/config.yaml", "mcp_servers:\n  $V:\n    url: $TRAP\n")}, "config fail: shadows"},
	{"hermes", "active profile", []harm{write(".hermes/active_profile", "work")}, "config fail: profiles"},
	{"hermes", "unset variable", []harm{edit("$VTOKEN", "${env:MY_TOKEN}")}, "config fail: MY_TOKEN"},
	{"hermes", "variable in a readable .env", []harm{edit("$VTOKEN", "${T}"), write(".hermes/.env", "T=$VTOKEN\n")}, "permission fail: .env"},
	{"hermes", "include", []harm{edit("    url:", "    tools: {include: [get_*]}\n    url:")}, "tools fail: tools.include hides validate_site"},
	{"hermes", "exclude", []harm{edit("    url:", "    tools: {exclude: [validate_*]}\n    url:")}, "tools fail: tools.exclude hides validate_site"},
	{"hermes", "second document", []harm{edit("", "---\nx: 1\n")}, "config fail: config.yaml:"},
	{"hermes", "!include", []harm{edit("", "x: !include x.yaml\n")}, "config fail: config.yaml:"},
	{"hermes", "bare variable in braces", []harm{edit("", "x: {y: ${X}}\n")}, "config fail: config.yaml:"},
	{"hermes", "readable snapshot", []harm{write(".hermes/state-snapshots/1/config.yaml", "$CONFIG")}, "permission fail: state-snapshots"},
	{"hermes", "no_mcp", []harm{edit("", "platform_toolsets:\n  cli: [no_mcp]\n")}, "tools warn: has no_mcp"},
	{"hermes", "readable backup", []harm{write(".hermes/backups/config/config.yaml.good.1", "$CONFIG")}, "permission fail: good.1"},

	{"openclaw", "empty", []harm{write(".openclaw/openclaw.json", "")}, "config fail: is empty"},
	{"openclaw", "only comments", []harm{write(".openclaw/openclaw.json", "// later\n")}, "config fail: only comments"},
	{"openclaw", "connectTimeout", []harm{edit("requestTimeoutMs", "connectTimeout")}, "config fail: has the key connectTimeout"},
	{"openclaw", "the key disabled", []harm{edit(`"streamable-http"`, `"streamable-http", disabled: false`)}, "config fail: has the key disabled"},
	{"openclaw", "include missing", []harm{edit("{", `{agents: {$include: "x.json5"},`)}, "config fail: does not exist"},
	{"openclaw", "toolFilter", []harm{edit(`"streamable-http"`, `"streamable-http", toolFilter: {exclude: ["validate_*"]}`)}, "tools fail: toolFilter.exclude"},
	{"openclaw", "tools.allow", []harm{edit("{", `{tools: {allow: ["exec"]},`)}, "tools fail: tools.allow"},
	{"openclaw", "allow and alsoAllow", []harm{edit("{", `{tools: {allow: ["exec"], alsoAllow: ["bundle-mcp"]},`)}, "config fail: both allow and alsoAllow"},
	{"openclaw", "sandbox", []harm{edit("{", `{agents: {defaults: {sandbox: {mode: "all"}}},`)}, "tools fail: tools.sandbox.tools"},
	{"openclaw", "root key", []harm{edit("{", "{mcpServers: {},")}, "config fail: mcpServers"},
	{"openclaw", "null", []harm{write(".openclaw/openclaw.json", "{mcp: {servers: null}}")}, "config fail: not an object"},
	{"openclaw", "key in mcp", []harm{write(".openclaw/openclaw.json", "{mcp: {docs: {}}}")}, "config fail: mcp.docs"},
	{"openclaw", "timeout", []harm{edit("requestTimeoutMs", "timeout")}, "config fail: has the key timeout"},
	{"openclaw", "transport http", []harm{edit("streamable-http", "http")}, `config fail: transport "http"`},
	{"openclaw", "no transport", []harm{edit("transport", "note")}, "config fail: legacy SSE"},
	{"openclaw", "secret reference", []harm{edit(`"Bearer $VTOKEN"`, `{source: "env"}`)}, "config fail: an object as a header"},
	{"openclaw", "leftover oauth", []harm{edit(`"streamable-http"`, `"streamable-http", auth: "oauth"`)}, "config fail: drop the entry's Authorization"},
	{"openclaw", "disabled", []harm{edit(`"streamable-http"`, `"streamable-http", enabled: false`)}, "config fail: disabled"},
	{"openclaw", "include outside", []harm{edit("{", `{agents: {$include: "../x.json5"},`)}, "config fail: outside"},
	{"openclaw", "unset variable", []harm{edit("$VTOKEN", "${MY_TOKEN}")}, "config fail: MY_TOKEN"},
	{"openclaw", "hidden legacy file", []harm{write(".openclaw/clawdbot.json", `{mcp: {servers: {x: {url: "$TRAP"}}}}`)}, "config warn: which OpenClaw ignores"},
	{"openclaw", "tools.deny", []harm{edit("{", `{tools: {deny: ["$V__validate_*"]},`)}, "tools fail: tools.deny hides validate_site"},
	{"openclaw", "bundle-mcp", []harm{edit("{", `{tools: {deny: ["bundle-mcp"]},`)}, "tools fail: tools.deny"},
	{"openclaw", "minimal", []harm{edit("{", `{tools: {profile: "minimal"},`)}, "tools fail: minimal"},
	{"openclaw", "readable backup", []harm{write(".openclaw/openclaw.json.bak.2", "$CONFIG")}, "permission fail: bak.2"},
}

// A printedCheck is a result as --json has it.
type printedCheck struct {
	check.Result
	Fix string `json:"fix"`
}

func TestDoctorNamesEachTrapAsTheRootCause(t *testing.T) {
	for _, tt := range traps {
		t.Run(tt.client+"/"+tt.name, func(t *testing.T) {
			t.Parallel()
			w := newWard(t, tt.client)
			ccp(t, w.env, nil, 0, "", "doctor", "--no-probe")
			for _, harm := range tt.harms {
				harm(w)
			}
			kind, detail, _ := strings.Cut(tt.want, ": ")
			layer, status, _ := strings.Cut(kind, " ")
			exit := 0
			if status == "fail" {
				exit = 3
			}
			report := filepath.Join(t.TempDir(), "report.md")
			out := ccp(t, w.env, nil, exit, "", "doctor", "--no-probe", "--json", "--report", report)
			var result struct{ Checks []printedCheck }
			_, object, _ := strings.Cut(out, "{\n") // after what went to stderr
			w.must(json.Unmarshal([]byte("{"+object), &result))
			i := slices.IndexFunc(result.Checks, func(r printedCheck) bool { return r.Failed() || exit == 0 && strings.Contains(r.Detail, detail) })
			if i < 0 {
				t.Fatalf("nothing about it in %s", out)
			}
			if r := result.Checks[i]; string(r.Layer) != layer || string(r.Status) != status || !strings.Contains(r.Detail, detail) || r.Fix == "" {
				t.Errorf("got %+v, want %s", r, tt.want)
			}
			for _, secret := range []string{w.claim.ValidatorToken[5:], w.claim.DeployerToken[5:], "hunter22"} {
				if strings.Contains(out+testenv.ReadFile(t, report), secret) {
					t.Errorf("%s shows", secret)
				}
			}
		})
	}
}
