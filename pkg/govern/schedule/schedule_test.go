//go:build unix

package schedule

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/testkit/testenv"
)

const awkward = "a b %h $HOME & <c>"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scratch returns a scheduler whose managers only log their arguments, and fail
// where those hold $FAIL.
func scratch(t *testing.T, goos, folder string) Scheduler {
	home, bin := t.TempDir(), t.TempDir()
	for _, name := range []string{"systemctl", "launchctl", "schtasks"} {
		const script = "#!/bin/sh\necho \"$*\" >>\"$HOME/calls\"\ncase $* in *${FAIL:-no such word}*) exit 1; esac\n"
		must(t, os.WriteFile(filepath.Join(bin, name), []byte(script), 0o700))
	}
	return Scheduler{
		rollout.Machine{Env: host.Scratch(home, goos).With("PATH=" + bin), Home: filepath.Join(home, folder)},
	}
}

func read(t *testing.T, path ...string) string {
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(data)
}

func TestLifecycle(t *testing.T) {
	for goos, verbs := range map[string][2]string{
		"linux": {"enable", "disable"}, "darwin": {"bootstrap", "bootout"}, "windows": {"/Create", "/Delete"},
	} {
		t.Run(goos, func(t *testing.T) {
			s := scratch(t, goos, awkward)
			j, err := s.job(time.Hour)
			must(t, err)
			wantNone := func() {
				t.Helper()
				if left, _ := os.ReadDir(j.dir); len(left) > 0 {
					t.Errorf("left %v", left)
				}
				if current, err := s.Current(); current != nil || err != nil {
					t.Errorf("still scheduled: %v, %v", current, err)
				}
			}
			for _, broken := range []string{"PATH=", "FAIL=" + verbs[0]} {
				failing := Scheduler{rollout.Machine{Env: s.Env.With(broken), Home: s.Home}}
				if _, err := failing.Install(t.Context(), time.Hour); !slices.Contains(fault.Hints(err), alternative) {
					t.Errorf("with %s: %v", broken, err)
				}
				wantNone()
			}

			_, err = s.Install(t.Context(), time.Hour)
			must(t, err)
			for name, text := range j.files {
				if read(t, j.dir, name) != text {
					t.Errorf("%s is not as planned", name)
				}
			}
			must(t, os.Remove(filepath.Join(s.Env.Dir, "calls")))
			must(t, os.Remove(filepath.Join(s.Home, "ledger.json")))
			_, err = s.Stop(t.Context())
			must(t, err)
			_, err = s.Remove(t.Context())
			must(t, err)
			wantNone()
			if calls := read(t, s.Env.Dir, "calls"); !strings.Contains(calls, verbs[1]) {
				t.Errorf("the manager was told only: %s", calls)
			}
		})
	}
}

func TestXMLKeepsAwkwardPaths(t *testing.T) {
	s := scratch(t, "darwin", awkward)
	var got struct {
		Args      []string `xml:"dict>array>string"`
		Command   string   `xml:"Actions>Exec>Command"`
		Arguments string   `xml:"Actions>Exec>Arguments"`
	}
	j, err := s.job(time.Hour)
	must(t, err)
	must(t, xml.Unmarshal([]byte(j.files[s.name()+".plist"]), &got))
	if !slices.Equal(got.Args, []string{s.Hook().Program, "sync", "--home", s.Home, "--scheduled"}) {
		t.Errorf("launchd would run %q", got.Args)
	}

	s.Env.OS = "windows"
	j, err = s.job(time.Hour)
	must(t, err)
	text, err := unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().String(j.files[s.name()+".xml"])
	must(t, err)
	must(t, xml.Unmarshal([]byte(strings.Replace(text, "UTF-16", "UTF-8", 1)), &got))
	want := `--headless "` + s.Hook().Program + `" "sync" "--home" "` + s.Home + `" "--scheduled"`
	if got.Command != `%SystemRoot%\System32\conhost.exe` || got.Arguments != want {
		t.Errorf("the task runs %s %s", got.Command, got.Arguments)
	}
}

func TestAWindowsTaskRefusesAHomeThatItWouldExpand(t *testing.T) {
	_, err := scratch(t, "windows", "a%USERNAME%b").Install(t.Context(), time.Hour)
	if fault.CodeOf(err) != fault.Usage || !strings.Contains(err.Error(), "percent signs") {
		t.Errorf("got %v", err)
	}
	must(t, scratch(t, "linux", "a%USERNAME%b").Check(t.Context(), time.Hour))
}

