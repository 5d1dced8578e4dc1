package command

import (
	"bufio"
	"context"
	"crypto/x509"
	"encoding/csv"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"ccp/pkg/authority"
	"ccp/pkg/authority/server"
	"ccp/pkg/authority/store"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
	"ccp/pkg/testkit/testenv"
)

// An office is an authority in folder d, served, with its key in file k.
type office struct {
	admin
	service   *authority.Service
	url, at   string       // at is the flags that reach it
	loseReply *atomic.Bool // of a rotation
}

func newOffice(t *testing.T, limits server.Limits) office {
	o := office{admin: admin{t, testenv.Scratch(t)}, at: " --dir d", loseReply: new(atomic.Bool)}
	o.run(initLine+" --dir d --key k", 0)
	var err error
	o.service, err = authority.Open(t.Context(), store.Location{Dir: o.env.Abs("d")})
	must(t, err)
	handler := server.Handler(o.service, limits, nil)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/rotate") && o.loseReply.Swap(false) {
			handler.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(func() { front.Close(); must(t, o.service.Close()) })
	o.url = front.URL
	o.write("b/docs/a.md", "one")
	o.write("b/docs/empty.md", "")
	return o
}

func (o office) remote() string { return " --server " + o.url + " --token-file k.operator-token" }

func TestOperator(t *testing.T) {
	for _, way := range []string{"local", "remote"} {
		t.Run(way, func(t *testing.T) {
			o := newOffice(t, server.Limits{})
			if way == "remote" {
				o.at = o.remote()
			}
			signed := o.at + " --key k"
			o.run("publish b"+signed, 0, "Published version 1")
			o.run("promote"+signed, 2, "nothing is published on channel canary")
			o.write("b/docs/a.md", "two")
			o.run("publish b --channel canary"+signed, 0, "version 1 on channel canary")
			o.run("promote"+signed, 0, "changed  docs/a.md", "version 2 on channel stable")
			o.run("republish 1"+signed, 0, "version 3 on channel stable")
			o.run("republish 9"+signed, 2, "no version 9")
			o.run("rotate"+signed, 0, "trust root 2", "as version 4")
			o.run("publish b"+signed, 0, "Published version 5")

			o.run("invite ann"+o.at, 0)
			o.run("invite ANN"+o.at, 2, "--replace")
			o.write("bad.csv", "bob\n\nann\nno good\nBob\n")
			o.run("invite --from bad.csv"+o.at, 2, "line 3", "line 4", "line 5")
			o.write("l.csv", "\ufeffTeam;Name;Channel\r\n\"a, b\";\"bob\";canary\r\n;;\r\nc;ann;\r\n")
			o.run("invite --from l.csv --replace"+o.at, 0, "2 invites")
			o.run("invite --from l.csv --replace"+o.at, 2, "never replaces")
			text, err := readSecret(o.env.Abs("l-invites.csv"))
			must(t, err)
			rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
			must(t, err)
			invite, err := frost.ParseInvite(rows[1][3])
			must(t, err)
			got, err := o.service.Enroll(t.Context(), invite.Token(),
				frost.EnrollRequest{PublicKey: frost.NewKey().Public()})
			if err != nil || got.Name != "bob" || got.Channel != "canary" {
				t.Errorf("enrolled as %q on %q: %v", got.Name, got.Channel, err)
			}
			o.run("revoke bob"+o.at, 0, "Revoked bob")
			o.run("revoke ann"+o.at, 0, "open invite")
			o.run("revoke nobody"+o.at, 2)
			o.run("support-token s"+o.at, 0)
			o.run("versions --token-file s --server "+o.url, 0, "canary")
			o.run("revoke bob --token-file s --server "+o.url, 7, "only reads")
			o.run("revoke bob --token-file k --server "+o.url, 2, "operator token")
		})
	}
}

