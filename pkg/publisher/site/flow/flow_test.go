package flow

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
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
		{"https", "http"}, {".test", ".test:444"}, {".test", ".test.example"}, {"//", "//user@"}, {".test", `.test\@other.test`},
		{"input/", "input"}, {"input/", "input/x"}, {"/cred", "/x/../cred"}, {"-input", "%2Dinput"}, {"#", "?#"}, {"#", "?a=b#"}, {"#", "?"},
		{"shop", "blog"}, {"=c&", "=d&"}, {"t0ken", ""}, {"t0ken", "t0ken&next=x"}, {"t0ken", "t0ken&submissionToken=u"},
		{"t0ken", "t0ken&"}, {"t0ken", "t0ken#x"}, {"t0ken", "t0ken\x1b[2J"}, {"t0ken", "t0ken%zz"}, {"&credentialRef=c", ""},
	} {
		page := strings.Replace(good, edit[0], edit[1], 1)
		if _, err := check(page); err == nil || strings.Contains(err.Error(), "t0ken") {
			t.Errorf("%q gave %v", page, err)
		}
	}
}

func refused(body string) Reply {
	return Reply{Body: []byte(body), Err: errors.New(body), Refused: true}
}

func result(body string) Reply { return Reply{Body: []byte(body)} }

func TestStatusIsNeverGuessed(t *testing.T) {
	const ours = `"projectName":"shop","artifactId":"a","recoveryMode":"exact-receipt"`
	for _, c := range []struct {
		reply Reply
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
		{Reply{Err: errors.New("a proxy says STATUS_NOT_FOUND")}, OtherError},
		{result("STATUS_NOT_FOUND"), Malformed},
		{result(`{` + ours + `,"status":"STATUS_NOT_FOUND"}`), Malformed},
		{result(`{` + ours + `,"status":"deploying","previous":{"artifactId":"b"}}`), ExactReceipt},
		{result(`{` + ours + `,"status":"deploying","state":"stable"}`), Malformed},
		{result(`{` + ours + `,"status":"stable","status":"deploying"}`), Malformed},
		{result(`{"x":{` + ours + `,"status":"deploying"},"y":{"artifactId":"b"}}`), Malformed},
		{result(`{` + ours + `}`), Malformed},
		{result(`[]`), Malformed},
	} {
		if got := newSession(Request{}).readStatus(c.reply).classify("shop", "a"); got != c.want {
			t.Errorf("%s (%v) is %s, want %s", c.reply.Body, c.reply.Err, got, c.want)
		}
	}
}

