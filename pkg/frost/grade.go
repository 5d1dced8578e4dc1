package frost

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Graded reports whether an artifact of this kind counts at place p: hooks,
// policies and skills at the bundle root, skills alone at an agent.
func (p Place) Graded(kind Kind) bool {
	return kind == KindSkill || p == PlaceBundle && (kind == KindHook || kind == KindPolicy)
}

// A list of findings ends at either limit.
const (
	MaxFindings     = 1000
	maxFindingBytes = 256 << 10
)

// MoreFindings stands for the findings at a place that are not listed. Its detail starts with their number.
const MoreFindings Code = CodePrefixCCP + "more_findings"

func moreFindings(unlisted map[Place]int64) (list []Finding) {
	for _, place := range slices.Sorted(maps.Keys(unlisted)) {
		detail := fmt.Sprintf("%d more, not listed", unlisted[place])
		list = append(list, Finding{Code: MoreFindings, Path: ".", Place: place, Detail: detail})
	}
	return list
}

// count returns how many findings f stands for.
func (f Finding) count() int64 {
	if f.Code != MoreFindings {
		return 1
	}
	number, _, _ := strings.Cut(f.Detail, " ")
	n, _ := strconv.ParseInt(number, 10, 64) // what is no number counts as one
	return min(max(n, 1), maxCount)
}

// CountFindings returns how many findings a list stands for, with those that it only counts.
func CountFindings(list []Finding) int {
	var n int64
	for _, f := range list {
		n += f.count()
	}
	return int(min(n, math.MaxInt32))
}

// InReadingOrder returns the findings with the unexpected files, of which there may be many, after the rest.
func InReadingOrder(list []Finding) []Finding {
	rank := map[Code]int{Unexpected: 1, MoreFindings: 2}
	return slices.SortedStableFunc(slices.Values(list), func(x, y Finding) int { return rank[x.Code] - rank[y.Code] })
}

// A listLimit is the room that is left in a list.
type listLimit struct{ items, bytes int }

func (l *listLimit) take(bytes int) bool {
	if l.items == 0 || bytes > l.bytes {
		return false
	}
	l.items, l.bytes = l.items-1, l.bytes-bytes
	return true
}

// Grade compares what a host saw with the bundle that it names, and returns
// the findings sorted by place, path and code. It reads only a's BundleID,
// NoModes, Places, Observations, Summaries and Notes, so a host can grade an
// unsigned attestation. Past [MaxFindings], it counts them in [MoreFindings].
//
// When bundle is the zero value or has another id, the verdict is [Unknown]
// and only x.ccp notes are findings. An attestation that omits the bundle root
// has the finding [Missing] at path ".".
func Grade(bundle Verified, a *Attestation) (Verdict, []Finding) {
	g := grader{
		bundle: bundle, noModes: a.NoModes, room: listLimit{MaxFindings, maxFindingBytes},
		findings: []Finding{}, unlisted: map[Place]int64{},
	}
	for _, n := range a.Notes {
		if strings.HasPrefix(string(n.Code), CodePrefixCCP) {
			g.add(n)
		}
	}
	known := !bundle.IsZero() && bundle.ID() == a.BundleID
	if known {
		g.gradePlaces(a)
	}
	g.findings = append(g.findings, moreFindings(g.unlisted)...)
	slices.SortFunc(g.findings, func(x, y Finding) int {
		return cmp.Or(cmp.Compare(x.Place, y.Place), cmp.Compare(x.Path, y.Path), cmp.Compare(x.Code, y.Code),
			cmp.Compare(x.Detail, y.Detail))
	})
	findings := slices.Compact(g.findings)
	switch {
	case !known:
		return Unknown, findings
	case len(findings) > 0:
		return Drifted, findings
	}
	return Compliant, findings
}

type grader struct {
	bundle   Verified
	noModes  bool
	room     listLimit
	findings []Finding
	unlisted map[Place]int64
}

func (g *grader) add(f Finding) {
	switch {
	case f.Code == MoreFindings:
		g.unlisted[f.Place] += f.count()
	case g.room.take(f.size()):
		g.findings = append(g.findings, f)
	default:
		g.unlisted[f.Place]++
	}
}

func (g *grader) gradePlaces(a *Attestation) {
	if !slices.Contains(a.Places, PlaceBundle) {
		g.add(Finding{Code: Missing, Path: ".", Place: PlaceBundle})
	}
	var strays []*Observation
	byPlace := a.byPlace()
	for _, place := range a.Places {
		var summary Summary
		if i := slices.IndexFunc(a.Summaries, func(s Summary) bool { return s.Place == place }); i >= 0 {
			summary = a.Summaries[i]
		}
		strays = append(strays, g.gradePlace(place, byPlace[place], summary)...)
	}
	// These come last, so that a folder of them cannot crowd out a changed hook.
	for _, o := range strays {
		g.add(Finding{Code: Unexpected, Path: o.Path, Place: o.Place})
	}
}

// gradePlace returns the observations that are of no graded artifact.
func (g *grader) gradePlace(place Place, observations []*Observation, summary Summary) (strays []*Observation) {
	found := func(code Code, path string) { g.add(Finding{Code: code, Path: path, Place: place}) }
	artifacts := g.bundle.Artifacts()
	seen := make([]bool, len(artifacts))
	// Each observation is judged alone, so a second one cannot hide the first.
	for _, o := range observations {
		at, graded := g.bundle.gradedAt(place, o.Path)
		if !graded {
			if !isIgnored(o.Path) {
				strays = append(strays, o)
			}
			continue
		}
		seen[at] = true
		for _, code := range o.differences(&artifacts[at], g.noModes) {
			found(code, o.Path)
		}
	}
	for _, path := range summary.Absent {
		if at, graded := g.bundle.gradedAt(place, path); graded && !seen[at] {
			seen[at] = true
			found(Missing, path)
		}
	}
	if summary.Others > 0 {
		g.unlisted[place] += summary.Others
		if summary.SHA256.IsZero() {
			return strays // it is drifted, and the host has counted the rest
		}
	}
	eachUnseen := func(do func(Artifact)) {
		for at := range artifacts {
			if !seen[at] && place.Graded(artifacts[at].Kind) {
				do(artifacts[at])
			}
		}
	}
	if summary.Files == 0 {
		eachUnseen(func(f Artifact) { found(Missing, f.Path) })
	} else if digest, files := digestFiles(g.noModes, eachUnseen); digest != summary.SHA256 || files != summary.Files {
		found(Modified, ".")
	}
	return strays
}
