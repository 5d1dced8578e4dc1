package home

// An AgentRef is how a stored record names an agent. It finds that agent again
// from another environment, such as a timer's.
type AgentRef struct {
	Client  string   `json:"client"`
	Profile string   `json:"profile,omitempty"`
	Vars    []string `json:"vars,omitempty"` // KEY=value, for each variable that moved the agent's files
}
