package clients

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"ccp/pkg/base/check"
	"ccp/pkg/base/lazy"
)

// A ConfigLoader is an agent whose own program can say whether it accepts its config.
type ConfigLoader interface {
	// LoadConfig starts no server. The first result is the verdict, and a skip if the agent gave none.
	LoadConfig(ctx context.Context, r *Runner) []check.Result
}

// ErrNoTools is the answer of an agent that connects to a server and takes no tool from it.
var ErrNoTools = errors.New("it sees no tools")

// ErrToolList marks the answer of an agent that connects to a server and gets no usable list of tools.
var ErrToolList = errors.New("tools fetch failed")

// NoAnswer marks an error that says nothing about a server: the agent could not be asked, or would not say.
type NoAnswer struct{ Err error }

func (e NoAnswer) Error() string { return e.Err.Error() }

// ProbeEach runs a connecting command for each server, side by side.
func (r *Runner) ProbeEach(ctx context.Context, c Command, names []string) []check.Result {
	return r.ConnectEach(names, func(name string) error {
		args := strings.Fields(c.Args)
		args[slices.Index(args, "NAME")] = name
		return r.judge(ctx, c, args, []string{name})
	})
}

// ConnectEach returns the outcome of connect for each server, a few at a time.
func (r *Runner) ConnectEach(names []string, connect func(name string) error) []check.Result {
	results := make([]check.Result, len(names))
	var g errgroup.Group
	g.SetLimit(4)
	for i, name := range names {
		g.Go(func() error {
			err := error(NoAnswer{errors.New("its name would be read as a flag")})
			if !strings.HasPrefix(name, "-") {
				err = connect(name)
			}
			results[i] = r.Connected(name, err)
			return nil
		})
	}
	_ = g.Wait() // failures are results
	return results
}

// Connected returns the result of the agent's own attempt to connect to a server.
func (r *Runner) Connected(name string, err error) check.Result {
	label := r.Spec().Label
	result := check.Client.Is(check.OK, "%s itself connects", label)
	switch {
	case errors.As(err, new(NoAnswer)):
		result = check.Client.Is(check.Skip, "%s did not say whether it connects", label)
	case errors.Is(err, ErrNoTools):
		result = check.Client.Is(check.Warn, "%s itself connects, and sees no tools", label).
			Do("ask the server's operator whether it should offer any")
		err = nil
	case errors.Is(err, ErrToolList):
		result = check.Tools.Is(check.Fail, "%s itself connects, but gets no list of tools that it accepts", label).
			Do("ask the server's operator to correct its list of tools, such as their names and input schemas")
	case err != nil:
		result = check.Client.Is(check.Fail, "%s itself does not connect", label).Do("correct what %s names", label)
	}
	if err != nil {
		result.Said = Brief(r.Redact(err.Error()))
	}
	return result.About(name).From(check.AgentAnswer)
}

// quotedValue matches what parsers quote from a file: a line of its source, or a string.
var quotedValue = lazy.Regexp(`(?m)^\s*\d* \|.*$|\bstring "(?:[^"\\]|\\.)*"`)

func withoutQuotedValues(reason string) string {
	return quotedValue().ReplaceAllStringFunc(reason, func(quoted string) string {
		if strings.HasPrefix(quoted, "string") {
			return "string"
		}
		return ""
	})
}

// ConfigLoads returns the verdict of an agent that accepts its config.
func (r *Runner) ConfigLoads() check.Result {
	return check.Config.Is(check.OK, "%s itself loads its config", r.Spec().Label).From(check.AgentAnswer)
}

// ConfigRefused returns the verdict of an agent that refuses a file, with its reason less any value from it.
func (r *Runner) ConfigRefused(file, reason string) check.Result {
	result := check.Config.Is(check.Fail, "%s refuses %s, so it will not start", r.Spec().Label, file)
	result.Said = Brief(r.Redact(withoutQuotedValues(reason)))
	return result.Do("correct the setting that %s names in %s", r.Spec().Label, file).From(check.AgentAnswer)
}

// ConfigUnknown returns the verdict of an agent that did not answer.
func (r *Runner) ConfigUnknown() check.Result {
	return check.Config.Is(check.Skip, "%s did not say whether it loads its config", r.Spec().Label)
}

// Warning returns a complaint by the agent called label as a result.
func (c Complaint) Warning(label string) check.Result {
	r := check.Config.Is(check.Warn, "%s rejects a setting", label).From(check.AgentAnswer)
	if c.File != "" {
		r.Detail += " in " + c.File
	}
	r.Said = c.Reason
	return r.Do("correct it; %s may be ignoring the whole file", label)
}
