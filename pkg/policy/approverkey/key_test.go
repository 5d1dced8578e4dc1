package approverkey

import (
	"fmt"
	"strings"
	"testing"

	"ccp/pkg/base/secret"
)

func TestPublicKeyText(t *testing.T) {
	k, err := New()
	if err != nil {
		t.Fatal(err)
	}
	text := k.Public().String()
	if err := CheckPublicKey(text); err != nil || secret.Redact(text) != text || fmt.Sprintf("%#v", k) != text {
		t.Errorf("%s: %v", text, err)
	}
	for _, bad := range []string{
		"", text[:len(text)-1], text + " ", strings.TrimPrefix(text, prefix), strings.ToUpper(text), k.Signer.Export(),
		strings.Replace(text, k.Signer.Public().String(), strings.Repeat("0", 64), 1),
	} {
		if CheckPublicKey(bad) == nil {
			t.Errorf("accepted %q", bad)
		}
	}
}