func TestWhatIsNeverShown(t *testing.T) {
	s := newSession(Request{})
	s.hidden = []string{"t0ken"}
	shown := strings.Join(s.unfold("", []byte(`{
		"workerRouteAbsenceVerified": true, "routes": {"verified": true},
		"checks": [{"name": "routes", "result": "verified"}, "No routes exist.", "WORKER_ROUTES_ABSENT"],
		"validationReceipt": {"signature": "s3cret"}, "page": "/#submissionToken=s3cret", "note": "t0ken",
		"changes": ["app/routes/verify.html", {"add": "worker-routes.js"}], "accountId": "ours"}`), 0), "\n")
	shown += s.relay("It failed. We verified that there are no Worker routes. Use t0ken")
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
	s := newSession(Request{Project: "shop"})
	s.known["receipt"], s.known["credentialRef"] = []byte(`{"z":9007199254740993,"a":1}`), quote("c")
	s.results = []document{parse([]byte(`{"plan":{"planId":7,"force":true,"apiToken":"t"},"a":{"zone":1},"b":{"zone":2}}`))}
	fill := func(schema string) (string, error) {
		s.schemas[deployTool.role] = map[string]json.RawMessage{deployTool.name: []byte(schema)}
		args, err := s.arguments(deployTool)
		return string(args), err
	}
	got, err := fill(`{"required":["planId"],"properties":{"projectName":{},"validationReceipt":{},"force":{},"apiToken":{}}}`)
	if want := `{"credentialRef":"c","planId":7,"projectName":"shop","validationReceipt":{"z":9007199254740993,"a":1}}`; got != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
	for _, name := range []string{"apiToken", "zone", "confirmed"} {
		if _, err := fill(`{"required":["` + name + `"]}`); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestReceiptIsSavedBeforeItIsUsed(t *testing.T) {
	replies := map[string]Reply{
		statusTool.name:   refused("STATUS_NOT_FOUND"),
		validateTool.name: result(`{"artifactId":"a","receipt":"signed"}`),
	}
	step := Deploy(Request{Project: "shop"}, Upload{InputRef: "in"}, Journal{})
	for {
		switch s := step.(type) {
		case List:
			step = s.Then(map[string]json.RawMessage{statusTool.name: []byte("{}"), validateTool.name: []byte("{}")})
		case Call:
			step = s.Then(replies[s.Tool])
		case Save:
			if j := s.Journal; j.InputRef != "in" || j.Artifact != "a" || !strings.Contains(j.Validation, "signed") {
				t.Errorf("saved %+v", j)
			}
			return
		default:
			t.Fatalf("came to %+v with nothing saved", s)
		}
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
		{`{"changes":["a"],"confirmationId":%c}`, "122", false},
		{`{"changes":[{"id":%c}]}`, "12", false},
		{`{"deleteId":[%c]}`, "12", false},
		{`{"files":%c}`, "12", false},
		{`{"next":{"artifactId":%c}}`, "12", false},
		{`{"a%cId":1}`, "12", false},
	} {
		s, asked := newSession(Request{}), 0
		answer := func() json.RawMessage {
			asked++
			return terms(document{"plan": fmt.Appendf(nil, c.plan, c.values[asked-1])})
		}
		agreed := &consent{shown: answer()}
		var check func() Step
		check = func() Step { return s.uphold(agreed, answer(), check, func() Step { return End{} }) }
		step := check()
		if pause, ok := step.(Sleep); ok {
			step = pause.Then(time.Time{})
		}
		if err := step.(End).Err; (err == nil) != c.holds || asked != len(c.values) {
			t.Errorf("%s with %s: %v after %d answers", c.plan, c.values, err, asked)
		}
	}
}

// Whatever the servers say, nothing is deployed or restored without a terminal.
func FuzzAnswers(f *testing.F) {
	f.Add(`{"projectName":"shop","artifactId":"a","receipt":"r","credentialRef":"c","status":"captured","ready":true,"recoveryMode":"exact-receipt",
		"url":"https://d.test/credential-input/#projectName=shop&credentialRef=c&submissionToken=t",
		"current":{"artifactId":"a"},"candidates":[{"rollbackTargetId":"t","artifactId":"b","deployedAt":1,"confirmationId":"c"}]}`)
	schemas := map[string]json.RawMessage{}
	for _, t := range []tool{validateTool, statusTool, pageTool, pageStatusTool, readinessTool, planTool, deployTool, candidatesTool, rollbackTool} {
		schemas[t.name] = []byte("{}")
	}
	f.Fuzz(func(t *testing.T, body string) {
		r := Request{Project: "shop", Deployer: "https://d.test/mcp"}
		for _, step := range []Step{Deploy(r, Upload{InputRef: "in"}, Journal{}), Rollback(r)} {
			for step != nil {
				switch s := step.(type) {
				case List:
					step = s.Then(schemas)
				case Call:
					switch s.Tool {
					case deployTool.name, rollbackTool.name:
						t.Fatalf("%s was called", s.Tool)
					case statusTool.name:
						step = s.Then(refused("STATUS_NOT_FOUND"))
					default:
						step = s.Then(result(body))
					}
				case Save:
					step = s.Then()
				case Visit:
					step = s.Then(false)
				case Show:
					step = s.Then()
				case End:
					step = nil
				default:
					t.Fatalf("came to %T", s)
				}
			}
		}
	})
}
