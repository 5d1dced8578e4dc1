package command

import (
	"strings"
	"testing"
)

func FuzzParseNames(f *testing.F) {
	for _, seed := range []string{
		"ann\nbob,canary\n", "sep=;\r\nTeam;Name\r\n\"a;b\";ann\r\n", "# staff\nname\tchannel\n\tstable\n", "\"ann",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rows, err := parseNames(text)
		if (err == nil) == (len(rows) == 0) {
			t.Fatalf("%d rows and the error %v", len(rows), err)
		}
		last := 0
		for _, row := range rows {
			if row.line <= last || !strings.ContainsAny(row.name, "\"\n") && !strings.Contains(text, row.name) {
				t.Errorf("after line %d: %+v", last, row)
			}
			last = row.line
		}
	})
}
