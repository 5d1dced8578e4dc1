package standin_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/pkg/base/secret"
	"ccp/pkg/publisher/contract"
	"ccp/pkg/testkit/standin"
)

type reply struct {
	status int
	header http.Header
	body   []byte
}

// send makes one request on a new connection, and follows no redirect.
func send(ctx context.Context, method, url, token string, body []byte) (reply, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := withToken(token).RoundTrip(req)
	if err != nil {
		return reply{}, err
	}
	defer resp.Body.Close()
	body, err = io.ReadAll(resp.Body)
	return reply{resp.StatusCode, resp.Header, body}, err
}

type withToken string

func (token withToken) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+string(token))
	}
	return (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
}

type fixture struct {
	*standin.Publisher
	t        *testing.T
	manifest *contract.Manifest
}

func start(t *testing.T) fixture {
	t.Helper()
	p := standin.StartPublisherFor(t)
	f := fixture{Publisher: p, t: t}
	guide, err := contract.ParseGuide(p.URL + "/#install")
	if err != nil {
		t.Fatal(err)
	}
	served := f.want(http.StatusOK, http.MethodGet, guide.ManifestURL(), "", nil)
	if f.manifest, err = contract.ParseManifest(guide, served.body); err != nil {
		t.Fatal(err)
	}
	return f
}

func (f fixture) want(status int, method, url, token string, body []byte) reply {
	f.t.Helper()
	r, err := send(f.t.Context(), method, url, token, body)
	if err != nil || r.status != status {
		f.t.Fatalf("%s %s: HTTP %d %s, %v; want HTTP %d", method, url, r.status, r.body, err, status)
	}
	return r
}

func (f fixture) claim(ctx context.Context, code string) (contract.Claim, error) {
	r, err := send(ctx, http.MethodPost, f.manifest.ClaimURL(), "", f.manifest.ClaimBody(secret.New(code), "codex"))
	if err != nil {
		return contract.Claim{}, err
	}
	return contract.ParseClaim(r.status, r.header, r.body)
}

func (f fixture) connect(url, token string) *mcp.ClientSession {
	f.t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "0"}, nil).Connect(f.t.Context(),
		&mcp.StreamableClientTransport{
			Endpoint: url, HTTPClient: &http.Client{Transport: withToken(token)},
			DisableStandaloneSSE: true, MaxRetries: -1,
		}, nil)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { session.Close() })
	return session
}

func (f fixture) toolNames(session *mcp.ClientSession) []string {
	f.t.Helper()
	var names []string
	for tool, err := range session.Tools(f.t.Context(), nil) {
		if err != nil {
			f.t.Fatal(err)
		}
		names = append(names, tool.Name)
	}
	return slices.Sorted(slices.Values(names))
}

func (f fixture) fails(session *mcp.ClientSession, tool string) bool {
	f.t.Helper()
	result, err := session.CallTool(f.t.Context(), &mcp.CallToolParams{Name: tool})
	if err != nil {
		f.t.Fatal(err)
	}
	return result.IsError
}

func TestClaimedTokensWorkInEveryRevision(t *testing.T) {
	f := start(t)
	grant, err := f.claim(t.Context(), f.NewCode())
	if err != nil {
		t.Fatal(err)
	}
	for _, revision := range []string{"2026-07-28", "2025-11-25", "2025-06-18"} {
		f.SetFaults(standin.Faults{Revisions: []string{revision}})
		for _, server := range f.manifest.Servers {
			token := grant.Tokens[server.Role].Reveal()
			session := f.connect(server.URL, token)
			if got := session.InitializeResult().ProtocolVersion; got != revision {
				t.Errorf("%s speaks %s, want %s", server.Role, got, revision)
			}
			if got := f.toolNames(session); !slices.Equal(got, slices.Sorted(slices.Values(server.ExpectedTools))) {
				t.Errorf("%s lists %v", server.Role, got)
			}
			if f.fails(session, server.FirstCall) {
				t.Errorf("%s failed", server.FirstCall)
			}
			calls := f.Calls()
			c := calls[len(calls)-1]
			if c.Role != server.Role || c.Tool != server.FirstCall || c.Token != token || c.Revision != revision {
				t.Errorf("logged %+v", c)
			}
		}
	}
}

func TestTokensAreScopedRevocableAndExpire(t *testing.T) {
	f := start(t)
	refused := func(url, token string) { t.Helper(); f.want(http.StatusUnauthorized, http.MethodPost, url, token, nil) }
	first, second := f.NewInstall(), f.NewInstall()
	refused(f.DeployerURL, "")
	refused(f.DeployerURL, f.NewCode())
	refused(f.DeployerURL, first.ValidatorToken)
	refused(f.ValidatorURL, first.DeployerToken)

	f.Revoke(first.InstallID)
	refused(f.ValidatorURL, first.ValidatorToken)
	refused(f.DeployerURL, first.DeployerToken)
	f.connect(f.DeployerURL, second.DeployerToken)

	f.Advance(contract.TokenLifetime)
	refused(f.DeployerURL, second.DeployerToken)
}

