package plan

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"ccp/pkg/plan/splice"
	"ccp/pkg/testkit/testenv"
)

type fixture struct {
	*testing.T
	home string
	file File
}

func newFixture(t *testing.T, content string) fixture {
	f := fixture{t, t.TempDir(), File{Path: filepath.Join(t.TempDir(), "config.json"), Format: splice.JSON}}
	testenv.WriteFile(t, f.file.Path, content)
	return f
}

func (f fixture) apply(ctx context.Context, owner Owner, items ...Item) ([]Step, error) {
	l, err := Open(ctx, f.home)
	if err != nil {
		return nil, err
	}
	defer l.Close()
	p, err := l.Plan(Of(owner), items)
	if err != nil {
		return nil, err
	}
	err = p.Apply(ctx)
	return p.Steps(), err
}

// want applies one item, or none, and wants one step and the file's content.
func (f fixture) want(state State, action Action, content string, owner Owner, items ...Item) {
	f.Helper()
	steps, err := f.apply(f.Context(), owner, items...)
	if err != nil || len(steps) != 1 || steps[0].State != state || steps[0].Action != action {
		f.Fatalf("steps %+v, %v; want %s, %s", steps, err, state, action)
	}
	if got := strings.ReplaceAll(testenv.ReadFile(f, f.file.Path), " ", ""); got != content {
		f.Fatalf("file is %s, want %s", got, content)
	}
}

func (f fixture) edit(old, text string) {
	testenv.WriteFile(f, f.file.Path, strings.Replace(testenv.ReadFile(f, f.file.Path), old, text, 1))
}

func (f fixture) key(owner Owner, name, token string) Item {
	return Item{Slot: Slot{
		Owner: owner, File: f.file, At: splice.Path{"s", name},
	}, Value: map[string]any{"t": token, "n": 1}, Mark: token}
}

func TestOwnersLeaveInAnyOrder(t *testing.T) {
	f := newFixture(t, `{"a":1}`)
	f.want(Missing, Add, `{"a":1,"s":{"x":{"n":1,"t":"X"}}}`, "one", f.key("one", "x", "X"))
	f.want(Missing, Add, `{"a":1,"s":{"x":{"n":1,"t":"X"},"y":{"n":1,"t":"Y"}}}`, "two", f.key("two", "y", "Y"))
	f.want(Intact, Remove, `{"a":1,"s":{"y":{"n":1,"t":"Y"}}}`, "one")
	f.want(Intact, Remove, `{"a":1}`, "two")
}

func TestAnEditedEntryIsOursUntilItsMarkGoes(t *testing.T) {
	f := newFixture(t, `{"a":1}`)
	const written = `{"a":1,"s":{"x":{"n":1,"t":"X"}}}`
	f.want(Missing, Add, written, "o", f.key("o", "x", "X"))
	f.want(Intact, Keep, written, "o", f.key("o", "x", "X"))
	f.edit(`"n"`, `"n":2,"mine"`)
	f.want(Modified, Update, `{"a":1,"s":{"x":{"n":1,"mine":1,"t":"X"}}}`, "o", f.key("o", "x", "X"))
	f.edit(`"X"`, `"theirs"`)
	f.want(Foreign, Forget, `{"a":1,"s":{"x":{"n":1,"mine":1,"t":"theirs"}}}`, "o")
	f.want(Foreign, Replace, written, "o", f.key("o", "x", "X"))
}

func TestAMemberIsFoundByItsMark(t *testing.T) {
	f := newFixture(t, `{"l":["a"]}`)
	it := Item{Slot: Slot{
		Owner: "o", File: f.file, At: splice.Path{"l"}, Member: true,
	}, Value: map[string]any{"c": "ccp", "n": 1}, Mark: "ccp"}
	f.want(Missing, Add, `{"l":["a",{"c":"ccp","n":1}]}`, "o", it)
	f.edit(`"a"`, `"b","a"`)
	f.edit(`1`, `2`)
	f.want(Modified, Update, `{"l":["b","a",{"c":"ccp","n":1}]}`, "o", it)
	f.want(Intact, Remove, `{"l":["b","a"]}`, "o")
}

func TestLocks(t *testing.T) {
	long := time.Now().Add(-time.Minute)
	for _, tt := range []struct {
		name string
		lock Lock
		pid  int
		time time.Time
		held bool
	}{
		{"a fresh folder", DirLock, 0, time.Now(), true},
		{"an old folder", DirLock, 0, long, false},
		{"a live process", PIDLock, os.Getpid(), long, true},
		{"a dead process", PIDLock, 1<<31 - 2, time.Now(), false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			f := newFixture(t, `{}`)
			f.file.Lock = tt.lock
			lock := f.file.Path + ".lock"
			if tt.lock == PIDLock {
				testenv.WriteFile(t, lock, fmt.Sprintf(`{"pid":%d}`, tt.pid))
			} else if err := os.Mkdir(lock, 0o700); err != nil {
				t.Fatal(err)
			}
			if err := os.Chtimes(lock, tt.time, tt.time); err != nil {
				t.Fatal(err)
			}
			ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
			defer cancel()
			_, err := f.apply(ctx, "o", f.key("o", "x", "X"))
			_, gone := os.Stat(lock)
			if untouched := testenv.ReadFile(t, f.file.Path) == `{}`; (err != nil) != tt.held || untouched != tt.held ||
				(gone == nil) != tt.held {
				t.Errorf("error %v, untouched %v, lock %v", err, untouched, gone)
			}
		})
	}
}
