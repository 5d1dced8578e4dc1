package gate_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/pkg/base/rawjson"
	"ccp/pkg/enforce/approval/approvaltest"
	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

type approvalRig struct {
	*rig
	operator *approvaltest.Approver
}

func newApprovalRig(t *testing.T) approvalRig {
	operator := approvaltest.New(t)
	return approvalRig{newRig(t, fmt.Sprintf(`
[approvers]
operators = [%q]

[[rule]]
server = "crm"
tool = "apply_*"
action = "approve"
by = "operators"
state = { tool = "list_records", args = { id = "{recordId}" } }
`, operator.PublicKey)), operator}
}

// grant grants the request that a refusal names.
func (r approvalRig) grant(refusal string) {
	r.t.Helper()
	for _, request := range approvaltest.Requests(r.t, r.env) {
		if strings.Contains(refusal, "grant "+request.ID()) {
			r.operator.Grant(r.t, r.env, request.ID())
			return
		}
	}
	r.t.Fatalf("no open request is named in %s", refusal)
}

// use calls a tool, wants it to fail or not, and returns its text.
func (c *client) use(tool, arguments string, fails bool) string {
	c.t.Helper()
	c.say(callOf(1, tool, arguments))
	line := c.hear(`"result"`)
	if (at(line, "result", "isError") == "true") != fails {
		c.t.Fatalf("%s %s: %s", tool, arguments, line)
	}
	var all []string
	for _, block := range rawjson.Value(line).Get("result", "content").Items() {
		all = append(all, block.Get("text").Text())
	}
	return strings.Join(all, "\n")
}

