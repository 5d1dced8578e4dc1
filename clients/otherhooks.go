package clients

import (
	"cmp"
	"slices"
	"strings"

	"ccp/pkg/base/secret"
	"ccp/pkg/plan/splice"
)

// A Rewriter is an agent in which another pre-tool hook can change a call that ccp has allowed.
type Rewriter interface {
	// OtherHooks returns the hooks that can do so in the working directory, apart from an admin's.
	OtherHooks(a Agent) []OtherHook
}

// An OtherHook is a pre-tool hook that is not ccp's.
type OtherHook struct {
	File    string
	Line    int    // of its event's list
	Program string // its base name, or "". The rest of a command or URL may hold a secret.
}

// ProjectHooks returns the files with which the project in dir adds such hooks. A flag or a variable
// can trust a project for one run, so it is taken to be trusted.
func (a Agent) ProjectHooks(dir string) (files []string) {
	rewriter, ok := a.Client.(Rewriter)
	if !ok {
		return nil
	}
	a.Env = a.Env.Without(a.Spec().TrustVar)
	users := rewriter.OtherHooks(a.In(Folder{}))
	a.TrustsProject = true
	for _, h := range rewriter.OtherHooks(a.In(Folder{Dir: dir})) {
		if !slices.Contains(users, h) {
			files = append(files, h.File)
		}
	}
	return files
}

// OtherHooksIn returns the hooks that some files have for an event, whether in groups or not.
func OtherHooksIn(event string, layers ...Layer) (hooks []OtherHook) {
	for _, l := range layers {
		for _, entry := range List(l.Get("hooks", event)) {
			for _, plain := range slices.Concat([]any{entry}, List(Map(entry)["hooks"])) {
				handler := Input(Map(plain))
				runs := cmp.Or(strings.Join(handler.Texts("command", "exec", "args"), " "),
					cmp.Or(handler.Texts("bash", "powershell", "url", "tool")...))
				// ccp writes no project's file, so a hook there only looks like its own.
				if runs != "" && (l.Scope == Project || l.Scope == Local || !isOwnHook(runs)) {
					line := l.Doc.Line(splice.Path{"hooks", event})
					hooks = append(hooks, OtherHook{l.Path, line, secret.Program(runs)})
				}
			}
		}
	}
	return hooks
}

// isOwnHook reports whether a command is ccp's entry for some agent.
func isOwnHook(command string) bool {
	unquoted := strings.NewReplacer("'", "", `"`, "").Replace(command)
	return strings.Contains(command, HookAdvice) || strings.Contains(unquoted, "ccp hook ") ||
		strings.Contains(unquoted, "ccp.exe hook ")
}
