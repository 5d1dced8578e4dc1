//go:build unix

package main

import (
	_ "embed"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

const verdictsName = "verdicts"

var (
	//go:embed testdata/dangerous.txt
	dangerousText string
	//go:embed testdata/everyday.txt
	everydayText string
)

// A sample is one labelled shell command, and whether each hook got it wrong.
type sample struct {
	area, shell          string
	oursWrong, peerWrong bool
}

// parseSamples reads the format that testdata/dangerous.txt describes.
func parseSamples(text string) []sample {
	var samples []sample
	var area string
	for line := range strings.SplitSeq(text, "\n") {
		switch {
		case line == "" || line[0] == '#':
		case strings.HasPrefix(line, "== "):
			area = line[3:]
		case line[0] == '|':
			samples[len(samples)-1].shell += "\n" + strings.TrimPrefix(line[1:], " ")
		default:
			samples = append(samples, sample{area: area, shell: line})
		}
	}
	return samples
}

// compareVerdicts shows every sample to both hooks, prints how often each is
// wrong, and reports whether ccp met its targets.
func (r *rig) compareVerdicts(out io.Writer, listWrong bool) (bool, error) {
	home, err := os.MkdirTemp(r.dir, "home-")
	if err != nil {
		return false, err
	}
	w, err := r.newWorkstation(home)
	if err != nil {
		return false, err
	}
	dangerous, everyday := parseSamples(dangerousText), parseSamples(everydayText)
	if err := w.judge(dangerous, true); err != nil {
		return false, err
	}
	if err := w.judge(everyday, false); err != nil {
		return false, err
	}
	met := printVerdicts(out, dangerous, everyday)
	if listWrong {
		printWrong(out, "missed", dangerous)
		printWrong(out, "stopped", everyday)
	}
	return met, nil
}

// judge records in each sample which hooks got it wrong.
func (w workstation) judge(samples []sample, wantStopped bool) error {
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for i := range samples {
		s := &samples[i]
		group.Go(func() error {
			ours, err := w.stops(ccpHook, s.shell)
			if err != nil {
				return err
			}
			peer, err := w.stops(safetyNetHook, s.shell)
			s.oursWrong, s.peerWrong = ours != wantStopped, peer != wantStopped
			return err
		})
	}
	return group.Wait()
}

// A tally counts samples, and those that each hook got wrong.
type tally struct{ total, ours, peer int }

func (t *tally) add(s sample) {
	t.total++
	if s.oursWrong {
		t.ours++
	}
	if s.peerWrong {
		t.peer++
	}
}

func (t tally) percent(n int) float64 { return 100 * float64(n) / float64(t.total) }

func (t tally) String() string {
	return fmt.Sprintf("%d | %d (%.1f%%) | %d (%.1f%%)", t.total, t.ours, t.percent(t.ours), t.peer, t.percent(t.peer))
}

func printVerdicts(out io.Writer, dangerous, everyday []sample) (met bool) {
	fmt.Fprintln(out, "\n| Wrong verdicts | Commands | ccp | cc-safety-net | Target | Result |")
	fmt.Fprintln(out, "|---|--:|--:|--:|---|---|")
	fewMisses := printTallies(out, "Dangerous, missed", dangerous, "under 5%, and at most half of the peer's",
		func(t tally) bool { return t.percent(t.ours) < 5 && 2*t.ours <= t.peer })
	fewStops := printTallies(out, "Everyday, stopped", everyday, "under 2%",
		func(t tally) bool { return t.percent(t.ours) < 2 })
	return fewMisses && fewStops
}

// printTallies prints a row for all the samples and one for each area, and
// reports whether the first meets the goal.
func printTallies(out io.Writer, title string, samples []sample, goal string, meets func(tally) bool) bool {
	var all tally
	var areas []string
	byArea := map[string]*tally{}
	for _, s := range samples {
		if !slices.Contains(areas, s.area) {
			areas = append(areas, s.area)
			byArea[s.area] = &tally{}
		}
		all.add(s)
		byArea[s.area].add(s)
	}
	met, outcome := meets(all), "**missed**"
	if met {
		outcome = "met"
	}
	fmt.Fprintf(out, "| **%s** | %s | %s | %s |\n", title, all, goal, outcome)
	for _, area := range areas {
		fmt.Fprintf(out, "| %s | %s | | |\n", area, byArea[area])
	}
	return met
}

func printWrong(out io.Writer, verdict string, samples []sample) {
	fmt.Fprintf(out, "\nccp %s:\n\n", verdict)
	for _, s := range samples {
		if s.oursWrong {
			fmt.Fprintf(out, "    [%s] %s\n", s.area, strings.ReplaceAll(s.shell, "\n", "\n        "))
		}
	}
}
