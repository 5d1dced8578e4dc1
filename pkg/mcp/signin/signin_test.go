package signin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/secret"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

type rig struct {
	*Store
	host *standin.PluginHost
	url  string
	page string // the last that the browser saw
}

func newRig(t testing.TB, faults standin.PluginFaults) *rig {
	h := standin.StartPluginHost()
	t.Cleanup(h.Close)
	h.SetFaults(faults)
	s, err := Open(testenv.Scratch(t), nil)
	must(t, err)
	return &rig{Store: s, host: h, url: h.URL + "/mcp/berths"}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) login(request Request) (Result, error) {
	request.Name, request.URL = "berths", cmp.Or(request.URL, r.url)
	show := func(url string) { r.page, _ = standin.Browse(url) }
	return r.Login(context.Background(), request, User{NoBrowser: true, Show: show})
}

func (r *rig) mustLogin(t testing.TB) *Authorizer {
	t.Helper()
	_, err := r.login(Request{})
	must(t, err)
	return r.Authorizer("berths", r.url)
}

func edit(from, to string) standin.PluginFaults {
	return standin.PluginFaults{Edit: func(doc []byte) []byte {
		return bytes.ReplaceAll(doc, []byte(from), []byte(to))
	}}
}

func TestLoginRefuses(t *testing.T) {
	for want, faults := range map[string]standin.PluginFaults{
		"for another resource":      edit(`/mcp"`, `/mcp/bert"`),
		"does not match issuer":     edit(`"issuer":"http://127.0.0.1`, `"issuer":"http://localhost`),
		"PKCE":                      edit("S256", "plain"),
		"not a plain https URL":     edit(`"authorization_endpoint":"http:`, `"authorization_endpoint":"file:`),
		"comes from the issuer":     {Iss: "https://other.example"},
		"token is for the audience": {Audience: "https://other.example/mcp"},
	} {
		r := newRig(t, faults)
		_, err := r.login(Request{})
		if _, stored := r.Status("berths"); fault.CodeOf(err) != fault.Refused ||
			!strings.Contains(err.Error(), want) || !errors.Is(stored, ErrNone) {
			t.Errorf("want a refusal with %q and nothing stored: %v; %v", want, err, stored)
		}
	}
	r := newRig(t, standin.PluginFaults{})
	if _, err := r.login(Request{Resource: r.host.URL}); fault.CodeOf(err) != fault.Refused {
		t.Errorf("a catalog that disagrees with the server: %v", err)
	}
}

func TestScopes(t *testing.T) {
	for _, c := range []struct {
		strict  bool
		request Request
		want    string
	}{
		{false, Request{}, "berths:read profile:read"},
		{false, Request{Write: true}, "berths:booking:write berths:read profile:read"},
		{true, Request{}, "berths:read profile:read tides:read"},
		{true, Request{Scopes: []string{"berths:read"}}, "berths:read"},
	} {
		r := newRig(t, standin.PluginFaults{Strict: c.strict, ExtraScope: "extra"})
		c.request.URL = r.url + "?read_only=true"
		result, err := r.login(c.request)
		if asked := r.host.Log().Scopes; err != nil || !slices.Equal(asked, []string{c.want}) ||
			!slices.Equal(result.Unasked, []string{"extra"}) {
			t.Errorf("%+v: asked for %q, got %+v, %v", c, asked, result, err)
		}
	}
}

