package gate_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestMasksCoverNotificationsRequestsAndErrors(t *testing.T) {
	const url = "postgres://me:hunter2hunter2@db.example/x"
	const log = `{"method":"notifications/message","params":{"level":"info","data":{"dsn":"` + url + `"}}}`
	r := newRig(t, "[server.crm]\nmask = ['connection-strings']\n")
	c, s := r.puppet("puppet")
	wantMasked := func(line string) {
		t.Helper()
		s.say(line)
		if got, want := c.hear(), strings.Replace(line, url, "[masked connection string]", 1); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
	wantMasked(log)
	wantMasked(`{"method":"notifications/progress","params":{"progressToken":7,"message":"at ` + url + `"}}`)
	wantMasked(`{"id":"a","method":"elicitation/create","params":{"message":"` + url + `"}}`)
	wantMasked(`{"id":null,"error":{"code":-32603,"message":"` + url + `"}}`)
	c.passes(`{"id":1,"method":"resources/list"}`, s)
	wantMasked(`{"id":1,"error":{"code":-32603,"message":"` + url + `"}}`)
	s.passes(`{"method":"notifications/resources/updated","params":{"uri":"`+url+`"}}`, c.peer)

	r.setPolicy("broken")
	wantMasked(log)
	r.setPolicy("")
	s.passes(log, c.peer)
}

func TestDescriptionsAreMaskedAndNamesAreNot(t *testing.T) {
	const uri = `"uri":"postgres://app:kept1234@db/x"`
	c, s := newRig(t, "[server.crm]\nmask = ['connection-strings']\n").puppet("puppet")
	for method, result := range map[string]string{
		"initialize":               `{"instructions":%q,%s}`,
		"tools/list":               `{"tools":[{"name":"a","description":%q,%s}]}`,
		"prompts/list":             `{"prompts":[{"title":%q,%s}]}`,
		"resources/list":           `{"resources":[{"description":%q,%s}]}`,
		"resources/templates/list": `{"resourceTemplates":[{"description":%q,%s}]}`,
	} {
		c.say(fmt.Sprintf(`{"id":1,"method":%q}`, method))
		s.answers(fmt.Sprintf(result, "Reads postgres://app:hunter2hunter2@db/x", uri))
		if got := c.hear("Reads ", uri); strings.Contains(got, "hunter2") {
			t.Errorf("%s gave %s", method, got)
		}
	}
}
