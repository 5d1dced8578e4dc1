package contract

import (
	"net/http"
	"strings"
	"testing"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/secret"
)

const (
	installID      = "fedcba9876543210fedcba9876543210"
	validatorToken = "ccpv_0123456789abcdef0123456789abcdef0123456789abcdef"
	deployerToken  = "ccpd_0123456789abcdef0123456789abcdef0123456789abcdef"
	goodReply      = `{"install_id":"` + installID + `","validator_access_token":"` + validatorToken +
		`","deployer_access_token":"` + deployerToken + `"}`
)

var noStore = http.Header{"Cache-Control": {"no-store"}}

func TestParseCode(t *testing.T) {
	for _, pasted := range []string{aCode, "  " + aCode + " \r\n", "\ufeff" + aCode + "\n", "\t" + aCode + "\u00a0"} {
		if code, err := ParseCode(pasted); err != nil || code.Reveal() != aCode {
			t.Errorf("ParseCode(%q): %v", pasted, err)
		}
	}
	for _, bad := range []string{
		"", "\r\n", aCode[:36], aCode + "0", aCode[5:], strings.ToUpper(aCode), aCode[:20] + "g" + aCode[21:],
		aCode[:20] + " " + aCode[20:], aCode + "\n" + aCode, validatorToken, "hunter2",
	} {
		_, err := ParseCode(bad)
		wantError(t, err, fault.Usage, "access code")
	}
}

func TestClaimBody(t *testing.T) {
	got := (&Manifest{PairID: "production"}).ClaimBody(secret.New(aCode), "codex")
	want := `{"code":"` + aCode + `","client_id":"codex","contract_version":"7.0.0","endpoint_pair_id":"production"}`
	if string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestParseClaimAccepts(t *testing.T) {
	for _, cache := range [][]string{{"no-store"}, {"private, No-Store , max-age=0"}, {"private", "no-store"}} {
		g, err := ParseClaim(http.StatusOK, http.Header{"Cache-Control": cache}, []byte(goodReply+"\n"))
		if err != nil {
			t.Fatal(err)
		}
		if g.InstallID != installID || g.Tokens[Validator].Reveal() != validatorToken ||
			g.Tokens[Deployer].Reveal() != deployerToken {
			t.Errorf("wrong claim for install %s", g.InstallID)
		}
	}
}

func TestParseClaimRefusesABrokenSuccess(t *testing.T) {
	swap := func(from, to string) string { return strings.Replace(goodReply, from, to, 1) }
	for name, c := range map[string]struct{ body, want string }{
		"empty":         {"", "not one JSON object"},
		"null":          {"null", "not one JSON object"},
		"cut short":     {goodReply[:120], "not one JSON object"},
		"twice":         {goodReply + goodReply, "not one JSON object"},
		"duplicate":     {swap("{", `{"install_id":"`+installID+`",`), "distinct keys"},
		"extra field":   {swap("{", `{"`+aCode+`":1,`), "4 fields"},
		"key case":      {swap("install_id", "Install_ID"), "install_id"},
		"number":        {swap(`"`+installID+`"`, "1"), "install_id"},
		"swapped roles": {swap("ccpv_", "ccpd_"), "validator_access_token"},
		"newline":       {swap(deployerToken, deployerToken+`\n`), "deployer_access_token"},
		"too large":     {goodReply + strings.Repeat(" ", MaxClaimReply), "larger than"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := ParseClaim(http.StatusOK, noStore, []byte(c.body))
			wantError(t, err, fault.Spent, c.want, "new code")
		})
	}
	for _, cache := range [][]string{nil, {"no-cache"}, {"x-no-store"}} {
		_, err := ParseClaim(http.StatusOK, http.Header{"Cache-Control": cache}, []byte(goodReply))
		wantError(t, err, fault.Spent, "no-store", "new code")
	}
}

func TestParseClaimExplainsARefusal(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		wants  []string
	}{
		{201, goodReply, []string{"HTTP 201"}},
		{307, "", []string{"redirect"}},
		{503, aCode + " used", []string{"HTTP 503", "may be spent"}},
		{401, "refused " + aCode, []string{"may be wrong", "revoke"}},
		{400, "the unused code has expired", []string{"may be wrong", "revoke"}},
		{409, "", []string{"used already", "revoke"}},
		{410, "", []string{"used already", "revoke"}},
		{400, `{"error":"CODE_ALREADY_USED"}`, []string{"used already", "revoke"}},
		{403, `{"error":"alreadyClaimed"}`, []string{"used already", "revoke"}},
	} {
		_, err := ParseClaim(c.status, noStore, []byte(c.body))
		wantError(t, err, fault.Spent, append(c.wants, "new code")...)
	}
}

func TestDummyClaim(t *testing.T) {
	g := DummyClaim()
	validator, deployer := g.Tokens[Validator].Reveal(), g.Tokens[Deployer].Reveal()
	reply := strings.NewReplacer(installID, g.InstallID, validatorToken, validator, deployerToken, deployer).
		Replace(goodReply)
	if _, err := ParseClaim(http.StatusOK, noStore, []byte(reply)); err != nil {
		t.Errorf("a dummy claim is not well formed: %v", err)
	}
	if !IsDummy(validator) || !IsDummy(deployer) || IsDummy(validatorToken) || IsDummy(validator+"0") {
		t.Error("IsDummy does not tell dummies from other tokens")
	}
	if DummyClaim().Tokens[Validator].Reveal() == validator {
		t.Error("two dummy claims are the same")
	}
}

func FuzzParseClaim(f *testing.F) {
	f.Add(http.StatusOK, []byte(goodReply))
	f.Add(http.StatusBadRequest, []byte(`{"error":"`+aCode+` is used"}`))
	f.Fuzz(func(t *testing.T, status int, body []byte) {
		g, err := ParseClaim(status, noStore, body)
		if err != nil && (fault.CodeOf(err) != fault.Spent || secret.Redact(err.Error()) != err.Error()) {
			t.Errorf("exit %d: %v", fault.CodeOf(err), err)
		}
		if err == nil && (g.Tokens[Validator].TokenRole() != Validator || g.Tokens[Deployer].TokenRole() != Deployer) {
			t.Error("a token of the wrong role was accepted")
		}
	})
}
