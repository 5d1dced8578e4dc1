//go:build unix

package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"
)

// A cost is what a command used, with the children that it waited for.
type cost struct {
	CPU, Wall time.Duration // CPU is user plus system time
	PeakMB    float64
}

// A target is what ccp must achieve.
type target struct {
	ratio  float64       // the peer's CPU time over ccp's, at least
	peakMB float64       // ccp stays under this; 0 for no limit
	added  time.Duration // in place of those: ccp adds less than this to the peer's latency
	rate   float64       // for a server: its requests a second over the peer's, at least
	within time.Duration // for a server: it answers in less than this
}

type result struct {
	comparison comparison
	ours, peer cost
}

// summarize takes the median of the times and the worst of the memory.
func summarize(costs []cost) cost {
	var cpu, wall []time.Duration
	var peak float64
	for _, c := range costs {
		cpu, wall, peak = append(cpu, c.CPU), append(wall, c.Wall), max(peak, c.PeakMB)
	}
	return cost{median(cpu), median(wall), peak}
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return (times[(len(times)-1)/2] + times[len(times)/2]) / 2
}

func (r result) ratio() float64 { return float64(r.peer.CPU) / float64(r.ours.CPU) }

func (r result) rate() float64 { return float64(r.peer.Wall) / float64(r.ours.Wall) }

func (r result) met() bool {
	t := r.comparison.target
	smallEnough := t.peakMB == 0 || r.ours.PeakMB < t.peakMB
	if r.comparison.server != nil {
		return r.rate() >= t.rate && (t.within == 0 || r.ours.Wall < t.within) && smallEnough
	}
	if t.added > 0 {
		return r.ours.Wall-r.peer.Wall < t.added
	}
	return r.ratio() >= t.ratio && smallEnough
}

func printHeader(w io.Writer, runs int) {
	fmt.Fprintf(w, "%s/%s, %d cores, %s. Median times and highest memory of %d alternating runs, as ccp / peer.\n\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), runs)
	fmt.Fprintln(w, "| Benchmark | Peer | CPU ms | Wall ms | Peak MB | CPU ratio | Target | Result |")
	fmt.Fprintln(w, "|---|---|--:|--:|--:|--:|---|---|")
}

func (r result) print(w io.Writer) {
	c := r.comparison
	var memory string
	if c.target.peakMB > 0 {
		memory = fmt.Sprintf(", under %g MB", c.target.peakMB)
	}
	goal, outcome := fmt.Sprintf("%gx%s", c.target.ratio, memory), "**missed**"
	if r.met() {
		outcome = "met"
	}
	ms := func(d time.Duration) float64 { return d.Seconds() * 1000 }
	if c.server != nil {
		switch {
		case c.target.rate > 0:
			goal = fmt.Sprintf("%g of the rate%s", c.target.rate, memory)
		case c.target.within > 0:
			goal = fmt.Sprintf("under %g ms", ms(c.target.within))
		default:
			goal, outcome = "none", "reported"
		}
		times := fmt.Sprintf("| %.0f", ms(r.ours.Wall))
		if r.ours.CPU > 0 {
			times = fmt.Sprintf("%.0f %s", ms(r.ours.CPU), times)
		}
		if r.peer.Wall > 0 {
			times = fmt.Sprintf("%.3f / %.3f | %.3f / %.3f",
				ms(r.ours.CPU), ms(r.peer.CPU), ms(r.ours.Wall), ms(r.peer.Wall))
			outcome += fmt.Sprintf(": %.0f / %.0f a second, %.2f",
				1/r.ours.Wall.Seconds(), 1/r.peer.Wall.Seconds(), r.rate())
		}
		var peak string
		if r.ours.PeakMB > 0 { // It is measured only of a server that keeps running.
			peak = fmt.Sprintf("%.0f", r.ours.PeakMB)
		}
		fmt.Fprintf(w, "| %s | %s | %s | %s | | %s | %s |\n", c.name, c.peerName, times, peak, goal, outcome)
		return
	}
	if c.target.added > 0 {
		fmt.Fprintf(w, "| %s | %s | | %.3f / %.3f | | | adds under %g ms | %s |\n",
			c.name, c.peerName, ms(r.ours.Wall), ms(r.peer.Wall), ms(c.target.added), outcome)
		return
	}
	fmt.Fprintf(w, "| %s | %s | %.1f / %.1f | %.1f / %.1f | %.0f / %.0f | %.1fx | %s | %s |\n",
		c.name, c.peerName, ms(r.ours.CPU), ms(r.peer.CPU), ms(r.ours.Wall), ms(r.peer.Wall),
		r.ours.PeakMB, r.peer.PeakMB, r.ratio(), goal, outcome)
}
