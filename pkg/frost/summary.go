package frost

import (
	"crypto/sha256"
	"slices"
	"strings"
)

// summarizeAbove is the size of the observations' JSON past which a host sums them up.
const summarizeAbove = 128 << 10

// A Summary stands for observations at one place that an attestation does not list.
// The server compares it with the bundle, as it would the observations.
type Summary struct {
	Place Place `json:"place"`
	// SHA256 is the digest of the observations at every graded path of the bundle
	// that is neither listed at this place nor in Absent. Files is their number.
	SHA256 Digest   `json:"sha256"`
	Files  int64    `json:"files"`
	Absent []string `json:"absent,omitempty"`
	// Others counts the unlisted observations at paths that the bundle does not have.
	Others int64 `json:"others,omitempty"`
}

// Summarize keeps a large attestation small, whatever the size of its bundle. It goes on listing each
// observation that differs from the bundle's file, and a sample of those that the bundle lacks.
func (a *Attestation) Summarize(bundle Verified) {
	size := 0
	for i := range a.Observations {
		size += 160 + len(a.Observations[i].Path)
	}
	if size <= summarizeAbove || bundle.IsZero() || bundle.ID() != a.BundleID {
		return
	}
	var listed []Observation
	sample := listLimit{MaxFindings, maxFindingBytes}
	artifacts, byPlace := bundle.Artifacts(), a.byPlace()
	for _, place := range a.Places {
		s := Summary{Place: place}
		same, seen := make([]*Observation, len(artifacts)), make([]bool, len(artifacts))
		for _, o := range byPlace[place] {
			at, graded := bundle.gradedAt(place, o.Path)
			switch {
			case graded && !seen[at] && o.sameContent(&artifacts[at]) && (a.NoModes || o.Mode == artifacts[at].Mode):
				same[at], seen[at] = o, true
			case graded:
				same[at], seen[at], listed = nil, true, append(listed, *o)
			case isIgnored(o.Path):
			case sample.take(len(o.Path)):
				listed = append(listed, *o)
			default:
				s.Others++
			}
		}
		s.SHA256, s.Files = digestFiles(a.NoModes, func(add func(Artifact)) {
			for at, o := range same {
				if o != nil {
					add(Artifact{Path: o.Path, Mode: o.Mode, Size: o.Size, SHA256: o.SHA256})
				} else if !seen[at] && place.Graded(artifacts[at].Kind) {
					s.Absent = append(s.Absent, artifacts[at].Path)
				}
			}
		})
		if s.Files == 0 {
			s.Absent = nil // all that is not listed is absent
		}
		a.Summaries = append(a.Summaries, s)
	}
	a.Observations = listed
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

func (o *Observation) sameContent(want *Artifact) bool {
	return o.Type == TypeRegular && o.Size == want.Size && o.SHA256 == want.SHA256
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
	if len(a.Summaries) > 0 && a.Format < EvidenceFormat {
		return invalid("attestation", "format %d has no summaries", a.Format)
	}
	for i, s := range a.Summaries {
		twice := slices.ContainsFunc(a.Summaries[:i], func(o Summary) bool { return o.Place == s.Place })
		badPath := slices.ContainsFunc(s.Absent, func(path string) bool { return !fits(path, maxReportedPathBytes) })
		badCount := min(s.Files, s.Others) < 0 || max(s.Files, s.Others) > 1<<40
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
