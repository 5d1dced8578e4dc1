// Package schedule has the user's service manager run 'ccp sync': as a systemd
// user timer, a launchd agent or a Windows task.
package schedule

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/home"
	"ccp/pkg/plan"
)

const format = 1

// DefaultEvery is the interval of a schedule that names none.
const DefaultEvery = time.Hour

// The intervals that all three managers take.
const minEvery, maxEvery = time.Minute, 31 * 24 * time.Hour

const alternative = "where there is no service manager, keep 'ccp sync --every 1h' running instead"

// A Scheduler manages the schedule of one CCP_HOME.
type Scheduler struct{ rollout.Machine }

// A Schedule is an installed schedule.
type Schedule struct {
	Manager string `json:"manager"`
	Name    string `json:"name"`
	Seconds int64  `json:"every_seconds"`
	Dir     string `json:"dir"` // of its files
	// StopsAtLogout is set where that is worth saying. It is found out each time, and never stored.
	StopsAtLogout bool `json:"-"`
}

// Every returns the interval.
func (s Schedule) Every() time.Duration { return time.Duration(s.Seconds) * time.Second }

func (s Scheduler) name() string { return "ccp-sync-" + frost.Sum([]byte(s.Home)).String()[:8] }

func (s Scheduler) statePath() string { return home.Schedule.In(s.Home) }

// Current returns what Install last set up, or nil. It does not ask the manager.
func (s Scheduler) Current() (*Schedule, error) {
	var current Schedule
	switch err := safefile.LoadState(s.statePath(), format, &current); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case errors.Is(err, safefile.ErrCorrupt):
		return nil, fault.Failed.Wrap(err).Hint("run 'ccp schedule' to replace it")
	case err != nil:
		return nil, err
	}
	return &current, nil
}

// Intact is [Scheduler.Current], but nil if any of the schedule's files is gone.
func (s Scheduler) Intact() (*Schedule, error) {
	current, err := s.Current()
	if current == nil {
		return nil, err
	}
	j, err := s.job(current.Every())
	if err != nil {
		return nil, err
	}
	for name := range j.files {
		if !safefile.Exists(filepath.Join(current.Dir, name)) {
			return nil, nil
		}
	}
	current.StopsAtLogout = s.stopsAtLogout()
	return current, nil
}

// IsStopped reports whether the manager says that it will not run an intact schedule. A manager that
// cannot be reached, as under su, says nothing.
func (s Scheduler) IsStopped(ctx context.Context) bool {
	current, _ := s.Intact()
	if current == nil {
		return false
	}
	j, _ := s.job(current.Every()) // Intact has made it once
	fails := func(argv []string) bool { return s.run(ctx, argv) != nil }
	return slices.ContainsFunc(j.active, fails) && !fails(j.probe)
}

// IsOrphaned reports whether a schedule's files have outlasted its record, as when CCP_HOME was deleted.
func (s Scheduler) IsOrphaned() bool {
	_, hasFiles, _ := s.found()
	return hasFiles && !safefile.Exists(s.statePath())
}

// Check says why Install cannot work, and changes nothing.
func (s Scheduler) Check(ctx context.Context, every time.Duration) error {
	if every < minEvery || every > maxEvery {
		return fault.Usage.Errorf("a schedule runs every 1m to 31d, not every %s", ui.Duration(every)).
			Hint("for a shorter interval, keep 'ccp sync --every D' running")
	}
	if strings.ContainsFunc(s.Home, unicode.IsControl) || !utf8.ValidString(s.Home) {
		return fault.Usage.Errorf("a service manager cannot take the path %s", s.Home).
			Hint("set CCP_HOME to a path of printable characters")
	}
	// Task Scheduler expands %NAME% in a task's arguments, and has no escape for it.
	if s.Env.OS == "windows" && strings.Count(s.Home, "%") > 1 {
		return fault.Usage.Errorf("a Windows task would take the text between the percent signs in %s for a variable",
			s.Home).Hint("set CCP_HOME to a path without them, or keep 'ccp sync --every 1h' running")
	}
	j, err := s.job(every)
	if err != nil {
		return err
	}
	if err := s.run(ctx, j.probe); err != nil {
		return fault.Failed.Errorf("cannot set up a %s here: %w", j.manager, err).Hint(alternative)
	}
	return nil
}

