package authority_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"ccp/pkg/frost"
	"ccp/pkg/testkit/testenv"
)

// raw sends a request with headers given as "Name: value".
func (s *site) raw(method, path, body string, headers ...string) (int, http.Header, string) {
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.server.URL+path, strings.NewReader(body))
	must(s.t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if req.Header.Add(name, value); name == "Host" {
			req.Host = value
		}
	}
	resp, err := s.server.Client().Do(req)
	must(s.t, err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	must(s.t, err)
	return resp.StatusCode, resp.Header, string(data)
}

func (s *site) bootstrap() frost.Bootstrap {
	_, _, text := s.raw("GET", frost.PathBootstrap, "")
	b, err := frost.ParseBootstrap(text)
	must(s.t, err)
	return b
}

func (s *site) request(key *frost.PrivateKey, purpose frost.Purpose, cursor string) *frost.MeRequest {
	r := &frost.MeRequest{Cursor: cursor}
	r.SignedRequest = frost.SignedRequest{
		Authority: s.trust.Authority(), Time: frost.At(s.Now()), Purpose: purpose, Payload: r.Arguments(),
	}
	must(s.t, r.Sign(key))
	return r
}

func (s *site) page(token string) (int, http.Header, string) {
	return s.raw("POST", frost.PathMePage, "token="+token, "Content-Type: application/x-www-form-urlencoded")
}

func TestBootstrapIsLive(t *testing.T) {
	s := newSite(t)
	s.publish("stable", 7, map[string]string{"docs/a": "a"})
	s.enroll("one")
	b := s.bootstrap()
	if !b.Has("NOW", "bundle_version", "7") || !b.Has("NOW", "enrolled_agents", "1") {
		t.Errorf("got %s", b)
	}
	for _, r := range b {
		if r[0] != "EP" {
			continue
		}
		status, _, body := s.raw(r[2], r[3], "{}")
		if strings.Contains(body, "no such route") || status == 405 || status >= 500 || r[1] == "2" && status != 401 ||
			r[1] == "1" && status < 400 {
			t.Errorf("%v with no credential: %d %s", r, status, body)
		}
	}
}

func TestBootstrapOffersAllOfFROST(t *testing.T) {
	theirs, err := frost.ParseBootstrap(testenv.ReadFile(t, testenv.Seed(t, "frost-bootstrap.txt")))
	must(t, err)
	ours := newSite(t).bootstrap()
	fields := map[string]int{
		"EP": 4, "MCP|tool": 4, "MCP|revision": 6, "MCP|hdr": 3, "VOCAB|reserved": 3, "READ|verdict": 3,
		"READ|finding": 6, "NOW": 2,
	}
	for _, r := range theirs {
		if n := cmp.Or(fields[r[0]], fields[r[0]+"|"+r[1]]); n > 0 && !ours.Has(r[:n]...) {
			t.Errorf("no record starts with %q", r[:n])
		}
	}
}

func TestOperatorInvites(t *testing.T) {
	s := newSite(t)
	free := func(name string) bool {
		var status frost.NameStatus
		must(t, s.call("GET", frost.PathName+name, "", nil, &status))
		return status.Free
	}
	ask := frost.InviteRequest{Name: "Laptop", TTLSeconds: 60}
	old, token := frost.NewToken(frost.PrefixOperatorToken), frost.NewToken(frost.PrefixOperatorToken)
	must(t, s.SetOperatorToken(t.Context(), old))
	must(t, s.SetOperatorToken(t.Context(), token))
	for _, wrong := range []string{"", old} {
		wantCode(t, "wrong token", s.call("POST", frost.PathInvite, wrong, ask, nil), frost.CodeTokenUnknown)
	}
	must(t, s.call("POST", frost.PathInvite, token, ask, nil))
	wantCode(t, "again", s.call("POST", frost.PathInvite, token, ask, nil), frost.CodeNameTaken)
	wantCode(t, "bad name", s.call("GET", frost.PathName+"-", "", nil, nil), frost.CodeBadRequest)
	held := !free("LAPTOP")
	s.ahead.Store(int64(time.Hour))
	if !held || !free("laptop") {
		t.Error("an invite should hold its name until it expires")
	}
	var made frost.InviteReply
	must(t, s.call("POST", frost.PathInvite, token, ask, &made))
	invite, err := frost.ParseInvite(made.Invite)
	must(t, err)
	who, err := s.redeem(invite.Token(), frost.NewKey())
	s.ahead.Store(int64(2 * time.Hour))
	if err != nil || who.Name != "Laptop" || free("laptop") {
		t.Errorf("enrolled as %q: %v", who.Name, err)
	}
}

