package bundle

import (
	"fmt"
	"slices"
	"testing"

	"ccp/pkg/frost"
)

func TestOneRepairIsReportedOnceHoweverManyFilesItHas(t *testing.T) {
	hook := frost.Repair{Time: 1, Code: frost.Modified, Path: "hooks/guard.sh", Place: "codex"}
	for _, c := range []struct {
		code         frost.Code
		files        int
		path, folder string
	}{
		{frost.Unexpected, 101, "skills/a/node_modules/%d/index.js", "skills/a/node_modules/"},
		{frost.Unexpected, 12_000, "hooks/node_modules/%d/index.js", "hooks/node_modules/"},
		{frost.Modified, 6500, "skills/a/references/%d.md", "skills/a/references/"},
		{frost.Missing, 6500, "skills/s%d/SKILL.md", "skills/"},
		{frost.Unexpected, 90, "%04000d", "./"},
	} {
		s := In(t.TempDir())
		var repairs []frost.Repair
		for i := range c.files {
			repairs = append(repairs, frost.Repair{Time: 1, Code: c.code, Path: fmt.Sprintf(c.path, i), Place: "codex"})
		}
		if err := s.AddHistory(append(repairs, hook)); err != nil {
			t.Fatal(err)
		}
		h, err := s.History(1)
		want := []frost.Repair{{Time: 1, Code: c.code, Path: c.folder, Place: "codex"}, hook}
		if err != nil || !slices.Equal(h.Repairs, want) {
			t.Errorf("%s: %d entries, %v", c.path, len(h.Repairs), err)
		}
		h.Reported()
		if h, err := s.History(1); err != nil || len(h.Repairs) > 0 {
			t.Errorf("%s: then %d more, %v", c.path, len(h.Repairs), err)
		}
	}
}
