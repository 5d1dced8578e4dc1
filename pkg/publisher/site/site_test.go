package site

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"ccp/pkg/base/safefile"
	"ccp/pkg/base/ui"
)

func TestCheckPage(t *testing.T) {
	const good = "https://deployer.test/credential-input/#projectName=shop&credentialRef=c&submissionToken=t0ken"
	check := func(page string) (string, error) { return checkPage(page, "https://deployer.test/mcp", "shop", "c") }
	for _, page := range []string{good, strings.Replace(good, "deployer.test", "Deployer.test:443", 1)} {
		if token, err := check(page); token != "t0ken" || err != nil {
			t.Errorf("%s gave %q, %v", page, token, err)
		}
	}
	for _, edit := range [][2]string{
		{"https", "http"}, {".test", ".test:444"}, {".test", ".test.example"}, {"//", "//user@"},
		{".test", `.test\@other.test`},
		{"input/", "input"}, {"input/", "input/x"}, {"/cred", "/x/../cred"}, {"-input", "%2Dinput"},
		{"#", "?#"}, {"#", "?a=b#"}, {"#", "?"},
		{"shop", "blog"}, {"=c&", "=d&"}, {"t0ken", ""}, {"t0ken", "t0ken&next=x"},
		{"t0ken", "t0ken&submissionToken=u"},
		{"t0ken", "t0ken&"}, {"t0ken", "t0ken#x"}, {"t0ken", "t0ken\x1b[2J"},
		{"t0ken", "t0ken%zz"}, {"&credentialRef=c", ""},
	} {
		page := strings.Replace(good, edit[0], edit[1], 1)
		if _, err := check(page); err == nil || strings.Contains(err.Error(), "t0ken") {
			t.Errorf("%q gave %v", page, err)
		}
	}
}

func refused(body string) reply {
	return reply{body: []byte(body), err: errors.New(body), fromTool: true}
}

func result(body string) reply { return reply{body: []byte(body)} }

func TestStatusIsNeverGuessed(t *testing.T) {
	const ours = `"projectName":"shop","artifactId":"a","recoveryMode":"exact-receipt"`
	for _, c := range []struct {
		reply reply
		want  Outcome
	}{
		{refused("STATUS_NOT_FOUND: none"), NotFound},
		{refused(`{"error":{"code":"STATUS_NOT_FOUND"}}`), NotFound},
		{result(`{"ok":false,"code":"STATUS_NOT_FOUND"}`), NotFound},
		{result(`{"status":"STATUS_NOT_FOUND"}`), NotFound},
		{refused("NO_STATUS_NOT_FOUND"), OtherError},
		{refused("SERVICE_UNAVAILABLE, which is not STATUS_NOT_FOUND"), OtherError},
		{refused(`{"code":"INTERNAL","message":"not STATUS_NOT_FOUND"}`), OtherError},
		{refused(`{"code":"SERVICE_UNAVAILABLE","message":"not STATUS_NOT_FOUND"}`), Unavailable},
		{reply{err: errors.New("a proxy says STATUS_NOT_FOUND")}, OtherError},
		{result("STATUS_NOT_FOUND"), Malformed},
		{result(`{` + ours + `,"status":"STATUS_NOT_FOUND"}`), Malformed},
		{result(`{` + ours + `,"status":"deploying","previous":{"artifactId":"b"}}`), ExactReceipt},
		{result(`{` + ours + `,"status":"deploying","state":"stable"}`), Malformed},
		{result(`{` + ours + `,"status":"stable","status":"deploying"}`), Malformed},
		{result(`{"x":{` + ours + `,"status":"deploying"},"y":{"artifactId":"b"}}`), Malformed},
		{result(`{` + ours + `}`), Malformed},
		{result(`[]`), Malformed},
	} {
		if got := testSession(nil).parseStatus(c.reply).classify("shop", "a"); got != c.want {
			t.Errorf("%s (%v) is %s, want %s", c.reply.body, c.reply.err, got, c.want)
		}
	}
}

func TestWhatIsNeverShown(t *testing.T) {
	s := testSession(nil)
	s.secrets = []string{"t0ken"}
	shown := strings.Join(s.describe([]byte(`{
		"workerRouteAbsenceVerified": true, "routes": {"verified": true},
		"checks": [{"name": "routes", "result": "verified"}, "No routes exist.", "WORKER_ROUTES_ABSENT"],
		"validationReceipt": {"signature": "s3cret"}, "page": "/#submissionToken=s3cret", "note": "t0ken",
		"changes": ["app/routes/verify.html", {"add": "worker-routes.js"}], "accountId": "ours"}`)), "\n")
	shown += s.excerpt("It failed. We verified that there are no Worker routes. Use t0ken")
	for _, word := range []string{"verified", "Verified", "No routes", "ABSENT", "s3cret", "t0ken"} {
		if strings.Contains(shown, word) {
			t.Errorf("%q is in\n%s", word, shown)
		}
	}
	for _, word := range []string{"app/routes/verify.html", "worker-routes.js", "ours", "It failed."} {
		if !strings.Contains(shown, word) {
			t.Errorf("%q is not in\n%s", word, shown)
		}
	}
}

