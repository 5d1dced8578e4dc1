//go:build unix

// Bench times ccp beside the tools that do the same job, and prints a Markdown
// table.
//
//	go run ./bench [-runs N] [-wrong] [NAME...]
//
// A NAME selects the comparisons whose names start with it. Peers are looked
// for in the folders of CCP_TEST_TOOLS; bench/run installs them, sets that and
// cuts off the network. The exit code is 3 if a target is missed.
//
// To add a comparison, list it in [comparisons].
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"ccp/pkg/base/fault"
)

func comparisons() []comparison {
	return []comparison{
		install("codex-small", codex, smallCodexConfig, target{ratio: 10}),
		install("claude-small", claude, smallClaudeConfig, target{ratio: 10}),
		install("claude-20mb-projects", claude, manyProjects, target{ratio: 15, peakMB: 120}),
		install("claude-20mb-history", claude, longHistory, target{ratio: 15, peakMB: 120}),
		install("claude-20mb-small-objects", claude, smallObjects, target{ratio: 15, peakMB: 120}),
		install("claude-20mb-numbers", claude, manyNumbers, target{ratio: 15, peakMB: 120}),
		install("claude-20mb-top-keys", claude, manyTopKeys, target{ratio: 15, peakMB: 120}),
		install("codex-20mb-tables", codex, manyTables, target{ratio: 15}),
		install("codex-20mb-instructions", codex, longInstructions, target{ratio: 15}),
		install("codex-20mb-one-table", codex, oneTable, target{ratio: 15}),
		install("codex-20mb-one-array", codex, oneArray, target{ratio: 15}),
		install("codex-20mb-comments", codex, manyComments, target{ratio: 15}),
		smallTree.attest(target{ratio: 2.5}),
		largeTree.attest(target{ratio: 4}),
		smallTree.pull(target{ratio: 2}),
		largeTree.pull(target{ratio: 8}),
		againstReleased(target{ratio: 3}, "enroll", "--yes"),
		againstReleased(target{ratio: 2}, "sync"),
		againstReleased(target{ratio: 3}, "uninstall", "--purge"),
		hook("one-rule", oneRule, target{ratio: 2.5}),
		hook("sql", withSQL, target{ratio: 2}),
		hookWithBundle(largeTree, target{ratio: 0.91}),
		hookWithBaseline(target{ratio: 12}),
		doctor("2-servers", 0, target{ratio: 20}),
		doctor("20-servers", 18, target{ratio: 2}),
		gate("stdio", "stdio", 50, 500, target{added: 150 * time.Microsecond}),
		gate("http", "http", 50, 500, target{added: 150 * time.Microsecond}),
		gate("1mb-result", "stdio", 1<<20, 10, target{added: 25 * time.Millisecond}),
		attestRate(sqlite, target{rate: 0.25, peakMB: 200}),
		attestRate(postgres, target{}),
		fleetPage(sqlite, target{within: 200 * time.Millisecond}),
		fleetPage(postgres, target{}),
		decisions(sqlite, target{within: 200 * time.Millisecond}),
		decisions(postgres, target{within: 200 * time.Millisecond}),
		inviteList(target{rate: 0.5}),
	}
}

func main() {
	runs := flag.Int("runs", 9, "timed runs of each command")
	wrong := flag.Bool("wrong", false, "with verdicts, list the commands that ccp got wrong")
	launcher := flag.Bool("launch", false, "run the arguments as one command and print its cost (used by bench itself)")
	flag.Parse()

	var err error
	if *launcher {
		err = launch(flag.Args())
	} else {
		err = run(flag.Args(), *runs, *wrong)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(int(fault.CodeOf(err)))
	}
}

func run(names []string, runs int, listWrong bool) error {
	if runs < 1 {
		return fault.Usage.Errorf("-runs must be 1 or more")
	}
	all := append(comparisons(), comparison{name: verdictsName}, comparison{name: allCommandsName})
	for _, g := range growths() {
		all = append(all, comparison{name: "growth/" + g.name, growth: &g})
	}
	chosen, err := choose(all, names)
	if err != nil {
		return err
	}
	r, err := newRig()
	if err != nil {
		return err
	}
	defer r.close()

	printHeader(os.Stdout, runs)
	var missed []string
	var growing []*growth
	for _, c := range chosen {
		if c.growth != nil {
			growing = append(growing, c.growth)
			continue
		}
		if c.name == allCommandsName {
			if err := r.timeAllCommands(os.Stdout, runs); err != nil {
				return err
			}
			continue
		}
		if c.name == verdictsName {
			met, err := r.compareVerdicts(os.Stdout, listWrong)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			if !met {
				missed = append(missed, c.name)
			}
			continue
		}
		res, err := r.compare(c, runs)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		res.print(os.Stdout)
		if !res.met() {
			missed = append(missed, c.name)
		}
	}
	notLinear, err := r.printGrowth(os.Stdout, growing, runs)
	if err != nil {
		return err
	}
	missed = append(missed, notLinear...)
	if missed != nil {
		return fault.Drifted.Errorf("missed the target: %s", strings.Join(missed, ", "))
	}
	return nil
}

func choose(all []comparison, names []string) ([]comparison, error) {
	if len(names) == 0 {
		return all, nil
	}
	var known []string
	for _, c := range all {
		known = append(known, c.name)
	}
	for _, name := range names {
		if !slices.ContainsFunc(known, func(k string) bool { return strings.HasPrefix(k, name) }) {
			return nil, fault.Usage.Errorf("no benchmark starts with %q; there are %s", name, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(all, func(c comparison) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(c.name, name) })
	}), nil
}
