package flow

import (
	"encoding/json"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/secret"
)

// An Upload is what the user asks to deploy. The zero value resumes.
type Upload struct {
	InputRef  string
	Replace   bool // it is meant to take the place of a stable site
	StartOver bool // give up an unfinished deployment that is not under way at the deployer
}

type deployment struct {
	*session
	upload  Upload
	journal Journal
	status  status
	lapsed  bool     // something has already expired in this run
	agreed  *consent // nil until the user has confirmed
}

// Deploy starts a deployment, or takes up the one in the journal, which is zero
// if there is none.
func Deploy(r Request, u Upload, j Journal) Step {
	m := &deployment{session: newSession(r), upload: u, journal: j}
	if !j.Done && j.InputRef != "" && (j.Project != r.Project || j.Artifact == "" || parse([]byte(j.Validation)).receipt() == nil) {
		return m.end(fault.Failed.Errorf("the record of the unfinished deployment of %s is damaged", r.Project).Hint(escalate))
	}
	m.settle()
	return m.probe(m.begin)
}

// resumption returns the command that takes this deployment up again.
func (m *deployment) resumption() string {
	if m.upload.Replace {
		return "ccp site deploy " + m.Project + " --replace"
	}
	return "ccp site deploy " + m.Project
}

// settle makes the journal the source of the arguments.
func (m *deployment) settle() {
	j := m.journal
	validation := parse([]byte(j.Validation))
	m.report.Artifact, m.results = j.Artifact, []document{validation}
	m.known = document{"projectName": quote(m.Project), "receipt": validation.receipt()}
	for name, value := range map[string]string{"inputRef": j.InputRef, "artifactId": j.Artifact, "credentialRef": j.CredentialRef} {
		if value != "" {
			m.known[name] = quote(value)
		}
	}
	if receipt := text(validation.receipt()); receipt != "" {
		m.hidden = append(m.hidden, receipt)
	}
}

func (m *deployment) save(then func() Step) Step {
	m.settle()
	return Save{m.journal, then}
}

// retained returns the artifact whose receipt is in the journal, or "".
func (m *deployment) retained() string {
	if m.journal.Done {
		return ""
	}
	return m.journal.Artifact
}

func (m *deployment) probe(then func(Outcome) Step) Step {
	return m.call(statusTool, func(r Reply) Step {
		m.status = m.readStatus(r)
		m.report.Outcome = m.status.classify(m.Project, m.retained())
		return then(m.report.Outcome)
	})
}

// mayGoOn reports whether the retained receipt may be used. Beside the table's two
// rows, it may over the very site that the user set out to replace, as long as
// nothing was sent: that is a first attempt, and no recovery.
func (m *deployment) mayGoOn(o Outcome) bool {
	return o == NotFound || o == ExactReceipt || o == Stable && m.upload.Replace && !m.journal.Sent && m.journal.Replaces == m.status.id
}

func (m *deployment) refuse(o Outcome) Step {
	artifact := m.retained()
	if o == Stable {
		artifact = m.journal.Artifact
	}
	return m.end(m.status.refusal(o, m.Project, artifact))
}

func (m *deployment) begin(o Outcome) Step {
	u, idle, unfinished := m.upload, o == NotFound || o == Stable, m.retained() != ""
	another := u.InputRef != "" && u.InputRef != m.journal.InputRef
	switch {
	case !idle && o != ExactReceipt:
		return m.refuse(o)
	case !unfinished && u.InputRef == "":
		return m.end(fault.Usage.Errorf("there is nothing to resume for %s, and ccp does not upload: the upload is made through your agent", m.Project).
			Hint("have the agent upload the site, then pass the inputRef that it gets as --input-ref"))
	case o == Stable && !u.Replace && (another || unfinished && !m.journal.Sent && m.journal.Replaces == m.status.id):
		// Only the user knows that this is a later version, and not a retry of the live one.
		return m.end(fault.Failed.Errorf("%s, so nothing was validated or deployed", m.status.summary).
			Hint("if you are recovering a deployment, %s", escalate).Hint("if this upload is a later version of the site, add --replace"))
	case !idle && (another || u.StartOver):
		return m.end(fault.Usage.Errorf("%s, and only the upload %s can finish that", m.status.summary, m.journal.InputRef).
			Hint("run 'ccp site deploy %s' with no more flags", m.Project))
	case another && unfinished && !u.StartOver:
		return m.end(fault.Usage.Errorf("the deployment of the upload %s is unfinished, and a new upload is no way to recover it", m.journal.InputRef).
			Hint("leave out --input-ref to resume it, or pass --start-over to give it up"))
	case another:
		m.journal = Journal{Project: m.Project, InputRef: u.InputRef, Replaces: m.status.id}
		return m.validate()
	case o == NotFound && (!unfinished || u.StartOver):
		return m.validate()
	case !unfinished || !m.mayGoOn(o):
		return m.refuse(o)
	case m.journal.CredentialRef == "":
		return m.newPage()
	}
	// The page's URL is not kept, so one that is still waiting is replaced.
	return m.checkCredentials(m.newPage)
}

