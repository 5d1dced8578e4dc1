package safefile

import (
	"io"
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

func TestABatchsPrivateFileHasAnACL(t *testing.T) {
	batch, err := NewBatch(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer batch.Discard()
	if err := batch.Add("backup", Private, func(io.Writer) error { return nil }); err != nil {
		t.Fatal(err)
	}
	if private, err := IsPrivate(filepath.Join(batch.Dir(), "backup")); !private {
		t.Errorf("it is not private: %v", err)
	}
}
