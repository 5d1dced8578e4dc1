package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"ccp/pkg/frost"
	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

// post returns the status and body of a reply, or 0 if the connection was cut.
func post(ctx context.Context, url string, body []byte) (int, []byte) {
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("MCP-Protocol-Version", "2025-11-25")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, nil
	}
	defer resp.Body.Close()
	reply, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, reply
}

// signed returns the JSON of a new attestation of a host that has these files too.
func (m *machine) signed(a frost.Attestation, key *frost.PrivateKey, strays []frost.Observation) []byte {
	a.Observations = append(strays[:len(strays):len(strays)], a.Observations...)
	m.must(a.Sign(key))
	data, err := frost.Encode(&a)
	m.must(err)
	return data
}

func overMCP(attestation []byte) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,`+
		`"arguments":{"attestation":%s}}}`, frost.ToolAttest, attestation)
}

// stall sends the start of a request, and then nothing until the test ends.
func (m *machine) stall(d *standin.Daemon, start []byte) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(d.URL, "http://"))
	m.must(err)
	m.t.Cleanup(func() { _ = conn.Close() })
	m.must(conn.SetWriteDeadline(time.Now().Add(time.Minute)))
	_, _ = conn.Write(start) // the server may hang up first
}

func TestCcpdServesHonestHostsUnderLoadIn512MB(t *testing.T) {
	for _, engine := range []string{"sqlite", "postgres"} {
		t.Run(engine, func(t *testing.T) {
			m := newMachine(t)
			if engine == "postgres" {
				m.env = m.env.With("CCPD_DATABASE_URL=" + testenv.Postgres(t))
			}
			m.newAuthority()
			serveUnderLoad(m, m.serve())
		})
	}
}

func serveUnderLoad(m *machine, d *standin.Daemon) {
	t := m.t
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	honest, bloated := m.enrolAt(d, "", "honest"), m.enrolAt(d, "", "bloated")
	template, _, err := d.Compliant()
	m.must(err)
	var strays []frost.Observation
	for i := range 150_000 { // about 29 MB, as a ccp that does not summarise sends them
		strays = append(strays, frost.Observation{
			Place: frost.PlaceBundle, Path: fmt.Sprintf("skills/a/node_modules/<package>/lib/%020d.js", i),
			Mode: frost.ModePlain, SHA256: frost.Digest{1},
		})
	}
	large := map[string][]byte{
		frost.PathAttest: m.signed(template, bloated, strays),
		frost.PathMCP:    overMCP(m.signed(template, bloated, strays)),
	}
	var load sync.WaitGroup
	for path, body := range large {
		load.Go(func() {
			status, reply := post(ctx, d.URL+path, body)
			for (status == 0 || status == http.StatusServiceUnavailable) && ctx.Err() == nil {
				status, reply = post(ctx, d.URL+path, body) // it was evicted
			}
			if len(reply) > 1<<20 || !bytes.Contains(reply, []byte("149000 more")) {
				t.Errorf("%d bytes to %s got %d, of %d bytes: %.200s", len(body), path, status, len(reply), reply)
			}
		})
	}
	load.Go(func() {
		nested := strings.Repeat("[", 900) + strings.Repeat("]", 900)
		ping := `{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":[` + strings.Repeat(nested+",", 1600) + `0]}}`
		for range 10 {
			if status, _ := post(ctx, d.URL+frost.PathMCP, []byte(ping)); status == http.StatusOK {
				t.Error("a ping nested 900 deep was parsed")
			}
		}
	})
	load.Go(func() {
		paths := []string{frost.PathAttest, frost.PathMCP, frost.PathMe, frost.PathBlobs}
		upload := func(path string, declared, sent int) {
			const head = "POST %s HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n"
			m.stall(d, append(fmt.Appendf(nil, head, path, declared), make([]byte, sent)...))
		}
		upload(frost.PathAttest, 128<<20, 1<<20)
		upload(frost.PathAttest, 32<<20, 32<<20-1)
		for i := range 400 {
			upload(paths[i%len(paths)], 1<<20, 1<<20-1)
		}
		for range 2000 { // with those above, more connections than ccpd keeps
			m.stall(d, []byte("POST /v1/attest HTTP/1.1\r\n"))
		}
	})
	loaded := make(chan struct{})
	go func() {
		load.Wait()
		close(loaded)
	}()
	rounds := 0
	for last := false; !last && !t.Failed(); rounds++ {
		select {
		case <-loaded:
			last = true
			http.DefaultClient.CloseIdleConnections() // a new connection must get in too
		case <-time.After(20 * time.Millisecond):
		}
		for path, body := range map[string][]byte{
			frost.PathAttest: m.signed(template, honest, nil), frost.PathMCP: overMCP(m.signed(template, honest, nil)),
		} {
			if status, reply := post(ctx, d.URL+path, body); !bytes.Contains(reply, []byte(`"verdict":"compliant"`)) {
				t.Errorf("an honest host got %d from %s: %.200s", status, path, reply)
			}
		}
	}
	<-loaded
	_, peak, _ := strings.Cut(testenv.ReadFile(t, fmt.Sprintf("/proc/%d/status", d.Cmd.Process.Pid)), "VmHWM:")
	var kibibytes int
	_, err = fmt.Sscan(peak, &kibibytes)
	m.must(err)
	t.Logf("%d honest attestations, and a peak of %d MB", 2*rounds, kibibytes*1024/1e6)
	if kibibytes*1024 > 512e6 {
		t.Error("ccpd took more than 512 MB")
	}
}

