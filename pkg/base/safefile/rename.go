package safefile

import (
	"fmt"
	"os"
	"time"
)

// inUseTimeout outlasts a virus scanner, an indexer, or an agent that reads its config.
const inUseTimeout = 5 * time.Second

// Rename is os.Rename that waits while another program has either file open, which on Windows makes it fail.
func Rename(from, to string) error {
	return retryInUse(func() error { return os.Rename(from, to) })
}

// CheckNotInUse waits as [Rename] does, and says why it could not replace the file at path. It changes nothing.
func CheckNotInUse(path string) error {
	return retryInUse(func() error { return openAlone(path) })
}

func retryInUse(do func() error) error {
	for waited, pause := time.Duration(0), time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := do()
		if !mayBeInUse(err) {
			return err
		}
		if waited >= inUseTimeout {
			return fmt.Errorf("%w (if another program has it open, close that program)", err)
		}
		time.Sleep(pause)
		waited += pause
	}
}
