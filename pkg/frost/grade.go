package frost

import (
	"cmp"
	"slices"
	"strings"
)

// Graded reports whether an artifact of this kind counts at place p: hooks,
// policies and skills at the bundle root, skills alone at an agent.
func (p Place) Graded(kind Kind) bool {
	return kind == KindSkill || p == PlaceBundle && (kind == KindHook || kind == KindPolicy)
}

// Grade compares what a host saw with the bundle that it names, and returns
// the findings sorted by place, path and code. It reads only a's BundleID,
// NoModes, Places, Observations and Notes, so a host can plan repairs from an
// unsigned attestation.
//
// When bundle is the zero value or has another id, the verdict is [Unknown]
// and only x.ccp notes are findings. An attestation that omits the bundle root
// has the finding [Missing] at path ".".
func Grade(bundle Verified, a *Attestation) (Verdict, []Finding) {
	findings := []Finding{}
	for _, n := range a.Notes {
		if strings.HasPrefix(string(n.Code), CodePrefixCCP) {
			findings = append(findings, n)
		}
	}
	known := !bundle.IsZero() && bundle.ID() == a.BundleID
	if known {
		if !slices.Contains(a.Places, PlaceBundle) {
			findings = append(findings, Finding{Code: Missing, Path: ".", Place: PlaceBundle})
		}
		for _, place := range a.Places {
			findings = gradePlace(findings, bundle, a, place)
		}
	}
	slices.SortFunc(findings, func(x, y Finding) int {
		return cmp.Or(cmp.Compare(x.Place, y.Place), cmp.Compare(x.Path, y.Path), cmp.Compare(x.Code, y.Code),
			cmp.Compare(x.Detail, y.Detail))
	})
	findings = slices.Compact(findings)
	switch {
	case !known:
		return Unknown, findings
	case len(findings) > 0:
		return Drifted, findings
	}
	return Compliant, findings
}

func gradePlace(findings []Finding, bundle Verified, a *Attestation, place Place) []Finding {
	found := func(code Code, path string) {
		findings = append(findings, Finding{Code: code, Path: path, Place: place})
	}
	artifacts := bundle.Artifacts()
	seen := make([]bool, len(artifacts))
	// Each observation is judged alone, so a second one cannot hide the first.
	for i := range a.Observations {
		o := &a.Observations[i]
		if o.Place != place || o.Path == "docs" || strings.HasPrefix(o.Path, "docs/") {
			continue
		}
		at, ok := bundle.index(o.Path)
		if !ok || !place.Graded(artifacts[at].Kind) {
			if !IsLitter(o.Path) {
				found(Unexpected, o.Path)
			}
			continue
		}
		seen[at] = true
		want := &artifacts[at]
		if o.Type != TypeRegular || o.Size != want.Size || o.SHA256 != want.SHA256 {
			found(Modified, o.Path)
		}
		if o.Type == TypeRegular && !a.NoModes && o.Mode != want.Mode {
			found(ModeMismatch, o.Path)
		}
	}
	for at := range artifacts {
		if !seen[at] && place.Graded(artifacts[at].Kind) {
			found(Missing, artifacts[at].Path)
		}
	}
	return findings
}