func TestCodesWorkOnceAndExpire(t *testing.T) {
	f := start(t)
	post := func(status int, body string) {
		t.Helper()
		f.want(status, http.MethodPost, f.manifest.ClaimURL(), "", []byte(body))
	}
	body := func() string { return string(f.manifest.ClaimBody(secret.New(f.NewCode()), "claude")) }
	good, late := body(), body()
	edits := map[string]string{
		"{": `{"host":"a",`, "claude": "other", "7.0.0": "6.0.0", "production": "staging", `"code"`: `"Code"`,
	}
	for from, to := range edits {
		post(http.StatusBadRequest, strings.Replace(good, from, to, 1))
	}
	post(http.StatusOK, good)
	post(http.StatusConflict, good)
	f.Advance(contract.CodeLifetime)
	post(http.StatusUnauthorized, late)
	if claims := f.Claims(); len(claims) != 8 || claims[5].ClientID != "claude" || claims[5].InstallID == "" {
		t.Errorf("logged %+v", claims)
	}
}

func TestClaimFaultsSpendTheCode(t *testing.T) {
	for fault, want := range map[standin.ClaimFault]string{
		standin.ClaimLost:        "EOF",
		standin.ClaimLate:        "canceled",
		standin.ClaimTruncated:   "unexpected EOF",
		standin.ClaimServerError: "HTTP 503",
		standin.ClaimRedirect:    "redirect",
		standin.ClaimMalformed:   "4 fields",
		standin.ClaimCacheable:   "no-store",
		standin.ClaimEchoCode:    "HTTP 400",
	} {
		t.Run(want, func(t *testing.T) {
			f := start(t)
			ctx, giveUp := context.WithCancel(t.Context())
			defer giveUp()
			faults := standin.Faults{Claim: fault}
			if fault == standin.ClaimLate {
				faults.DuringClaim = func() { time.AfterFunc(20*time.Millisecond, giveUp) }
			}
			f.SetFaults(faults)
			code := f.NewCode()
			if _, err := f.claim(ctx, code); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
			f.SetFaults(standin.Faults{})
			if _, err := f.claim(t.Context(), code); err == nil || !strings.Contains(err.Error(), "used already") {
				t.Errorf("a second claim gave %v", err)
			}
		})
	}
}

func TestStoppedDeployerLeavesTheCodeUsable(t *testing.T) {
	f := start(t)
	code := f.NewCode()
	f.StopDeployer()
	if _, err := f.claim(t.Context(), code); err == nil || errors.Is(err, io.EOF) {
		t.Fatalf("got %v, want a refused connection", err)
	}
	if err := f.StartDeployer(); err != nil {
		t.Fatal(err)
	}
	if _, err := f.claim(t.Context(), code); err != nil {
		t.Fatal(err)
	}
}

func TestMCPFaults(t *testing.T) {
	f := start(t)
	token := f.NewInstall().ValidatorToken
	if !f.fails(f.connect(f.ValidatorURL, token), "validate_site") {
		t.Error("validate_site claims to work")
	}

	f.SetFaults(standin.Faults{MissingTool: "validate_site", FailFirstCall: true})
	session := f.connect(f.ValidatorURL, token)
	if got := f.toolNames(session); !slices.Equal(got, []string{"get_site_requirements"}) {
		t.Errorf("listed %v", got)
	}
	if !f.fails(session, "get_site_requirements") {
		t.Error("the first call worked")
	}

	f.SetFaults(standin.Faults{RejectTokens: true})
	refusal := f.want(http.StatusUnauthorized, http.MethodPost, f.ValidatorURL, token, nil)
	if !bytes.Contains(refusal.body, []byte(token)) {
		t.Errorf("%q does not echo the token", refusal.body)
	}
}

func TestGuideAndManifestFaults(t *testing.T) {
	f := start(t)
	r := f.want(http.StatusOK, http.MethodGet, f.URL, "", nil)
	if !bytes.Contains(r.body, []byte(contract.ManifestPath)) {
		t.Errorf("the guide does not link its manifest: %s", r.body)
	}
	f.SetFaults(standin.Faults{RedirectManifest: standin.MovedManifestPath, EditManifest: bytes.ToUpper})
	moved := f.want(http.StatusFound, http.MethodGet, f.URL+contract.ManifestPath, "", nil).header.Get("Location")
	r = f.want(http.StatusOK, http.MethodGet, f.URL+moved, "", nil)
	if !bytes.Contains(r.body, []byte("CONTRACTVERSION")) {
		t.Error("the manifest was not edited")
	}
}
