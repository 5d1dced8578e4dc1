package frost

import (
	"crypto/sha256"
	"slices"
	"strings"
)

// With these limits and those of findings, a whole attestation passes a proxy's limit of 1 MB.
const (
	summarizeAbove = 128 << 10 // bytes of the observations' JSON
	sentNoteBytes  = 128 << 10
	// SentHistoryBytes is how much history a host sends at once, by [Repair.Size].
	SentHistoryBytes = 256 << 10
)

// A Summary stands for observations at one place that an attestation does not list.
// The server compares it with the bundle, as it would the observations.
type Summary struct {
	Place Place `json:"place"`
	// SHA256 is the digest of the observations at every graded path of the bundle
	// that is neither listed at this place nor in Absent. Files is their number.
	// It is zero if some of those differ too, and are counted in Others.
	SHA256 Digest   `json:"sha256,omitzero"`
	Files  int64    `json:"files"`
	Absent []string `json:"absent,omitempty"`
	// Others counts the findings that the listed observations and Absent do not show.
	Others int64 `json:"others,omitempty"`
}

// Summarize keeps an attestation small, whatever the size of its bundle and of the drift. It goes on
// listing as many differences from the bundle as a receipt does, and counts the rest.
func (a *Attestation) Summarize(bundle Verified) {
	a.limitNotes()
	size := 0
	for i := range a.Observations {
		size += 160 + textSize(a.Observations[i].Path)
	}
	if size <= summarizeAbove {
		return
	}
	byPlace := a.byPlace()
	a.Observations = nil
	if bundle.IsZero() || bundle.ID() != a.BundleID {
		for _, place := range a.Places {
			a.Summaries = append(a.Summaries, a.summarizeAll(place, byPlace[place]))
		}
		return
	}
	room := listLimit{MaxFindings, maxFindingBytes}
	a.Summaries = make([]Summary, len(a.Places))
	unexpected := make([][]*Observation, len(a.Places))
	for i, place := range a.Places {
		a.Summaries[i], unexpected[i] = a.summarizeGraded(bundle, place, byPlace[place], &room)
	}
	// Unexpected files get the room that is left.
	for i := range a.Places {
		for _, o := range unexpected[i] {
			if room.take(textSize(o.Path)) {
				a.Observations = append(a.Observations, *o)
			} else {
				a.Summaries[i].Others++
			}
		}
	}
}

// summarizeGraded sums up the bundle's paths at a place, and lists those that differ while there is room.
func (a *Attestation) summarizeGraded(
	bundle Verified, place Place, found []*Observation, room *listLimit,
) (s Summary, unexpected []*Observation) {
	s.Place = place
	artifacts := bundle.Artifacts()
	same, seen := make([]bool, len(artifacts)), make([]bool, len(artifacts))
	at, graded := -1, false
	for _, o := range found {
		if at++; at < len(artifacts) && artifacts[at].Path == o.Path { // Most follow the manifest's order.
			graded = place.Graded(artifacts[at].Kind)
		} else {
			at, graded = bundle.gradedAt(place, o.Path)
		}
		if !graded {
			if !isIgnored(o.Path) {
				unexpected = append(unexpected, o)
			}
			continue
		}
		differences := len(o.differences(&artifacts[at], a.NoModes))
		same[at], seen[at] = differences == 0 && !seen[at], true
		switch {
		case same[at]:
		case room.take(textSize(o.Path)):
			a.Observations = append(a.Observations, *o)
		default:
			s.Others += int64(max(differences, 1))
		}
	}
	s.SHA256, s.Files = digestFiles(a.NoModes, func(add func(Artifact)) {
		for at := range artifacts {
			if same[at] {
				add(artifacts[at])
			}
		}
	})
	if s.Files == 0 && s.Others == 0 {
		return s, unexpected // all that is not listed is absent
	}
	for at, f := range artifacts {
		switch {
		case seen[at] || !place.Graded(f.Kind):
		case room.take(textSize(f.Path)):
			s.Absent = append(s.Absent, f.Path)
		default:
			s.Others++
		}
	}
	if s.Others > 0 {
		s.SHA256 = Digest{}
	}
	return s, unexpected
}

