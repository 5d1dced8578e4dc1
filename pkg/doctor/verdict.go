package doctor

import (
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
)

// A serverCheck is all that was learned about one entry.
type serverCheck struct {
	entry
	access   access
	results  []check.Result // ccp's own
	tools    []string       // as ccp's connection listed them; nil if it got no list
	timedOut bool
	overSSE  bool         // ccp's connection used legacy SSE
	answer   check.Result // the agent's own; the zero value if it was not asked
}

// verdict weighs ccp's findings against the agent's answer. The agent decides whether the
// server connects, and ccp's findings give the cause, which comes first.
func (s *serverCheck) verdict() []check.Result {
	if s.answer.Failed() && s.overSSE && s.found.ProbeSkipsSSE {
		s.answer = check.Client.Is(check.Skip,
			"%s's own check does not try legacy SSE, though its sessions do", s.agent.Spec().Label)
	}
	switch s.answer.Status {
	case check.OK, check.Warn:
		s.agentConnects()
	case check.Fail:
		s.explainAnswer()
	}
	if s.access > leftAlone {
		s.blame()
	}
	cause, failed := check.FirstFailure(s.results)
	if failed && s.answer.Failed() {
		s.answer.Layer, s.answer.Fix = cause.Layer, cause.Fix
	}
	if s.answer.Status != "" {
		s.results = append(s.results, s.answer)
	}
	cause, failed = check.FirstFailure(s.results)
	if failed && s.found != nil && s.found.Required && s.found.Off == nil {
		s.results = append(s.results, cause.Layer.Is(check.Fail, "%s", s.requiredNote("while")).
			With(fault.Remedy{Repair: fault.MakeOptional, Path: s.found.File}).From(check.Files))
	}
	for i := range s.results {
		s.results[i].Server = s.name
	}
	return s.results
}

// agentConnects turns ccp's failures to connect into warnings. Those behind a gate stand,
// since a gate answers the agent even when its server does not.
func (s *serverCheck) agentConnects() {
	if s.gated {
		return
	}
	label := s.agent.Spec().Label
	for i, r := range s.results {
		switch {
		case r.Failed() && r.Layer == check.Config:
			s.results[i].Status = check.Warn
		case r.Failed() && s.tools == nil && r.Basis != check.Files:
			s.results[i] = r.Means("ccp cannot connect as "+label+" does").Do("none is needed while %s works", label)
			s.results[i].Status = check.Warn
		case r.Layer == check.Auth && r.Status == check.Warn && s.tools == nil:
			s.results[i] = check.Auth.Is(check.Skip, "the sign-in is %s's own", label)
		}
	}
	_, failed := check.FirstFailure(s.results)
	if s.answer.Status != check.Warn || failed {
		return
	}
	allowlist := slices.IndexFunc(s.found.Filters, func(f clients.Filter) bool { return f.Only })
	if s.tools == nil && allowlist >= 0 {
		s.results = append(s.results, hidesAll(s.found.Filters[allowlist]))
	} else if len(s.tools) > 0 {
		s.answer = check.Tools.Is(check.Fail, "%s itself connects, but accepts none of the server's tools", label).
			Do("ask the server's operator to correct the tools' names and input schemas").From(check.AgentAnswer)
	}
}

// explainAnswer finds the cause of a failure that the agent has and ccp's connection did not.
func (s *serverCheck) explainAnswer() {
	if _, failed := check.FirstFailure(s.results); failed || s.answer.Layer == check.Tools {
		return
	}
	spec, said := s.agent.Spec(), strings.ToLower(s.answer.Said)
	oauth := slices.IndexFunc(s.results, func(r check.Result) bool {
		return r.Layer == check.Auth && r.Status == check.Warn && s.tools == nil
	})
	signIn := strings.ReplaceAll(spec.Reach.SignIn, "NAME", s.name)
	switch proxy := s.found.ProxyTakesLoopback(); {
	case oauth >= 0 && signIn != "":
		s.results[oauth] = check.Auth.Is(check.Fail,
			"the server wants an OAuth sign-in, and %s has none that works", spec.Label).Do("%s", signIn)
	case proxy != nil:
		s.results = append(s.results, check.Network.Failure(proxy, "").From(check.Files))
	case s.found.URL != "" && strings.Contains(said, "cert") && s.found.Agent.CAVar != "":
		r := check.TLS.Is(check.Fail, "%s does not accept the server's certificate", spec.Label)
		s.results = append(s.results, r.Do("%s", s.found.Agent.TrustStep()).From(check.AgentAnswer))
	case s.found.URL != "" && strings.Contains(said, "auth") && signIn != "":
		s.answer = s.answer.Do("%s", signIn)
	case s.overSSE && s.found.LeaveSSE == "": // The agent did not fall back to it.
		s.results = append(s.results, s.needsSSE().From(check.Connection))
	}
}

// blame reports the entry's suspects. One that explains the failure is its cause, and the others are warnings.
func (s *serverCheck) blame() {
	all := append(slices.Clip(s.results), s.answer)
	failure, failed := check.FirstFailure(all)
	suspects := s.found.Suspects
	if failed && s.startsProgram() {
		suspects = append(s.programSuspects(failure), suspects...)
	}
	culprit := slices.IndexFunc(suspects, func(suspect clients.Suspect) bool {
		return failed && s.explains(suspect, failure)
	})
	for i, suspect := range suspects {
		if i != culprit && !suspect.Quiet {
			s.results = append(s.results, suspect.Result)
		}
	}
	if culprit < 0 {
		return
	}
	cause := suspects[culprit].Result
	cause.Status = check.Fail
	for i, r := range s.results {
		if r.Failed() && r.Layer == failure.Layer {
			s.results[i].Fix = cause.Fix
		}
	}
	s.results = slices.Insert(s.results, 0, cause)
}

func (s *serverCheck) explains(suspect clients.Suspect, failure check.Result) bool {
	mentions := func(text string, words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return word != "" && strings.Contains(text, word) })
	}
	switch {
	case failure.Layer == check.Client: // Only the agent has tried.
		return s.tools == nil
	case failure.Basis == check.Files:
		return failure.Layer == check.Config && mentions(failure.Detail, suspect.Words...)
	case suspect.Explains != nil:
		return slices.Contains(suspect.Explains, failure.Layer)
	case !s.startsProgram(): // It is one of a gate's variables.
		return failure.Layer == check.Auth
	}
	// A program that fails for a reason of its own says so, and a mistake that it tolerates is not to blame.
	return !s.timedOut && failure.Said == "" || mentions(failure.Said, suspect.Words...) ||
		mentions(strings.ToLower(failure.Said), "token", "api key", "api_key", "credential", "unauthori", "401")
}
