package gate_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/pkg/base/host"
	"ccp/pkg/base/rawjson"
	"ccp/pkg/base/ui"
	"ccp/pkg/cli"
	"ccp/pkg/mcp/wire"
	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

const patience = 20 * time.Second

// TestMain lets the test binary be ccp, the CRM, or a server that a test speaks for.
func TestMain(m *testing.M) {
	switch append(os.Args, "")[1] {
	case "gate":
		os.Exit(cli.Run(context.Background(), os.Args[1:], host.Current(), ui.Stdio()))
	case "crm":
		_ = standin.NewCRM().Run(context.Background(), &mcp.StdioTransport{})
	case "puppet", "stubborn":
		conn, err := net.Dial("tcp", os.Args[2])
		if err != nil {
			panic(err)
		}
		fmt.Fprintln(os.Stderr, "the puppet is up")
		go func() {
			if _, _ = io.Copy(conn, os.Stdin); os.Args[1] == "puppet" {
				os.Exit(0)
			}
		}()
		_, _ = io.Copy(os.Stdout, conn)
		os.Exit(9)
	default:
		m.Run()
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Fatalf("got %s\nwant %q in it", got, want)
		}
	}
}

// A peer is one end of a line-by-line conversation.
type peer struct {
	t     *testing.T
	w     io.WriteCloser
	lines chan string
}

func newPeer(t *testing.T, r io.Reader, w io.WriteCloser) *peer {
	p := &peer{t, w, make(chan string, 100)}
	go func() {
		defer close(p.lines)
		for in := bufio.NewReader(r); ; {
			line, err := in.ReadString('\n')
			if err != nil {
				return
			}
			p.lines <- strings.TrimSuffix(line, "\n")
		}
	}()
	return p
}

func (p *peer) say(line string) {
	p.t.Helper()
	_, err := io.WriteString(p.w, line+"\n")
	check(p.t, err)
}

// hear returns the next line, or "EOF". It must contain each of wants.
func (p *peer) hear(wants ...string) string {
	p.t.Helper()
	select {
	case line, ok := <-p.lines:
		if !ok {
			line = "EOF"
		}
		contains(p.t, line, wants...)
		return line
	case <-time.After(patience):
		p.t.Fatalf("heard nothing; want %q", wants)
		return ""
	}
}

// passes has p say a line, which must be the next that other hears.
func (p *peer) passes(line string, other *peer) {
	p.t.Helper()
	p.say(line)
	if got := other.hear(); got != line {
		p.t.Fatalf("sent %s\n got %s", line, got)
	}
}

// answers has p hear a request, and answer it with a result.
func (p *peer) answers(result string, wants ...string) {
	p.t.Helper()
	p.say(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, at(p.hear(wants...), "id"), result))
}

func at(line string, path ...string) string { return string(rawjson.Value(line).Get(path...)) }

func callOf(id any, tool, arguments string, more ...string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"method":"tools/call","params":{"name":%q,"arguments":%s%s}}`, id,
		tool, arguments, strings.Join(more, ""))
}

func text(s string) string { return string(rawjson.Obj("content", rawjson.Array(wire.TextContent(s)))) }

const (
	ping   = `{"jsonrpc":"2.0","id":"ping","method":"ping"}`
	modern = `,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",` +
		`"io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}`
)

func hello(capabilities string) string {
	return `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":` +
		capabilities + `,"clientInfo":{"name":"test","version":"1"}}}`
}

// A rig is a scratch home with a policy.
type rig struct {
	t   *testing.T
	env host.Env
}

func newRig(t *testing.T, policy string) *rig {
	t.Parallel()
	r := &rig{t, testenv.Scratch(t)}
	r.setPolicy(policy)
	return r
}

func (r *rig) setPolicy(policy string) {
	home, err := r.env.CCPHome()
	check(r.t, err)
	testenv.WriteFile(r.t, filepath.Join(home, "policy.toml"), policy)
}

func self() string {
	path, _ := os.Executable()
	return path
}

func (r *rig) command(args ...string) *exec.Cmd {
	cmd, err := r.env.Command(r.t.Context(), append([]string{self(), "gate", "crm"}, args...)...)
	check(r.t, err)
	return cmd
}

// A client talks to a gate process.
type client struct {
	*peer
	cmd    *exec.Cmd
	stderr strings.Builder
}

func (r *rig) start(args ...string) *client {
	c := &client{cmd: r.command(args...)}
	in, err := c.cmd.StdinPipe()
	check(r.t, err)
	out, gateOut, err := os.Pipe()
	check(r.t, err)
	c.cmd.Stdout, c.cmd.Stderr = gateOut, &c.stderr
	check(r.t, c.cmd.Start())
	_ = gateOut.Close()
	r.t.Cleanup(func() { _, _ = c.cmd.Wait(), out.Close() })
	c.peer = newPeer(r.t, out, in)
	return c
}

// exits wants the gate to end with this code and nothing more said, and returns its stderr.
func (c *client) exits(code int) string {
	c.t.Helper()
	c.hear("EOF")
	if _ = c.cmd.Wait(); c.cmd.ProcessState.ExitCode() != code {
		c.t.Fatalf("the gate ended with %v, want %d\n%s", c.cmd.ProcessState, code, &c.stderr)
	}
	return c.stderr.String()
}

// puppet starts a gate in front of a stdio server that the test speaks for.
func (r *rig) puppet(role string) (*client, *peer) {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(r.t, err)
	defer func() { _ = l.Close() }()
	c := r.start("--", self(), role, l.Addr().String())
	check(r.t, l.SetDeadline(time.Now().Add(patience)))
	conn, err := l.Accept()
	check(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	return c, newPeer(r.t, conn, conn)
}
