//go:build unix

package enforce_test

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"ccp/clients"
	"ccp/clients/claude"
	"ccp/pkg/enforce"
	"ccp/pkg/testkit/testenv"
)

func TestAGrantPassesOneCallThroughTwoEntries(t *testing.T) {
	t.Parallel()
	const passphrase = "correct horse battery staple\n"
	m, ann := newMachine(t), newMachine(t)
	_, said := ann.ccp(passphrase, "approval", "init")
	const rules = "approvers.ops.ann = {key = %q, machines = ['desk']}\n" +
		"rule = [{command = 'make ship', action = 'approve', by = 'ops'}]"
	key := regexp.MustCompile(`approver_\w+`).FindString(said)
	testenv.WriteFile(t, m.env.Abs("bundle/policies/p.toml"), fmt.Sprintf(rules, key))
	m.enrol()

	// try returns what the hook says to one try of the call, or "" if it may go.
	try := func(h enforce.Hook, n int) string {
		const event = `{"cwd":"/","tool_name":"Bash","tool_input":{"command":"make ship"},"tool_use_id":"%d"}`
		h.Client, h.Env = claude.Client{}, m.env
		if answer := h.Answer(t.Context(), strings.NewReader(fmt.Sprintf(event, n))); answer != (clients.Answer{}) {
			return fmt.Sprint(answer)
		}
		return ""
	}
	admin, user := enforce.Hook{}, enforce.Hook{Home: m.home}
	command := regexp.MustCompile(`'ccp (approval grant [^']+)'`).FindStringSubmatch(try(user, 1))
	if command == nil {
		t.Fatal("the denial names no command")
	}
	if exit, said := ann.ccp(passphrase+passphrase, strings.Fields(command[1])...); exit != 0 {
		t.Fatal(said)
	}

	var entries sync.WaitGroup
	for _, h := range []enforce.Hook{admin, user} {
		entries.Go(func() {
			if said := try(h, 3); said != "" {
				t.Errorf("the granted call: %s", said)
			}
		})
	}
	entries.Wait()
	for _, h := range []enforce.Hook{admin, user} {
		for _, n := range []int{3, 4} {
			if said := try(h, n); !strings.Contains(said, "needs approval") {
				t.Errorf("a further call: %q", said)
			}
		}
	}
}
