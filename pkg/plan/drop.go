package plan

import (
	"errors"
	"os"
)

// DropIfEmpty deletes an open ledger that records nothing.
func (l *Ledger) DropIfEmpty() error {
	if len(l.Records) > 0 {
		return nil
	}
	return errors.Join(os.RemoveAll(l.path), os.RemoveAll(l.path+".damaged"))
}
