//go:build unix

package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/enforce"
)

const gatePolicy = `
[server.crm]
default = "deny"
max_result_bytes = 4000000
mask = ["service-keys", "connection-strings"]

[[rule]]
server = "crm"
tool = "list_*"
action = "allow"

[[rule]]
server = "crm"
args = { status = "secret*" }
action = "deny"
`

const gateRequest = `{"jsonrpc":"2.0","id":%d,"method":"tools/call",` +
	`"params":{"name":"list_records","arguments":{"status":"new"}}}` + "\n"

// A roundTrip sends a request and returns its answer.
type roundTrip func(request string) ([]byte, error)

// gate times calls to a server, over stdio or http, with and without the gate.
func gate(name, transport string, resultBytes, calls int, t target) comparison {
	c := comparison{name: "gate/" + name, peerName: "no gate", target: t}
	c.latency = func(r *rig, runs int) (ours, peer time.Duration, err error) {
		ctx, stop := context.WithCancel(context.Background())
		defer stop()
		gated, direct, err := r.startGate(ctx, transport, resultBytes)
		if err != nil {
			return 0, 0, err
		}
		var times [2][]time.Duration
		for run := range 1 + runs {
			for side, call := range []roundTrip{gated, direct} {
				for id := range calls {
					request := fmt.Sprintf(gateRequest, id)
					start := time.Now()
					answer, err := call(request)
					if run > 0 {
						times[side] = append(times[side], time.Since(start))
					}
					if err != nil || len(answer) < resultBytes || !bytes.Contains(answer, []byte("Bakery")) {
						return 0, 0, fmt.Errorf("the answer is %.300q (%w)", answer, err)
					}
				}
			}
		}
		return median(times[0]), median(times[1]), nil
	}
	return c
}

// startGate starts the servers and a gate, which last as long as ctx.
func (r *rig) startGate(ctx context.Context, transport string, resultBytes int) (gated, direct roundTrip, err error) {
	echo := []string{filepath.Join(r.dir, "echo"), transport, strconv.Itoa(resultBytes)}
	if out, err := exec.Command("go", "build", "-o", echo[0], "ccp/bench/echo").CombinedOutput(); err != nil {
		return nil, nil, fmt.Errorf("build the server: %w\n%s", err, out)
	}
	home, err := os.MkdirTemp(r.dir, "home-")
	if err == nil {
		err = safefile.Write(enforce.LocalPath(home), []byte(gatePolicy), safefile.Private)
	}
	if err != nil {
		return nil, nil, err
	}
	env := host.Scratch(home, runtime.GOOS)
	if direct, err = startLineServer(ctx, env, echo...); err != nil {
		return nil, nil, err
	}
	upstream := append([]string{"--"}, echo...)
	if transport == "http" {
		line, err := direct("")
		if err != nil {
			return nil, nil, err
		}
		url := strings.TrimSpace(string(line))
		upstream, direct = []string{"--url", url}, func(request string) ([]byte, error) {
			resp, err := http.Post(url, "application/json", strings.NewReader(request))
			if err != nil {
				return nil, err
			}
			defer resp.Body.Close()
			return io.ReadAll(resp.Body)
		}
	}
	argv := append([]string{filepath.Join(r.dir, "ccp"), "gate", "crm", "--home", home}, upstream...)
	gated, err = startLineServer(ctx, env, argv...)
	return gated, direct, err
}

// startLineServer starts a program that answers a line with a line.
func startLineServer(ctx context.Context, env host.Env, argv ...string) (roundTrip, error) {
	cmd, err := env.Command(ctx, argv...)
	if err != nil {
		return nil, err
	}
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	cmd.Stderr = os.Stderr
	lines := bufio.NewReaderSize(out, 4<<20)
	return func(request string) ([]byte, error) {
		if _, err := io.WriteString(in, request); err != nil {
			return nil, err
		}
		return lines.ReadSlice('\n')
	}, cmd.Start()
}
