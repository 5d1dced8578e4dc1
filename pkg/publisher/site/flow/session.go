package flow

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/publisher/bootstrap"
)

// A tool is one of the contract's, with the arguments that the contract gives it.
type tool struct {
	role, name string
	args       []string
}

var (
	validateTool   = tool{bootstrap.Validator, "validate_site", []string{"projectName", "inputRef"}}
	statusTool     = tool{bootstrap.Deployer, "get_deployment_status", []string{"projectName"}}
	pageTool       = tool{bootstrap.Deployer, "create_credential_input", []string{"projectName"}}
	pageStatusTool = tool{bootstrap.Deployer, "get_credential_input_status", []string{"projectName", "credentialRef"}}
	readinessTool  = tool{bootstrap.Deployer, "check_deployment_readiness", []string{"credentialRef"}}
	planTool       = tool{bootstrap.Deployer, "plan_deployment", []string{"credentialRef"}}
	deployTool     = tool{bootstrap.Deployer, "deploy_proposal", []string{"credentialRef"}}
	candidatesTool = tool{bootstrap.Deployer, "plan_rollback", []string{"projectName"}}
	rollbackTool   = tool{bootstrap.Deployer, "rollback_proposal", []string{"projectName", "rollbackTargetId", "confirmationId"}}
)

const escalate = "ask the publisher's operator to look at the project; do not upload again or use another project name"

// A session is what a deployment and a rollback have in common.
type session struct {
	Request
	report  Report
	schemas map[string]map[string]json.RawMessage // by role and tool
	known   document                              // the arguments that ccp has settled
	results []document                            // where any other is looked for, in order
	hidden  []string
}

func newSession(r Request) *session {
	return &session{
		Request: r, report: Report{Project: r.Project},
		schemas: map[string]map[string]json.RawMessage{}, known: document{"projectName": quote(r.Project)},
	}
}

func (s *session) end(err error) Step { return End{s.report, err} }

var (
	secretName = pattern(`(?i)(?:token|password|passwd|passphrase|secret|(?:api|private|access|secret).?key|authorization)$`)
	loginName  = pattern(`(?i)(?:credentials?|account.?id)$`)
)

func isCredential(name string) bool {
	return secretName().MatchString(name) || loginName().MatchString(name)
}

// arguments fills a tool's input schema by name. The role's tools have been listed.
func (s *session) arguments(t tool) (json.RawMessage, error) {
	raw, listed := s.schemas[t.role][t.name]
	var schema struct {
		Properties document
		Required   []string
	}
	if !listed {
		return nil, fault.Failed.Errorf("the %s does not list %s, or the policy hides it", t.role, t.name).Hint("run 'ccp doctor'")
	} else if json.Unmarshal(raw, &schema) != nil {
		return nil, s.malformed(t, "a readable input schema")
	}
	required, args := slices.Concat(t.args, schema.Required), document{}
	for _, name := range slices.Concat(required, slices.Collect(maps.Keys(schema.Properties))) {
		needed := slices.Contains(required, name)
		switch v := s.value(name, needed); {
		case v != nil:
			args[name] = v
		case needed && isCredential(name):
			return nil, fault.Refused.Errorf("%s requires the raw credential %q, and ccp never sends one", t.name, name).Hint("tell the publisher's operator")
		case needed:
			return nil, fault.Failed.Errorf("%s requires the argument %q, which no earlier step gave one value for", t.name, name).
				Hint("ccp does not guess; do this through your agent, or tell the publisher's operator")
		}
	}
	return json.Marshal(args)
}

func (s *session) value(name string, needed bool) json.RawMessage {
	switch {
	case isCredential(name):
		return nil
	case isReceipt(name):
		return s.known["receipt"]
	case s.known[name] != nil || !needed && name != "confirmationId":
		return s.known[name]
	}
	for _, result := range s.results {
		if found := result.collect(func(key string, _ json.RawMessage) bool { return key == name }, 0); len(found) > 0 {
			return result.field(name)
		}
	}
	return nil
}

func (s *session) call(t tool, then func(Reply) Step) Step {
	if _, listed := s.schemas[t.role]; !listed {
		return List{t.role, func(schemas map[string]json.RawMessage) Step {
			s.schemas[t.role] = schemas
			return s.call(t, then)
		}}
	}
	args, err := s.arguments(t)
	if err != nil {
		return s.end(err)
	}
	return Call{Role: t.role, Tool: t.name, Args: args, Then: then}
}

