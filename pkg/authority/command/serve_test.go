package command

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log/slog"
	"math/big"
	"net/http"
	"strings"
	"testing"
	"time"

	"ccp/pkg/authority/server"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
	"ccp/pkg/testkit/testenv"
)

// serve runs ccpd serve with flags until the test ends, and returns its URL.
func (a admin) serve(flags string) string {
	ctx, interrupt := context.WithCancel(a.Context())
	out, printed := io.Pipe()
	exit := make(chan int, 1)
	go func() {
		defer printed.Close()
		exit <- Run(ctx, strings.Fields("serve --listen 127.0.0.1:0 "+flags), a.env,
			&ui.Console{Out: printed, Err: io.Discard})
	}()
	a.Cleanup(func() {
		interrupt()
		if code := <-exit; code != 0 {
			a.Errorf("serve ended with %d", code)
		}
	})
	line, err := bufio.NewReader(out).ReadString('\n')
	must(a.T, err)
	return strings.TrimSpace(strings.TrimPrefix(line, "Listening on "))
}

func TestARenewedCertificateIsPickedUpOnceItIsWhole(t *testing.T) {
	a := admin{t, testenv.Scratch(t)}
	issue := func(serial int64) (cert, key string) {
		public, private, err := ed25519.GenerateKey(nil)
		must(t, err)
		template := &x509.Certificate{SerialNumber: big.NewInt(serial)}
		der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
		must(t, err)
		pkcs8, err := x509.MarshalPKCS8PrivateKey(private)
		must(t, err)
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
			string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: pkcs8}))
	}
	cert, key := issue(1)
	a.write("cert", cert)
	a.write("key", key)
	now := time.Now()
	config, err := (&app{env: a.env}).tlsConfig(listenOptions{certFile: "cert", keyFile: "key"},
		slog.New(slog.DiscardHandler), func() time.Time { return now })
	must(t, err)
	wantLater := func(serial int64) {
		t.Helper()
		now = now.Add(certificateAge + time.Second)
		served, err := config.GetCertificate(nil)
		if must(t, err); served.Leaf.SerialNumber.Int64() != serial {
			t.Errorf("serving certificate %s, want %d", served.Leaf.SerialNumber, serial)
		}
	}
	cert, key = issue(2)
	a.write("cert", cert)
	wantLater(1)
	a.write("key", key)
	wantLater(2)
}

func TestMaxRequestSize(t *testing.T) {
	a := admin{t, testenv.Scratch(t)}
	a.run(initLine, 0)
	for _, size := range []string{"big", "12", "1GiB"} {
		a.run("serve --max-request-size "+size, 2, "--max-request-size")
	}
	url := a.serve("--max-request-size 2KiB")
	for size, want := range map[int]int{2048: http.StatusBadRequest, 2049: http.StatusRequestEntityTooLarge} {
		for _, path := range []string{frost.PathAttest, frost.PathMCP} {
			// With no length given, as a proxy may send it.
			req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url+path,
				io.MultiReader(strings.NewReader(strings.Repeat(" ", size))))
			must(t, err)
			resp, err := http.DefaultClient.Do(req)
			must(t, err)
			if must(t, resp.Body.Close()); resp.StatusCode != want {
				t.Errorf("%d bytes to %s: status %d, want %d", size, path, resp.StatusCode, want)
			}
		}
	}
}

func TestServeDeletesHistoryPastItsRetention(t *testing.T) {
	o, key := newOffice(t, server.Limits{}), frost.NewKey()
	invite, err := frost.ParseInvite(o.run("invite ann --dir d", 0))
	must(t, err)
	_, err = o.service.Enroll(t.Context(), invite.Token(), frost.EnrollRequest{PublicKey: key.Public()})
	must(t, err)
	for _, daysAgo := range []int{9, 8, 6, 0} {
		o.service.Now = func() time.Time { return time.Now().AddDate(0, 0, -daysAgo) }
		a := frost.Attestation{Authority: invite.Root, Time: frost.At(o.service.Now()), Channel: frost.DefaultChannel}
		must(t, a.Sign(key))
		_, err := o.service.Attest(t.Context(), &a)
		must(t, err)
	}
	o.serve("--dir d --retention 7d")
	left := 4
	testenv.WaitFor(t, "old receipts to be deleted", func() bool {
		page, err := o.service.Host(t.Context(), "ann", "")
		must(t, err)
		left = len(page.History)
		return left != 4
	})
	if left != 2 {
		t.Fatalf("%d receipts are left, want 2", left)
	}
}
