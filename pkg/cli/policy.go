package cli

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ccp/clients/all"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/ui"
	"ccp/pkg/enforce"
	"ccp/pkg/frost"
	"ccp/pkg/policy"
	"ccp/pkg/policy/database"
)

func (a *app) guard(ctx context.Context) (*enforce.Guard, error) {
	return enforce.Load(ctx, a.env, a.relay)
}

func (a *app) policyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "policy", Short: "Try out the policy, and put a local one in force"}
	cmd.AddCommand(a.policyCheckCommand(), a.policySQLCommand(), a.policyEnableCommand())
	return cmd
}

type policyCheckOptions struct {
	entryOptions
	files                []string
	command, read, write string
}

func (a *app) policyCheckCommand() *cobra.Command {
	var o policyCheckOptions
	cmd := &cobra.Command{
		Use:   "check [SERVER TOOL [JSON]]",
		Short: "Show which rule decides a call",
		Long: `Show which rule decides a call to an MCP tool, a shell command or the use of a file.
With no call, check that the policy loads. It runs, spends and logs nothing.`,
		Example: `  ccp policy check crm delete_record '{"id": 7}'
  ccp policy check --command 'git push -f'
  ccp policy check --file policies/base.toml`,
		Args: cobra.MaximumNArgs(3),
		RunE: func(cmd *cobra.Command, args []string) error { return a.policyCheck(cmd.Context(), args, o) },
	}
	clientFlag(cmd, &o.clients, "take the server's address from this agent's entry")
	cmd.Flags().StringArrayVar(&o.files, "file", nil, "use this `FILE` in place of the policy in force; repeatable, as one layer")
	cmd.Flags().StringVar(&o.command, "command", "", "decide this shell command `LINE`")
	cmd.Flags().StringVar(&o.read, "read", "", "decide reading this `PATH`")
	cmd.Flags().StringVar(&o.write, "write", "", "decide writing this `PATH`")
	return cmd
}

// calls returns each call that the command line describes.
func (a *app) calls(args []string, o policyCheckOptions) (calls []policy.Call, err error) {
	if len(args) == 1 {
		return nil, fault.Usage.Errorf("give a server and a tool").Hint("to check a policy file, pass --file %s", args[0])
	} else if len(args) > 1 {
		c := policy.Call{Kind: policy.MCP, Server: args[0], Tool: args[1]}
		c.Input, err = a.readArguments(strings.Join(args[2:], ""))
		calls = append(calls, c)
	}
	if o.command != "" {
		calls = append(calls, policy.Call{Kind: policy.Shell, Tool: string(policy.Shell), Command: o.command})
	}
	for kind, path := range map[policy.Kind]string{policy.Read: o.read, policy.Write: o.write} {
		if path != "" {
			calls = append(calls, policy.Call{Kind: kind, Tool: string(kind), Paths: []string{a.env.Expand(path)}})
		}
	}
	if len(calls) > 1 {
		return nil, fault.Usage.Errorf("give one call: SERVER TOOL, --command, --read or --write")
	}
	return calls, err
}

func (a *app) layers(ctx context.Context, files []string) (policy.Layers, error) {
	if files == nil {
		g, err := a.guard(ctx)
		if err != nil {
			return nil, err
		}
		return g.Layers(), nil
	}
	for i, file := range files {
		files[i] = a.env.Abs(file)
	}
	layer, err := enforce.ParseFiles(files...)
	return policy.Layers{layer}, err
}

func (a *app) policyCheck(ctx context.Context, args []string, o policyCheckOptions) error {
	calls, err := a.calls(args, o)
	if err != nil {
		return err
	}
	layers, err := a.layers(ctx, o.files)
	if err != nil {
		return err
	}
	if len(layers) == 0 {
		a.ui.Notef("There is no policy; 'ccp policy enable' starts one.")
	}
	if calls == nil {
		rules := map[string]int{}
		for _, l := range layers {
			rules[l.Name()] = l.Len()
			a.ui.Printf("The %s policy loads, with %s.\n", l.Name(), ui.Count(l.Len(), "rule"))
		}
		a.ui.Result(struct {
			Rules map[string]int `json:"rules"`
		}{rules})
		return nil
	}
	call := calls[0]
	call.Dir, call.Machine = a.env.Dir, enforce.Machine(a.env)
	if call.Kind == policy.MCP && layers.NeedsUpstream(call.Server) {
		if agent, entry, err := a.entry(call.Server, o.entryOptions); err != nil {
			a.ui.Warnf("the server's address is left out of the decision: %v", err)
		} else {
			call.Upstream = enforce.RouteOf(agent, entry.Server, "", "").Upstream
		}
	}
	a.printDecision(layers.Decide(call))
	return nil
}

