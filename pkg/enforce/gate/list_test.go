package gate_test

import "testing"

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

	// Only a third client is offered the tool c. By its second notice, the other gates
	// have had a whole polling period in which to announce a list that stayed the same.
	third, server := r.puppet("puppet")
	third.say(hello("{}"))
	server.answers(`{"capabilities":{"tools":{"listChanged":true}}}`)
	third.hear()
	for _, policy := range []string{denyB + "[[rule]]\ntool = 'c'\naction = 'deny'\n", denyB + "reason = 'No.'"} {
		third.say(`{"id":2,"method":"tools/list"}`)
		server.lists("", `{"name":"c"}`)
		third.hear()
		r.setPolicy(policy)
		third.hear("notifications/tools/list_changed")
	}
	for i, c := range clients {
		servers[i].passes(ping, c.peer) // and nothing came before it
	}
}

func TestARepairedPolicyIsAnnouncedUnderTheClientsSubscription(t *testing.T) {
	r := newRig(t, "not toml")
	c, s := r.puppet("puppet")
	const id = `"_meta":{"io.modelcontextprotocol/subscriptionId":1}`
	c.passes(`{"id":1,"method":"subscriptions/listen",`+
		`"params":{"notifications":{"toolsListChanged":true}`+modern+`}}`, s)
	s.passes(`{"method":"notifications/subscriptions/acknowledged",`+
		`"params":{"notifications":{"toolsListChanged":true},`+id+`}}`, c.peer)
	c.list(s, modern, "policy.toml")
	r.setPolicy(denyB)
	c.hear("notifications/tools/list_changed", id)
}
