package site

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/ui"
)

const askOperator = "ask the publisher's operator to look at the project; " +
	"do not upload again or use another project name"

// A session is what a deployment and a rollback have in common.
type session struct {
	env      host.Env
	console  *ui.Console
	servers  toolCaller
	project  string
	deployer string        // the URL of its endpoint
	terminal bool          // a person can be asked
	wait     time.Duration // for credentials to be entered, and for the site to become stable

	journalPath string // set once the project is locked

	report  Report
	schemas map[string]map[string]json.RawMessage // by role and tool
	known   document                              // the arguments whose values ccp has chosen or checked
	results []document                            // where any other argument is looked for, in order
	secrets []string                              // what must not be shown of a server's text
}

// resetArguments forgets every argument but the project's name.
func (s *session) resetArguments() {
	s.known, s.results = document{"projectName": quote(s.project)}, nil
}

// call calls a tool that changes no site. The error says that the tools could not
// be listed or the arguments filled. A failure of the call itself is in the reply.
func (s *session) call(ctx context.Context, t tool) (reply, error) {
	if _, listed := s.schemas[t.role]; !listed {
		schemas, err := s.servers.list(ctx, t.role)
		if err != nil {
			return reply{}, err
		}
		s.schemas[t.role] = schemas
	}
	args, err := s.arguments(t)
	if err != nil {
		return reply{}, err
	}
	return s.servers.call(ctx, t, args), nil
}

// query calls a tool and returns its result, with the text that it was parsed from.
func (s *session) query(ctx context.Context, t tool) (document, []byte, error) {
	r, err := s.call(ctx, t)
	if err != nil {
		return nil, nil, err
	}
	result, err := s.result(t, r)
	return result, r.body, err
}

// result parses a successful reply, which must agree with ccp about the project
// and about the named arguments.
func (s *session) result(t tool, r reply, names ...string) (document, error) {
	result := parse(r.body)
	switch {
	case r.failed():
		return nil, s.failure(t, r)
	case len(result) == 0:
		return nil, malformed(t, "a JSON object")
	}
	return result, s.checkAgrees(t, result, append([]string{"projectName"}, names...)...)
}

// checkAgrees compares the fields at the top of a result with the known arguments.
func (s *session) checkAgrees(t tool, result document, names ...string) error {
	for _, name := range names {
		if got, want := text(result[name]), text(s.known[name]); got != "" && got != want {
			return fault.Failed.Errorf("%s answered for %s %q, and not %q", t.name, name, s.excerpt(got), want).
				Hint(askOperator)
		}
	}
	return nil
}

func malformed(t tool, missing string) error {
	return fault.Failed.Errorf("%s gave a malformed answer: it lacks %s", t.name, missing).Hint(askOperator)
}

// failure describes a failed reply. It does not wrap r.err, whose text may hold a secret.
func (s *session) failure(t tool, r reply) *fault.Error {
	code, message := fault.Failed, string(r.body)
	if !r.answered() {
		code, message = fault.CodeOf(r.err), r.err.Error()
	} else if r.code() == string(Unavailable) {
		code = fault.Unreachable
	}
	if !r.unsent { // A denial by the policy is ccp's own text, and must be read in full.
		message = s.excerpt(message)
	}
	return code.Errorf("%s failed: %s", t.name, message).Fix(fault.Remedies(r.err)...)
}

// readBack reports how a call to deploy or roll back ended, with the last status.
// The error is nil only if that status is stable with the report's artifact. If
// wasLive, it was so before the call too, and proves nothing without a reply.
func (s *session) readBack(ctx context.Context, t tool, r reply, wasLive bool) (status, error) {
	var st status
	_, err := s.poll(ctx, func() (done bool, err error) {
		st, err = s.fetchStatus(ctx)
		stuck := st.mode == operatorMode || strings.Contains(st.state, "fail")
		return r.failed() || !st.isFor(s.project, s.report.Artifact) || st.stable() || stuck, err
	})
	switch {
	case err != nil:
		return st, err
	case r.rejected():
		return st, s.failure(t, r).Hint("once that is settled, run this again; it looks at the status first")
	case st.isFor(s.project, s.report.Artifact) && st.stable() && (r.err == nil || !wasLive):
		s.report.Done = true
		return st, nil
	}
	what := t.name + " was accepted"
	if r.err != nil {
		what = fmt.Sprintf("no answer came (%v)", s.failure(t, r))
	}
	return st, fault.Unknown.Errorf("the result is not known: %s, and %s", what, st.summary).
		Hint("run this again, which looks at the status first; do not upload again")
}

// poll calls check, with growing pauses, until it is done or fails. It returns
// false if the session's wait runs out first.
func (s *session) poll(ctx context.Context, check func() (done bool, err error)) (bool, error) {
	var deadline time.Time
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		if done, err := check(); done || err != nil {
			return done, err
		}
		if err := sleep(ctx, pause); err != nil {
			return false, err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(s.wait)
		} else if time.Now().After(deadline) {
			return false, nil
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// print shows lines beside the questions on a terminal, and otherwise on standard output.
func (s *session) print(lines ...string) {
	for _, line := range lines {
		if s.terminal {
			s.console.Notef("%s", line)
		} else {
			s.console.Printf("%s\n", line)
		}
	}
}

// printPlan shows the sections of a plan, and keeps them for the report.
func (s *session) printPlan(sections ...[]string) {
	s.report.Plan = append(slices.Concat(sections...), routesNote)
	s.print(s.report.Plan...)
}
