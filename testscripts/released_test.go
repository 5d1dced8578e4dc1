package testscripts

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rogpeppe/go-internal/testscript"

	"ccp/pkg/base/host"
	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

func init() {
	commands["released"] = released
	commands["samefiles"] = sameFiles
}

// The machine on which the released programs ran. released/README.md has the whole of it.
const (
	releasedHost = "laptop"
	releasedRoot = "/srv"
	releasedHome = releasedRoot + "/dev"
	releasedBin  = releasedRoot + "/bin"
)

// TestReleased runs each story in released/ on a private copy of that machine.
func TestReleased(t *testing.T) {
	stories, _ := filepath.Glob(filepath.Join("released", "*.txtar"))
	if os.Getenv("CCP_RECORD_WITH") != "" {
		stories = []string{filepath.Join("released", "record", "record.txtar")}
	}
	if len(stories) == 0 {
		t.Fatal("there are no stories in released/")
	}
	for _, story := range stories {
		t.Run(strings.TrimSuffix(filepath.Base(story), ".txtar"), func(t *testing.T) {
			t.Parallel()
			testenv.Isolate(t, releasedHost, releasedRoot, func(t *testing.T) {
				runStories(t, testscript.Params{Files: []string{story}})
			})
		})
	}
}

// A recording is what was known outside the stored files when they were made.
type recording struct {
	Time    time.Time
	Request string // the ID of the open approval
	Install standin.Claim
	SignIn  standin.SavedSignIn
}

// released gives a story what commit 96fa834 left. Every verb sets $STORED to its folder.
//
//	ccp           put that commit's ccp on PATH as ccp-96fa834
//	unpack DIR    unpack the machine's home, the admin's home and ccpd's folder below DIR
//	postgres      load the dump into a new server, and set $CCPD_DATABASE_URL
//
// Only the stories in released/ can use these:
//
//	machine       unpack at the original place, and be that machine with ccp upgraded; its publisher
//	              and plugin host run; set $THEN, $ID (the open approval), $INSTALL and $VTOKEN
//	record        be that machine when it was new, with the programs in $CCP_RECORD_WITH
//	save          end the recording
func released(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) > 0, "released VERB [ARG]")
	stored := filepath.Join(testenv.Root(testOf(ts)), "testscripts", "released", "stored")
	ts.Setenv("STORED", stored)
	switch args[0] {
	case "ccp":
		ts.Check(os.MkdirAll(ts.MkAbs("bin"), 0o755))
		ts.Check(os.Symlink(testenv.Tool(testOf(ts), "ccp-96fa834"), ts.MkAbs("bin/ccp-96fa834")))
	case "unpack":
		usage(ts, len(args) == 2, "released unpack DIR")
		ts.Check(unpack(filepath.Join(stored, "files.tar.gz"), ts.MkAbs(args[1])))
	case "postgres":
		loadDump(ts, filepath.Join(stored, "postgres.sql"))
	case "machine":
		enterReleasedMachine(ts, filepath.SplitList(ts.Getenv("PATH"))[0])
		ts.Check(unpack(filepath.Join(stored, "files.tar.gz"), releasedRoot))
		restoreRecording(ts, filepath.Join(stored, "recording.json"))
	case "record":
		enterReleasedMachine(ts, os.Getenv("CCP_RECORD_WITH"))
	case "save":
		saveRecording(ts, filepath.Join(stored, "recording.json"))
	default:
		ts.Fatalf("unknown verb %s", args[0])
	}
}

