package schedule

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"

	"ccp/clients"
	"ccp/pkg/base/safefile"
	"ccp/pkg/home"
)

// A job is the sync as one service manager takes it.
type job struct {
	manager string // for people
	dir     string
	files   map[string]string // by name in dir

	probe  []string   // succeeds if the manager is there
	active [][]string // all succeed if it will go on running the job
	start  [][]string // once the files are written and any earlier job is stopped
	stop   []string
	reload []string // once the files are gone; may be nil
	busy   []int    // the exit codes of a start that may work a moment later
}

// job describes the schedule. Its name is unique to the CCP_HOME.
func (s Scheduler) job(every time.Duration) (job, error) {
	argv := []string{s.Hook().Program, "sync", "--home", s.Home, "--scheduled"}
	seconds := int64(every / time.Second)
	switch s.Env.OS {
	case "windows":
		return windowsTask(s.name(), home.ScheduleTask.In(s.Home), argv, seconds)
	case "darwin":
		userHome, err := s.Env.Home()
		hostname, _ := os.Hostname() // without one, the user's path still spreads the machines
		times := launchdCalendar(every, crc32.ChecksumIEEE([]byte(hostname+s.Home)))
		return launchdAgent(s.name(), filepath.Join(userHome, "Library", "LaunchAgents"), argv, times), err
	}
	config, err := s.Env.ConfigDir()
	return systemdTimer(s.name(), filepath.Join(config, "systemd", "user"), argv, seconds), err
}

