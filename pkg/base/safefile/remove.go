package safefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Remove deletes a file, if it is there, and any copy that a killed [Write] left
// beside it.
func Remove(path string) error {
	dir, name := filepath.Split(path)
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), "."+name+".tmp-") {
			_ = os.Remove(filepath.Join(dir, e.Name()))
		}
	}
	if err := remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func remove(path string) error { return retryInUse(func() error { return os.Remove(path) }) }
