package gate_test

import (
	"testing"
	"time"
)

const denyB = "[[rule]]\ntool = 'b'\naction = 'deny'\n"

func (c *client) list(s *peer, meta, want string) {
	c.t.Helper()
	c.say(`{"id":2,"method":"tools/list","params":{"x":1` + meta + `}}`)
	s.lists("", `{"name":"a"}`, `{"name":"b"}`)
	c.hear(want)
}

func TestAPolicyChangeIsAnnouncedWhereTheHandshakeSaidItMayBe(t *testing.T) {
	r := newRig(t, "")
	var clients [2]*client
	var servers [2]*peer
	for i, announces := range []string{"true", "false"} {
		c, s := r.puppet("puppet")
		c.say(hello("{}"))
		s.answers(`{"capabilities":{"tools":{"listChanged":` + announces + `}}}`)
		c.hear()
		c.list(s, "", `"b"`)
		clients[i], servers[i] = c, s
	}
	r.setPolicy(denyB)
	clients[0].hear("notifications/tools/list_changed")
	clients[0].list(servers[0], "", `[{"name":"a"}]`)

	r.setPolicy(denyB + "reason = 'The list stays the same.'")
	time.Sleep(1200 * time.Millisecond)
	for i, c := range clients {
		servers[i].passes(ping, c.peer) // and nothing came before it
	}
}

func TestARepairedPolicyIsAnnouncedUnderTheClientsSubscription(t *testing.T) {
	r := newRig(t, "not toml")
	c, s := r.puppet("puppet")
	const id = `"_meta":{"io.modelcontextprotocol/subscriptionId":1}`
	c.passes(`{"id":1,"method":"subscriptions/listen","params":{"notifications":{"toolsListChanged":true}`+modern+`}}`, s)
	s.passes(`{"method":"notifications/subscriptions/acknowledged","params":{"notifications":{"toolsListChanged":true},`+id+`}}`, c.peer)
	c.list(s, modern, "policy.toml")
	r.setPolicy(denyB)
	c.hear("notifications/tools/list_changed", id)
}
