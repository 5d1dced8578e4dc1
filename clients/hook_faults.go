package clients

import (
	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
)

// A HookFault is one reason why an agent would not run the hook.
type HookFault struct {
	Code   frost.Code
	File   string
	Detail string // holds no path and none of the user's text, as attestations carry it
	Fix    fault.Remedy
	// Unexplained marks an agent's plain no, for which any cause found in its files is the better report.
	Unexplained bool
	// Unasked marks a cause that the agent cannot be asked about, so its answer does not clear it.
	Unasked bool `json:"-"`
}

// The codes of hook faults, which attestations report as findings.
const (
	HookUnregistered frost.Code = frost.CodePrefixCCP + "hook_unregistered"
	HookUntrusted    frost.Code = frost.CodePrefixCCP + "hook_untrusted"
	HookDisabled     frost.Code = frost.CodePrefixCCP + "hook_disabled"
	HookProgram      frost.Code = frost.CodePrefixCCP + "hook_program"
)

// Repairable is a fault that ccp ends by writing its own entries again.
func Repairable(code frost.Code, file, detail string) HookFault {
	return HookFault{Code: code, File: file, Detail: detail, Fix: fault.Remedy{Repair: fault.RegisterHook}}
}

// Unregistered is the fault of a file that lacks a sound entry for the hook.
func Unregistered(file string) HookFault {
	return Repairable(HookUnregistered, file, "ccp's hook is not registered, or its entry was changed")
}

// DisabledIfTrusted is the fault of a project's setting, in an agent that can trust a project for one run.
func DisabledIfTrusted(file, key, fix string) HookFault {
	return Disabled(file, key+" keeps the hook from running in any run that trusts the project", fix)
}

// Disabled is the fault of a setting that keeps the hook from running.
func Disabled(file, cause, fix string) HookFault {
	return HookFault{Code: HookDisabled, File: file, Detail: cause, Fix: fault.Manual("%s in %s", fix, file)}
}

// Unparsed is the fault of a file that the agent cannot read.
func Unparsed(file string) HookFault {
	return Disabled(file, "the file does not parse, so the agent ignores its hooks", "correct the syntax")
}
