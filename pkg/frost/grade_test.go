package frost

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestGrade(t *testing.T) {
	s := newSample(t)
	doc, hook, policy, skill := s.manifest.Artifacts[0], s.manifest.Artifacts[1], s.manifest.Artifacts[2],
		s.manifest.Artifacts[3]
	type change = func(*Attestation)
	also := func(place Place, paths ...string) change {
		return func(a *Attestation) {
			for _, p := range paths {
				a.Observations = append(a.Observations, seen(place, file(p, "other")))
			}
		}
	}
	note := func(code Code) change {
		return func(a *Attestation) { a.Notes = []Finding{{Code: code, Place: "claude", Path: "settings.json"}} }
	}
	for name, c := range map[string]struct {
		change change
		want   string
	}{
		"all in order, doc absent": {func(*Attestation) {}, "compliant"},
		"root alone": {func(a *Attestation) {
			a.Places, a.Observations = a.Places[:1], a.Observations[:3]
		}, "compliant"},
		"changed and extra docs": {also(PlaceBundle, doc.Path, "docs/notes.md"), "compliant"},
		"litter": {also(PlaceBundle, ".DS_Store", "hooks/__pycache__/a.pyc", "skills/café/SKILL.md~"),
			"compliant"},
		"history":             {func(a *Attestation) { a.History = s.attestation.History }, "compliant"},
		"a tenant's note":     {note("x.acme.no_vpn"), "compliant"},
		"a look-alike tenant": {note("x.ccp-2.no_vpn"), "compliant"},
		"a reserved note":     {note("drifted"), "compliant"},
		"no modes":            {func(a *Attestation) { a.NoModes, a.Observations[0].Mode = true, 0 }, "compliant"},

		"content": {func(a *Attestation) {
			a.Observations[0].SHA256[0]++
		}, "drifted; modified bundle hooks/guard.sh"},
		"size": {func(a *Attestation) {
			a.Observations[1].Size++
		}, "drifted; modified bundle policies/base.toml"},
		"setuid": {func(a *Attestation) {
			a.Observations[0].Mode |= 0o4000
		}, "drifted; mode_mismatch bundle hooks/guard.sh"},
		"link": {func(a *Attestation) {
			a.Observations[0].Type, a.Observations[0].Mode = TypeLink, 0o777
		}, "drifted; modified bundle hooks/guard.sh"},
		"missing": {func(a *Attestation) {
			a.Observations = a.Observations[1:]
		}, "drifted; missing bundle hooks/guard.sh"},
		"missing copy": {func(a *Attestation) {
			a.Observations = a.Observations[:3]
		}, "drifted; missing codex skills/café/SKILL.md"},
		"extra": {also(PlaceBundle, "x", "hooks/a.pyc"),
			"drifted; unexpected bundle hooks/a.pyc; unexpected bundle x"},
		"extra in skill": {also("codex", "skills/café/run.sh"), "drifted; unexpected codex skills/café/run.sh"},
		"seen two ways":  {also(PlaceBundle, hook.Path, hook.Path), "drifted; modified bundle hooks/guard.sh"},
		"ccp's note":     {note("x.ccp.hook_off"), "drifted; x.ccp.hook_off claude settings.json"},
		"no root": {func(a *Attestation) {
			a.Places, a.Observations = a.Places[1:], a.Observations[3:]
		}, "drifted; missing bundle ."},
		"nothing": {func(a *Attestation) { a.Places, a.Observations = nil, nil }, "drifted; missing bundle ."},

		"another bundle": {func(a *Attestation) { a.BundleID[0]++ }, "unknown"},
		"no bundle": {func(a *Attestation) {
			a.BundleID = Digest{}
			note("x.ccp.why")(a)
		}, "unknown; x.ccp.why claude settings.json"},
	} {
		a := Attestation{
			Authority: s.trust.Authority(), Time: sampleTime, Channel: "stable", BundleID: s.bundle.ID(),
			Places: []Place{PlaceBundle, "codex"},
			Observations: []Observation{
				seen(PlaceBundle, hook), seen(PlaceBundle, policy), seen(PlaceBundle, skill), seen("codex", skill),
			},
		}
		c.change(&a)
		must(t, a.Sign(s.host))
		verdict, findings := Grade(s.bundle, &a)
		got := string(verdict)
		for _, f := range findings {
			got += fmt.Sprintf("; %s %s %s", f.Code, f.Place, f.Path)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	if verdict, _ := Grade(Verified{}, &Attestation{Places: []Place{PlaceBundle}}); verdict != Unknown {
		t.Errorf("no bundle on either side is %s", verdict)
	}
}

func TestVocabulary(t *testing.T) {
	good := []string{"x.a.b", "x.acme-2.disk_full", "x." + strings.Repeat("a", 32) + "." + strings.Repeat("b", 48)}
	for _, code := range slices.Concat(good, []string{
		"", "ok", "x.a", "x..b", "x.a.", "x.a.b.c", "x.A.b", "x.a_b.c", "x.a.b-c", "y.a.b", "x.a.b\n",
		"x." + strings.Repeat("a", 33) + ".b", "x.a." + strings.Repeat("b", 49),
	}) {
		if got := Code(code).IsExtension(); got != slices.Contains(good, code) {
			t.Errorf("%q: got %t", code, got)
		}
	}
	must(t, CheckName("Alice.Smith+ci@example.com"))
	for _, bad := range []string{"", "-a", "=1+1", "a b", "a/b", "\u212aim", "a\n", strings.Repeat("a", 129)} {
		wantError(t, bad, CheckName(bad), ErrInvalid)
	}
	for _, bad := range []string{"", "id", "nul", "Stable", "..", "a/b", "-a"} {
		wantError(t, bad, CheckChannel(bad), ErrInvalid)
	}
}
