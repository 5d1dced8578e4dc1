package authority_test

import (
	"strings"
	"testing"
	"time"

	"ccp/pkg/frost"
)

func TestDecisionsOnThePageAndInMetrics(t *testing.T) {
	t.Parallel()
	s, token := newSite(t), frost.NewToken(frost.PrefixSupportToken)
	must(t, s.SetSupportToken(t.Context(), token))
	bundle := s.publish("stable", 1, map[string]string{
		"policies/p.toml": "[[rule]]\nname = 'quiet'\ntool = 'x'\naction = 'deny'\nmode = 'audit'\n",
	})
	key, today := s.enroll("ann"), frost.At(time.Now()).Day()
	send := func(counted frost.Counted) error {
		_, err := s.attest(s.observe(key, bundle, func(a *frost.Attestation) { a.Counted = counted }))
		return err
	}
	denied := func(rule, mode string, calls int64) frost.Count {
		d := frost.Decision{Rule: rule, Action: "deny", Mode: mode}
		return frost.Count{Day: today, Decision: d, Agent: "codex", Calls: calls}
	}
	series := []frost.Series{{ID: frost.NewNonce(), Counts: []frost.Count{
		denied("<i>\u202e", frost.ModeEnforce, 1200), denied("watch", frost.ModeAudit, 1),
	}}}
	wantCode(t, "after an attestation that is not stored",
		send(frost.Counted{Series: series, SeriesAfter: frost.NewNonce()}), frost.CodeCountsMissing)
	must(t, send(frost.Counted{Series: series}))

	for path, wants := range map[string][]string{
		"/fleet/decisions": {
			"&lt;i&gt;", "1,200 denied", `<svg role="img"`, `id="days"`, "would have stopped", ">quiet<",
			"<summary>In audit mode: 1 rule with no hit", "In force on 1 machine since",
		},
		"/fleet/decisions?by=name&since=90d&rule=watch": {">ann</a>", "1 hit in audit mode", "0 denied"},
		"/fleet/decisions?agent=claude":                 {"No call matches"},
		"/metrics": {
			`ccpd_decisions_total{action="deny",mode="enforce"} 1200`,
			`ccpd_decisions_total{action="deny",mode="audit"} 1`,
			`ccpd_decisions_total{action="allow",mode="enforce"} 0`,
		},
	} {
		var body []byte
		must(t, s.call("GET", path, token, nil, &body))
		page := string(body)
		for _, want := range wants {
			if !strings.Contains(page, want) {
				t.Errorf("%s lacks %s:\n%s", path, want, page)
			}
		}
		if strings.Contains(page, "<i>") || strings.Contains(page, "\u202e") || strings.Contains(page, "<script") {
			t.Errorf("%s holds markup from outside:\n%s", path, page)
		}
	}
	wantCode(t, "no token", s.call("GET", "/v1/decisions", "", nil, nil), frost.CodeTokenUnknown)
	for _, query := range []string{"since=soon", "since=9999d", "action=stop", "rule=%00"} {
		wantCode(t, query, s.call("GET", "/v1/decisions?"+query, token, nil, nil), frost.CodeBadRequest)
	}
}
