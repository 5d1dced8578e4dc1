package bundle

// Watched returns the file that is replaced whenever another bundle becomes active.
func (s Store) Watched() string { return s.recordPath() }
