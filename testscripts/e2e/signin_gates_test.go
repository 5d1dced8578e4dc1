package e2e

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/pkg/mcp/signin"
	"ccp/pkg/testkit/standin"
)

func TestGatesShareOneSignIn(t *testing.T) {
	const gates, rounds = 6, 15
	m, h := newMachine(t), standin.StartPluginHost()
	defer h.Close()
	h.SetFaults(standin.PluginFaults{Strict: true})
	url := h.URL + "/mcp/berths"

	announced := make(chan struct{}, gates)
	var sessions []*mcp.ClientSession
	for range gates {
		cmd, err := m.env.Command(t.Context(), "ccp", "gate", "berths", "--url", url)
		if err != nil {
			t.Fatal(err)
		}
		session, err := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, &mcp.ClientOptions{
			ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { announced <- struct{}{} },
		}).Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
		if err != nil {
			t.Fatalf("a gate with no sign-in did not start: %v", err)
		}
		defer func() { _ = session.Close() }()
		if list, err := session.ListTools(t.Context(), nil); err != nil || len(list.Tools) != 0 {
			t.Fatalf("tools before the login: %v, %v", list, err)
		}
		sessions = append(sessions, session)
	}

	store, err := signin.Open(m.env, nil)
	if err != nil {
		t.Fatal(err)
	}
	user := signin.User{NoBrowser: true, Show: func(url string) { _, _ = standin.Browse(url) }}
	if _, err := store.Login(t.Context(), signin.Request{Name: "berths", URL: url}, user); err != nil {
		t.Fatal(err)
	}
	for range gates {
		select {
		case <-announced:
		case <-time.After(time.Minute):
			t.Fatal("a running gate did not announce its tools after the login")
		}
	}

	for range rounds {
		h.ExpireTokens()
		var calls sync.WaitGroup
		for _, session := range append(sessions, sessions...) {
			calls.Go(func() {
				if result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "berths.list"}); err != nil || result.IsError {
					t.Errorf("call: %v, %v", result, err)
				}
			})
		}
		calls.Wait()
	}
	if log := h.Log(); log.Refreshes != rounds || log.Reuses != 0 || len(log.Calls) != 2*gates*rounds {
		t.Errorf("%d refreshes, %d reuses and %d calls in %d rounds", log.Refreshes, log.Reuses, len(log.Calls), rounds)
	}
}