// enterReleasedMachine installs the programs of a folder, and starts the stand-ins on their fixed ports.
func enterReleasedMachine(ts *testscript.TestScript, programs string) {
	usage(ts, testenv.Isolated(), "this verb, in a story in released/")
	ts.Check(os.Mkdir(releasedBin, 0o755))
	entries, err := os.ReadDir(programs)
	ts.Check(err)
	for _, entry := range entries {
		ts.Check(os.Symlink(filepath.Join(programs, entry.Name()), filepath.Join(releasedBin, entry.Name())))
	}
	systemctl := "#!/bin/sh\necho \"$@\" >>" + releasedRoot + "/systemctl.log\n"
	ts.Check(os.WriteFile(filepath.Join(releasedBin, "systemctl"), []byte(systemctl), 0o755))
	for _, variable := range host.Scratch(releasedHome, runtime.GOOS).Vars {
		name, value, _ := strings.Cut(variable, "=")
		ts.Setenv(name, value)
	}
	ts.Setenv("CCP_HOME", releasedHome+"/.config/ccp")
	ts.Setenv("PATH", releasedBin)

	publisher, err := standin.StartPublisherAt("127.0.0.1:8450", "127.0.0.1:8451", "127.0.0.1:8452")
	ts.Check(err)
	usePublisher(ts, publisher)
	plugins, err := standin.StartPluginHostAt("127.0.0.1:8460")
	ts.Check(err)
	usePluginHost(ts, plugins)
}

func saveRecording(ts *testscript.TestScript, path string) {
	data, err := json.MarshalIndent(recording{
		Time:    time.Now().UTC().Truncate(time.Second).Add(time.Second),
		Request: ts.Getenv("ID"),
		Install: publisherOf(ts).Claims()[0],
		SignIn:  pluginHostOf(ts).SaveSignIn(ts.Getenv("REFRESH")),
	}, "", "  ")
	ts.Check(err)
	ts.Check(os.WriteFile(path, append(data, '\n'), 0o644))
}

func restoreRecording(ts *testscript.TestScript, path string) {
	var r recording
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(path)), &r))
	publisherOf(ts).RestoreInstall(r.Install)
	pluginHostOf(ts).RestoreSignIn(r.SignIn)
	ts.Setenv("THEN", r.Time.Format(time.RFC3339))
	ts.Setenv("ID", r.Request)
	ts.Setenv("INSTALL", r.Install.InstallID)
	ts.Setenv("VTOKEN", r.Install.ValidatorToken)
}

func loadDump(ts *testscript.TestScript, path string) {
	t := testOf(ts)
	url := testenv.Postgres(t)
	conn, err := pgx.Connect(t.Context(), url)
	ts.Check(err)
	_, err = conn.Exec(t.Context(), ts.ReadFile(path))
	ts.Check(errors.Join(err, conn.Close(t.Context())))
	ts.Setenv("CCPD_DATABASE_URL", url)
}

// unpack writes the files and folders of a tar.gz below dir, with their modes and the files' times.
func unpack(archive, dir string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	plain, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	for entries := tar.NewReader(plain); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := unpackEntry(header, entries, filepath.Join(dir, header.Name)); err != nil {
			return err
		}
	}
}

func unpackEntry(header *tar.Header, content io.Reader, path string) error {
	mode := header.FileInfo().Mode().Perm()
	if header.Typeflag == tar.TypeDir {
		return errors.Join(os.MkdirAll(path, mode), os.Chmod(path, mode))
	}
	data, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(path, data, mode),
		os.Chmod(path, mode),
		os.Chtimes(path, time.Time{}, header.ModTime),
	)
}

// sameFiles wants a home to hold the files of another folder, byte for byte, and no
// others outside CCP_HOME.
func sameFiles(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 2, "samefiles ORIGINAL HOME")
	read := func(dir string) map[string]string {
		files := map[string]string{}
		ts.Check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case path == ts.Getenv("CCP_HOME"):
				return filepath.SkipDir
			case !entry.IsDir():
				files[strings.TrimPrefix(path, dir)] = ts.ReadFile(path)
			}
			return nil
		}))
		return files
	}
	want, got := read(ts.MkAbs(args[0])), read(ts.MkAbs(args[1]))
	if len(want) == 0 || !maps.Equal(got, want) {
		ts.Fatalf("got  %q\nwant %q", got, want)
	}
}