func TestMeTakesOnlyAFreshSignedRequest(t *testing.T) {
	s := newSite(t)
	key := s.enroll("one")
	used, repurposed, moved, stale := s.request(key, "data_read", ""), s.request(key, "data_read", ""),
		s.request(key, "data_read", ""), s.request(key, "data_read", "")
	must(t, s.call("POST", frost.PathMe, "", used, nil))
	repurposed.Purpose, moved.Cursor = frost.PurposeReadToken, "1.00"
	for r, code := range map[*frost.MeRequest]frost.ErrorCode{
		used: frost.CodeReplay, repurposed: frost.CodeBadSignature, moved: frost.CodeBadSignature,
		s.request(key, "other", ""): frost.CodeBadRequest, s.request(key, "data_read", "x"): frost.CodeBadRequest,
		s.request(frost.NewKey(), "data_read", ""): frost.CodeNotEnrolled,
	} {
		wantCode(t, "refusal", s.call("POST", frost.PathMe, "", r, nil), code)
	}
	s.ahead.Store(int64(time.Hour))
	wantCode(t, "stale", s.call("POST", frost.PathMe, "", stale, nil), frost.CodeClockSkew)
}

func TestMyDataComesInPagesThatStillVerify(t *testing.T) {
	s := newSite(t)
	bundle, key := s.publish("stable", 1, map[string]string{"policies/a.toml": "#"}), s.enroll("one")
	_, err := s.attest(s.observe(s.enroll("other"), bundle, nil))
	must(t, err)
	var sent []frost.Digest
	for range 8 { // 1 MB each
		a := s.observe(key, bundle, func(a *frost.Attestation) {
			for i := range frost.MaxNotes {
				a.Notes = append(a.Notes, frost.Finding{
					Code: "x.acme.note", Place: "bundle", Path: fmt.Sprint(i), Detail: strings.Repeat("d", 1000),
				})
			}
		})
		_, err := s.attest(a)
		must(t, err)
		sent = append(sent, a.Digest())
	}
	pages := 0
	for cursor := ""; pages == 0 || cursor != ""; pages++ {
		var me frost.MyData
		must(t, s.call("POST", frost.PathMe, "", s.request(key, frost.PurposeDataRead, cursor), &me))
		for _, e := range me.Evidence {
			e.Attestation.Observations = me.ObservationSets[e.ObservationSet]
			if digest, err := e.Attestation.Verify(me.PublicKey, s.trust.Authority()); err != nil ||
				digest != sent[len(sent)-1] {
				t.Fatalf("out of order, or %v", err)
			}
			sent = sent[:len(sent)-1]
		}
		cursor = me.Next
	}
	if pages < 2 || len(sent) > 0 {
		t.Errorf("%d pages left out %d attestations", pages, len(sent))
	}
}

func TestReadTokenShowsOneIdentityUntilItExpires(t *testing.T) {
	s := newSite(t)
	bundle, key := s.publish("stable", 1, map[string]string{"docs/a": "a"}), s.enroll("mine")
	s.enroll("theirs")
	_, err := s.attest(s.observe(key, bundle, func(a *frost.Attestation) {
		a.Observations = append(a.Observations, frost.Observation{Place: "bundle", Path: "hooks/<script>\u202e"})
	}))
	must(t, err)
	var grant frost.ReadGrant
	must(t, s.call("POST", frost.PathMe, "", s.request(key, frost.PurposeReadToken, ""), &grant))
	status, header, page := s.page("+" + grant.Token + "%0D%0A")
	if status != 200 || !strings.Contains(page, "<h1>mine") || !strings.Contains(page, "hooks/&lt;script&gt;") ||
		header.Get("Cache-Control") != "no-store" ||
		!strings.HasPrefix(header.Get("Content-Security-Policy"), "default-src 'none'") {
		t.Errorf("%d %v\n%s", status, header, page)
	}
	for _, banned := range []string{"theirs", "<script", "\u202e", grant.Token} {
		if strings.Contains(page, banned) {
			t.Errorf("the page has %q", banned)
		}
	}
	wantCode(t, "as operator", s.call("POST", frost.PathInvite, grant.Token, frost.InviteRequest{Name: "x"}, nil),
		frost.CodeTokenUnknown)
	_, err = s.redeem(grant.Token, frost.NewKey())
	wantCode(t, "as invite", err, frost.CodeInviteUnknown)
	if status, _, _ := s.raw("POST", "/me?token="+grant.Token, ""); status != 401 {
		t.Errorf("a token in the URL got %d", status)
	}
	s.ahead.Store(int64(30*24*time.Hour + time.Second))
	if status, _, page := s.page(grant.Token); status != 401 || !strings.Contains(page, "<form") {
		t.Errorf("an expired token got %d", status)
	}
}

