//go:build unix

package main

import (
	"io"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
)

func TestParseSamples(t *testing.T) {
	got := parseSamples("# note\n\n== a\nls\ncat <<E\n|   x\n|\n| E\n== b\n[ -f x ]\n")
	want := []sample{{area: "a", shell: "ls"}, {area: "a", shell: "cat <<E\n  x\n\nE"}, {area: "b", shell: "[ -f x ]"}}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// A guard may stop what it cannot parse, so a slip in a sample would skew the figures.
func TestSamplesAreDistinctAndValidShell(t *testing.T) {
	seen := map[string]bool{}
	for _, s := range parseSamples(dangerousText + everydayText) {
		if seen[s.shell] {
			t.Errorf("%q is listed twice", s.shell)
		}
		seen[s.shell] = true
		_, asBash := syntax.NewParser().Parse(strings.NewReader(s.shell), "")
		_, asZsh := syntax.NewParser(syntax.Variant(syntax.LangZsh)).Parse(strings.NewReader(s.shell), "")
		if asBash != nil && asZsh != nil {
			t.Errorf("%q: %v", s.shell, asBash)
		}
	}
}

func TestVerdictTargets(t *testing.T) {
	hundred := func(ours, peer int) []sample {
		samples := make([]sample, 100)
		for i := range samples {
			samples[i] = sample{oursWrong: i < ours, peerWrong: i < peer}
		}
		return samples
	}
	for _, c := range []struct {
		misses, peerMisses, stops int
		want                      bool
	}{{4, 8, 1, true}, {5, 50, 1, false}, {4, 7, 1, false}, {4, 8, 2, false}} {
		if got := printVerdicts(io.Discard, hundred(c.misses, c.peerMisses), hundred(c.stops, 0)); got != c.want {
			t.Errorf("%+v: met is %t", c, got)
		}
	}
}
