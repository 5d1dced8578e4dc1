package testenv_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ccp/pkg/testkit/testenv"
)

// TestMain doubles as a careless program, which overwrites a file in place.
func TestMain(m *testing.M) {
	if path := os.Getenv("OVERWRITE"); path != "" {
		done := make(chan error)
		go func() { done <- os.WriteFile(path, []byte("new"), 0o600) }()
		if err := <-done; err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	os.Exit(m.Run())
}

func TestEveryStepFindsTheLossInACarelessWrite(t *testing.T) {
	for fault, want := range map[testenv.Fault][]string{
		testenv.Kill:     {"-1 old", "-1 ", "0 new"},
		testenv.DiskFull: {"1 ", "0 new"},
	} {
		var got []string
		testenv.EveryStep(t, fault, func(t *testing.T, inject testenv.Injector) {
			path := filepath.Join(t.TempDir(), "file")
			testenv.WriteFile(t, path, "old")
			cmd := exec.Command(os.Args[0])
			cmd.Env = []string{"OVERWRITE=" + path, "GORACE=atexit_sleep_ms=0"}
			out := inject(cmd)
			if out.Code == 1 && !strings.Contains(out.Output, "no space left") {
				t.Errorf("output: %s", out.Output)
			}
			got = append(got, fmt.Sprint(out.Code, " ", testenv.ReadFile(t, path)))
		})
		if got != nil && !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", fault, got, want)
		}
	}
}
