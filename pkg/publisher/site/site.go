// Package site deploys and rolls back a publisher's sites. It carries out the steps
// of package flow, which makes every decision.
package site

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/ui"
	"ccp/pkg/home"
	"ccp/pkg/publisher/site/flow"
)

const journalFormat = 1

// A Driver works on one project.
type Driver struct {
	Env      host.Env
	UI       *ui.Console
	Servers  *Servers
	Project  string
	Deployer string        // the URL of its endpoint
	Patience time.Duration // see [flow.Request]

	journal string // its path
	leave   func() // ends the visit to a credential page
}

// CheckProject refuses a name that could not be typed, or repeated in a command, as it is.
func CheckProject(name string) error {
	if !regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`).MatchString(name) {
		return fault.Usage.Errorf("%q is not a project name", name).Hint("use up to 128 letters, digits, dots, dashes and underscores, starting with a letter or digit")
	}
	return nil
}

// Deploy deploys an upload, or takes up an unfinished deployment.
func (d *Driver) Deploy(ctx context.Context, u flow.Upload) (flow.Report, error) {
	return d.run(ctx, func(r flow.Request) (flow.Step, error) {
		var j flow.Journal
		switch err := safefile.LoadState(d.journal, journalFormat, &j); {
		case errors.Is(err, safefile.ErrCorrupt):
			return nil, fault.Failed.Wrap(err).Hint("it held the receipt of a deployment; ask the publisher's operator whether one is under way, then remove the file")
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
		return flow.Deploy(r, u, j), nil
	})
}

// Rollback restores the earlier deployment that the user picks.
func (d *Driver) Rollback(ctx context.Context) (flow.Report, error) {
	return d.run(ctx, func(r flow.Request) (flow.Step, error) { return flow.Rollback(r), nil })
}

// terminal needs stderr too, since what is confirmed is shown there.
func (d *Driver) terminal() bool { return d.UI.Interactive() && ui.IsTerminal(d.UI.Err) }

func (d *Driver) lock(ctx context.Context) (unlock func(), err error) {
	ccpHome, err := d.Env.CCPHome()
	if err != nil {
		return nil, err
	}
	// A digest is a safe file name everywhere, and keeps two publishers apart.
	sum := sha256.Sum256([]byte(d.Deployer + "\n" + d.Project))
	base := home.Sites.In(ccpHome, fmt.Sprintf("%x", sum[:16]))
	d.journal = base + ".json"
	ctx, cancel := context.WithTimeout(ctx, time.Second) // the holder is probably waiting for a person
	defer cancel()
	if unlock, err = safefile.Lock(ctx, base+".lock"); err != nil {
		return nil, fmt.Errorf("reserve the project %s: %w", d.Project, err)
	}
	return unlock, nil
}

func (d *Driver) run(ctx context.Context, first func(flow.Request) (flow.Step, error)) (flow.Report, error) {
	unlock, err := d.lock(ctx)
	if err != nil {
		return flow.Report{Project: d.Project}, err
	}
	defer unlock()
	defer d.Servers.close()
	defer d.leavePage()
	if !d.terminal() {
		d.Patience = min(d.Patience, time.Minute) // perhaps nobody is there
	}
	step, err := first(flow.Request{Project: d.Project, Deployer: d.Deployer, Terminal: d.terminal(), Patience: d.Patience})
	for err == nil {
		if end, ok := step.(flow.End); ok {
			return end.Report, end.Err
		}
		step, err = d.take(ctx, step)
	}
	return flow.Report{Project: d.Project}, err
}

// take carries out a step, and returns the next.
func (d *Driver) take(ctx context.Context, step flow.Step) (flow.Step, error) {
	switch s := step.(type) {
	case flow.List:
		schemas, err := d.Servers.list(ctx, s.Role)
		if err != nil {
			return nil, err
		}
		return s.Then(schemas), nil
	case flow.Call:
		return s.Then(d.Servers.call(ctx, s)), nil
	case flow.Save:
		if err := safefile.SaveState(d.journal, journalFormat, s.Journal); err != nil {
			return nil, fmt.Errorf("record the deployment: %w", err)
		}
		return s.Then(), nil
	case flow.Visit:
		return s.Then(d.visit(ctx, s.URL)), nil
	case flow.Sleep:
		select {
		case now := <-time.After(s.For):
			return s.Then(now), nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	case flow.Show:
		d.leavePage()
		for _, line := range s.Lines {
			if d.terminal() {
				d.UI.Notef("%s", line)
			} else {
				d.UI.Printf("%s\n", line)
			}
		}
		return s.Then(), nil
	case flow.Ask:
		d.Servers.close() // a session may not outlast a person's pause
		discardTypeAhead(d.UI.In)
		typed, err := d.UI.Ask(ctx, s.Question)
		if err != nil {
			return nil, err
		}
		return s.Then(typed), nil
	}
	return nil, fmt.Errorf("unknown step %T", step)
}