func TestDiscover(t *testing.T) {
	for want, faults := range map[Kind]standin.PluginFaults{OAuth: {}, None: {NoAuth: true},
		Token: {StaticToken: "sesame"}} {
		r := newRig(t, faults)
		if got, err := Discover(t.Context(), nil, r.url); got != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestDeclinedLoginEndsCleanly(t *testing.T) {
	r := newRig(t, standin.PluginFaults{Deny: true})
	_, err := r.login(Request{})
	if log := r.host.Log(); !errors.Is(err, errDeclined) || log.Registrations != 1 || len(log.Scopes) != 1 ||
		!strings.Contains(r.page, "&lt;b&gt;no") {
		t.Errorf("%v, %+v, page %s", err, log, r.page)
	}
}

// isRunning reports whether any goroutine is inside a function.
func isRunning(function any) bool {
	stacks := make([]byte, 1<<20)
	stacks = stacks[:runtime.Stack(stacks, true)]
	return bytes.Contains(stacks, []byte(runtime.FuncForPC(reflect.ValueOf(function).Pointer()).Name()))
}

func TestPasteAndLaterInput(t *testing.T) {
	for _, pasted := range []bool{true, false} {
		r := newRig(t, standin.PluginFaults{})
		in, typed, err := os.Pipe()
		must(t, err)
		var notes atomic.Int32
		request, note := Request{Name: "berths", URL: r.url}, func(string) { notes.Add(1) }
		_, err = r.Login(t.Context(), request, User{NoBrowser: true, Paste: in, Note: note, Show: func(page string) {
			back, err := standin.BrowseElsewhere(page)
			must(t, err)
			if pasted {
				_, _ = fmt.Fprintf(typed, "%s\n %s \r\n", page, back)
			} else {
				_, _ = standin.Browse(strings.Replace(back, "state=", "state=x", 1))
				_, _ = standin.Browse(back)
			}
		}})
		must(t, err)
		_, _ = io.WriteString(typed, "yes\n")
		testenv.WaitFor(t, "the login to stop reading", func() bool { return !isRunning(readLines) })
		must(t, typed.Close())
		if rest, _ := io.ReadAll(in); string(rest) != "yes\n" || notes.Load() != 1 {
			t.Errorf("pasted %v: the next question reads %q, and there were %d notes", pasted, rest, notes.Load())
		}
		must(t, in.Close())
	}
}

func TestPublicServerCannotNameThisMachine(t *testing.T) {
	server := &url.URL{Scheme: "https", Host: "mcp.example"}
	for _, address := range []string{
		"http://auth.example", "http://127.0.0.1/a", "https://127.0.0.1", "https://localhost.", "https://a.localhost",
		"https://127.1", "https://0x7f000001", "https://[::ffff:127.0.0.1]", "https://0.0.0.0",
		"https://[fe80::1]", "javascript:1", "https://a@auth.example", "https://１２７.０.０.１",
	} {
		if checkNamed(server, "issuer", address) == nil {
			t.Errorf("%s is taken", address)
		}
	}
	must(t, checkNamed(server, "issuer", "https://auth.example/tenant"))
}

func TestRefreshBeforeExpiry(t *testing.T) {
	r := newRig(t, standin.PluginFaults{Lifetime: 1})
	a := r.mustLogin(t)
	r.host.SetFaults(standin.PluginFaults{})
	stored, err := r.load(t.Context(), "berths", r.url)
	must(t, err)
	testenv.WaitFor(t, "the token to be due for a refresh", stored.due)
	token := a.Token(t.Context()).Reveal()
	if log := r.host.Log(); log.Refreshes != 1 || token != log.Tokens[2] ||
		r.Authorizer("berths", r.url).Token(t.Context()).Reveal() != token {
		t.Errorf("%d refreshes, or the new token is not the stored one", log.Refreshes)
	}
}

func TestRefusedTokensCauseOneRefresh(t *testing.T) {
	r := newRig(t, standin.PluginFaults{})
	conn, err := mcpconn.Dialer{}.Open(t.Context(), mcpconn.Target{URL: r.url, Auth: r.mustLogin(t)})
	must(t, err)
	defer conn.Close()
	r.host.ExpireTokens()
	_, err = conn.Call(t.Context(), "berths.list", nil)
	must(t, err)
	r.host.SetFaults(standin.PluginFaults{RejectTokens: true})
	for range 3 {
		_, err := conn.Call(t.Context(), "berths.list", nil)
		if !strings.Contains(fmt.Sprint(fault.Hints(err)), "ccp mcp login berths") {
			t.Errorf("no advice: %v", err)
		}
	}
	if n := r.host.Log().Refreshes; n != 2 {
		t.Errorf("%d refreshes, want 2", n)
	}
}

func TestEditedFileGivesNoToken(t *testing.T) {
	r := newRig(t, standin.PluginFaults{})
	if _, err := r.SetToken(t.Context(), "berths", r.url, secret.New("sesame")); err != nil {
		t.Fatal(err)
	}
	path, other := r.serverFile("berths"), r.host.URL+"/mcp/tides"
	if r.Authorizer("berths", r.url).Token(t.Context()).Reveal() != "sesame" {
		t.Fatal("no token for its own URL")
	}
	testenv.WriteFile(t, r.serverFile("copy"), testenv.ReadFile(t, path))
	testenv.WriteFile(t, path, strings.Replace(testenv.ReadFile(t, path), r.url, other, 1))
	if !r.Authorizer("berths", other).Token(t.Context()).IsZero() ||
		!r.Authorizer("copy", r.url).Token(t.Context()).IsZero() {
		t.Error("the token moved to another URL or name")
	}
	testenv.WriteFile(t, path, `{"format": 3}`)
	if _, err := r.login(Request{}); err == nil || !strings.Contains(err.Error(), "format 3") {
		t.Errorf("a later format: %v", err)
	}
}

func TestLogout(t *testing.T) {
	r := newRig(t, standin.PluginFaults{})
	a := r.mustLogin(t)
	a.Token(t.Context())
	revoked, err := r.Logout(t.Context(), "berths")
	if _, key := r.secrets.Locate(keyName); !revoked || err != nil || r.host.Log().Revocations != 1 ||
		!a.Token(t.Context()).IsZero() || key == nil {
		t.Errorf("revoked %v, %v; key: %v", revoked, err, key)
	}
	if r.mustLogin(t); a.Token(t.Context()).IsZero() {
		t.Error("a running gate misses a login under a new key")
	}
	r.host.Close()
	if revoked, err := r.Logout(t.Context(), "berths"); revoked || err != nil || !a.Token(t.Context()).IsZero() {
		t.Errorf("with the issuer down: revoked %v, %v", revoked, err)
	}
}

func BenchmarkToken(b *testing.B) {
	a := newRig(b, standin.PluginFaults{}).mustLogin(b)
	for b.Loop() {
		a.Token(b.Context())
	}
}
