package standin

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"time"

	"ccp/pkg/base/host"
	"ccp/pkg/frost"
)

// A Daemon is a ccpd process on a free port of 127.0.0.1, for tests that kill
// it and benchmarks that measure it.
type Daemon struct {
	URL    string
	Cmd    *exec.Cmd
	client *http.Client
}

// StartDaemon runs `ccpd serve` from env's PATH, and writes its log to log.
func StartDaemon(env host.Env, log io.Writer, flags ...string) (*Daemon, error) {
	argv := append([]string{"ccpd", "serve", "--listen", "127.0.0.1:0"}, flags...)
	cmd, err := env.Command(context.Background(), argv...)
	if err != nil {
		return nil, err
	}
	cmd.Env, cmd.Stderr = env.Vars, log // with the database's URL, which children do not get
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	transport := &http.Transport{MaxIdleConnsPerHost: 256}
	d := &Daemon{Cmd: cmd, client: &http.Client{Timeout: time.Minute, Transport: transport}}
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	var listening bool
	if d.URL, listening = strings.CutPrefix(strings.TrimSpace(line), "Listening on "); !listening {
		d.Kill()
		return nil, fmt.Errorf("ccpd serve did not start: %q", line)
	}
	return d, nil
}

// Kill ends the process with no warning, and waits for it. It may be called twice.
func (d *Daemon) Kill() {
	_ = d.Cmd.Process.Kill()
	_ = d.Cmd.Wait() // it reports the signal
	d.client.CloseIdleConnections()
}

// Send GETs path, or POSTs body if there is one. A refusal is a *frost.Error.
func (d *Daemon) Send(path, token string, body []byte) ([]byte, error) {
	method := http.MethodPost
	if body == nil {
		method = http.MethodGet
	}
	req, err := http.NewRequestWithContext(context.Background(), method, d.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := d.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode == http.StatusOK {
		return data, err
	}
	var reply frost.ErrorReply
	if json.Unmarshal(data, &reply) != nil || reply.Error == nil {
		return nil, errors.New(resp.Status)
	}
	return nil, reply.Error
}

// Call is [Daemon.Send] for values in JSON. With in nil, it GETs.
func (d *Daemon) Call(path, token string, in, out any) (err error) {
	var data []byte
	if in != nil {
		if data, err = json.Marshal(in); err != nil {
			return err
		}
	}
	if data, err = d.Send(path, token, data); err != nil {
		return err
	}
	return json.Unmarshal(data, out)
}

// Compliant returns what a host in good order would sign about the newest
// stable bundle, and the trust that its receipt verifies under.
func (d *Daemon) Compliant() (a frost.Attestation, trust frost.Trust, err error) {
	var chain frost.Chain
	var m frost.Manifest
	err = errors.Join(
		d.Call(frost.PathTrust, "", nil, &chain),
		d.Call(frost.PathBundle+frost.DefaultChannel, "", nil, &m),
	)
	if err != nil {
		return a, trust, err
	}
	if trust, err = chain.SelfVerify(); err != nil {
		return a, trust, err
	}
	bundle, err := trust.VerifyManifest(m)
	a = frost.Attestation{
		Authority: trust.Authority(), Time: frost.At(time.Now()), Channel: m.Channel,
		BundleID: bundle.ID(), Places: []frost.Place{frost.PlaceBundle},
	}
	for _, f := range m.Artifacts {
		a.Observations = append(a.Observations, frost.Observation{
			Place: frost.PlaceBundle, Path: f.Path, Mode: f.Mode, Size: f.Size, SHA256: f.SHA256,
		})
	}
	return a, trust, err
}
