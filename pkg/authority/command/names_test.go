package command

import (
	"fmt"
	"strings"
	"testing"
)

func TestListsAsPeopleSaveThem(t *testing.T) {
	for text, want := range map[string]string{
		"Laptops\nname,channel\na,STABLE\n":                       "[{3 a stable}]",
		"Laptops, January;;\n;;\nTeam;Name;Channel\nx;a;Canary\n": "[{4 a canary}]",
		"Laptops; all of them\nHost,Owner\na,x\n":                 "[{3 a }]",
		"New laptops, January\n\nhostname\na\n":                   "[{4 a }]",
		"Laptops\nName\na\n":                                      "[{3 a }]",
		"Staff\nf1\n":                                             "[{2 f1 }]",
		"laptops\na,canary\n":                                     "[{2 a canary}]",
		"Device name\na\n":                                        "[{2 a }]",
		"Employee,Channel\na,canary\n":                            "[{2 a canary}]",
		"Name,Email,Release channel\na,a@example.com,canary\n":    "[{2 a canary}]",
		"Staff;Team;update_channel\na;x;canary\n":                 "[{2 a canary}]",
		"Name,Slack channel\na,#ops\n":                            "[{2 a }]",
		"laptop\ndesktop\n":                                       "[{1 laptop } {2 desktop }]",
		"a\nhost\nb,canary\n":                                     "[{1 a } {2 host } {3 b canary}]",
		"a,stable\nmachine,canary\n":                              "[{1 a stable} {2 machine canary}]",
	} {
		if list, err := parseNames(text); err != nil || fmt.Sprint(list.rows) != want {
			t.Errorf("%q gives %v and the error %v", text, list.rows, err)
		}
	}
}

func FuzzParseNames(f *testing.F) {
	for _, seed := range []string{
		"ann\nbob,canary\n", "sep=;\r\nTeam;Name\r\n\"a;b\";ann\r\n", "# staff\nname\tchannel\n\tstable\n", "\"ann",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		list, err := parseNames(text)
		rows := list.rows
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