func TestHealthFailsOnAFullDisk(t *testing.T) {
	const dir = "/mnt"
	m := newMachine(t)
	testenv.Isolate(t, "ccpd", dir, func(t *testing.T) {
		m.must(unix.Mount("tmpfs", dir, "tmpfs", unix.MS_REMOUNT, "size=4m"))
		m.env = m.env.With("CCPD_DIR=" + dir + "/ccpd")
		m.newAuthority()
		d := m.serve()
		key := m.enrolAt(d, "", "laptop")
		template, _, err := d.Compliant()
		m.must(err)
		attests := func() bool {
			_, err := d.Send(frost.PathAttest, "", m.signed(template, key, nil))
			return err == nil
		}
		healthy := func() bool {
			_, err := d.Send(frost.PathHealth, "", nil)
			return err == nil
		}
		for _, attesting := range []bool{false, true} {
			if os.WriteFile(dir+"/filler", make([]byte, 4<<20), 0o600) == nil {
				t.Fatal("the disk did not fill")
			}
			if attesting {
				testenv.WaitFor(t, "an attestation to fail", func() bool { return !attests() })
			}
			if healthy() {
				t.Errorf("the disk is full and ccpd is healthy (attesting: %t)", attesting)
			}
			m.must(os.Remove(dir + "/filler"))
			if !healthy() || !attests() {
				t.Fatal("ccpd did not recover")
			}
		}

		m.ccpd(0, "support-token", "support")
		token, err := os.ReadFile(m.path("support"))
		m.must(err)
		send := func(method, path, cookie string) http.Response {
			req, err := http.NewRequestWithContext(t.Context(), method, d.URL+path,
				strings.NewReader("token="+strings.TrimSpace(string(token))))
			m.must(err)
			req.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Cookie": {cookie}}
			reply, err := http.DefaultTransport.RoundTrip(req)
			m.must(err)
			m.must(reply.Body.Close())
			return *reply
		}
		cookie, _, _ := strings.Cut(send("POST", "/fleet", "").Header.Get("Set-Cookie"), ";")
		_ = os.WriteFile(dir+"/filler", make([]byte, 4<<20), 0o600)
		testenv.WaitFor(t, "a sign-in to fail", func() bool {
			return send("POST", "/fleet", "").StatusCode == http.StatusServiceUnavailable
		})
		out, copied := send("POST", "/fleet/sign-out", cookie), send("GET", "/fleet", cookie)
		if out.Header.Get("Clear-Site-Data") == "" || !strings.Contains(out.Header.Get("Set-Cookie"), "Max-Age=0") ||
			copied.StatusCode != http.StatusUnauthorized {
			t.Errorf("signing out gave %v, and the cookie then got %d", out.Header, copied.StatusCode)
		}
		if said := m.ccpd(1, "revoke", "laptop", "--json"); !strings.Contains(said, "free some space") {
			t.Errorf("revoke said %q", said)
		}
	})
}
