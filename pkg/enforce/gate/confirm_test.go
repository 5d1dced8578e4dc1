package gate_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/testkit/standin"
)

const (
	confirmApply = "[[rule]]\nserver = 'crm'\ntool = 'apply*'\naction = 'confirm'\n"
	yes          = `{"action":"accept","content":{"confirm":true}}`
)

func TestConfirmByRequest(t *testing.T) {
	r := newRig(t, confirmApply)
	c, s := r.puppet("puppet")
	c.say(callOf(1, "apply", "{}"))
	c.hear(`"isError":true`, "ccp mcp call crm apply")

	c.passes(hello(`{"elicitation":{}}`), s)
	for _, no := range []string{`{"action":"decline"}`, `{"action":"accept","content":{}}`,
		`{"action":"cancel","content":{"confirm":true}}`} {
		c.say(callOf(1, "apply", `{"confirm":true}`))
		c.answers(no, "elicitation/create")
		c.hear(`"id":1`, "did not confirm")
	}
	c.say(callOf(1, "apply", "{}"))
	c.say(`{"id":` + at(c.hear("elicitation/create"), "id") + `,"error":{"code":-32601,"message":"no"}}`)
	c.hear(`"id":1`, "ccp mcp call crm apply")

	c.say(callOf(2, "apply", "{}"))
	withdrawn := at(c.hear("elicitation/create"), "id")
	c.passes(`{"method":"notifications/cancelled","params":{"requestId":2}}`, s)
	c.hear("notifications/cancelled", withdrawn)
	c.say(`{"id":` + withdrawn + `,"result":` + yes + `}`)

	c.say(callOf(3, "apply", `{"id":"R1"}`))
	question := c.hear("elicitation/create", "R1")
	c.passes(callOf(4, "list", "{}"), s) // not held up, and the first that the server gets
	c.say(`{"id":` + at(question, "id") + `,"result":` + yes + `}`)
	s.hear(callOf(3, "apply", `{"id":"R1"}`))

	c.say(callOf(5, "apply", "{}"))
	question = c.hear("elicitation/create")
	r.setPolicy("[server.crm]\ndefault = 'deny'\n")
	c.say(`{"id":` + at(question, "id") + `,"result":` + yes + `}`)
	c.hear(`"id":5`, `"isError":true`)
}

func TestConfirmByInputRequired(t *testing.T) {
	c, s := newRig(t, confirmApply).puppet("puppet")
	const arguments = `{"a":1,"id":9007199254740993}`
	answer := func(state string) string {
		return modern + `,"requestState":` + state + `,"inputResponses":{"ccp_confirm":` + yes + `}`
	}
	c.say(callOf(1, "apply", arguments, answer(`"made up"`)))
	c.hear(`"resultType":"input_required"`)
	c.say(callOf(1, "apply", arguments, modern))
	state := at(c.hear(`"resultType":"input_required"`, "elicitation/create"), "result", "requestState")

	c.say(callOf(2, "apply", `{"a":1,"id":9007199254740992}`, answer(state)))
	c.hear("for another call")
	c.say(callOf(2, "apply_all", arguments, answer(state)))
	c.hear("for another call")
	c.say(callOf(2, "apply", `{"a":1`+answer(state)+`}`, modern))
	c.hear(`"resultType":"input_required"`)

	const reordered = `{"id":9007199254740993, "a":1}`
	c.say(callOf(3, "apply", reordered, answer(state)))
	s.answers(`{"resultType":"input_required","requestState":"theirs"}`, callOf(3, "apply", reordered, modern))
	c.hear(`"theirs"`)
	retry := callOf(4, "apply", arguments, modern, `,"requestState":"theirs"`)
	c.passes(retry, s) // the server's own question needs no second confirmation
	s.passes(`{"id":4,"result":{}}`, c.peer)
	c.say(retry)
	c.hear("elicitation/create")
	c.say(callOf(5, "apply", arguments, answer(state)))
	c.hear("used already")
}

func TestTheSDKConfirmsThroughTheGate(t *testing.T) {
	for _, revision := range []string{"2026-07-28", "2025-11-25", "2025-06-18"} {
		for _, upstream := range []string{"stdio", "json", "sse"} {
			t.Run(fmt.Sprint(revision, "/", upstream), func(t *testing.T) {
				r := newRig(t, confirmApply+"[[rule]]\nserver = 'crm'\ntool = 'propose*'\naction = 'deny'\n")
				args := []string{"--", self(), "crm"}
				if upstream != "stdio" {
					crm := standin.NewCRM()
					handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return crm },
						&mcp.StreamableHTTPOptions{
							Stateless: revision == "2026-07-28", JSONResponse: upstream == "json",
						})
					server := httptest.NewServer(handler)
					defer server.Close()
					args = []string{"--url", server.URL}
				}
				asked := 0
				session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
					ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
						asked++
						return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"confirm": asked == 2}}, nil
					},
				}).Connect(t.Context(), &mcp.CommandTransport{Command: r.command(args...)},
					&mcp.ClientSessionOptions{ProtocolVersion: revision})
				check(t, err)
				defer func() { check(t, session.Close()) }()
				contains(t, session.InitializeResult().ProtocolVersion, revision)
				for _, want := range []string{"did not confirm", `"version":2`} {
					result, err := session.CallTool(t.Context(), &mcp.CallToolParams{
						Name: "apply_status", Arguments: map[string]any{"recordId": "R1", "status": "won"},
					})
					check(t, err)
					contains(t, mcpconn.Text(result), want)
				}
				list, err := session.ListTools(t.Context(), nil)
				check(t, err)
				proposes := func(tool *mcp.Tool) bool { return strings.HasPrefix(tool.Name, "propose") }
				if len(list.Tools) != 2 || slices.ContainsFunc(list.Tools, proposes) {
					t.Errorf("listed %v", list.Tools)
				}
			})
		}
	}
}