// summarizeAll is for a host that cannot read its manifest. The server can still tell whether the files are right.
func (a *Attestation) summarizeAll(place Place, found []*Observation) Summary {
	s := Summary{Place: place}
	slices.SortFunc(found, func(x, y *Observation) int { return strings.Compare(x.Path, y.Path) })
	s.SHA256, s.Files = digestFiles(a.NoModes, func(add func(Artifact)) {
		for _, o := range found {
			if !isIgnored(o.Path) {
				add(Artifact{Path: o.Path, Mode: o.Mode, Size: o.Size, SHA256: o.SHA256})
			}
		}
	})
	return s
}

// limitNotes counts the findings among the notes for which there is no room.
func (a *Attestation) limitNotes() {
	room := listLimit{MaxNotes - MaxPlaces, sentNoteBytes}
	unlisted := map[Place]int64{}
	var listed []Finding
	for _, n := range a.Notes {
		if room.take(n.size()) {
			listed = append(listed, n)
		} else if strings.HasPrefix(string(n.Code), CodePrefixCCP) {
			unlisted[n.Place]++
		}
	}
	a.Notes = slices.Concat(moreFindings(unlisted), listed)
}

// digestFiles returns the digest and the number of the files that each adds.
func digestFiles(noModes bool, each func(add func(Artifact))) (digest Digest, files int64) {
	sum := sha256.New()
	var c canon
	each(func(f Artifact) {
		if noModes {
			f.Mode = 0
		}
		c = c[:0].str(f.Path).int(int64(f.Mode)).int(f.Size).bytes(f.SHA256[:])
		sum.Write(c)
		files++
	})
	return Digest(sum.Sum(nil)), files
}

func (a *Attestation) byPlace() map[Place][]*Observation {
	places := make(map[Place][]*Observation, len(a.Places))
	for i := range a.Observations {
		o := &a.Observations[i]
		places[o.Place] = append(places[o.Place], o)
	}
	return places
}

// differences returns the findings of an observation at the path of an artifact.
func (o *Observation) differences(want *Artifact, noModes bool) (codes []Code) {
	if o.Type != TypeRegular || o.Size != want.Size || o.SHA256 != want.SHA256 {
		codes = append(codes, Modified)
	}
	if o.Type == TypeRegular && !noModes && o.Mode != want.Mode {
		codes = append(codes, ModeMismatch)
	}
	return codes
}

// gradedAt finds the artifact at a path, if it counts at the place.
func (v Verified) gradedAt(place Place, path string) (int, bool) {
	at, ok := v.index(path)
	return at, ok && place.Graded(v.Artifacts()[at].Kind)
}

func isIgnored(path string) bool {
	return path == "docs" || strings.HasPrefix(path, "docs/") || IsLitter(path)
}

// Summarized returns how many observations the summaries stand for.
func (a Attestation) Summarized() (n int) {
	for _, s := range a.Summaries {
		n += int(s.Files + s.Others)
	}
	return n
}

func (a *Attestation) checkSummaries() error {
	if len(a.Summaries) > 0 && a.Format < CoverageFormat {
		return invalid("attestation", "format %d has no summaries", a.Format)
	}
	for i, s := range a.Summaries {
		twice := slices.ContainsFunc(a.Summaries[:i], func(o Summary) bool { return o.Place == s.Place })
		badPath := slices.ContainsFunc(s.Absent, func(path string) bool { return !fits(path, maxReportedPathBytes) })
		badCount := min(s.Files, s.Others) < 0 || max(s.Files, s.Others) > maxCount
		if twice || badPath || badCount || !slices.Contains(a.Places, s.Place) {
			return invalid("attestation", "the summary of place %.40q is malformed or listed twice", s.Place)
		}
	}
	return nil
}

// summaries adds the named field, which follows the coverage's.
func (c canon) summaries(list []Summary) canon {
	if len(list) == 0 {
		return c
	}
	value := canon{}.count(len(list))
	for _, s := range list {
		value = value.str(string(s.Place)).bytes(s.SHA256[:]).int(s.Files).count(len(s.Absent))
		for _, path := range s.Absent {
			value = value.str(path)
		}
		value = value.int(s.Others)
	}
	return c.field("summaries", value)
}
