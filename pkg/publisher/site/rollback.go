package site

import (
	"cmp"
	"context"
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

func (h history) index(target string) int {
	return slices.IndexFunc(h.candidates, func(c document) bool { return c.text("rollbackTargetId") == target })
}

func (s *session) rollBack(ctx context.Context) error {
	h, err := s.fetchHistory(ctx)
	if err != nil {
		return err
	}
	heading := append([]string{"Roll back " + s.project + " at " + s.deployer, "Current:"}, s.describe(h.current)...)
	s.printCandidates(heading, h.candidates)
	chosen, err := s.chooseCandidate(ctx, h.candidates)
	if err != nil {
		return err
	}
	shown, err := s.proposeRollback(h, chosen)
	if err != nil {
		return err
	}
	s.report.Artifact = chosen.text("artifactId")
	s.printPlan(heading, []string{"Restore:"}, s.describe(shown.plan))
	if err := s.confirm(ctx, "roll back", shown); err != nil {
		return err
	}
	current, err := recheck(ctx, shown, func(ctx context.Context) (proposal, error) {
		return s.refetchRollback(ctx, chosen.text("rollbackTargetId"))
	})
	if err != nil {
		return err
	}
	r := s.servers.call(ctx, rollbackTool, current.args)
	wasLive := parse(h.current).text("artifactId") == s.report.Artifact
	_, err = s.readBack(ctx, rollbackTool, r, wasLive)
	return err
}

func (s *session) fetchHistory(ctx context.Context) (history, error) {
	s.resetArguments()
	result, _, err := s.query(ctx, candidatesTool)
	if err != nil {
		return history{}, err
	}
	h := history{whole: result, current: result.field("current")}
	err = json.Unmarshal(result.field("candidates"), &h.candidates)
	if err != nil || len(parse(h.current)) == 0 {
		return history{}, malformed(candidatesTool, "the current state and a list of candidates")
	}
	for i, c := range h.candidates {
		target := c.text("rollbackTargetId")
		complete := c.text("artifactId") != "" && c.text("confirmationId") != "" && c.field("deployedAt") != nil
		if target == "" || h.index(target) != i || !complete {
			return history{}, malformed(candidatesTool,
				"a rollbackTargetId of its own, an artifactId, a deployedAt and a confirmationId for each candidate")
		}
	}
	return h, nil
}

func (s *session) printCandidates(heading []string, candidates []document) {
	lines := []string{"Recorded candidates:"}
	for i, d := range candidates {
		at := d.field("deployedAt")
		c := Candidate{
			Target:     s.excerpt(d.text("rollbackTargetId")),
			Artifact:   s.excerpt(d.text("artifactId")),
			DeployedAt: s.excerpt(cmp.Or(text(at), string(at))),
		}
		s.report.Candidates = append(s.report.Candidates, c)
		lines = append(lines, fmt.Sprintf("  %d) %s: artifact %s, deployed %s",
			i+1, c.Target, c.Artifact, c.DeployedAt))
	}
	s.printPlan(heading, lines)
}

func (s *session) chooseCandidate(ctx context.Context, candidates []document) (document, error) {
	switch {
	case len(candidates) == 0:
		return nil, fault.Failed.Errorf("the deployer has recorded no earlier deployment of %s", s.project)
	case !s.terminal:
		return nil, needsTerminal("ccp site rollback " + s.project)
	}
	typed, err := s.ask(ctx, "Number of the candidate to restore:")
	if err != nil {
		return nil, err
	}
	n, err := strconv.Atoi(typed)
	if err != nil || n < 1 || n > len(candidates) {
		return nil, fault.Usage.Errorf("no candidate was chosen, so nothing was changed").
			Hint("run this again, and type a number from the list")
	}
	return candidates[n-1], nil
}

// proposeRollback returns the call that restores a candidate. By the contract a new
// confirmationId voids a confirmation, so nothing in the candidate may change.
func (s *session) proposeRollback(h history, candidate document) (proposal, error) {
	s.known["rollbackTargetId"] = quote(candidate.text("rollbackTargetId"))
	s.known["confirmationId"] = quote(candidate.text("confirmationId"))
	s.results = []document{candidate, h.whole}
	args, err := s.arguments(rollbackTool)
	terms := newTerms(document{"current": h.current}, s.project, candidate, args)
	return proposal{plan: marshal(candidate), args: args, terms: terms}, err
}

// refetchRollback returns the proposal for a confirmed target, as the deployer has it now.
func (s *session) refetchRollback(ctx context.Context, target string) (proposal, error) {
	h, err := s.fetchHistory(ctx)
	if err != nil {
		return proposal{}, err
	}
	i := h.index(target)
	if i < 0 {
		return proposal{}, confirmationVoid()
	}
	p, err := s.proposeRollback(h, h.candidates[i])
	if err != nil {
		return proposal{}, confirmationVoid()
	}
	return p, nil
}
