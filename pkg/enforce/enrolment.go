package enforce

import (
	"errors"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/home"
	"ccp/pkg/home/bundle"
)

// NoBundle says why a CCP_HOME has none of the company's rules, and how to get them.
func NoBundle(ccpHome string) error {
	if safefile.Exists(home.Identity.In(ccpHome)) || safefile.Exists(home.Job.In(ccpHome)) {
		return fault.Usage.Errorf("this user is enrolled, but does not have the company's rules").
			Hint("run 'ccp pull'")
	}
	return fault.Usage.Errorf("this user is not enrolled, and so does not have the company's rules").
		Hint("get an invite from your admin, run 'ccp enroll' and paste it")
}

// CheckGateNeeds fails for a gate that would start without the rules that its entry was written for, as in
// a home that was deleted, or that shares another's config. What is only damaged is left to the gate, which
// denies each call.
func CheckGateNeeds(env host.Env, gate clients.GateArgs) error {
	if gate.Needs == "" {
		return nil
	}
	ccpHome, err := env.CCPHome()
	if err != nil {
		return err
	}
	if gate.Needs == clients.NeedsBundle {
		if _, err := bundle.In(ccpHome).Active(); errors.Is(err, bundle.ErrNone) {
			return NoBundle(ccpHome)
		}
		return nil
	}
	if layer, err := newPluginServer(ccpHome, gate.Name, gate.Upstream.URL).layer(); layer == nil && err == nil {
		return fault.Usage.Errorf("this user has not added the server %s, or its pins are lost", gate.Name).
			Hint("run 'ccp mcp add %s' with its --catalog or --url", gate.Name)
	}
	return nil
}