// read returns a successful result, which must not name another project.
func (s *session) read(t tool, r Reply) (document, error) {
	d := parse(r.Body)
	switch {
	case r.failed():
		return nil, s.failure(t, r)
	case len(d) == 0:
		return nil, s.malformed(t, "a JSON object")
	}
	return d, s.agrees(t, d, "projectName")
}

// agrees checks the fields at the top of a result against what ccp has settled.
func (s *session) agrees(t tool, d document, names ...string) error {
	for _, name := range names {
		if said, ours := text(d[name]), text(s.known[name]); said != "" && said != ours {
			return fault.Failed.Errorf("%s answered for %s %q, and not %q", t.name, name, s.relay(said), ours).Hint(escalate)
		}
	}
	return nil
}

func (s *session) malformed(t tool, lacks string) error {
	return fault.Failed.Errorf("%s gave a malformed answer: it lacks %s", t.name, lacks).Hint(escalate)
}

// failure does not wrap r.Err, whose text may hold what must not be shown.
func (s *session) failure(t tool, r Reply) *fault.Error {
	code, said := fault.Failed, string(r.Body)
	if !r.answered() {
		code, said = fault.CodeOf(r.Err), r.Err.Error()
	} else if r.code() == string(Unavailable) {
		code = fault.Unreachable
	}
	if !r.Unsent { // the policy's words are ccp's own, and must be read in full
		said = s.relay(said)
	}
	err := code.Errorf("%s failed: %s", t.name, said)
	for _, hint := range fault.Hints(r.Err) {
		err = err.Hint("%s", hint)
	}
	return err
}

// A poll spaces out the tries at something that takes time.
type poll struct {
	pause    time.Duration
	deadline time.Time
}

func (s *session) retry(p *poll, again, late func() Step) Step {
	p.pause = min(max(2*p.pause, 50*time.Millisecond), 2*time.Second)
	return Sleep{p.pause, func(now time.Time) Step {
		if p.deadline.IsZero() {
			p.deadline = now.Add(s.Patience)
		} else if now.After(p.deadline) {
			return late()
		}
		return again()
	}}
}

func (s *session) show(lines []string, then func() Step) Step {
	s.report.Plan = slices.Concat(lines, []string{routesNote})
	return Show{s.report.Plan, then}
}

func (s *session) needsTerminal(command string) Step {
	return s.end(fault.Usage.Errorf("nothing was changed: this needs a confirmation typed at a terminal").
		Hint("run '%s' in a terminal; no flag or piped input stands in for that", command))
}

// execute makes a confirmed call and reads the status back. Then is given the last
// status, and a nil error only if that is stable with the report's artifact.
// wasLive says that the status was so before, and so proves nothing by itself.
func (s *session) execute(t tool, args json.RawMessage, wasLive bool, then func(Reply, status, error) Step) Step {
	return Call{Role: t.role, Tool: t.name, Args: args, Confirmed: true, Then: func(r Reply) Step {
		var p poll
		var readBack func() Step
		readBack = func() Step {
			return s.call(statusTool, func(probe Reply) Step {
				st := s.readStatus(probe)
				ours := st.outcome == "" && st.project == s.Project && st.artifact == s.report.Artifact
				unknown := func() Step {
					what := t.name + " was accepted"
					if r.Err != nil {
						what = fmt.Sprintf("no answer came (%v)", s.failure(t, r))
					}
					return then(r, st, fault.Unknown.Errorf("the result is not known: %s, and %s", what, st.summary).
						Hint("run this again, which looks at the status first; do not upload again"))
				}
				switch {
				case r.Unsent || r.answered() && r.failed():
					return then(r, st, s.failure(t, r).Hint("once that is settled, run this again; it looks at the status first"))
				case ours && st.stable() && (r.Err == nil || !wasLive):
					s.report.Done = true
					return then(r, st, nil)
				case ours && r.Err == nil && st.mode != operatorMode && !strings.Contains(st.state, "fail"):
					return s.retry(&p, readBack, unknown)
				}
				return unknown()
			})
		}
		return readBack()
	}}
}
