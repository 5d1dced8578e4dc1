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

// Unchecked is the denial for a call that could not be checked.
func Unchecked(err error) string {
	hints := cmp.Or(strings.Join(fault.Hints(err), "; "), "run 'ccp pull', then 'ccp doctor'")
	return ui.Sprintf("ccp blocks this call because it could not check it: %v. "+
		"Ask the user to do this in a terminal: %s.", err, hints)
}

func deny(cause Cause, format string, args ...any) Verdict {
	return Verdict{Action: policy.Deny, Cause: cause, Message: strings.TrimSpace(ui.Sprintf(format, args...))}
}

func deniedByRule(d policy.Decision) Verdict {
	if d.Doubt != "" {
		return deny(UnclearCommand, "The policy denies this command, because %s and so could do what a rule forbids. "+
			"%s Write it as plain commands, or ask the user to run it.", d.Doubt, why(d))
	}
	return deny(ByRule, "The policy denies this call. %s Do not work around it; tell the user.", why(d))
}

func deniedByHook(denial *hooks.Denial) Verdict {
	return deny(HookDenied, "The company's rules block this call: %v. Do not work around it; tell the user.", denial)
}

func notAsPinned(err error) Verdict {
	return deny(NotAsPinned, "ccp did not send this call: %s", fault.Describe(err))
}

func (j *judgement) needsGate() Verdict {
	return deny(NeedsGate, "The policy allows this call only through ccp's gate. %s "+
		"Ask the user to have the entry of %s run 'ccp gate %[2]s' in front of the server. %s",
		why(j.decision), shell.Quote(j.call.Server), j.gateNote())
}

func (j *judgement) cannotAsk() Verdict {
	return deny(CannotAsk, "This call needs the user's confirmation, and there is no way to ask here. "+
		"%s Do not work around it. %s", strings.TrimSpace(why(j.decision)+" "+j.gateNote()), byHand(j.call, j.decision))
}

func (j *judgement) question() Verdict {
	subject := "this " + j.call.Tool + " call"
	if j.call.Kind == policy.MCP {
		subject = j.call.Tool + " on " + j.call.Server
	}
	return Verdict{Action: policy.Confirm, Message: ui.Sprintf("Allow %s? %s", subject, why(j.decision))}
}

// gateNote explains why an entry that looks like a gate does not count as one.
func (j *judgement) gateNote() string {
	if j.route().notCCP == "" {
		return ""
	}
	return fmt.Sprintf("The entry's command %s is not known to be this ccp, so it is no gate; the command %s would be.",
		clients.QuoteWord(j.route().notCCP), clients.QuoteWord(j.guard.program()))
}

// why gives the reason and names the rule.
func why(d policy.Decision) string {
	reason := strings.TrimSpace(d.Reason)
	if reason != "" && !strings.ContainsAny(reason[len(reason)-1:], ".!?") {
		reason += "."
	}
	return strings.TrimSpace(fmt.Sprintf("%s Rule: %v.", reason, d.Rule))
}

// byHand says how the user can make the call themselves.
func byHand(c policy.Call, d policy.Decision) string {
	const maxShown = 2000
	command := d.Terminal
	if command == "" && c.Kind == policy.MCP {
		args := shell.Quote(cmp.Or(string(c.Input), "{}"))
		if len(args) > maxShown {
			args = `"$(cat ARGUMENTS.json)"` // standard input has to stay the terminal
		}
		command = strings.Join([]string{"ccp mcp call", shell.Quote(c.Server), shell.Quote(c.Tool), args}, " ")
	}
	if command == "" {
		return "Ask the user to do it themselves, in a terminal."
	}
	return "Ask the user to run this in a terminal: " + command
}
