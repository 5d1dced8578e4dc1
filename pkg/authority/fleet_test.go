package authority_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"ccp/pkg/authority/store"
	"ccp/pkg/frost"
)

func TestFleetRoutesNeedATokenAndKeepTextAsText(t *testing.T) {
	s, token := newSite(t), frost.NewToken(frost.PrefixSupportToken)
	must(t, s.SetSupportToken(t.Context(), token))
	const detail = "=1+1;@SUM(A1)\u009b\n"
	_, err := s.attest(s.observe(s.enroll("ann"), s.publish("stable", 1, map[string]string{"docs/a.md": "a"}),
		func(a *frost.Attestation) {
			a.Notes = []frost.Finding{{Code: frost.CodePrefixCCP + "test", Place: frost.PlaceBundle, Path: ".",
				Detail: detail}}
			a.Agents = []frost.AgentRecord{
				{Place: "codex", ID: "codex", Asked: true},
				{Place: "hermes", ID: "hermes", Profile: "<b>", Reason: frost.NoProgram},
			}
		}))
	must(t, err)
	get := func(path string) string {
		var body []byte
		for _, wrong := range []string{"", token + "x"} {
			if err := s.call("GET", path, wrong, nil, &body); err == nil {
				t.Errorf("%s was served for the token %q", path, wrong)
			}
		}
		must(t, s.call("GET", path, token, nil, &body))
		return string(body)
	}
	for _, path := range []string{
		"/v1/fleet", "/v1/fleet/ann", "/fleet", "/fleet/host/ann", "/fleet/export?format=json",
	} {
		if body := get(path); !strings.Contains(body, "ann") {
			t.Errorf("%s gave %s", path, body)
		}
	}
	if text := get("/fleet/export?format=csv&name=ann"); !strings.HasSuffix(text, `,'=1+1;'@SUM(A1)\u009b\n`+"\n") {
		t.Errorf("the CSV is %q", text)
	}
	const agents = "<dt>codex</dt><dd>its own program was asked</dd>" +
		"<dt>hermes (profile &lt;b&gt;)</dt><dd>only its files were read (no program found)</dd>"
	if text := get("/fleet/host/ann"); !strings.Contains(text, agents) {
		t.Errorf("the page does not say which agents were asked: %s", text)
	}
	var page store.HostPage
	text := get("/fleet/export?format=json&name=ann")
	if must(t, json.Unmarshal([]byte(text), &page)); strings.Contains(text, "\u009b") ||
		page.History[0].Findings[0].Detail != detail {
		t.Errorf("the JSON is %q", text)
	}
	s.ahead.Store(int64(25 * time.Hour))
	if text := get("/v1/fleet"); !strings.Contains(text, `"state":"silent"`) {
		t.Errorf("a day later: %s", text)
	}
}