// Install sets the schedule up, or changes it. After a failure the earlier one is
// back, or there is none.
func (s Scheduler) Install(ctx context.Context, every time.Duration) (*Schedule, error) {
	if err := s.Check(ctx, every); err != nil {
		return nil, err
	}
	before, err := s.Current()
	if err != nil && !errors.Is(err, safefile.ErrCorrupt) {
		return nil, err
	}
	if err := errors.Join(s.Record(), s.PlaceProgram()); err != nil {
		return nil, err
	}
	installed, err := s.install(ctx, every)
	if err == nil {
		return installed, nil
	}
	ctx = context.WithoutCancel(ctx)
	if before != nil {
		if _, undoErr := s.install(ctx, before.Every()); undoErr == nil {
			return nil, fault.Failed.Errorf("the schedule stays as it was: %w", err).Hint(alternative)
		}
	}
	_, _ = s.Stop(ctx) // it may never have started
	_, undoErr := s.Remove(ctx)
	return nil, fault.Failed.Errorf("nothing is scheduled: %w", errors.Join(err, undoErr)).Hint(alternative)
}

func (s Scheduler) install(ctx context.Context, every time.Duration) (*Schedule, error) {
	j, err := s.job(every)
	if err != nil {
		return nil, err
	}
	_, _ = s.Stop(ctx) // a manager keeps the old interval otherwise
	// Ahead of the files, so that what a killed run leaves can be removed.
	installed := &Schedule{j.manager, s.name(), int64(every / time.Second), j.dir, s.stopsAtLogout()}
	if err := safefile.SaveState(s.statePath(), format, installed); err != nil {
		return nil, err
	}
	if _, err := s.apply(ctx, j.items()); err != nil {
		return nil, err
	}
	for _, argv := range j.start {
		if err := s.runWhenFree(ctx, argv, j.busy); err != nil {
			return nil, err
		}
	}
	return installed, nil
}

func (j job) items() []plan.Item {
	slot := plan.Slot{Owner: plan.Schedule, File: plan.File{Path: j.dir}, Shared: true}
	return []plan.Item{{Slot: slot, Named: true, Tree: plan.TextTree(j.files)}}
}

func (s Scheduler) apply(ctx context.Context, items []plan.Item) ([]plan.Step, error) {
	ledger, err := plan.Open(ctx, s.Home)
	if err != nil {
		return nil, err
	}
	defer ledger.Close()
	p, err := ledger.Plan(plan.Of(plan.Schedule), items)
	if err != nil {
		return nil, err
	}
	err = p.Apply(ctx)
	return p.Steps(), err
}

// found returns the job as it was installed, whether any of its files are there,
// and whether there is any trace of it. It copes with damaged state.
func (s Scheduler) found() (j job, hasFiles, exists bool) {
	current, stateErr := s.Current()
	every := DefaultEvery
	if current != nil {
		every = current.Every()
	}
	j, err := s.job(every)
	if err != nil {
		return j, false, false
	}
	if current != nil {
		j.dir = current.Dir
	}
	for name := range j.files {
		hasFiles = hasFiles || safefile.Exists(filepath.Join(j.dir, name))
	}
	return j, hasFiles, hasFiles || current != nil || stateErr != nil
}

// Stop takes the schedule from the manager, and reports whether there was one. It
// starts no program if there is none. [Scheduler.Remove] follows, whatever the error.
func (s Scheduler) Stop(ctx context.Context) (bool, error) {
	j, _, found := s.found()
	if !found {
		return false, nil
	}
	if err := s.run(ctx, j.stop); err != nil {
		return true, fault.Failed.Errorf("the %s may still be registered: %w", j.manager, err).
			Hint("if it is, run '%s'", strings.Join(j.stop, " "))
	}
	return true, nil
}

// Remove deletes the files of a stopped schedule.
func (s Scheduler) Remove(ctx context.Context) ([]plan.Step, error) {
	j, files, found := s.found()
	if !found {
		return nil, nil
	}
	// Claim the files first, in case the ledger has lost them.
	if ledger, err := plan.Read(s.Home); err == nil && files && len(ledger.Owned(plan.Of(plan.Schedule))) == 0 {
		if _, err := s.apply(ctx, j.items()); err != nil {
			return nil, err
		}
	}
	steps, err := s.apply(ctx, nil)
	if err != nil {
		return nil, err
	}
	if j.reload != nil {
		_ = s.run(ctx, j.reload) // Stop has reported a manager that does not answer
	}
	return steps, os.RemoveAll(s.statePath())
}

// runWhenFree runs a command again while it exits with a busy code, for longer than the 20 seconds
// of the launchd agent's ExitTimeOut.
func (s Scheduler) runWhenFree(ctx context.Context, argv []string, busy []int) error {
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(250 * time.Millisecond) {
		err := s.run(ctx, argv)
		exit, exited := errors.AsType[*exec.ExitError](err)
		if !exited || !slices.Contains(busy, exit.ExitCode()) || time.Now().After(deadline) {
			return err
		}
	}
}

func (s Scheduler) run(ctx context.Context, argv []string) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	cmd, err := s.Env.Command(ctx, argv...)
	if err != nil {
		return err
	}
	stderr := &host.Capture{Limit: 500}
	cmd.Stderr = stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w: %s", strings.Join(argv, " "), err, strings.TrimSpace(stderr.String()))
	}
	return nil
}
