package flow

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"ccp/pkg/base/fault"
)

// A Candidate is a recorded deployment that can be restored.
type Candidate struct {
	Target     string `json:"target"`
	Artifact   string `json:"artifact"`
	DeployedAt string `json:"deployed_at"`
}

// A history is an answer of plan_rollback.
type history struct {
	whole      document
	current    json.RawMessage
	candidates []document
}

// Rollback starts a rollback to a candidate that the user will pick.
func Rollback(r Request) Step {
	s := newSession(r)
	return s.readHistory(func(h history) Step {
		lines := append(s.current(h), "Recorded candidates:")
		for i, d := range h.candidates {
			at := d.field("deployedAt")
			c := Candidate{s.relay(d.text("rollbackTargetId")), s.relay(d.text("artifactId")), s.relay(cmp.Or(text(at), string(at)))}
			s.report.Candidates = append(s.report.Candidates, c)
			lines = append(lines, fmt.Sprintf("  %d) %s: artifact %s, deployed %s", i+1, c.Target, c.Artifact, c.DeployedAt))
		}
		return s.show(lines, func() Step { return s.choose(h) })
	})
}

func (s *session) current(h history) []string {
	return append([]string{"Roll back " + s.Project + " at " + s.Deployer, "Current:"}, s.unfold("", h.current, 0)...)
}

func (s *session) readHistory(then func(history) Step) Step {
	return s.call(candidatesTool, func(r Reply) Step {
		d, err := s.read(candidatesTool, r)
		if err != nil {
			return s.end(err)
		}
		h := history{whole: d, current: d.field("current")}
		if len(parse(h.current)) == 0 || json.Unmarshal(d.field("candidates"), &h.candidates) != nil {
			return s.end(s.malformed(candidatesTool, "the current state and a list of candidates"))
		}
		for i, c := range h.candidates {
			target := c.text("rollbackTargetId")
			if target == "" || c.text("artifactId") == "" || c.text("confirmationId") == "" || c.field("deployedAt") == nil || h.index(target) != i {
				return s.end(s.malformed(candidatesTool, "a rollbackTargetId of its own, an artifactId, a deployedAt and a confirmationId for each candidate"))
			}
		}
		return then(h)
	})
}

func (h history) index(target string) int {
	return slices.IndexFunc(h.candidates, func(c document) bool { return c.text("rollbackTargetId") == target })
}

func (s *session) choose(h history) Step {
	switch {
	case len(h.candidates) == 0:
		return s.end(fault.Failed.Errorf("the deployer has recorded no earlier deployment of %s", s.Project))
	case !s.Terminal:
		return s.needsTerminal("ccp site rollback " + s.Project)
	}
	return Ask{"Number of the candidate to restore:", func(typed string) Step {
		n, _ := strconv.Atoi(typed)
		if n < 1 || n > len(h.candidates) {
			return s.end(fault.Usage.Errorf("no candidate was chosen, so nothing was changed").Hint("run this again, and type a number from the list"))
		}
		chosen := h.candidates[n-1]
		_, shown, err := s.bind(h, chosen)
		if err != nil {
			return s.end(err)
		}
		s.report.Artifact = chosen.text("artifactId")
		return s.show(slices.Concat(s.current(h), []string{"Restore:"}, s.unfold("", marshal(chosen), 0)), func() Step {
			return s.confirm("roll back", shown, func(c *consent) Step { return s.restore(chosen.text("rollbackTargetId"), c) })
		})
	}}
}

// bind returns the call that restores a candidate, and the terms of its confirmation.
// The contract voids that with a new confirmationId, so the candidate counts as settled.
func (s *session) bind(h history, c document) (args, shown json.RawMessage, err error) {
	s.known["rollbackTargetId"], s.known["confirmationId"] = quote(c.text("rollbackTargetId")), quote(c.text("confirmationId"))
	s.results = []document{c, h.whole}
	args, err = s.arguments(rollbackTool)
	return args, terms(document{"current": h.current}, s.Project, c, args), err
}

func (s *session) restore(target string, agreed *consent) Step {
	s.known, s.results = document{"projectName": quote(s.Project)}, nil
	return s.readHistory(func(h history) Step {
		i := h.index(target)
		if i < 0 {
			return s.void()
		}
		args, now, err := s.bind(h, h.candidates[i])
		if err != nil {
			return s.void()
		}
		return s.uphold(agreed, now, func() Step { return s.restore(target, agreed) }, func() Step {
			wasLive := parse(h.current).text("artifactId") == s.report.Artifact
			return s.execute(rollbackTool, args, wasLive, func(_ Reply, _ status, err error) Step { return s.end(err) })
		})
	})
}
