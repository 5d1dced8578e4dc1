package bundle

import (
	"fmt"
	"slices"
	"testing"

	"ccp/pkg/frost"
)

func TestManyRepairsAreReportedInPartsThatPassAProxy(t *testing.T) {
	s := In(t.TempDir())
	var repairs, reported []frost.Repair
	for i := range frost.MaxHistory {
		path := fmt.Sprintf("skills/a/node_modules/%060d", i)
		repairs = append(repairs, frost.Repair{Time: 1, Code: frost.Unexpected, Path: path, Place: "codex"})
	}
	if err := s.AddHistory(repairs); err != nil {
		t.Fatal(err)
	}
	for range 5 {
		h, err := s.History(1)
		data, _ := frost.Encode(h.Repairs)
		if err != nil || len(data) > 512<<10 {
			t.Fatalf("%d bytes, %v", len(data), err)
		}
		reported = append(reported, h.Repairs...)
		h.Reported()
	}
	if !slices.Equal(reported, repairs) {
		t.Errorf("%d of %d were reported, or not in order", len(reported), len(repairs))
	}
}
