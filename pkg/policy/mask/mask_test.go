package mask

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"
)

func jwtWithRole(role string) string {
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"HS256"}`)) + "." + encode([]byte(`{"role":"`+role+`"}`)) + ".c2lnbmF0dXJl"
}

func TestTextMasksAtAnyDepthOfEscaping(t *testing.T) {
	all := []string{"service-keys", "access-tokens", "connection-strings"}
	public := jwtWithRole("anon") + " sb_publishable_0123456789 https://example.com:8443/a@b password_hash postgres://"
	for text, want := range map[string]string{
		public: public,
		"key\n" + jwtWithRole("service_role") + "\n":            "key\n[masked service key]\n",
		`"sb_secret_0123456789-_ab"`:                            `"[masked service key]"`,
		jwtWithRole("authenticated"):                            "[masked access token]",
		"sbp_" + strings.Repeat("0a", 20):                       "[masked access token]",
		`"postgresql://app:p%40ss@db.example:5432/app?a=1&b=2"`: `"[masked connection string]"`,
		"see (POSTGRES://db.example/app).\nnext":                "see ([masked connection string]).\nnext",
		"jdbc:postgresql://db.example/app?password=x":           "jdbc:[masked connection string]",
		"https://app:p@ss@example.com/x":                        "https://app:[masked]@example.com/x",
		`host=db password='a b\'c' user=app`:                    "host=db password=[masked] user=app",
		"Server=db;Password=a&b/c;User=app\nPGPASSWORD=s3cret\tx": "Server=db;Password=[masked];" +
			"User=app\nPGPASSWORD=[masked]\tx",
	} {
		for depth := range 4 {
			if got := Text(text, all); got != want {
				t.Errorf("escaped %d times: got %s, want %s", depth, got, want)
			}
			quotedText, _ := json.Marshal(text)
			quotedWant, _ := json.Marshal(want)
			text, want = string(quotedText), string(quotedWant)
		}
	}
	if got := Text(`"postgres:\/\/app:pw@db\/app"`, all); got != `"[masked connection string]"` {
		t.Errorf("with escaped slashes: got %s", got)
	}
}

func TestTextMasksOnlyTheKindsAskedFor(t *testing.T) {
	const text = "postgres://app:pw@db/app"
	if got := Text(text, []string{"service-keys"}); got != text || Known("everything") || !Known("service-keys") {
		t.Errorf("got %s", got)
	}
}

func FuzzMaskedJSONStaysValid(f *testing.F) {
	f.Add(`a "postgres://a:b@c/d>" x:\/\/u:p@h password='a b\\' pwd=c\` + "\n" + jwtWithRole("x"))
	f.Add("PRIVATE " + "KEY-----\n" + strings.Repeat("aB3/", 20) + "\n\\\t\"")
	f.Fuzz(func(t *testing.T, text string) {
		for range 3 {
			quoted, _ := json.Marshal(text)
			text = string(quoted)
			if got := Text(text,
				[]string{"service-keys", "access-tokens", "connection-strings"}); !json.Valid([]byte(got)) {
				t.Fatalf("%s became %s", text, got)
			}
		}
	})
}

func BenchmarkRows(b *testing.B) {
	rows := strings.Repeat(`{"owner":"postgres","email":"ann@example.com",`+
		`"site":"https://example.com/ann","note":"Signed up in spring."},`, 10_000)
	b.SetBytes(int64(len(rows)))
	for b.Loop() {
		Text(rows, []string{"service-keys", "access-tokens", "connection-strings"})
	}
}