func TestLostRotationReplyThenRestore(t *testing.T) {
	o := newOffice(t, server.Limits{})
	o.run("publish b --key k --dir d", 0)
	o.run("invite ann --dir d", 0)
	o.run("backup file --dir d", 0)
	o.run("backup file --dir d", 2, "never replaces")
	o.loseReply.Store(true)
	o.run("rotate --key k"+o.remote(), 5, "k.next")
	o.run("rotate --key k"+o.remote(), 0, "trust root 2")

	whole, err := os.ReadFile(o.env.Abs("file"))
	must(t, err)
	o.write("short", string(whole[:len(whole)-3]))
	o.run("restore short --dir e", 2, "damaged")
	o.run("restore k --dir e", 2, "not a backup")
	o.run("restore file --dir e", 0, "were open:\n  ann on stable\n", "2. If you have rotated", "5. Repeat each later")
	o.run("invite ann --dir e", 0)
	for _, command := range []string{"move ann stable", "promote", "republish 1"} {
		o.run(command+" --key k --dir e", 7, "'ccpd rotate' gives it the later roots")
	}
	o.write("bare", o.secret("k"))
	o.run("move ann stable --key bare --dir e", 7, "first run 'ccpd rotate'")
	o.run("publish b --key k --dir e", 7, "ccpd rotate")
	o.run("rotate --key k --dir e", 0, "trust root 3")
	if r := result[publishResult](o.admin, "publish b --key k --dir e"); !r.Published || r.Version < 1e12 {
		t.Errorf("after a restore: %+v", r)
	}

	o.run("invite lab --uses 3 --channel canary --dir d", 0)
	o.run("restore file --dir d --yes", 0, "lab on canary (shared by 3 more machines), ann on stable", "untrusted key")
	o.run("invite ann --dir d", 0)
	o.run("move ann stable --key bare --dir d", 7, "publish on channel stable first")
}

func TestRateLimitAndMetrics(t *testing.T) {
	limits, err := (&listenOptions{rate: 1, proxies: []string{"127.0.0.1"}, requestSize: "1MiB"}).limits()
	must(t, err)
	o := newOffice(t, limits)
	get := func(path, from string) (int, string) {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, o.url+path, nil)
		must(t, err)
		req.Header.Set("X-Forwarded-For", from)
		resp, err := http.DefaultClient.Do(req)
		must(t, err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		must(t, err)
		return resp.StatusCode, string(body)
	}
	for range 50 {
		get(frost.PathName+"ann", "192.0.2.9, 192.0.2.1")
	}
	status, text := get("/metrics", "192.0.2.9")
	if status != http.StatusOK || !strings.Contains(text, `route="/v1/name/:name",status="429"`) ||
		strings.Contains(text, "/ann") {
		t.Errorf("status %d\n%s", status, text)
	}
}

func TestBackupMovesBetweenEngines(t *testing.T) {
	o := newOffice(t, server.Limits{})
	pg := " --database " + testenv.Postgres(t)
	o.run("publish b --key k --dir d", 0)
	invite, err := frost.ParseInvite(o.run("invite ann --dir d", 0))
	must(t, err)
	_, err = o.service.Enroll(t.Context(), invite.Token(), frost.EnrollRequest{PublicKey: frost.NewKey().Public()})
	must(t, err)
	o.run("backup one --dir d", 0)
	o.run("restore one"+pg, 0)
	o.run("publish b --key k"+pg, 0, "Published")
	o.run("invite ann"+pg, 2, "enrolled machine")
	o.run("invite ann --replace"+pg, 0)
	o.run("revoke ann"+pg, 0, "Revoked ann", "open invite")
	o.run("rotate --key k"+pg, 0, "trust root 2")
	o.run("restore one --yes"+pg, 0, "are kept")
	o.run("revoke ann"+pg, 0, "already revoked")
	o.run("backup two"+pg, 0)
	o.run("restore two --dir e", 0)
	o.run("publish b --key k --dir e", 0, "Published")
}

func TestServeTLS(t *testing.T) {
	a := admin{t, testenv.Scratch(t)}
	a.run("init --url https://127.0.0.1:8440 --dir d", 0)
	donor := httptest.NewTLSServer(nil) // of a certificate, and of a client that trusts it
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	must(t, err)
	a.write("cert", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})))
	a.write("key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	a.run("serve --dir d --tls-cert key --tls-key cert", 2, "PEM")

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	out, printed := io.Pipe()
	var log strings.Builder
	exit := make(chan int, 1)
	go func() {
		defer printed.Close()
		exit <- Run(ctx, strings.Fields("serve --dir d --listen 127.0.0.1:0 --tls-cert cert --tls-key key"), a.env,
			&ui.Console{Out: printed, Err: &log})
	}()
	line, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	resp, err := donor.Client().Get(strings.TrimSpace(strings.TrimPrefix(line, "Listening on ")) + "/" +
		frost.NewToken(frost.PrefixReadToken))
	must(t, err)
	must(t, resp.Body.Close())
	stop()
	if code := <-exit; code != 0 || resp.TLS == nil || !strings.Contains(log.String(), `"status":404`) {
		t.Fatalf("exit %d\n%s", code, log.String())
	}
	for line := range strings.Lines(log.String()) {
		if !json.Valid([]byte(line)) || strings.Contains(line, frost.PrefixReadToken) {
			t.Errorf("logged %s", line)
		}
	}
}