func (c *client) shakeHands() {
	c.say(hello("{}"))
	c.hear(`"protocolVersion":"2025-06-18"`)
	c.say(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
}

func change(id, status string) string { return fmt.Sprintf(`{"recordId":%q,"status":%q}`, id, status) }

func TestTheApprovalTranscript(t *testing.T) {
	r := newApprovalRig(t)
	c := r.start("--", self(), "crm")
	var want []standin.Record
	records := func() (got []standin.Record) {
		check(t, json.Unmarshal([]byte(c.use("list_records", "{}", false)), &got))
		return got
	}
	var refusal string
	var passed []string
	step := func(name string, do func()) {
		t.Log(name)
		if do(); want != nil && !slices.Equal(records(), want) {
			t.Fatalf("the records are %v, want %v", records(), want)
		}
		passed = append(passed, name)
	}
	step("MCP initialization and three discoverable tools", func() {
		c.shakeHands()
		c.say(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
		if list := c.hear(); len(rawjson.Value(list).Get("result", "tools").Items()) != 3 {
			t.Fatal(list)
		}
	})
	step("Three synthetic records read", func() {
		if want = records(); len(want) != 3 {
			t.Fatal(want)
		}
	})
	step("Proposal does not mutate", func() {
		contains(t, c.use("propose_status", change("R1", "contacted"), false), `"from":"new"`)
	})
	step("Write without operator approval denied", func() {
		refusal = c.use("apply_status", change("R1", "contacted"), true)
	})
	step("Model-supplied confirmation rejected", func() {
		contains(t, c.use("apply_status", `{"recordId":"R1","status":"contacted","confirmed":true}`, true),
			"ccp approval grant")
	})
	step("Approved write changes exact record", func() {
		r.grant(refusal)
		c.use("apply_status", change("R2", "contacted"), true)
		_, readBack, _ := strings.Cut(c.use("apply_status", change("R1", "contacted"), false), "read the state back")
		contains(t, readBack, `"status":"contacted","version":2`)
		want[0].Status, want[0].Version = "contacted", 2
	})
	step("Approval cannot be replayed", func() {
		contains(t, c.use("apply_status", change("R1", "contacted"), true), "ccp approval grant")
	})
	step("Missing record returns a tool error", func() {
		contains(t, c.use("propose_status", change("missing", "contacted"), true), "no such record")
		contains(t, c.use("apply_status", change("missing", "contacted"), true), "no such record")
	})
	step("Changed record invalidates stale proposal", func() {
		r.grant(c.use("apply_status", change("R2", "contacted"), true))
		r.grant(c.use("apply_status", change("R2", "won"), true))
		c.use("apply_status", change("R2", "won"), false)
		contains(t, c.use("apply_status", change("R2", "contacted"), true), "changed")
		want[1].Status, want[1].Version = "won", 2
	})
	step("Connector exits cleanly", func() {
		want = nil
		check(t, c.w.Close())
		c.exits(0)
	})
	t.Run("these are the transcript's checks", func(t *testing.T) {
		var transcript struct{ Checks []string }
		check(t, json.Unmarshal([]byte(testenv.ReadFile(t, testenv.Seed(t, "approval-transcript.json"))), &transcript))
		if !slices.Equal(passed, transcript.Checks) {
			t.Errorf("passed %q, want %q", passed, transcript.Checks)
		}
	})
}

func TestOfRacingApprovedWritesToOneStateOneGoesOut(t *testing.T) {
	r, crm := newApprovalRig(t), standin.NewCRM()
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return crm },
		&mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(server.Close)
	gates := []*client{r.start("--url", server.URL), r.start("--url", server.URL)}
	for i, c := range gates {
		c.shakeHands()
		r.grant(c.use("apply_status", change("R1", fmt.Sprint(i)), true))
	}
	const each = 6
	for id := range each {
		for i, c := range gates {
			c.say(callOf(id, "apply_status", change("R1", fmt.Sprint((i+id)%2))))
		}
	}
	for range each {
		gates[0].hear(`"result"`)
		gates[1].hear(`"result"`)
	}
	contains(t, gates[0].use("list_records", `{"id":"R1"}`, false), `"version":2`)
}

func TestNoCallSlipsBetweenTheStateAndTheWrite(t *testing.T) {
	r := newApprovalRig(t)
	c, s := r.puppet("puppet")
	c.say(callOf(1, "apply_status", change("R1", "won")))
	s.answers(text("v1"), `"list_records"`, `{"id":"R1"}`)
	r.grant(c.hear(`"id":1`))

	c.passes(callOf(2, "slow", "{}"), s)
	c.say(callOf(3, "apply_status", change("R1", "won")))
	c.passes(callOf(4, "quick", "{}"), s) // the write waits for the slow call, and this for neither
	s.passes(`{"id":4,"result":{}}`, c.peer)
	s.passes(`{"id":2,"result":{}}`, c.peer)
	read := s.hear("list_records")
	c.say(callOf(5, "rival", "{}"))
	c.passes(ping, s)
	s.say(`{"id":` + at(read, "id") + `,"result":` + text("v1") + `}`)
	s.answers(text("done"), "apply_status")
	s.answers(text("v2"), "list_records")
	s.hear("rival")
	c.hear(`"id":3`, "done", "v2")
}

func TestOnlyTheSelectedPartOfAStateCounts(t *testing.T) {
	r := newApprovalRig(t)
	r.setPolicy(fmt.Sprintf(`
approvers.operators = [%q]
[[rule]]
tool = "write"
action = "approve"
by = "operators"
state = { tool = "read", select = '\[.*\]' }
`, r.operator.PublicKey))
	c, s := r.puppet("puppet")
	try := func(marker int, rows string) {
		c.say(callOf(1, "write", "{}"))
		s.answers(text(fmt.Sprintf("<data-%d>\n%s\n</data-%[1]d>", marker, rows)), `"read"`)
	}
	try(1, "no rows")
	c.hear("select matches nothing")
	try(2, "[1]")
	r.grant(c.hear())
	try(3, "[2]")
	r.grant(c.hear("stale"))
	try(4, "[2]")
	s.answers(text("done"), `"write"`)
	s.answers(text("<data-5>[3]</data-5>"), `"read"`)
	c.hear("done", "data-5")
}
