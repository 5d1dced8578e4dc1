package command

import (
	"encoding/json"
	"os"
	"testing"

	"ccp/pkg/authority/server"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
)

func TestAJobPublishesAndRotatesWithTheKeyInAVariable(t *testing.T) {
	o := newOffice(t, server.Limits{})
	job := o.admin
	job.env = o.env.With(host.SigningKeyVar+"="+o.secret("k")+"\r\n",
		host.OperatorTokenVar+"="+o.secret("k.operator-token"), serverVar+"="+o.url)
	must(t, os.Remove(o.env.Abs("k")))
	job.run("publish b", 0, "Published version 1")
	job.run("rotate", 2, "--new-key")
	job.run("rotate --receipt --new-key n", 2, "--publisher")
	job.run("rotate --new-key k.operator-token", 2, "never replaces")
	job.run("rotate --new-key n", 0, "trust root 2")
	if private, err := safefile.IsPrivate(o.env.Abs("n")); !private {
		t.Errorf("the new key is not private: %v", err)
	}
	job.run("publish b", 7)
	job.run("publish b --key n", 0, "stays at version 2")
	job.env = job.env.With(host.SigningKeyVar + "=nonsense")
	job.run("publish b", 2, host.SigningKeyVar)
}

func TestASavedChainGivesBackTheRootsThatARestoreLost(t *testing.T) {
	o := newOffice(t, server.Limits{})
	o.run("publish b --key k --dir d", 0)
	o.run("backup file --dir d", 0)
	o.run("rotate --key k --dir d", 0)
	chain, err := o.service.Trust(t.Context())
	must(t, err)
	saved, err := json.Marshal(chain)
	must(t, err)
	o.write("saved.json", "\ufeff"+string(saved)+"\r\n")
	must(t, os.Remove(o.env.Abs("k.trust.json")))

	o.run("restore file --dir e", 0)
	o.run("rotate --key k --dir e", 7)
	o.run("rotate --key k --dir e --trust file", 2, "--trust")
	o.run("rotate --key k --dir e --trust saved.json", 0, "trust root 3")
	restored, err := o.admin.service("e").Trust(t.Context())
	must(t, err)
	if restored.Roots[1].Digest() != chain.Roots[1].Digest() {
		t.Error("a host that had followed the rotation would not find its root")
	}
}