func TestRestartKeepsTokensEvidenceAndSpentRequests(t *testing.T) {
	s := newSite(t)
	bundle, key, operator := s.publish("stable", 1, map[string]string{"docs/a": "a"}), s.enroll("mine"),
		frost.NewToken(frost.PrefixOperatorToken)
	must(t, s.SetOperatorToken(t.Context(), operator))
	receipt, err := s.attest(s.observe(key, bundle, nil))
	must(t, err)
	var grant frost.ReadGrant
	used := s.request(key, frost.PurposeReadToken, "")
	must(t, s.call("POST", frost.PathMe, "", used, &grant))
	before := s.bootstrap().String()
	s.stop()

	s = s.replica()
	wantCode(t, "replay", s.call("POST", frost.PathMe, "", used, nil), frost.CodeReplay)
	must(t, s.call("POST", frost.PathInvite, operator, frost.InviteRequest{Name: "next"}, nil))
	var me frost.MyData
	must(t, s.call("POST", frost.PathMe, "", s.request(key, frost.PurposeDataRead, ""), &me))
	if status, _, _ := s.page(grant.Token); status != 200 || len(me.Evidence) != 1 ||
		me.Evidence[0].Receipt.Signature != receipt.Signature || s.bootstrap().String() != before {
		t.Errorf("page %d, data %+v", status, me)
	}
}

func TestMCPHeaderRules(t *testing.T) {
	s := newSite(t)
	const (
		meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",` +
			`"io.modelcontextprotocol/clientCapabilities":{}}`
		start         = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + frost.ToolTrust + `"`
		call, oldCall = start + "," + meta + "}}", start + "}}"
		initialize    = `{"jsonrpc":"2.0","id":1,"method":"initialize",` +
			`"params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`
		modern, legacy = "MCP-Protocol-Version: 2026-07-28", "MCP-Protocol-Version: 2025-11-25"
		method, name   = "Mcp-Method: tools/call", "Mcp-Name: " + frost.ToolTrust
	)
	for _, c := range []struct {
		body    string
		headers []string
		status  int
		want    string
	}{
		{call, []string{modern, method, name}, 200, "publisher_key"},
		{call, []string{modern, method, name, "Host: ccpd.example", "Origin: https://ccpd.example"}, 200,
			"publisher_key"},
		{call, []string{modern, method, name, "Host: other.example", "Origin: http://other.example"}, 403, "origin"},
		{call, []string{method, name}, 400, "-32020"},
		{call, []string{modern, name}, 400, "-32020"},
		{call, []string{modern, method}, 400, "-32020"},
		{call, []string{legacy, method, name}, 400, "-32020"},
		{call, []string{modern, method, "Mcp-Name: " + frost.ToolMe}, 400, "-32020"},
		{initialize, nil, 200, "2025-06-18"},
		{oldCall, nil, 400, "-32020"},
		{oldCall, []string{legacy}, 200, "publisher_key"},
		{oldCall, []string{legacy, method, "Mcp-Method: ping"}, 400, "-32020"},
		{start + `,"Name":"other"}}`, []string{legacy, "Mcp-Name: other"}, 400, "-32020"},
		{"[" + oldCall + "]", []string{legacy, "Mcp-Method: ping"}, 400, "-32600"},
		{"{", []string{legacy}, 400, "-32700"},
	} {
		status, header, body := s.raw("POST", frost.PathMCP, c.body,
			append(c.headers, "Content-Type: application/json")...)
		if status != c.status || !strings.Contains(body, c.want) || header.Get("Mcp-Session-Id") != "" ||
			header.Get("Content-Type") != "application/json" {
			t.Errorf("%q, %s: got %d %s", c.headers, c.body, status, body)
		}
	}
}

func TestMCPKeepsTheReadTokenOutOfContent(t *testing.T) {
	s := newSite(t)
	token, err := s.invite("one")
	must(t, err)
	key := frost.NewKey().Public()
	call := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call",`+
		`"params":{"name":%q,"arguments":{"label":"l","public_hex":"%x"}}}`, frost.ToolEnroll, key[:])
	headers := []string{"Content-Type: application/json", "MCP-Protocol-Version: 2025-11-25"}
	if _, _, body := s.raw("POST", frost.PathMCP, call, headers...); !strings.Contains(body,
		string(frost.CodeInviteUnknown)) {
		t.Errorf("with no token: %s", body)
	}
	_, _, body := s.raw("POST", frost.PathMCP, call, append(headers, "Authorization: Bearer "+token)...)
	if strings.Count(body, frost.PrefixReadToken) != 1 || !strings.Contains(body, `"`+frost.MetaReadToken+`":"ccpr_`) {
		t.Errorf("got %s", body)
	}
}

func TestAHugeHistoryIsRefused(t *testing.T) {
	s := newSite(t)
	bundle := s.publish("stable", 1, map[string]string{"hooks/a": "a"})
	_, err := s.attest(s.observe(s.enroll("laptop"), bundle, func(a *frost.Attestation) {
		r := frost.Repair{Time: a.Time, Code: frost.Modified, Path: strings.Repeat("x", 4000), Place: "codex"}
		for range 1100 {
			a.History = append(a.History, r)
		}
	}))
	wantCode(t, "4.4 MB of history", err, frost.CodeTooLarge)
}