func systemdTimer(name, dir string, argv []string, seconds int64) job {
	// systemd takes these characters in an argument, but not in a program's path.
	if strings.ContainsAny(argv[0], `$'"\`) {
		argv = append([]string{"/bin/sh", "-c", `exec "$0" "$@"`}, argv...)
	}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "$", "$$")
	words := make([]string, len(argv))
	for i, arg := range argv {
		words[i] = `"` + escape.Replace(arg) + `"`
	}
	timer := name + ".timer"
	systemctl := func(args ...string) []string { return append([]string{"systemctl", "--user"}, args...) }
	return job{
		manager: "systemd user timer", dir: dir,
		files: map[string]string{
			name + ".service": fmt.Sprintf(`[Unit]
Description=Pull and attest with ccp

[Service]
Type=oneshot
ExecStart=%s
TimeoutStartSec=1h
`, strings.Join(words, " ")),
			timer: fmt.Sprintf(`[Unit]
Description=Pull and attest with ccp, regularly

[Timer]
OnActiveSec=60
OnUnitInactiveSec=%d
RandomizedDelaySec=%d

[Install]
WantedBy=timers.target
`, seconds, seconds/10),
		},
		probe:  systemctl("show-environment"),
		active: [][]string{systemctl("is-active", timer), systemctl("is-enabled", timer)},
		start:  [][]string{systemctl("daemon-reload"), systemctl("enable", "--now", timer)},
		stop:   systemctl("disable", "--now", timer, name+".service"),
		reload: systemctl("daemon-reload"),
	}
}

// stopsAtLogout reports whether systemd ends the timer with the user's last login, on a machine with no
// desktop session. On a desktop, the agents end then too.
func (s Scheduler) stopsAtLogout() bool {
	session := s.Env.Get("XDG_SESSION_TYPE")
	if s.Env.OS != "linux" || session == "x11" || session == "wayland" || s.Env.Get("XDG_CURRENT_DESKTOP") != "" {
		return false
	}
	user := cmp.Or(s.Env.Get("LOGNAME"), s.Env.Get("USER"))
	return !safefile.Exists(clients.SystemPath(s.Env, filepath.Join("/var/lib/systemd/linger", user)))
}

func xmlText(text string) string {
	var b strings.Builder
	_ = xml.EscapeText(&b, []byte(text)) // a Builder cannot fail
	return b.String()
}

// launchdCalendar returns the entries of a StartCalendarInterval. launchd makes up for one that fell
// due during sleep, which it does not for a StartInterval. The entries repeat each hour, day or week,
// so one gap is shorter where the interval does not divide that. The seed moves them all.
func launchdCalendar(every time.Duration, seed uint32) string {
	const hour, day, week = 60, 24 * 60, 7 * 24 * 60
	step, cycle := max(1, int(every/time.Minute)), week
	if step <= hour {
		cycle = hour
	} else if step <= day {
		cycle = day
	}
	var entries strings.Builder
	for elapsed := 0; elapsed < cycle; elapsed += step {
		at := (int(seed%week) + elapsed) % cycle
		fmt.Fprintf(&entries, "\t\t<dict><key>Minute</key><integer>%d</integer>", at%hour)
		if cycle > hour {
			fmt.Fprintf(&entries, "<key>Hour</key><integer>%d</integer>", at%day/hour)
		}
		if cycle > day {
			fmt.Fprintf(&entries, "<key>Weekday</key><integer>%d</integer>", at/day)
		}
		entries.WriteString("</dict>\n")
	}
	return entries.String()
}

func launchdAgent(name, dir string, argv []string, times string) job {
	var args strings.Builder
	for _, arg := range argv {
		fmt.Fprintf(&args, "\t\t<string>%s</string>\n", xmlText(arg))
	}
	domain, file := fmt.Sprintf("gui/%d", os.Getuid()), name+".plist"
	return job{
		manager: "launchd agent", dir: dir,
		files: map[string]string{file: fmt.Sprintf(`<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
	<key>Label</key>
	<string>%s</string>
	<key>ProgramArguments</key>
	<array>
%s	</array>
	<key>StartCalendarInterval</key>
	<array>
%s	</array>
	<key>RunAtLoad</key>
	<true/>
	<key>ExitTimeOut</key>
	<integer>20</integer>
	<key>ProcessType</key>
	<string>Background</string>
</dict>
</plist>
`, name, args.String(), times)},
		probe:  []string{"launchctl", "print", domain},
		active: [][]string{{"launchctl", "print", domain + "/" + name}},
		start: [][]string{
			{"launchctl", "enable", domain + "/" + name}, // a disabled job cannot be loaded
			{"launchctl", "bootstrap", domain, filepath.Join(dir, file)},
		},
		stop: []string{"launchctl", "bootout", domain + "/" + name},
		// bootout returns before the job is gone. Until then, bootstrap gives EIO or EALREADY.
		busy: []int{5, 37},
	}
}

// windowsTask runs argv in a console with no window. A task has no setting for that, short of
// another kind of logon, which needs an administrator and cannot read the user's credentials.
func windowsTask(name, dir string, argv []string, seconds int64) (job, error) {
	words := make([]string, len(argv))
	for i, arg := range argv {
		// A path there holds no quote, but a last backslash would escape ours.
		if strings.HasSuffix(arg, `\`) {
			arg += `\`
		}
		words[i] = xmlText(`"` + arg + `"`)
	}
	encoder := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	text, err := encoder.String(fmt.Sprintf(`<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers>
    <TimeTrigger>
      <StartBoundary>2020-01-01T00:00:00</StartBoundary>
      <Repetition><Interval>PT%dS</Interval></Repetition>
      <RandomDelay>PT%dS</RandomDelay>
    </TimeTrigger>
  </Triggers>
  <Principals>
    <Principal id="User"><LogonType>InteractiveToken</LogonType></Principal>
  </Principals>
  <Settings>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
    <ExecutionTimeLimit>PT1H</ExecutionTimeLimit>
  </Settings>
  <Actions Context="User">
    <Exec>
      <Command>%%SystemRoot%%\System32\conhost.exe</Command>
      <Arguments>--headless %s</Arguments>
    </Exec>
  </Actions>
</Task>
`, seconds, seconds/10, strings.Join(words, " ")))
	file := name + ".xml"
	return job{
		manager: "Windows task", dir: dir, files: map[string]string{file: text},
		probe:  []string{"schtasks", "/Query"},
		active: [][]string{{"schtasks", "/Query", "/TN", name}},
		start:  [][]string{{"schtasks", "/Create", "/F", "/TN", name, "/XML", filepath.Join(dir, file)}},
		stop:   []string{"schtasks", "/Delete", "/F", "/TN", name},
	}, err
}