// validate gets a first receipt, or renews one for the journal's artifact.
func (m *deployment) validate() Step {
	m.settle()
	return m.call(validateTool, func(r Reply) Step {
		d, err := m.read(validateTool, r)
		switch artifact := d.text("artifactId"); {
		case err != nil:
		case string(d.field("valid")) == "false" || string(d.field("accepted")) == "false":
			return Show{m.unfold("", r.Body, 0), func() Step {
				return m.end(fault.Drifted.Errorf("the validator did not accept the upload").Hint("correct the site through your agent"))
			}}
		case artifact == "" || d.receipt() == nil:
			err = m.malformed(validateTool, "one receipt and one artifactId")
		case m.journal.Artifact != "" && artifact != m.journal.Artifact:
			err = fault.Failed.Errorf("the renewed receipt is for artifact %s and not %s, so it was not kept", m.relay(artifact), m.journal.Artifact).Hint(escalate)
		default:
			if err = m.agrees(validateTool, d, "inputRef"); err == nil {
				m.journal = Journal{Project: m.Project, InputRef: m.journal.InputRef, Replaces: m.status.id, Artifact: artifact, Validation: string(r.Body)}
				return m.save(m.newPage)
			}
		}
		return m.end(err)
	})
}

// expired follows the table after the page or the receipt has lapsed.
func (m *deployment) expired(receipt bool) Step {
	what := "the credential page"
	if receipt {
		what = "the receipt"
	}
	if m.lapsed {
		return m.end(fault.Failed.Errorf("%s has expired again", what).Hint("run '%s' when you are ready to finish", m.resumption()))
	}
	m.lapsed, m.agreed = true, nil
	return m.probe(func(o Outcome) Step {
		switch {
		case o == Stable || !m.mayGoOn(o): // this is a recovery, whatever the user set out to replace
			return m.refuse(o)
		case o == NotFound:
			return Show{[]string{"Renewing the receipt of the same upload, because " + what + " has expired."}, m.validate}
		case receipt:
			return m.end(fault.Failed.Errorf("the receipt has expired and may not be renewed, because %s", m.status.summary).Hint(escalate))
		}
		return Show{[]string{"The credential page has expired, so here is a new one."}, m.newPage}
	})
}

func (m *deployment) newPage() Step {
	delete(m.known, "credentialRef")
	return m.call(pageTool, func(r Reply) Step {
		d, err := m.read(pageTool, r)
		ref, page := d.text("credentialRef"), d.pageURL()
		if err != nil {
			return m.end(err)
		} else if ref == "" || page == "" {
			return m.end(m.malformed(pageTool, "one credentialRef and one URL"))
		}
		token, err := checkPage(page, m.Deployer, m.Project, ref)
		if err != nil {
			return m.end(fault.Refused.Errorf("the credential page was not opened: %w", err).Hint("enter your credentials nowhere, and tell the publisher's operator"))
		}
		m.hidden, m.journal.CredentialRef = append(m.hidden, token), ref
		return m.save(func() Step { return Visit{secret.New(page), m.awaitCredentials} })
	})
}