func TestLaunchdIsGivenTimeToDropTheOldJob(t *testing.T) {
	s := scratch(t, "darwin", "ccp")
	const launchctl = `#!/bin/sh
case $1 in
bootout) echo going >"$HOME/job" ;;
bootstrap) read -r job <"$HOME/job"; echo "${job:+after }$job" >"$HOME/job"; [ "$job" != going ] || exit 5 ;;
esac`
	must(t, os.WriteFile(filepath.Join(s.Env.Get("PATH"), "launchctl"), []byte(launchctl), 0o700))
	for _, every := range []time.Duration{time.Hour, time.Minute} {
		_, err := s.Install(t.Context(), every)
		must(t, err)
	}
	if got := read(t, s.Env.Dir, "job"); got != "after after going\n" {
		t.Errorf("the job is %q", got)
	}
}

func TestLaunchdsTimesKeepTheInterval(t *testing.T) {
	const week = 7 * 24 * 60
	for _, minutes := range []int{1, 25, 60, 90, 7 * 60, 24 * 60, 3 * 24 * 60, week, 31 * 24 * 60} {
		var parsed struct {
			Entries []struct {
				Keys   []string `xml:"key"`
				Values []int    `xml:"integer"`
			} `xml:"dict"`
		}
		text := launchdCalendar(time.Duration(minutes)*time.Minute, 12345)
		must(t, xml.Unmarshal([]byte("<array>"+text+"</array>"), &parsed))
		var runs []int
		for at := range 2 * week {
			now := map[string]int{"Minute": at % 60, "Hour": at / 60 % 24, "Weekday": at / 60 / 24 % 7}
			for _, e := range parsed.Entries {
				if slices.EqualFunc(e.Keys, e.Values, func(key string, value int) bool { return now[key] == value }) {
					runs = append(runs, at)
				}
			}
		}
		longest := 0
		for i := 1; i < len(runs); i++ {
			longest = max(longest, runs[i]-runs[i-1])
		}
		if longest != min(minutes, week) {
			t.Errorf("every %d minutes: the longest gap is %d in\n%s", minutes, longest, text)
		}
	}
	if launchdCalendar(time.Hour, 1) == launchdCalendar(time.Hour, 2) {
		t.Error("all machines run at the same minute")
	}
}

func TestAnEarlierPlistIsRemovedWithoutTheLedger(t *testing.T) {
	s := scratch(t, "darwin", "ccp")
	installed, err := s.Install(t.Context(), time.Hour)
	must(t, err)
	plist := filepath.Join(installed.Dir, installed.Name+".plist")
	must(t, os.WriteFile(plist, []byte("<key>StartInterval</key>"), 0o600))
	must(t, os.Remove(filepath.Join(s.Home, "ledger.json")))
	_, err = s.Remove(t.Context())
	must(t, err)
	if _, err := os.Stat(plist); err == nil {
		t.Error("it is still there")
	}
}

func TestSystemdAcceptsTheUnits(t *testing.T) {
	analyze := testenv.Tool(t, "systemd-analyze")
	for _, folder := range []string{"a b %h &", awkward, `O'Brien "x" \n`} {
		s := scratch(t, "linux", folder)
		installed, err := s.Install(t.Context(), time.Hour)
		must(t, err)
		unit := filepath.Join(installed.Dir, installed.Name)
		cmd, err := s.Env.With("XDG_RUNTIME_DIR="+t.TempDir()).Command(t.Context(), analyze, "--user",
			"--generators=no", "verify", unit+".timer", unit+".service")
		must(t, err)
		if out, err := cmd.CombinedOutput(); err != nil || strings.Contains(string(out), installed.Name) {
			t.Errorf("in %s: %v\n%s", folder, err, out)
		}
	}
}

func TestRecordedVariablesLastUntilTheyAreSetAgain(t *testing.T) {
	s := scratch(t, "linux", "ccp")
	bare := s.Env
	s.Env = bare.With("HTTPS_PROXY=http://old", "NO_PROXY=x", "SSL_CERT_FILE=ca.pem", host.AccessCodeVar+"=secret")
	must(t, s.Record())
	s.Env = bare.With("https_proxy=http://new", "NO_PROXY=")
	must(t, s.Record())
	vars, err := s.Variables()
	must(t, err)
	for key, want := range map[string]string{
		"HTTPS_PROXY": "", "https_proxy": "http://new", "NO_PROXY": "", "SSL_CERT_FILE": bare.Abs("ca.pem"),
		host.AccessCodeVar: "",
	} {
		if got := (host.Env{Vars: vars}).Get(key); got != want {
			t.Errorf("%s is %q, want %q", key, got, want)
		}
	}
}
