package safefile

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestAChangeWaitsForAReaderToClose(t *testing.T) {
	for name, change := range map[string]func(string) error{
		"write":  func(path string) error { return Write(path, []byte("new"), Private) },
		"remove": RemoveText,
		"check":  CheckNotInUse,
	} {
		path := filepath.Join(t.TempDir(), "config")
		reader, err := os.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		if err := openAlone(path); !mayBeInUse(err) {
			t.Fatalf("an open file is not seen as such: %v", err)
		}
		time.AfterFunc(200*time.Millisecond, func() { _ = reader.Close() })
		if err := change(path); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