func (m *deployment) awaitCredentials(reached bool) Step {
	late := func() Step {
		if m.Terminal {
			return m.end(fault.Failed.Errorf("no credentials were entered within %v", m.Patience).Hint("run '%s' to resume", m.resumption()))
		}
		lines := append(m.heading(), "The deployer lists the changes only once credentials are entered on its page.")
		return m.show(lines, func() Step { return m.needsTerminal(m.resumption()) })
	}
	if !reached {
		return m.checkCredentials(late)
	}
	var p poll
	var check func() Step
	check = func() Step { return m.checkCredentials(func() Step { return m.retry(&p, check, late) }) }
	return check()
}

func (m *deployment) checkCredentials(waiting func() Step) Step {
	return m.call(pageStatusTool, func(r Reply) Step {
		d, err := m.read(pageStatusTool, r)
		if err == nil {
			err = m.agrees(pageStatusTool, d, "credentialRef")
		}
		switch state := d.state(); {
		case r.says("expired") || r.says("not_found") || err == nil && state == "expired":
			return m.expired(false)
		case err != nil:
			return m.end(err)
		case state == "":
			return m.end(m.malformed(pageStatusTool, "one status"))
		case state == "captured":
			return m.checkReadiness()
		}
		return waiting()
	})
}

// consult calls a tool that is given the receipt and the credential reference.
func (m *deployment) consult(t tool, then func(document, Reply) Step) Step {
	return m.call(t, func(r Reply) Step {
		if r.says("expired") {
			return m.expired(r.says("receipt"))
		}
		d, err := m.read(t, r)
		if err == nil {
			err = m.agrees(t, d, "artifactId", "credentialRef")
		}
		if err != nil {
			return m.end(err)
		}
		m.results = append([]document{d}, m.results...)
		return then(d, r)
	})
}

func (m *deployment) checkReadiness() Step {
	m.settle() // forget any earlier plan
	return m.consult(readinessTool, func(d document, r Reply) Step {
		switch ready := string(d.field("ready")); {
		case ready == "true" || ready == "" && d.state() == "ready":
			return m.consult(planTool, m.review)
		case ready == "" && d.state() == "":
			return m.end(m.malformed(readinessTool, "one field named ready"))
		}
		return Show{m.unfold("", r.Body, 0), func() Step {
			return m.end(fault.Drifted.Errorf("the deployer is not ready for %s", m.Project).Hint("settle what it lists, then run '%s'", m.resumption()))
		}}
	})
}

func (m *deployment) heading() []string {
	return []string{
		"Deploy " + m.Project + " at " + m.Deployer,
		"Upload:   " + m.journal.InputRef,
		"Artifact: " + m.relay(m.journal.Artifact),
		"Status:   " + m.status.summary,
	}
}

// review shows the plan or, once that is confirmed, checks it again.
func (m *deployment) review(plan document, r Reply) Step {
	args, err := m.arguments(deployTool)
	if err != nil {
		return m.end(err)
	}
	now := terms(document{"plan": marshal(plan), "args": args}, m.heading(), m.status.id, m.known)
	if m.agreed != nil {
		return m.uphold(m.agreed, now, m.fetchAgain, func() Step { return m.send(args) })
	}
	return m.show(append(append(m.heading(), "Plan:"), m.unfold("", r.Body, 0)...), func() Step {
		if !m.Terminal {
			return m.needsTerminal(m.resumption())
		}
		return m.confirm("deploy", now, func(c *consent) Step {
			m.agreed = c
			return m.fetchAgain()
		})
	})
}

func (m *deployment) fetchAgain() Step {
	return m.probe(func(o Outcome) Step {
		if !m.mayGoOn(o) {
			return m.refuse(o)
		}
		return m.checkReadiness()
	})
}

func (m *deployment) send(args json.RawMessage) Step {
	before := m.status
	m.journal.Sent = true
	return m.save(func() Step {
		return m.execute(deployTool, args, before.stable() && before.artifact == m.journal.Artifact, func(r Reply, after status, err error) Step {
			switch {
			case err == nil:
				m.journal = Journal{Project: m.Project, InputRef: m.journal.InputRef, Artifact: m.journal.Artifact, Done: true}
			case before.stable() && (r.Unsent || r.answered() && r.failed() && after.id == before.id):
				m.journal.Sent = false
			default:
				return m.end(err)
			}
			return m.save(func() Step { return m.end(err) })
		})
	})
}
