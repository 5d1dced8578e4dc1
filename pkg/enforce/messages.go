package enforce

import (
	"cmp"
	"fmt"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/enforce/hooks"
	"ccp/pkg/policy"
	"ccp/pkg/policy/shell"
)

const noWorkaround = "Do not work around it; tell the user."

// deny returns a denial whose words suit anyone who reads them.
func deny(cause Cause, format string, args ...any) Verdict {
	return Verdict{Action: policy.Deny, Cause: cause, Message: strings.TrimSpace(ui.Sprintf(format, args...))}
}

// advise adds words that only a model is shown.
func (v Verdict) advise(advice string) Verdict {
	v.advice = advice
	return v
}

// ForModel returns a denial's message with what the model should do about it. That
// is on a line of its own, since the message may end in a command to copy.
func (v Verdict) ForModel() string { return strings.TrimSpace(v.Message + "\n" + v.advice) }

// Unchecked is what a model is told of a call that could not be checked.
func Unchecked(err error) string { return unchecked(PolicyBroken, err).ForModel() }

func unchecked(cause Cause, err error) Verdict {
	if cause == HookFailed && len(fault.Hints(err)) == 0 {
		return deny(cause, "ccp blocks this call because it could not check it: %v. "+
			"A hook must exit 0 to allow a call or 2 to deny it. "+
			"Install what it lacks, or have the admin correct it.", err).advise(noWorkaround)
	}
	hints := cmp.Or(strings.Join(fault.Hints(err), "; "), "run 'ccp doctor --fix'")
	return deny(cause, "ccp blocks this call because it could not check it: %v. "+
		"To end this, do this in a terminal: %s.", err, hints).advise("Ask the user to do so.")
}

func deniedByRule(d policy.Decision) Verdict {
	if d.Doubt != "" {
		doubt := d.Doubt
		d.Reason, d.Doubt = "", "" // the rule's reason is about a command that this may not be
		return deny(UnclearCommand, "The policy denies this command, because %s and so could do what a rule forbids. "+
			"%s", doubt, why(d)).advise("Write it as plain commands, or ask the user to run it.")
	}
	return deny(ByRule, "The policy denies this call. %s", why(d)).advise(cmp.Or(d.Advice, noWorkaround))
}

func deniedByHook(a hooks.Answer) Verdict {
	reason := strings.TrimSuffix(strings.TrimSpace(a.Reason), ".")
	return deny(HookDenied, "The company's rules block this call: %s (%s).", reason, a.Hook).advise(noWorkaround)
}

func notAsPinned(err error) Verdict {
	return deny(NotAsPinned, "ccp did not send this call: %s", fault.Describe(err))
}

func (j *judgement) needsGate() Verdict {
	return deny(NeedsGate, "The policy allows this call only through ccp's gate. %s "+
		"The entry of %s must run 'ccp gate %[2]s' in front of the server. %s",
		why(j.decision), shell.Quote(j.call.Server), j.gateNote()).advise("Ask the user to change it.")
}

func (j *judgement) question() Verdict {
	subject := "this " + j.call.Tool + " call"
	if j.call.Kind == policy.MCP {
		subject = j.call.Tool + " on " + j.call.Server
	}
	return Verdict{Action: policy.Confirm, Message: ui.Sprintf("Allow %s? %s", subject, why(j.decision))}
}

// DescribeLayer says that a layer loads, and how much of it is enforced.
func DescribeLayer(l *policy.Layer) string {
	text := fmt.Sprintf("%s policy loads, with %s", l.Name(), ui.Count(l.Len(), "rule"))
	if l.Audited() > 0 {
		text += fmt.Sprintf(", %d in audit mode and not enforced", l.Audited())
	}
	return text
}

// gateNote explains why an entry that looks like a gate does not count as one.
func (j *judgement) gateNote() string {
	if j.route().notCCP == "" {
		return ""
	}
	return fmt.Sprintf("The entry's command %s is not known to be this ccp, so it is no gate; the command %s would be.",
		clients.QuoteWord(j.route().notCCP), clients.QuoteWord(j.guard.program()))
}

// why gives the reason, and names the rule and what it matched.
func why(d policy.Decision) string {
	const maxShown = 200
	reason := strings.TrimSpace(d.Reason)
	if d.Doubt != "" {
		reason = "ccp cannot tell whether the rule applies, because " + d.Doubt
	}
	if reason != "" && !strings.ContainsAny(reason[len(reason)-1:], ".!?") {
		reason += "."
	}
	rule := d.Rule.String()
	if d.Matched != "" {
		rule += fmt.Sprintf(", which matched `%.*s`", maxShown, d.Matched)
	}
	return strings.TrimSpace(fmt.Sprintf("%s Rule: %s.", reason, rule))
}
