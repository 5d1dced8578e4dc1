package rollout

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ccp/clients"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
	"ccp/pkg/home"
	"ccp/pkg/plan"
)

// Asking says when an agent's own program is started.
type Asking int

const (
	// AskIfChanged uses the agent's last answer for as long as that holds.
	AskIfChanged Asking = iota
	// AskAgain starts the program even if there is such an answer.
	AskAgain
	// AskNever reads files only.
	AskNever
)

const (
	answerFormat = 1
	// answerLife bounds what ccp cannot see change, such as settings that come from a server.
	answerLife = 24 * time.Hour
	// silenceLife keeps an agent that hangs from delaying every command.
	silenceLife = 10 * time.Minute
	askTimeout  = 20 * time.Second // unless the agent's Spec has a RunTimeout
	// maxAskedFolders keeps the question within that time. The files of further projects are read.
	maxAskedFolders = 16
)

// An answer is what came of asking an agent.
type answer struct {
	Inputs frost.Digest       `json:"inputs"`
	Time   time.Time          `json:"time"`
	Reason frost.Reason       `json:"reason,omitempty"` // why there is no report
	Said   string             `json:"said,omitempty"`   // with NoAnswer: the program's own words
	Report clients.SelfReport `json:"report"`
}

func (a answer) holds(inputs frost.Digest, folders int) bool {
	life, age := answerLife, time.Since(a.Time)
	if a.Reason == frost.NoAnswer {
		life = silenceLife
	}
	return a.Inputs == inputs && age >= 0 && age < life && (a.Reason != "" || len(a.Report.Faults) == folders)
}

// ask returns the folders that matter for an agent, and what it says of them and of the bundle's skills.
func (m Machine) ask(
	ctx context.Context, ledger *plan.Ledger, agent clients.Agent, when Asking,
) ([]clients.Folder, answer) {
	sources := clients.Sources{Folders: []clients.Folder{{Dir: agent.Env.Dir}}}
	reporter, askable := agent.Client.(clients.SelfReporter)
	if askable {
		sources = reporter.Sources(agent, append(m.ranIn(agent), m.jobDirs()...))
	}
	folders := slices.Concat(sources.Folders, sources.Unasked)
	switch {
	case when == AskNever:
		return folders, answer{Reason: frost.NoProbe}
	case !agent.OnPath():
		return folders, answer{Reason: frost.NoProgram}
	case !askable:
		return folders, answer{Reason: frost.Unsupported}
	}
	// A skill that is gone is a finding already.
	skills := slices.DeleteFunc(placedSkills(ledger, agent), func(name string) bool {
		return !safefile.Exists(filepath.Join(agent.SkillDir(name), "SKILL.md"))
	})
	q := clients.Question{
		Hook: m.Hook(), Folders: sources.Folders[:min(len(sources.Folders), maxAskedFolders)], Skills: skills,
	}
	inputs := digestInputs(agent, sources, q)
	path := m.answerPath(agent, "")
	var out answer
	err := safefile.LoadState(path, answerFormat, &out)
	if err == nil && when == AskIfChanged && out.holds(inputs, len(q.Folders)) {
		return folders, out
	}
	out = answer{Inputs: inputs, Time: time.Now()}
	runner, quote := &clients.Runner{Agent: agent}, agent.Quoter()
	switch report, err := selfReport(ctx, reporter, runner, q); {
	case errors.Is(err, clients.ErrCannotAsk):
		out.Reason = frost.Unsupported
	case err != nil:
		out.Reason, out.Said = frost.NoAnswer, quote(clients.Brief(runner.Redact(err.Error())))
	default:
		for i, complaint := range report.Complaints {
			report.Complaints[i].Reason = quote(complaint.Reason)
		}
		out.Report = report
	}
	if ctx.Err() == nil && safefile.Exists(m.Home) {
		_ = safefile.SaveState(path, answerFormat, out) // at worst the agent is asked again
	}
	return folders, out
}

// answerPath names a file of what was learnt about an agent.
func (m Machine) answerPath(agent clients.Agent, suffix string) string {
	return home.Answers.In(m.Home, agent.ID()+"-"+frost.Sum([]byte(agent.Dir)).Short()+suffix+".json")
}

func selfReport(
	ctx context.Context, reporter clients.SelfReporter, r *clients.Runner, q clients.Question,
) (clients.SelfReport, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(r.Spec().RunTimeout, askTimeout))
	defer cancel()
	scratch, err := os.MkdirTemp("", "ccp-ask-")
	if err != nil {
		return clients.SelfReport{}, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	if q.Scratch, err = filepath.EvalSymlinks(scratch); err != nil {
		return clients.SelfReport{}, err
	}
	report, err := reporter.SelfReport(ctx, r, q)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = errors.New("it ran out of time")
	}
	return report, err
}

func fileStamp(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%q %d %d", path, info.Size(), info.ModTime().UnixNano())
}

// programStamp changes when the agent's program does, and is "" if there is none.
func programStamp(agent clients.Agent) string {
	program, found := agent.Env.LookPath(agent.ID())
	if !found {
		return ""
	}
	// A package manager may keep a launcher's time, but it makes the launcher's folder anew.
	resolved, _ := filepath.EvalSymlinks(program)
	return fileStamp(resolved) + fileStamp(filepath.Dir(resolved))
}

// digestInputs covers all on which an answer depends: the question, the agent's program and its settings.
func digestInputs(agent clients.Agent, sources clients.Sources, q clients.Question) frost.Digest {
	sum := sha256.New()
	add := func(format string, args ...any) { _, _ = fmt.Fprintf(sum, format+"\n", args...) }
	add("%q %q %q %q %q", host.Version, q.Hook.GuardedLine(agent), q.Folders, agent.Flags, sources.State)
	add("%s %q %s", programStamp(agent), agent.Content.Instructions, digestSettings(agent))
	for _, name := range q.Skills {
		add("%s", fileStamp(filepath.Join(agent.SkillDir(name), "SKILL.md")))
	}
	for _, path := range sources.Paths {
		data, err := plan.ReadFile(path)
		add("%q %t %d", path, err == nil, len(data))
		_, _ = sum.Write(data)
		entries, _ := os.ReadDir(path)
		for _, e := range entries {
			add("%q", e.Name())
		}
	}
	for _, kv := range slices.Sorted(slices.Values(agent.Env.Vars)) {
		if slices.ContainsFunc(sources.VarPrefixes, func(prefix string) bool { return strings.HasPrefix(kv, prefix) }) {
			add("%q", kv)
		}
	}
	return frost.Digest(sum.Sum(nil))
}
