package frost

import (
	"regexp"
	"strings"
	"testing"
)

func TestInviteSurvivesAPaste(t *testing.T) {
	invite, err := NewInvite("https://CCPD.example.com:8443/gov/", Sum(nil))
	must(t, err)
	text := invite.Export()
	if !regexp.MustCompile(`^ccpi_[a-z2-7]+$`).MatchString(text) {
		t.Fatalf("%q is not one plain word", text)
	}
	for _, pasted := range []string{text, "  " + text + "\r\n", "\ufeff" + text, text[:72] + "\r\n " + text[72:]} {
		got, err := ParseInvite(pasted)
		must(t, err)
		if got.Server != "https://ccpd.example.com:8443/gov" || got.Root != Sum(nil) || got.Token() != invite.Token() {
			t.Errorf("%q parsed as %v", pasted, got)
		}
	}
	for i := range text {
		typo := map[bool]string{true: "b", false: "a"}[text[i] == 'a']
		for _, bad := range []string{text[:i], text[:i] + text[i+1:], text[:i] + typo + text[i+1:], text + text[i:]} {
			_, err := ParseInvite(bad)
			wantError(t, bad, err, ErrInvalid)
			if err != nil && strings.Contains(err.Error(), text[60:80]) {
				t.Fatalf("the error quotes the invite: %v", err)
			}
		}
	}
}

func TestNewerInviteIsNamed(t *testing.T) {
	body := []byte{Format + 1, 1, 2, 3}
	_, err := ParseInvite(PrefixInvite + encodeWord(append(body, checksum(PrefixInvite, body)...)))
	wantError(t, "newer invite", err, ErrFormat)
}

func TestKeyExport(t *testing.T) {
	key := NewKey()
	back, err := ParseKey(key.Export() + "\r\n")
	must(t, err)
	if back.Public() != key.Public() || key.Public() == NewKey().Public() {
		t.Error("keys do not round-trip, or are not random")
	}
	for _, bad := range []string{"", key.Export()[:40], seal(PrefixKey, []byte("short"))} {
		_, err := ParseKey(bad)
		wantError(t, bad, err, ErrInvalid)
	}
}

func TestParseServerURL(t *testing.T) {
	for _, good := range []string{
		"https://a.example", "http://127.0.0.1:8440", "http://localhost", "http://[::1]:9/x",
	} {
		if got, err := ParseServerURL(good + "/"); got != good {
			t.Errorf("%s: got %q, %v", good, got, err)
		}
	}
	for _, bad := range []string{
		"", "a.example", "https://", "ftp://localhost", "http://a.example", "http://localhost.a.example",
		"http://127.0.0.1.a.example",
		"http://0.0.0.0:80", "http://localhost@a.example", "https://u:p@a.example", "https://a.example?",
		"https://a.example/#x",
		"http://127.0.0.1:0", "https://a.example:70000", "https://а.example",
		"https://a.example/" + strings.Repeat("x", 600),
	} {
		_, err := ParseServerURL(bad)
		wantError(t, bad, err, ErrInvalid)
	}
}
