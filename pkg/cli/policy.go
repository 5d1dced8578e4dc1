package cli

import (
	"context"
	"encoding/json"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/enforce"
	"ccp/pkg/policy"
	"ccp/pkg/policy/database"
)

func policyCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "policy", Short: "Try out the policy, and put a local one in force"}
	cmd.AddCommand(policyCheckCommand(a), policySQLCommand(a), policyEnableCommand(a))
	return cmd
}

type policyCheckOptions struct {
	clients, files       []string
	command, read, write string
}

func policyCheckCommand(a *app) *cobra.Command {
	var o policyCheckOptions
	cmd := &cobra.Command{
		Use:   "check [SERVER TOOL [JSON]]",
		Short: "Show which rule decides a call",
		Long: `Show which rule decides a call to an MCP tool, a shell command or the use of a file.
The bundle's hooks are asked too. The call is not made, and nothing is spent or logged.
With no call, check that the policy loads.`,
		Example: `  ccp policy check crm delete_record '{"id": 7}'
  ccp policy check --command 'git push -f'
  ccp policy check --file policies/base.toml`,
		Args: cobra.MaximumNArgs(3),
		RunE: func(cmd *cobra.Command, args []string) error { return runPolicyCheck(cmd.Context(), a, o, args) },
	}
	clientFlag(cmd, &o.clients, "decide as for this agent, with its entry")
	cmd.Flags().StringArrayVar(&o.files, "file", nil,
		"use this `FILE` in place of the policy in force; repeatable, as one layer")
	cmd.Flags().StringVar(&o.command, "command", "", "decide this shell command `LINE`")
	cmd.Flags().StringVar(&o.read, "read", "", "decide reading this `PATH`")
	cmd.Flags().StringVar(&o.write, "write", "", "decide writing this `PATH`")
	return cmd
}

// call returns the call that the command line describes, or nil if it describes none.
func (o policyCheckOptions) call(a *app, args []string) (*policy.Call, error) {
	var calls []*policy.Call
	if len(args) == 1 {
		return nil, fault.Usage.Errorf("give a server and a tool").
			Hint("to check a policy file, pass --file %s", args[0])
	} else if len(args) > 1 {
		input, err := readArguments(strings.Join(args[2:], ""), a.ui.In)
		if err != nil {
			return nil, err
		}
		calls = append(calls, &policy.Call{Kind: policy.MCP, Server: args[0], Tool: args[1], Input: input})
	}
	ownTool := func(kind policy.Kind, argument, value string) *policy.Call {
		input, _ := json.Marshal(map[string]string{argument: value}) // strings always encode
		calls = append(calls, &policy.Call{Kind: kind, Tool: string(kind), Input: input})
		return calls[len(calls)-1]
	}
	if o.command != "" {
		ownTool(policy.Shell, "command", o.command).Command = o.command
	}
	for kind, path := range map[policy.Kind]string{policy.Read: o.read, policy.Write: o.write} {
		if path != "" {
			path = a.env.Expand(path)
			ownTool(kind, "file_path", path).Paths = []string{path}
		}
	}
	switch len(calls) {
	case 0:
		return nil, nil
	case 1:
		return calls[0], nil
	}
	return nil, fault.Usage.Errorf("give one call: SERVER TOOL, --command, --read or --write")
}

func runPolicyCheck(ctx context.Context, a *app, o policyCheckOptions, args []string) error {
	call, err := o.call(a, args)
	if err != nil {
		return err
	}
	var guard *enforce.Guard
	if o.files == nil {
		guard, err = enforce.Load(ctx, a.env, a.transport)
	} else {
		guard, err = enforce.FromFiles(a.env, o.files)
	}
	if err != nil {
		return err
	}
	if call == nil {
		printLayers(a.ui, guard.Layers())
		return nil
	}
	agents, err := a.agents(o.clients, "")
	if err != nil {
		return err
	}
	v := guard.Check(ctx, *call, agents)
	if len(guard.Layers()) == 0 && v.Action == policy.Allow && !v.Policy.NeedsGate {
		a.ui.Notef(noPolicy)
	}
	if v.Route.Upstream() == nil && guard.Layers().NeedsUpstream(call.Server) {
		a.ui.Warnf("the server's address is left out of the decision: no agent here has an entry for it")
	}
	printVerdict(a.ui, v)
	return nil
}

