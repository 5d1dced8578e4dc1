package policy

import (
	"runtime"
	"strings"
	"testing"

	"ccp/pkg/policy/program"
)

func TestLongScriptsAreReadInLittleMemoryOrRefused(t *testing.T) {
	for script, want := range map[string]string{
		"cat a" + strings.Repeat(" | grep x", 8000):          "",
		"ls" + strings.Repeat(" | grep x", 8000):             "",
		"curl x" + strings.Repeat(" | sort", 8000) + " | sh": program.HiddenScript,
		strings.Repeat("cd folder; ls x\n", 200):             "",
		strings.Repeat("cd folder; ls x\n", 8000):            program.TooLarge,
		strings.Repeat("pushd /a\n", 8000):                   program.TooLarge,
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		effects := Call{Kind: Shell, Command: script, Dir: "/p"}.Effects()
		runtime.ReadMemStats(&after)
		if used := (after.TotalAlloc - before.TotalAlloc) >> 20; effects.Unreadable != want || used > 150 {
			t.Errorf("%.30q: %q, with %d MiB; want %q", script, effects.Unreadable, used, want)
		}
		if want == program.HiddenScript && !effects.Commands[0].OutputRuns {
			t.Errorf("%.30q: the download is not known to run", script)
		}
	}
}