func (a *app) printDecision(d policy.Decision) {
	result := struct {
		Action    policy.Action  `json:"action"`
		Rule      *policy.Source `json:"rule"`
		Reason    string         `json:"reason,omitempty"`
		Doubt     string         `json:"doubt,omitempty"`
		By        []string       `json:"by,omitempty"`
		NeedsGate bool           `json:"needs_gate"`
	}{Action: d.Action, Reason: d.Reason, Doubt: d.Doubt, NeedsGate: d.NeedsGate}
	if d.Rule != (policy.Source{}) {
		result.Rule = &d.Rule
	}
	for _, g := range d.Groups {
		result.By = append(result.By, g.Name)
	}
	a.ui.Result(result)
	a.ui.Printf("%v, by %v\n", d.Action, d.Rule)
	for _, line := range append([]policy.Fact{{Name: "reason", Value: d.Reason}, {Name: "may match, as", Value: d.Doubt}, {Name: "signed by", Value: strings.Join(result.By, " and ")}}, d.Facts...) {
		if line.Value != "" {
			a.ui.Printf("  %s: %s\n", line.Name, line.Value)
		}
	}
	if d.NeedsGate {
		a.ui.Printf("  It is denied unless it goes through the gate.\n")
	}
}

func (a *app) policySQLCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "sql",
		Short: "Class the SQL on standard input as read, review or destructive",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			// What is cut off here is far past the size that gets the strictest class.
			data, err := io.ReadAll(io.LimitReader(a.ui.In, maxArguments))
			if err != nil {
				return err
			}
			v := database.Classify(strings.TrimPrefix(string(data), "\ufeff"))
			a.ui.Result(struct {
				Class database.Class `json:"class"`
				Why   string         `json:"why"`
			}{v.Class, v.Why})
			a.ui.Printf("%s\n", strings.TrimSuffix(v.Class.String()+": "+v.Why, ": "))
			return nil
		},
	}
}

func (a *app) policyEnableCommand() *cobra.Command {
	var ids []string
	var preset string
	cmd := &cobra.Command{
		Use:   "enable",
		Short: "Register the hook for a local policy, with no server",
		Long: `Register the hook in your agents, so that policy.toml in CCP_HOME binds them. It needs
no server. If there is no such file it writes one to start from, and it never changes yours.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.policyEnable(cmd.Context(), ids, preset) },
	}
	clientFlag(cmd, &ids, "register in this agent only")
	cmd.Flags().StringVar(&preset, "preset", "", "start from the preset `NAME`")
	return cmd
}

func (a *app) policyEnable(ctx context.Context, ids []string, preset string) error {
	starter, table, active, err := enforce.Starter(preset)
	if err != nil {
		return err
	}
	// A policy that does not load would deny every call from here on.
	if _, err := a.guard(ctx); err != nil {
		return err
	}
	m, err := a.machine()
	if err != nil {
		return err
	}
	path := enforce.LocalPath(m.Home)
	_, err = os.Lstat(path)
	fresh := errors.Is(err, fs.ErrNotExist)
	// The file may be this command's own, from a run that did not finish.
	if text, _ := os.ReadFile(path); !fresh && preset != "" && string(text) != starter {
		return fault.Usage.Errorf("%s exists, and ccp does not change it", path).Hint("add preset = %q to the server's table there, and leave out --preset", preset)
	}
	if len(ids) == 0 {
		for _, agent := range all.Detected(a.env, "") {
			ids = append(ids, agent.ID())
		}
	}
	if len(ids) == 0 {
		return fault.Usage.Errorf("no agent was found for this user").Hint("pass --client with one of: %s", strings.Join(all.IDs(), ", "))
	}
	choice, err := m.Choose(ids, false)
	if err != nil {
		return err
	}
	if err := choice.Consent(ctx, a.ui); err != nil {
		return err
	}
	agents := choice.Agents
	if fresh {
		if err := errors.Join(os.MkdirAll(m.Home, 0o700), safefile.Write(path, []byte(starter), safefile.Private)); err != nil {
			return err
		}
		a.ui.Printf("Wrote a policy to start from; its examples are commented out.\n")
	}
	if table != "" && !active {
		a.ui.Warnf("the preset %s is not in force yet: give it approvers and uncomment its table; 'ccp policy check' says what is missing", preset)
	}
	out, err := m.Apply(ctx, agents, nil, frost.At(time.Now()))
	a.ui.Result(struct {
		Policy  string   `json:"policy"`
		Changes []change `json:"changes"`
	}{path, a.printSteps(out.Steps)})
	if err := errors.Join(err, m.Remember(choice)); err != nil {
		return err
	}
	for _, agent := range agents {
		if faults := m.HookFaults(agent); len(faults) > 0 {
			return fault.Drifted.Errorf("%s will not run the hook: %s", agent.Spec().Label, faults[0].Detail).Hint("%s", faults[0].Fix)
		}
	}
	a.ui.Printf("%s binds %s from their next start.\n", path, strings.Join(ids, ", "))
	return nil
}
