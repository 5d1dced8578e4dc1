package ui

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/rawjson"
	"ccp/pkg/base/secret"
)

// An ExitStatus is an error that ends a command with this status and prints
// nothing, for commands that answer in another program's protocol.
type ExitStatus int

func (ExitStatus) Error() string { return "exit status" }

// Execute runs a command tree on c and returns its exit code. It adds --json and
// --yes, cancels the context on an interrupt, prints the result and any error,
// and counts every error from before a command's RunE as bad usage.
func Execute(ctx context.Context, root *cobra.Command, c *Console, args []string) int {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second interrupt ends the process

	c.AddFlags(root)
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetArgs(append([]string{}, args...))
	root.SetIn(c.In)
	root.SetOut(c.Out)
	root.SetErr(c.Err)
	started := false
	noteStart(root, &started)

	cmd, err := root.ExecuteContextC(ctx)
	if status, ok := errors.AsType[ExitStatus](err); ok {
		return int(status)
	}
	if err != nil && !started {
		c.JSON = c.JSON || slices.Contains(args, "--json") // parsing may have stopped short of it
		err = fault.Usage.Wrap(err).Hint("see '%s --help'", cmd.CommandPath())
	}
	c.PrintError(root.Name(), err)
	if c.JSON && (started || err != nil) {
		if jsonErr := c.printJSON(err); jsonErr != nil {
			c.Notef("%s: %v", root.Name(), jsonErr)
			return int(max(fault.CodeOf(err), fault.Failed))
		}
	}
	return int(fault.CodeOf(err))
}

// PrintError writes each cause of err to stderr, followed by its own hints. It writes nothing for nil.
func (c *Console) PrintError(program string, err error) {
	for _, cause := range fault.Causes(err) {
		c.Notef("%s: %s", program, cause.Message)
		for _, remedy := range cause.Remedies {
			c.Notef("%s: hint: %s", program, remedy)
		}
	}
}

// AddFlags gives every command of a tree --json and --yes.
func (c *Console) AddFlags(root *cobra.Command) {
	root.PersistentFlags().BoolVar(&c.JSON, "json", false, "print one JSON object on stdout, errors included")
	root.PersistentFlags().BoolVarP(&c.Yes, "yes", "y", false, "answer set-up questions with yes")
}

// noteStart makes each command in a tree set started when its own code begins to run.
func noteStart(cmd *cobra.Command, started *bool) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
	} else if cmd.HasParent() {
		// cobra would answer an unknown subcommand with help and exit 0.
		cmd.Args = cobra.NoArgs
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	for _, sub := range cmd.Commands() {
		noteStart(sub, started)
	}
}

type jsonError struct {
	Message string         `json:"message"`
	Hints   []fault.Remedy `json:"hints"`
	Causes  []fault.Cause  `json:"causes"` // the same, failure by failure
	Exit    fault.Code     `json:"exit"`
}

// printJSON prints the result's fields, the warnings and the error as one object.
func (c *Console) printJSON(failure error) error {
	var tail struct {
		Warnings []string   `json:"warnings,omitempty"`
		Error    *jsonError `json:"error,omitempty"`
	}
	tail.Warnings = c.warnings
	if failure != nil {
		tail.Error = &jsonError{failure.Error(), fault.Remedies(failure), fault.Causes(failure), fault.CodeOf(failure)}
	}
	object := map[string]json.RawMessage{}
	for _, part := range []any{c.result, tail} {
		data, err := json.Marshal(part)
		if err != nil {
			return err
		}
		if string(data) != "null" {
			if err := json.Unmarshal(data, &object); err != nil {
				return err
			}
		}
	}
	data, err := json.MarshalIndent(object, "", "  ")
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.revealed {
		data = []byte(secret.RedactOwn(string(data))) // as it is spelled: an approval escapes what must be shown
	}
	if len(c.masked) > 0 {
		// String by string, so that a secret is found however JSON spells it, and the JSON stays valid.
		data = rawjson.Value(data).MapText(func(text string) string { return secret.RedactOwn(text, c.masked...) })
	}
	_, _ = c.Out.Write(append(data, '\n'))
	return nil
}
