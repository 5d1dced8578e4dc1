package gate_test

import (
	"strings"
	"testing"
)

func TestResourcesAndPromptsFollowTheServersRules(t *testing.T) {
	c, s := newRig(t, `
[server.crm]
default = "deny"
mask = ["connection-strings"]
max_result_bytes = 200

[[rule]]
server = "crm"
tool = "resources/read"
args = { uri = "docs://*" }
action = "allow"
`).puppet("puppet")
	for request, want := range map[string]string{
		`{"id":1,"method":"resources/read","params":{"uri":"db://users"}}`: "The policy denies",
		`{"id":2,"method":"prompts/get","params":{"name":"a"}}`:            "The policy denies",
		`{"method":"resources/read","params":{"uri":"db://users"}}`:        "did not pass it on",
		`{"id":3,"method":"resources/list"}`:                               `"resources":[]`,
		`{"id":4,"method":"prompts/list"}`:                                 `"prompts":[]`,
	} {
		c.say(request)
		c.hear(want)
	}
	c.passes(`{"id":5,"method":"resources/read","params":{"uri":"docs://a"}}`, s)
	s.say(`{"id":5,"result":{"contents":[{"text":"postgres://me:hunter2hunter2@db.example/x"}]}}`)
	if got := c.hear(`"contents"`); strings.Contains(got, "hunter2") {
		t.Errorf("the resource was not masked: %s", got)
	}
	c.passes(`{"id":6,"method":"resources/read","params":{"uri":"docs://b"}}`, s)
	s.say(`{"id":6,"result":{"contents":[{"text":"` + strings.Repeat("x", 200) + `"}]}}`)
	c.hear(`"error"`, "limit of 200 bytes")
}
