package database

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"
)

func statements(t testing.TB, class Class) []string { return lines(t, class.String()) }

// lines returns the statements in a file, where ⏎ and ␍ stand for line ends.
func lines(t testing.TB, name string) []string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name + ".sql")
	if err != nil || len(data) == 0 {
		t.Fatalf("no statements: %v", err)
	}
	var out []string
	for line := range strings.Lines(string(data)) {
		out = append(out, strings.NewReplacer("⏎", "\n", "␍", "\r").Replace(strings.TrimSpace(line)))
	}
	return out
}

func TestClassify(t *testing.T) {
	for class := Read; class <= Destructive; class++ {
		for _, sql := range statements(t, class) {
			for _, sql := range []string{sql, "select 1; " + sql + "\n; select 2"} {
				got := Classify(sql)
				if got.Class != class || strings.HasPrefix(got.Why, "it cannot be parsed") {
					t.Errorf("%s\n\tis %s (%s), want %s", sql, got.Class, got.Why, class)
					break
				}
			}
		}
	}
}

func nest(open, closing string, depth int) string {
	return strings.Repeat(open, depth) + "1" + strings.Repeat(closing, depth)
}

func TestWhatCannotBeParsedIsDestructive(t *testing.T) {
	for sql, why := range map[string]string{
		"":                           "no statement",
		" ; -- nothing":              "no statement",
		"selec 1":                    "cannot be parsed",
		"select 'open":               "cannot be parsed",
		"select 1\x00; drop table t": "NUL",
		"select '\xff'":              "UTF-8",
		"select '" + strings.Repeat("x", maxSQL) + "'":     "1 MiB",
		"select " + nest("((select ", ")+1)", 22):          "nested",
		"select " + nest("(/*)*/(select ')',", ")+1)", 22): "nested",
		"select " + nest("substring(", ", 1)", 22):         "nested",
		"select " + nest("1 = not ", "", 20_000):           "nested",
		"select " + nest("(", ")", 30_000):                 "nested",
		"select " + nest("array[", "]", 30_000):            "nested",
		"select " + nest("- ", "", 100_000):                "nested",
		"select " + nest("", "+1", 20_000):                 "nested",
	} {
		if got := Classify(sql); got.Class != Destructive || !strings.Contains(got.Why, why) {
			t.Errorf("%.50q is %s (%s), want destructive (%s)", sql, got.Class, got.Why, why)
		}
	}
}

func TestAParseThatIsGivenUpOnDoesNotGoOn(t *testing.T) {
	long := "array[" + strings.Repeat("1,", 200_000) + "1]"
	for _, around := range [][2]string{{"((select ", ")+1)"}, {"substring(", ", 1)"}} {
		sql := "select " + strings.Repeat(around[0], maxDoubling-1) + long + strings.Repeat(around[1], maxDoubling-1)
		if err := checkLimits(sql); !errors.Is(err, errNested) {
			t.Errorf("a long list inside %s would be parsed: %v", around[0], err)
		}
	}
	a := analysis{until: time.Now().Add(-time.Second)}
	if a.source("select 1"); len(a.effects) != 1 || a.effects[0].what != tooSlow {
		t.Errorf("past the deadline, got %+v", a.effects)
	}
}

func TestLongSQLIsStillSeenInto(t *testing.T) {
	insert := "insert into t values " + strings.Repeat("(1, '(((('), ", 5000) + "(2, '')"
	if got := Classify(insert); got.Class != Review {
		t.Errorf("a long INSERT is %s (%s)", got.Class, got.Why)
	}
}

func TestAStuckOrPanickingParserIsDestructive(t *testing.T) {
	stuck := within(time.Millisecond, func() []effect { <-t.Context().Done(); return nil })
	panicked := within(time.Minute, func() []effect { panic("lost") })
	if stuck.Class != Destructive || panicked.Class != Destructive {
		t.Errorf("got %+v and %+v", stuck, panicked)
	}
}

// The analysis is called directly, so that a panic is not recovered.
func FuzzClassify(f *testing.F) {
	for class := Read; class <= Destructive; class++ {
		for _, sql := range statements(f, class) {
			f.Add(sql)
		}
	}
	for _, sql := range lines(f, "plpgsql_review") {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		new(analysis).source(sql)
		if got := Classify("drop table t;" + sql); got.Class != Destructive {
			t.Errorf("%q hides a DROP", sql)
		}
	})
}

func BenchmarkClassify(b *testing.B) {
	for b.Loop() {
		Classify("select u.name, count(*), sum(o.total) from users u join orders o on o.user_id = u.id " +
			"where o.created_at > now() - interval '7 days' group by 1 order by 3 desc limit 10")
	}
}
