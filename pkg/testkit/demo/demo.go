// Package demo runs the real commands against a real ccpd and a stand-in
// publisher. Nothing of the user's environment reaches them.
package demo

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"ccp/manifests"
	ccpd "ccp/pkg/authority/command"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/ui"
	"ccp/pkg/cli"
	"ccp/pkg/testkit/standin"
)

// Run runs ccp-demo with args and returns its exit code.
func Run(ctx context.Context, args []string, console *ui.Console) int {
	var serve bool
	root := &cobra.Command{
		Use:   "ccp-demo",
		Short: "Show ccp's main job on loopback, in a scratch home",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := newStage(console)
			if err != nil {
				return err
			}
			defer s.close()
			if err := s.start(cmd.Context()); err != nil {
				return err
			}
			if serve {
				return s.serve(cmd.Context())
			}
			return s.story(cmd.Context())
		},
	}
	root.Flags().BoolVar(&serve, "serve", false, "keep the servers up, and print a URL, a code and an invite to try by hand")
	return ui.Execute(ctx, root, console, args)
}

// A stage is the scratch folder and the servers that the story plays on.
type stage struct {
	ui               *ui.Console
	dir              string
	developer, admin host.Env
	publisher        *standin.Publisher
	authority        *standin.Authority
}

func newStage(console *ui.Console) (*stage, error) {
	dir, err := os.MkdirTemp("", "ccp-demo-")
	if err != nil {
		return nil, err
	}
	return &stage{
		ui: console, dir: dir,
		developer: host.Scratch(filepath.Join(dir, "home"), runtime.GOOS),
		admin:     host.Scratch(filepath.Join(dir, "admin"), runtime.GOOS).With("CCPD_DIR=" + filepath.Join(dir, "ccpd")),
	}, nil
}

func (s *stage) start(ctx context.Context) (err error) {
	if err := os.Mkdir(s.developer.Dir, 0o700); err != nil {
		return err
	}
	if err := manifests.WriteBundle(s.admin.Abs("bundle")); err != nil {
		return err
	}
	if s.publisher, err = standin.StartPublisher(); err != nil {
		return err
	}
	if s.authority, err = standin.StartAuthority(s.admin, s.admin.Get("CCPD_DIR"), io.Discard); err != nil {
		return err
	}
	s.say("A stand-in publisher is at %s and a real ccpd at %s.", s.publisher.URL, s.authority.URL)
	s.say("The company's admin signs and publishes a bundle: a hook, a policy, a skill and a doc.")
	return s.show(ctx, fault.OK, "", "ccpd", "publish", "bundle")
}

func (s *stage) close() {
	if s.publisher != nil {
		s.publisher.Close()
	}
	if s.authority != nil {
		s.authority.Close()
	}
	_ = os.RemoveAll(s.dir)
}

func (s *stage) say(format string, args ...any) { s.ui.Printf("\n# "+format, args...) }

// run runs a command, and returns its output if it exits as wanted.
func (s *stage) run(ctx context.Context, want fault.Code, stdin string, argv ...string) (stdout, all string, err error) {
	program, env := cli.Run, s.developer
	if argv[0] == "ccpd" {
		program, env = ccpd.Run, s.admin
	}
	var out, both bytes.Buffer
	exit := program(ctx, argv[1:], env, &ui.Console{In: strings.NewReader(stdin), Out: io.MultiWriter(&out, &both), Err: &both})
	if exit != int(want) {
		err = fmt.Errorf("'%s' exited with %d, not %d", strings.Join(argv, " "), exit, want)
	}
	return out.String(), both.String(), err
}

// show runs a command as its user would see it.
func (s *stage) show(ctx context.Context, want fault.Code, stdin string, argv ...string) error {
	s.ui.Printf("\n$ %s\n", strings.Join(argv, " "))
	_, output, err := s.run(ctx, want, stdin, argv...)
	s.print(output)
	if err == nil && want != fault.OK {
		s.ui.Printf("(exit %d)\n", want)
	}
	return err
}

// print shows text with the scratch paths shortened.
func (s *stage) print(text string) {
	s.ui.PrintLines(strings.NewReplacer(s.developer.Dir, "~", s.dir, "…").Replace(text))
}

func (s *stage) invite(ctx context.Context) (string, error) {
	invite, _, err := s.run(ctx, fault.OK, "", "ccpd", "invite", "laptop-1")
	return strings.TrimSpace(invite), err
}

// serve waits for an interrupt while the user tries the commands.
func (s *stage) serve(ctx context.Context) error {
	invite, err := s.invite(ctx)
	if err != nil {
		return err
	}
	// Past the console, which would mask the code and the invite.
	_, _ = fmt.Fprintf(s.ui.Out, `
URL     %[1]s
Code    %[2]s
Invite  %[3]s

To try them in a scratch home, from the repository in another terminal:

  go build ./cmd/ccp
  try() { env -i HOME=%[4]s CCP_KEYRING=file ./ccp "$@"; }
  try install %[1]s --client codex --no-probe    # paste the code
  try install                                    # paste the invite
  try attest

Press Ctrl-C to stop the servers and delete that home.
`, s.publisher.URL, s.publisher.NewCode(), invite, s.developer.Dir)
	<-ctx.Done()
	return nil
}
