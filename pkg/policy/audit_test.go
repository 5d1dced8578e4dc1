package policy_test

import (
	"strings"
	"testing"

	"ccp/pkg/policy"
)

func TestAuditModeChangesNothingAndSaysWhatWouldHappen(t *testing.T) {
	const (
		file      = "mode = 'audit'\n"
		deny      = "[[rule]]\ntool = 'a'\naction = 'deny'\n"
		allowlist = "[server.s]\ndefault = 'deny'\n"
		database  = "[server.s.database]\nsql_args = { a = 'query' }\n"
	)
	for _, c := range []struct {
		text       string
		now, would policy.Action
	}{
		{deny + "mode = 'audit'", policy.Allow, policy.Deny},
		{file + deny, policy.Allow, policy.Deny},
		{file + deny + "mode = 'enforce'", policy.Deny, policy.Deny},
		{file + allowlist, policy.Allow, policy.Deny},
		{file + allowlist + "mode = 'enforce'", policy.Deny, policy.Deny},
		{allowlist + "[[rule]]\ntool = 'a'\naction = 'allow'\nmode = 'audit'", policy.Deny, policy.Allow},
		{allowlist + "[[rule]]\ntool = 'a'\naction = 'confirm'\nmode = 'audit'", policy.Deny, policy.Confirm},
		{deny + "mode = 'audit'\n[[rule]]\ntool = 'a'\naction = 'confirm'", policy.Confirm, policy.Deny},
		{file + "[[rule]]\ntool = 'a'\naction = 'allow'\ngate = true", policy.Allow, policy.Allow},
		{file + database + "[[rule]]\nsql = 'destructive'\naction = 'confirm'\nmode = 'enforce'",
			policy.Confirm, policy.Confirm},
	} {
		layers := policy.Layers{layer(t, "l", c.text)}
		d := layers.Decide(mcp("s", "a", `{"query": "drop table t"}`))
		if d.Action != c.now || d.IfEnforced().Action != c.would || d.NeedsGate {
			t.Errorf("%s\ngot %+v and %+v, want %v and %v", c.text, d, d.Audit, c.now, c.would)
		}
		if _, hidden := layers.Hidden("s", "a"); hidden != (c.now == policy.Deny) {
			t.Errorf("%s\nhidden is %v", c.text, hidden)
		}
	}
}

func TestAPresetInAuditModeLeavesCallsAndResultsAlone(t *testing.T) {
	text := "mode = 'audit'\n" + approvers(t, "review", "destructive") + "[server.db]\npreset = 'supabase'\n"
	layers := policy.Layers{layer(t, "l", text)}
	d := layers.Decide(mcp("db", "execute_sql", `{"query": "drop table t"}`))
	if d.Action != policy.Allow || d.NeedsGate || d.Groups != nil || d.IfEnforced().Action < policy.Approve {
		t.Errorf("got %+v and %+v", d, d.Audit)
	}
	if results := layers.Results("db"); results.MaxBytes != 0 || len(results.Mask) != 0 {
		t.Errorf("the results are changed: %+v", results)
	}
}

func TestAuditModeIsNeverSilentlyVoid(t *testing.T) {
	for text, want := range map[string]string{
		"mode = 'Audit'": `p:1: mode must be "enforce" or "audit"`,
		"[[rule]]\ntool = 'a'\naction = 'deny'\nmode = true": "p:4: mode must be a string",
		"mode = 'audit'\n[server.s]\nmax_result_bytes = 9":   "p:3: max_result_bytes has no audit mode",
	} {
		_, err := policy.Parse("l", policy.File{Name: "p", Data: []byte(text)})
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
