package mcpconn

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"ccp/pkg/base/rawjson"
	"ccp/pkg/base/secret"
)

func TestOrdinaryTextIsNotHidden(t *testing.T) {
	const project = "k3J9x0Qw7Lm2Zp5Rt8Vb1Nc4"
	target := Target{Headers: map[string]secret.Value{
		"Authorization": secret.New("Bearer postgres"), "X-Project-Id": secret.New(project),
	}}
	p := httpPipe{credentials: target.headerCredentials()}
	got := p.hideCredentials(rawjson.Value(`["postgres_query","` + project + `","Bearer postgres"]`))
	if want := `["postgres_query","` + project + `","[redacted]"]`; string(got) != want {
		t.Errorf("got %s", got)
	}
}

func BenchmarkHideCredentials(b *testing.B) {
	p := httpPipe{credentials: []secret.Value{secret.New(strings.Repeat(rand.Text(), 40)), secret.New(rand.Text())}}
	for _, size := range []int{1 << 10, 1 << 20} {
		message := rawjson.String(strings.Repeat("Some text, 123. ", size/16))
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				p.hideCredentials(message)
			}
		})
	}
}
