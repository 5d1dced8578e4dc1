package program

import (
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

// release writes a program that answers as ccp of a version, and returns its placement.
func release(t *testing.T, ccpHome, version string) placement {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for ccp is a sh script")
	}
	self := filepath.Join(t.TempDir(), "ccp")
	if err := os.WriteFile(self, []byte(script(version)), 0o700); err != nil {
		t.Fatal(err)
	}
	return placement{ccpHome: ccpHome, goos: runtime.GOOS, self: self, version: version}
}

func script(version string) string { return "#!/bin/sh\necho " + version + "\nexit 70\n" }

func wantCopy(t *testing.T, p placement, version string) {
	t.Helper()
	if err := p.run(); err != nil {
		t.Fatal(err)
	}
	got, _ := os.ReadFile(p.path())
	if _, sound := ReadStamp(p.ccpHome, p.goos); !sound || string(got) != script(version) {
		t.Fatalf("the copy is %q, and sound is %v; want version %s", got, sound, version)
	}
}

func TestOnlyADamagedCopyGivesWayToAnOlderRelease(t *testing.T) {
	dir := t.TempDir()
	older, newer := release(t, dir, "1.9.0"), release(t, dir, "1.10.0")
	wantCopy(t, older, "1.9.0")
	wantCopy(t, newer, "1.10.0")
	wantCopy(t, older, "1.10.0")

	// Nor does the copy, run by a timer, follow its source back.
	timer := newer
	timer.self = newer.path()
	if err := os.WriteFile(newer.self, []byte(script("1.2.0")), 0o700); err != nil {
		t.Fatal(err)
	}
	wantCopy(t, timer, "1.10.0")

	if err := os.Remove(newer.path()); err != nil {
		t.Fatal(err)
	}
	wantCopy(t, older, "1.9.0")
}

func TestTheCopyIsSoundAtEveryMomentOfAnUpgrade(t *testing.T) {
	dir := t.TempDir()
	wantCopy(t, release(t, dir, "1.0.0"), "1.0.0")
	for _, version := range []string{"1.0.1", "1.0.2", "1.0.3", "1.0.4"} {
		next := release(t, dir, version)
		var writers sync.WaitGroup
		var running atomic.Int32
		for range 4 {
			running.Add(1)
			writers.Go(func() {
				defer running.Add(-1)
				if err := next.run(); err != nil {
					t.Error(err)
				}
			})
		}
		sound := true
		for sound && running.Load() > 0 {
			_, sound = ReadStamp(dir, runtime.GOOS)
		}
		writers.Wait()
		if !sound {
			t.Fatalf("the copy looked damaged on the way to %s", version)
		}
		wantCopy(t, next, version)
	}
}
