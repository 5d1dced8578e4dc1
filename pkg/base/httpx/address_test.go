package httpx

import (
	"net/url"
	"strings"
	"testing"

	"ccp/pkg/base/fault"
)

func TestParseSecureURL(t *testing.T) {
	for want, addresses := range map[fault.Code][]string{
		0: {"https://a.example/x?y#z", "http://LOCALHOST:1", "http://127.0.0.2", "http://[::1]:65535"},
		fault.Usage: {
			"", "hunter2", "https://", "ftp://localhost", "https://:443", "https://me:hunter2@a.example",
			"http://localhost@a.example", "https://a.example:0", "https://a.example:65536",
		},
		fault.Refused: {"http://a.example/hunter2", "http://localhost.a.example", "http://127.1", "http://0.0.0.0"},
	} {
		for _, address := range addresses {
			_, err := ParseSecureURL("it", address)
			if fault.CodeOf(err) != want || err != nil && strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q: got %v, want exit %d", address, err, want)
			}
		}
	}
}

func TestMayBeLocal(t *testing.T) {
	for want, hosts := range map[bool]string{
		true: "LocalHost. a.localhost ip6-localhost 127.9.9.9. 127.1 0x7F000001 2130706433 0.0.0.0 [::] " +
			"[::ffff:7f00:1] [fe80::1] 127。0。0。1 ｌocalhost localhost..",
		false: "localhost.example.com 127.example.com. a_b.example 192.0.2.1 10.0.0.1 [2001:db8::1]",
	} {
		for host := range strings.FieldsSeq(hosts) {
			if MayBeLocal(&url.URL{Host: host}) != want {
				t.Errorf("%s: want %v", host, want)
			}
		}
	}
}
