package frost

// maxReportBytes bounds what a server stores and echoes of an attestation, besides its observations. It leaves
// room for [MaxHistory] long paths, since a host that sends format 1 never sends fewer after a refusal.
const maxReportBytes = 4 << 20

// textSize returns the most bytes that text takes in JSON.
func textSize(text string) int {
	size := len(text)
	for _, r := range text {
		switch {
		case r < ' ' || r == '\u2028' || r == '\u2029':
			size += 5
		case r == '"' || r == '\\':
			size++
		}
	}
	return size
}

func (f Finding) size() int { return textSize(f.Path) + textSize(f.Detail) }

// Size returns about how many bytes r takes in JSON.
func (r Repair) Size() int { return 100 + textSize(r.Path) }

// CheckSize refuses a new attestation that is too large to keep. It is no part of
// [Attestation.Validate], which stored ones must pass.
func (a *Attestation) CheckSize() error {
	size := 0
	for _, r := range a.History {
		size += r.Size()
	}
	for _, n := range a.Notes {
		size += n.size()
	}
	for _, s := range a.Summaries {
		for _, path := range s.Absent {
			size += 3 + textSize(path)
		}
	}
	if size > maxReportBytes {
		return CodeTooLarge.Errorf("the history, notes and absent paths take %d bytes, and the limit is %d; list fewer",
			size, maxReportBytes)
	}
	return nil
}
