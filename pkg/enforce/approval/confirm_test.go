package approval

import (
	"strconv"
	"testing"
	"time"

	"ccp/pkg/frost"
	"ccp/pkg/testkit/testenv"
)

func TestAConfirmationCoversOneCallForAShortTime(t *testing.T) {
	s, err := OpenConfirmations(testenv.Scratch(t))
	if err != nil {
		t.Fatal(err)
	}
	now := time.Now()
	s.now = func() time.Time { return now }
	try := func(command string, wantSpent bool) string {
		t.Helper()
		out, err := s.Spend(t.Context(), Need{Tool: "Bash", Command: command})
		if err != nil || out.Spent != wantSpent {
			t.Fatalf("%s: got %+v, %v", command, out, err)
		}
		return out.ID
	}
	confirm := func(id string) {
		t.Helper()
		requests, _ := s.List(t.Context())
		if _, err := s.sign(t.Context(), Find(requests, id), frost.NewKey()); err != nil {
			t.Fatal(err)
		}
	}
	confirm(try("a", false))
	try("b", false)
	try("a", true)
	confirm(try("a", false))
	now = now.Add(confirmationLife)
	try("a", false)

	// Calls that nobody confirmed do not use up the store.
	for i := range frost.MaxOpenApprovals {
		try(strconv.Itoa(i), false)
	}
	now = now.Add(time.Second)
	confirm(try("c", false))
	try("c", true)
}
