package frost

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// largeHost returns a bundle of many skills, and what a host in good order sees of it.
func largeHost(t *testing.T) (*sample, Verified, Attestation) {
	s := newSample(t)
	m := s.manifest
	m.Artifacts = []Artifact{file("hooks/guard.sh", "#!/bin/sh\n")}
	for i := range 3000 {
		m.Artifacts = append(m.Artifacts, file(fmt.Sprintf("skills/s%d/SKILL.md", i), fmt.Sprint(i)))
	}
	must(t, m.Sign(s.signing))
	bundle, err := s.trust.VerifyManifest(m)
	must(t, err)
	a := Attestation{
		Authority: m.Authority, Time: sampleTime, Channel: "stable", BundleID: bundle.ID(),
		Places: []Place{PlaceBundle, "codex"},
	}
	for _, place := range a.Places {
		for _, f := range m.Artifacts {
			if place.Graded(f.Kind) {
				a.Observations = append(a.Observations, seen(place, f))
			}
		}
	}
	return s, bundle, a
}

func TestASummaryIsGradedLikeItsObservations(t *testing.T) {
	s, bundle, whole := largeHost(t)
	add := func(a *Attestation, n int, format string) {
		for i := range n {
			a.Observations = append(a.Observations, seen("codex", file(fmt.Sprintf(format, i), "other")))
		}
	}
	for name, c := range map[string]struct {
		change   func(*Attestation)
		findings int
	}{
		"unchanged":      {func(*Attestation) {}, 0},
		"no modes":       {func(a *Attestation) { a.NoModes, a.Observations[5].Mode = true, 0 }, 0},
		"litter":         {func(a *Attestation) { add(a, 9000, "skills/s1/.git/%d") }, 0},
		"content":        {func(a *Attestation) { a.Observations[4000].SHA256[0]++ }, 1},
		"mode":           {func(a *Attestation) { a.Observations[5].Mode = 0o600 }, 1},
		"link":           {func(a *Attestation) { a.Observations[5].Type = TypeLink }, 1},
		"seen twice":     {func(a *Attestation) { add(a, 1, "skills/s%d/SKILL.md") }, 1},
		"missing":        {func(a *Attestation) { a.Observations = a.Observations[2:] }, 2},
		"an empty agent": {func(a *Attestation) { a.Observations = a.Observations[:3001] }, MaxFindings + 1},
		"all changed": {func(a *Attestation) {
			for i := range a.Observations {
				a.Observations[i].Size++
			}
		}, MaxFindings + 2},
		"most missing": {func(a *Attestation) { a.Observations = a.Observations[:3002] }, MaxFindings + 1},
		"node_modules": {func(a *Attestation) { add(a, 20_000, "skills/s1/node_modules/%d") }, MaxFindings + 1},
	} {
		a := whole
		a.Observations = slices.Clone(a.Observations)
		c.change(&a)
		verdict, findings := Grade(bundle, &a)
		a.Summarize(bundle)
		must(t, a.Sign(s.host))
		data, err := Encode(&a)
		must(t, err)
		var sent Attestation
		must(t, Decode(data, &sent))
		_, err = sent.Verify(s.host.Public(), a.Authority)
		must(t, err)
		got, gotFindings := Grade(bundle, &sent)
		if got != verdict || !slices.Equal(gotFindings, findings) || len(findings) != c.findings ||
			len(data) > 256<<10 {
			t.Errorf("%s: %d bytes are %s with %d findings; listed, %s with %d; want %d", name, len(data), got,
				len(gotFindings), verdict, len(findings), c.findings)
		}
	}
}

func TestASummaryOfOtherFilesIsDrift(t *testing.T) {
	_, bundle, a := largeHost(t)
	a.Summarize(bundle)
	a.Summaries[1].SHA256[0]++
	_, findings := Grade(bundle, &a)
	if !slices.Equal(findings, []Finding{{Code: Modified, Path: ".", Place: "codex"}}) {
		t.Errorf("got %v", findings)
	}
}

func TestStrayFilesCannotCrowdOutAChangedOne(t *testing.T) {
	_, bundle, a := largeHost(t)
	a.Observations[len(a.Observations)-1].Size++
	for i := range 500 {
		a.Observations = append(a.Observations,
			Observation{Place: PlaceBundle, Path: fmt.Sprint(i, strings.Repeat("<", 4000))})
	}
	_, findings := Grade(bundle, &a)
	data, err := Encode(findings)
	must(t, err)
	detail := fmt.Sprint(502-len(findings), " more, not listed")
	want := Finding{Code: MoreFindings, Path: ".", Place: PlaceBundle, Detail: detail}
	if len(data) > 300<<10 || findings[0] != want || InReadingOrder(findings)[0].Code != Modified {
		t.Errorf("%d bytes, from %.80v to %.80v", len(data), findings[0], findings[len(findings)-1])
	}
}

func TestTheWorstDriftPassesAProxyAndIsCounted(t *testing.T) {
	s, bundle, a := largeHost(t)
	for i := range a.Observations[1:] {
		a.Observations[i+1].Size++
		a.Observations[i+1].Mode = 0o600
	}
	for i := range 2000 {
		path := fmt.Sprint(i, strings.Repeat("\x01", 100))
		a.Observations = append(a.Observations, Observation{Place: "codex", Path: path})
		a.Notes = append(a.Notes, Finding{Code: CodePrefixCCP + "a", Place: "codex", Path: path})
	}
	a.Summarize(bundle)
	must(t, a.Sign(s.host))
	data, err := Encode(&a)
	must(t, err)
	verdict, findings := Grade(bundle, &a)
	if n := CountFindings(findings); verdict != Drifted || n != 2*6000+2*2000 || len(data)+SentHistoryBytes > 1e6 {
		t.Errorf("%d bytes are %s with %d findings", len(data), verdict, n)
	}
}

func TestAHostWithoutItsManifestSummarizesToo(t *testing.T) {
	for change, want := range []Verdict{Compliant, Drifted} {
		_, bundle, a := largeHost(t)
		a.Observations[9].Size += int64(change)
		a.Summarize(Verified{})
		if got, _ := Grade(bundle, &a); got != want || len(a.Observations) > 0 {
			t.Errorf("%s with %d listed, want %s", got, len(a.Observations), want)
		}
	}
}

func TestListsAreBoundedByTheirBytes(t *testing.T) {
	history := func(path string) []Repair { return slices.Repeat([]Repair{{Path: path}}, MaxHistory) }
	must(t, (&Attestation{History: history(strings.Repeat("x", 300))}).CheckSize())
	escaped := strings.Repeat("\x01", 1000)
	for name, a := range map[string]Attestation{
		"history": {History: history(strings.Repeat("x", 400))},
		"notes":   {Notes: slices.Repeat([]Finding{{Path: escaped}}, MaxNotes)},
		"absent":  {Summaries: []Summary{{Absent: slices.Repeat([]string{escaped}, 1000)}}},
	} {
		if a.CheckSize() == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}