func TestArgumentsAreFilledByName(t *testing.T) {
	s := testSession(nil)
	s.known["receipt"], s.known["credentialRef"] = []byte(`{"z":9007199254740993,"a":1}`), quote("c")
	const earlier = `{"plan":{"planId":7,"force":true,"apiToken":"t"},"a":{"zone":1},"b":{"zone":2}}`
	s.results = []document{parse([]byte(earlier))}
	fill := func(schema string) (string, error) {
		s.schemas[deployTool.role] = map[string]json.RawMessage{deployTool.name: []byte(schema)}
		args, err := s.arguments(deployTool)
		return string(args), err
	}
	got, err := fill(`{"required":["planId"],
		"properties":{"projectName":{},"validationReceipt":{},"force":{},"apiToken":{}}}`)
	want := `{"credentialRef":"c","planId":7,"projectName":"shop","validationReceipt":{"z":9007199254740993,"a":1}}`
	if got != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
	for _, name := range []string{"apiToken", "zone", "confirmed"} {
		if _, err := fill(`{"required":["` + name + `"]}`); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

// scripted stands in for both servers. Every tool is listed, with an empty schema.
type scripted func(tool) reply

func (scripted) list(context.Context, string) (map[string]json.RawMessage, error) {
	schemas := map[string]json.RawMessage{}
	for _, t := range []tool{
		validateTool, statusTool, pageTool, pageStatusTool, readinessTool,
		planTool, deployTool, candidatesTool, rollbackTool,
	} {
		schemas[t.name] = []byte("{}")
	}
	return schemas, nil
}

func (s scripted) call(_ context.Context, t tool, _ json.RawMessage) reply { return s(t) }
func (scripted) close()                                                    {}

// testSession has no terminal and no browser.
func testSession(servers scripted) *session {
	s := &session{
		project: "shop", deployer: "https://d.test/mcp", servers: servers,
		console: &ui.Console{Out: io.Discard, Err: io.Discard}, schemas: map[string]map[string]json.RawMessage{},
	}
	s.resetArguments()
	return s
}

func TestReceiptIsSavedBeforeItIsUsed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal.json")
	var saved journal
	s := testSession(func(called tool) reply {
		switch called.name {
		case statusTool.name:
			return refused("STATUS_NOT_FOUND")
		case validateTool.name:
			return result(`{"artifactId":"a","receipt":"signed"}`)
		}
		if err := safefile.LoadState(path, journalFormat, &saved); err != nil {
			t.Errorf("came to %s with nothing saved: %v", called.name, err)
		}
		return refused("the test ends here")
	})
	s.journalPath = path
	d := deployment{session: s, upload: Upload{InputRef: "in"}}
	err := d.run(t.Context())
	if saved.InputRef != "in" || saved.Artifact != "a" || !strings.Contains(saved.Validation, "signed") {
		t.Errorf("saved %+v, and ended with %v", saved, err)
	}
}

func TestAConfirmationOutlastsOnlyWhatIsMadeUpForEachAnswer(t *testing.T) {
	for _, c := range []struct {
		plan   string
		values string // one for each answer that is asked for
		holds  bool
	}{
		{`{"changes":[%c]}`, "11", true},
		{`{"changes":["a"],"planId":%c}`, "123", true},
		{`{"meta":{"checkedAt":"0%c"}}`, "123", true},
		{`{"changes":["a"],"planId":%c}`, "121", true},
		{`{"changes":["a"],"confirmationId":%c}`, "122", false},
		{`{"changes":[{"id":%c}]}`, "12", false},
		{`{"deleteId":[%c]}`, "12", false},
		{`{"files":%c}`, "12", false},
		{`{"next":{"artifactId":%c}}`, "12", false},
		{`{"a%cId":1}`, "12", false},
	} {
		synctest.Test(t, func(t *testing.T) {
			asked := 0
			fetch := func(context.Context) (proposal, error) {
				asked++
				return proposal{terms: newTerms(document{"plan": fmt.Appendf(nil, c.plan, c.values[asked-1])})}, nil
			}
			confirmed, _ := fetch(t.Context())
			_, err := recheck(t.Context(), confirmed, fetch)
			if (err == nil) != c.holds || asked != len(c.values) {
				t.Errorf("%s with %s: %v after %d answers", c.plan, c.values, err, asked)
			}
		})
	}
}

// Whatever the servers say, nothing is deployed or restored without a terminal.
func FuzzAnswers(f *testing.F) {
	f.Add(`{"projectName":"shop","artifactId":"a","receipt":"r","credentialRef":"c",
		"status":"captured","ready":true,"recoveryMode":"exact-receipt","current":{"artifactId":"a"},
		"url":"https://d.test/credential-input/#projectName=shop&credentialRef=c&submissionToken=t",
		"candidates":[{"rollbackTargetId":"t","artifactId":"b","deployedAt":1,"confirmationId":"c"}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		answer := func(called tool) reply {
			switch called.name {
			case deployTool.name, rollbackTool.name:
				t.Fatalf("%s was called", called.name)
			case statusTool.name:
				return refused("STATUS_NOT_FOUND")
			}
			return result(body)
		}
		d := deployment{session: testSession(answer), upload: Upload{InputRef: "in"}}
		d.journalPath = filepath.Join(t.TempDir(), "journal.json")
		if d.run(t.Context()) == nil || testSession(answer).rollBack(t.Context()) == nil {
			t.Error("a run succeeded")
		}
	})
}
