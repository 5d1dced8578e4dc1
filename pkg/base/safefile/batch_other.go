//go:build !linux && !darwin

package safefile

import "os"

const batchOpenFlags = 0

func syncBatchFile(f *os.File) error { return f.Sync() }

func (b *Batch) flush() error { return b.syncDirs() }