const noPolicy = "There is no policy; 'ccp policy enable' starts one."

func printLayers(console *ui.Console, layers policy.Layers) {
	if len(layers) == 0 {
		console.Notef(noPolicy)
	}
	rules := map[string]int{}
	for _, l := range layers {
		rules[l.Name()] = l.Len()
		console.Printf("The %s policy loads, with %s.\n", l.Name(), ui.Count(l.Len(), "rule"))
	}
	console.Result(struct {
		Rules map[string]int `json:"rules"`
	}{rules})
}

func printVerdict(console *ui.Console, v enforce.Verdict) {
	d := v.Policy
	result := struct {
		Action    policy.Action  `json:"action"`
		Cause     enforce.Cause  `json:"cause,omitempty"`
		Rule      *policy.Source `json:"rule"`
		Reason    string         `json:"reason,omitempty"`
		Doubt     string         `json:"doubt,omitempty"`
		By        []string       `json:"by,omitempty"`
		NeedsGate bool           `json:"needs_gate"`
	}{Action: v.Action, Cause: v.Cause, Reason: d.Reason, Doubt: d.Doubt, NeedsGate: d.NeedsGate}
	if d.Rule != (policy.Source{}) {
		result.Rule = &d.Rule
	}
	if v.Action != d.Action { // no rule denies it, but something else does
		result.Reason = v.Message
		console.Result(result)
		console.Printf("%v, because %s\n  %s\n", v.Action, v.Cause, v.Message)
		return
	}
	for _, g := range d.Groups {
		result.By = append(result.By, g.Name)
	}
	console.Result(result)
	console.Printf("%v, by %v\n", d.Action, d.Rule)
	facts := []policy.Fact{
		{Name: "reason", Value: d.Reason},
		{Name: "may match, as", Value: d.Doubt},
		{Name: "signed by", Value: strings.Join(result.By, " and ")},
	}
	for _, fact := range append(facts, d.Facts...) {
		if fact.Value != "" {
			console.Printf("  %s: %s\n", fact.Name, fact.Value)
		}
	}
	if d.NeedsGate {
		console.Printf("  It is denied unless it goes through the gate.\n")
	}
}

func policySQLCommand(a *app) *cobra.Command {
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

type policyEnableOptions struct {
	clients []string
	preset  string
}

func policyEnableCommand(a *app) *cobra.Command {
	var o policyEnableOptions
	cmd := &cobra.Command{
		Use:   "enable",
		Short: "Register the hook for a local policy, with no server",
		Long: `Register the hook in your agents, so that policy.toml in CCP_HOME binds them. It needs
no server. If there is no such file it writes one to start from, and it never changes yours.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runPolicyEnable(cmd.Context(), a, o) },
	}
	clientFlag(cmd, &o.clients, "register in this agent only")
	cmd.Flags().StringVar(&o.preset, "preset", "", "start from the preset `NAME`")
	return cmd
}

func runPolicyEnable(ctx context.Context, a *app, o policyEnableOptions) error {
	m, err := a.machine()
	if err != nil {
		return err
	}
	done, err := m.EnablePolicy(ctx, o.clients, o.preset, a.ui)
	if done.Policy == "" {
		return err
	}
	if done.Created {
		a.ui.Printf("Wrote a policy to start from; its examples are commented out.\n")
	}
	a.ui.Result(struct {
		Policy  string   `json:"policy"`
		Changes []change `json:"changes"`
	}{done.Policy, printSteps(a.ui, done.Steps)})
	if err == nil {
		a.ui.Printf("%s binds %s from their next start.\n", done.Policy, strings.Join(done.Clients, ", "))
	}
	return err
}
