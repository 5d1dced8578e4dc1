package secret

import (
	"encoding/base64"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"
)

const (
	base62 = lowerCase + upperCase + digits
	base32 = lowerCase + "234567"
	base16 = digits + "abcdef"
)

// A generator makes credentials at run time, so that this file holds none.
type generator struct{ *rand.Rand }

func newGenerator() generator { return generator{rand.New(rand.NewPCG(1, 2))} }

func (g generator) text(alphabet string, n int) string {
	b := make([]byte, n)
	for i := range b {
		b[i] = alphabet[g.IntN(len(alphabet))]
	}
	return string(b)
}

func (g generator) jwt(claims string) string {
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"HS256"}`)) + "." + encode([]byte(claims)) + "." + g.text(base62, 43)
}

func (g generator) credentials() []string {
	const base64URL = base62 + "-_"
	return []string{
		"ccpc_" + g.text(base16, 32), "ccpv_" + g.text(base16, 48), "ccpo_" + g.text(base32, 32),
		"sbp_" + g.text(base16, 40), "sbp_oauth_" + g.text(base16, 40), "sb_secret_" + g.text(base64URL, 31),
		"sk_live_" + g.text(base62, 24), "rk_live_" + g.text(base62, 99), "ghp_" + g.text(base62, 36),
		"github_pat_" + g.text(base62, 22) + "_" + g.text(base62, 59), "npm_" + g.text(base62, 36),
		"glpat-" + g.text(base62, 20), "sk-ant-api03-" + g.text(base64URL, 95), "sk-" + g.text(base62, 48),
		"xoxb-" + g.text(digits, 12) + "-" + g.text(digits, 12) + "-" + g.text(base62, 24),
		"hooks.slack.com/services/T" + g.text(upperCase, 9) + "/B" + g.text(upperCase, 9) + "/" + g.text(base62, 24),
		"AKIA" + g.text(upperCase+"234567", 16), "AIza" + g.text(base64URL, 35),
		g.jwt(`{"role":"service_role","exp":1}`), g.jwt(`{"sub":"ann","exp":99999999999}`),
		"postgres://app:" + g.text(base62, 14) + "@db.example.com/app",
		"postgres://app:Xk9/mP2+" + "vLq8w=@db.corp.net/app", "mysql://app:$7gT!x9" + "Qw#2Lp@db.corp.net",
		"https://app:Xk9(mP2)" + "vL<q8w@corp.net",
		"redis://:" + g.text(base16, 20) + "@localhost",
		"-----BEGIN PRIVATE " + "KEY-----\n" + g.text(base62+"+/", 64),
	}
}

func scanFile(text string, chunk int) (what string, line int) {
	var f FileScanner
	for ; what == "" && text != ""; text = text[min(chunk, len(text)):] {
		what, line = f.Scan([]byte(text[:min(chunk, len(text))]), len(text) <= chunk)
	}
	return what, line
}

func TestEveryUseFindsEveryCredential(t *testing.T) {
	g := newGenerator()
	for range 200 {
		for _, c := range g.credentials() {
			if !InSetting("", c) {
				t.Errorf("a setting may hold %s", c)
			}
			places := []string{c, "KEY='" + c + "'", strconv.Quote("key\n" + c), "a%3D" + c, "\x1b[1;32m" + c}
			for _, text := range places {
				if what, _ := scanFile(text, 1<<20); what == "" || Redact(text) == text {
					t.Errorf("%s: found %q, and redacted it as %s", text, what, Redact(text))
				}
			}
		}
	}
}

func TestDocumentationPasses(t *testing.T) {
	g := newGenerator()
	for _, text := range []string{
		"Authorization: Bearer <token>", "sk_live_" + strings.Repeat("x", 24), "sk_live_...", "sbp_YOUR_ACCESS_TOKEN",
		"sb_secret_your_key_here", "sb_secret_${KEY}", "sk-ant-REDACTED",
		"ghp_" + strings.Repeat("X", 36), "sbp_" + strings.Repeat("0", 40), "AKIA" + "IOSFODNN7EXAMPLE",
		"xoxb-your-bot-token-goes-here", "ccpi_" + strings.Repeat("x", 40), "ccpa_deleteconsumerrequests",
		"postgres://user:password@db.corp.net/app", "postgres://app:${PASSWORD}@db/app", "mysql://a:$PW@db",
		"postgresql://postgres:[YOUR-PASSWORD]@db.corp.net", "https://me:<token>@corp.net", "amqp://%s:%s@%s/",
		"https://a:{{ .Pass }}@b", "https://a:****@b", "postgres://postgres:postgres@localhost", "postgres://db/app",
		"https://corp.net:8443?to=ann@corp.net", "http://localhost:${PORT}/@vite/client", "mysql://a:$myDbPass1@db",
		"postgres://app:••••••@db.corp.net", "ccpa_DeleteRequestForCaliforniaResidents2024",
		`grep -E '://[^:]+:[^@]+@|sk_live_[0-9a-zA-Z]{24}|BEGIN PRIVATE KEY-----'`,
		"connect(password=settings.databasePassword)", "npm_config_registry", "task-" + g.text(base16, 40),
		"-----BEGIN PRIVATE " + "KEY-----\n" + g.text(base62, 20) + "...",
		"sb_publishable_" + g.text(base62, 31), "pk_live_" + g.text(base62, 24), g.jwt(`{"role":"anon"}`),
		g.jwt(`{"iss":"supabase-demo","role":"service_role"}`), g.jwt(`{"sub":"1234567890"}`), g.jwt(`{"exp":1}`),
	} {
		if what, _ := scanFile(text, 1<<20); what != "" {
			t.Errorf("%s is taken for %s", text, what)
		}
	}
}

func TestAFileIsJudgedAlikeWhereverItsChunksEnd(t *testing.T) {
	g := newGenerator()
	harmless, key := g.jwt(`{"role":"anon"}`)+" task-"+g.text(base16, 40), "sbp_"+g.text(base16, 40)
	for before := 3*lookAround - 200; before < 3*lookAround+10; before += 7 {
		blank := strings.Repeat("\n", before)
		if what, _ := scanFile(blank+harmless+blank, lookAround); what != "" {
			t.Errorf("after %d bytes: found %s", before, what)
		}
		if _, line := scanFile(blank+key+blank, lookAround); line != before+1 {
			t.Errorf("after %d lines: found on line %d", before, line)
		}
	}
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff# key\r\n" + key)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	if _, line := scanFile(string(wide), 1<<20); line != 2 {
		t.Errorf("in UTF-16: found on line %d", line)
	}
}

func TestNamesAreNotRedacted(t *testing.T) {
	const names = `ccpa_delete_request ccpa_compliance ccpa_deleteConsumerRequest ccpa_20240101 ccpa_section1798_105
		ccpa_getOAuth2TokenForS3Bucket ccpa_deleteconsumerrequests mcp__privacy__ccpa_opt_out ccpa-tool CCPA_OPT_OUT
		ccpd_request_duration_seconds CCPD_PUBLISHER_KEY CCPD_DATABASE_URL ccpd_postgres16 ccps_settings
		ccpr_listReports ccpd_backup_20240101 task-management-service-production disk_test_throughput_sequential
		npm_package_config_port sb_secret_rotation_policy xoxb-style-token-names postgres_query list_postgres`
	if got := Redact(names, New("postgres")); got != names {
		t.Errorf("got %s", got)
	}
	if got := Redact("password postgres.", New("postgres")); got != "password [redacted]." {
		t.Errorf("got %s", got)
	}
}

func TestADamagedSecretIsStillRedacted(t *testing.T) {
	g := newGenerator()
	for range 2000 {
		hex, word, at := g.text(base16, 32), g.text(base32, 32), g.IntN(32)
		for _, text := range []string{
			"ccpc_" + hex[:8], "ccpc_" + hex[:at] + "O" + hex[at+1:], "CCPC_" + strings.ToUpper(hex), "ccpx_" + hex,
			"ccpr_" + word[:16], "ccpr_" + word[:at] + "-" + word[at:], "ccpt_" + word, "xccpo_" + word + "_old",
		} {
			if got := RedactOwn(text); !strings.HasSuffix(got, "_[redacted]") {
				t.Errorf("%s became %s", text, got)
			}
		}
	}
}

func TestSettings(t *testing.T) {
	g := newGenerator()
	for _, c := range []struct {
		name, value   string
		refuse, hides bool
	}{
		{"PGPASSWORD", "postgres", true, true},
		{"DB_PASS", "hunter", true, true},
		{"X-Key", "plainwords", false, true},
		{"X-Tenant", g.text(base16, 32), false, true},
		{"SUPABASE_ANON_KEY", g.jwt(`{"role":"anon"}`), false, true},
		{"X-Author", "platform", false, false},
		{"AUTH_MODE", "delete", false, false},
		{"MAX_TOKENS", "100000", false, false},
		{"MODEL", "example-large-20250514", false, false},
	} {
		if InSetting(c.name, c.value) != c.refuse || WorthHiding(c.name, c.value) != c.hides {
			t.Errorf("%+v", c)
		}
	}
}

func FuzzMatchesLieInTheText(f *testing.F) {
	f.Add(strings.Join(newGenerator().credentials(), " "))
	f.Add(`_ccp_ -_:\/\/ pwd=' ://:@ .eyJ. PRIVATE KEY-----`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, m := range Find(text, ^Kind(0)) {
			if m.Start >= m.End || strings.Contains(text[m.Start:m.End], `"`) {
				t.Errorf("%+v in %q", m, text)
			}
		}
	})
}
