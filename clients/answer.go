package clients

import "ccp/pkg/base/host"

// An Asker is an agent whose hook can put a question to the user.
type Asker interface {
	// CanAsk reports whether the call in event would wait for a person's answer.
	CanAsk(event []byte) bool
	Ask(question string) Answer
}

// A Headless is an [Asker] that can run with no user, and then refuses each question by itself.
type Headless interface {
	// MayBeHeadless reports whether that may be so for a hook that was started in env.
	MayBeHeadless(env host.Env) bool
}

// A PromptHook is an agent that also runs its hook on what the user types.
type PromptHook interface {
	IsPrompt(event []byte) bool
	// BlockPrompt returns the answer that drops the prompt and shows the user why.
	BlockPrompt(reason string) Answer
}

// A Passer is a program that wants an answer even to a call that may go.
type Passer interface {
	Pass(event []byte) Answer
}

// An Answer is how a hook's process ends. The zero value lets the call through.
type Answer struct {
	Stdout any // as JSON
	Stderr string
	Exit   int
}
