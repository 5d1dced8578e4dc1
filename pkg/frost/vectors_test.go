package frost

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"
)

var update = flag.Bool("update", false, "rewrite testdata/vectors.json; existing vectors must come out unchanged")

const vectorsFile = "testdata/vectors.json"

// vectors is the layout of vectorsFile, which docs/protocol.md describes.
type vectors struct {
	Keys    []vectorKey `json:"keys"`
	Pin     Digest      `json:"pin"`
	Chain   Chain       `json:"chain"`
	HostKey PublicKey   `json:"host_key"`
	Cases   []vector    `json:"cases"`
}

type vectorKey struct {
	Seed      string    `json:"seed"`
	PublicKey PublicKey `json:"public_key"`
	KeyID     KeyID     `json:"key_id"`
}

type vector struct {
	Name      string          `json:"name"`
	Type      string          `json:"type"`
	Message   json.RawMessage `json:"message"`
	Canonical string          `json:"canonical,omitempty"`
	Error     string          `json:"error,omitempty"`
}

var errorNames = map[string]error{
	"": nil, "invalid": ErrInvalid, "format": ErrFormat, "signature": ErrSignature, "untrusted_key": ErrUntrustedKey,
	"mismatch": ErrMismatch,
}

func loadVectors(t testing.TB) (v vectors) {
	data, err := os.ReadFile(vectorsFile)
	must(t, err)
	must(t, json.Unmarshal(data, &v))
	if len(v.Cases) == 0 {
		t.Fatal("no vectors were loaded")
	}
	return v
}

// verify decodes and verifies a message, and returns the bytes that it stands for.
func (v vectors) verify(kind string, data []byte) ([]byte, error) {
	trust, err := VerifyTrust(v.Chain, v.Pin)
	if err != nil {
		return nil, err
	}
	switch kind {
	case "chain":
		return decoded(data, func(c *Chain) ([]byte, error) {
			trust, err := VerifyTrust(*c, v.Pin)
			return trust.Root().canonical(), err
		})
	case "manifest":
		return decoded(data, func(m *Manifest) ([]byte, error) {
			_, err := trust.VerifyManifest(*m)
			return m.canonical(), err
		})
	case "attestation":
		return decoded(data, func(a *Attestation) ([]byte, error) {
			_, err := a.Verify(v.HostKey, trust.Authority())
			return a.canonical(), err
		})
	case "receipt":
		return decoded(data, func(r *Receipt) ([]byte, error) {
			_, err := trust.VerifyStoredReceipt(*r)
			return r.canonical(), err
		})
	case "request":
		return decoded(data, func(r *SignedRequest) ([]byte, error) {
			return r.canonical(), r.Verify(v.HostKey, trust.Authority(), PurposeDataRead)
		})
	case "grant":
		return decoded(data, func(g *ApprovalGrant) ([]byte, error) { return g.canonical(), g.Verify() })
	case "denial":
		return decoded(data, func(d *ApprovalDenial) ([]byte, error) { return d.canonical(), d.Verify() })
	case "move":
		return decoded(data, func(m *Move) ([]byte, error) { return m.canonical(), trust.VerifyStoredMove(*m) })
	case "filing":
		return decoded(data, func(f *ApprovalFiling) ([]byte, error) {
			if f.Payload != f.Arguments() {
				return nil, ErrMismatch
			}
			return f.canonical(), cmp.Or(f.Verify(v.HostKey, trust.Authority(), PurposeApprovalFile),
				f.CheckLimits(f.Time))
		})
	case "invite":
		return decoded(data, func(text *string) ([]byte, error) {
			invite, err := ParseInvite(*text)
			if err != nil {
				return nil, err
			}
			return append(append(invite.Root[:], invite.secret()...), invite.Server...), nil
		})
	}
	return nil, fmt.Errorf("no type %q", kind)
}

func decoded[T any](data []byte, verify func(*T) ([]byte, error)) ([]byte, error) {
	var message T
	if err := Decode(data, &message); err != nil {
		return nil, err
	}
	return verify(&message)
}

func TestVectors(t *testing.T) {
	written, err := json.MarshalIndent(makeVectors(t), "", " ")
	must(t, err)
	written = append(written, '\n')
	if *update {
		must(t, os.WriteFile(vectorsFile, written, 0o644))
	}
	v := loadVectors(t)
	for _, c := range v.Cases {
		t.Run(c.Type+"/"+c.Name, func(t *testing.T) {
			canonical, err := v.verify(c.Type, c.Message)
			if want, ok := errorNames[c.Error]; !ok || !errors.Is(err, want) {
				t.Fatalf("got %v, want %q", err, c.Error)
			}
			if got := hex.EncodeToString(canonical); err == nil && got != c.Canonical {
				t.Errorf("canonical bytes are\n%s, want\n%s", got, c.Canonical)
			}
		})
	}
	frozen, err := json.MarshalIndent(v, "", " ")
	must(t, err)
	if string(frozen)+"\n" != string(written) {
		t.Error("signing the same fields no longer gives the frozen vectors")
	}
}

func makeVectors(t *testing.T) vectors {
	s := newSample(t)
	stranger, elsewhere := sampleKey(6), Sum([]byte("another authority"))
	v := vectors{Pin: s.chain.Roots[0].Digest(), Chain: s.chain, HostKey: s.host.Public()}
	for _, k := range []*PrivateKey{s.oldSigning, s.oldReceipt, s.signing, s.receiptKey, s.host, stranger} {
		v.Keys = append(v.Keys, vectorKey{hex.EncodeToString(k.key().Seed()), k.Public(), k.ID()})
	}
	add := func(kind, name, errorName string, message any, canonical []byte) {
		data, err := json.Marshal(message)
		must(t, err)
		if errorName != "" {
			canonical = nil
		}
		v.Cases = append(v.Cases, vector{name, kind, data, hex.EncodeToString(canonical), errorName})
	}

	first := s.chain.Roots[0]
	chain := func(name, errorName string, roots ...Root) {
		add("chain", name, errorName, Chain{roots}, roots[len(roots)-1].canonical())
	}
	chain("first root", "", first)
	chain("rotated", "", s.chain.Roots...)
	chain("another authority", "mismatch", NewRoot(stranger, s.receiptKey.Public(), sampleTime))
	chain("rotated by a stranger", "signature", first,
		first.Next(stranger, stranger, s.receiptKey.Public(), sampleTime))
	chain("rotated by the receipt key", "signature", first, first.Next(s.oldReceipt, stranger, s.receiptKey.Public(),
		sampleTime))
	chain("no first root", "invalid", s.chain.Roots[1])
	chain("zero receipt key", "invalid", first, first.Next(s.oldSigning, s.signing, PublicKey{}, sampleTime))

	// Each is signed after the change, so that the rule itself must refuse it.
	manifest := func(name, errorName string, key *PrivateKey, change func(*Manifest)) {
		m := clone(t, s.manifest)
		m.Artifacts, m.KeyID = m.Artifacts[1:2], key.ID()
		change(&m)
		m.Signature = key.sign(m.canonical())
		add("manifest", name, errorName, m, m.canonical())
	}
	add("manifest", "every kind", "", s.manifest, s.manifest.canonical())
	manifest("no expiry", "", s.signing, func(m *Manifest) { m.Expires = 0 })
	manifest("retired key", "untrusted_key", s.oldSigning, func(*Manifest) {})
	manifest("receipt key", "untrusted_key", s.receiptKey, func(*Manifest) {})
	manifest("stranger under the publisher's id", "signature", stranger, func(m *Manifest) { m.KeyID = s.signing.ID() })
	manifest("another authority", "mismatch", s.signing, func(m *Manifest) { m.Authority = elsewhere })
	manifest("newer format", "format", s.signing, func(m *Manifest) { m.Format++ })
	manifest("version zero", "invalid", s.signing, func(m *Manifest) { m.Version = 0 })
	manifest("channel with a slash", "invalid", s.signing, func(m *Manifest) { m.Channel = "../x" })
	manifest("path escape", "invalid", s.signing, func(m *Manifest) { m.Artifacts[0].Path = "hooks/../../x" })
	manifest("setuid", "invalid", s.signing, func(m *Manifest) { m.Artifacts[0].Mode = 0o4755 })
	manifest("hook called a doc", "invalid", s.signing, func(m *Manifest) { m.Artifacts[0].Kind = KindDoc })
	manifest("executable skill", "invalid", s.signing, func(m *Manifest) {
		m.Artifacts[0].Path, m.Artifacts[0].Kind = "skills/a/run", KindSkill
	})
	manifest("case collision", "invalid", s.signing, func(m *Manifest) {
		m.Artifacts = []Artifact{file("docs/A", ""), file("docs/a", "")}
	})
	unsigned := clone(t, s.manifest)
	unsigned.Signature = Signature{}
	add("manifest", "zero signature", "signature", unsigned, nil)

	attestation := func(name, errorName string, key *PrivateKey, change func(*Attestation)) {
		a := clone(t, s.firstAttestation)
		a.Observations, a.Notes, a.History = nil, nil, nil
		change(&a)
		a.Signature = key.sign(a.canonical())
		add("attestation", name, errorName, a, a.canonical())
	}
	add("attestation", "every field", "", s.firstAttestation, s.firstAttestation.canonical())
	attestation("no bundle", "", s.host, func(a *Attestation) { a.BundleID, a.NoModes = Digest{}, false })
	attestation("stranger", "signature", stranger, func(*Attestation) {})
	attestation("another authority", "mismatch", s.host, func(a *Attestation) { a.Authority = elsewhere })
	attestation("zero nonce", "invalid", s.host, func(a *Attestation) { a.Nonce = Nonce{} })
	attestation("minted bare term", "invalid", s.host, func(a *Attestation) {
		a.Notes = []Finding{{Code: "ok", Place: PlaceBundle}}
	})
	attestation("unlisted place", "invalid", s.host, func(a *Attestation) {
		a.Observations = []Observation{{Place: "claude", Path: "a"}}
	})

	receipt := func(name, errorName string, key *PrivateKey, change func(*Receipt)) {
		r := clone(t, s.firstReceipt)
		r.ReceiptKeyID, r.Verdict, r.Findings, r.History = key.ID(), Compliant, []Finding{}, nil
		change(&r)
		r.Signature = key.sign(r.canonical())
		add("receipt", name, errorName, r, r.canonical())
	}
	add("receipt", "drifted", "", s.firstReceipt, s.firstReceipt.canonical())
	receipt("retired key", "", s.oldReceipt, func(*Receipt) {})
	receipt("publisher key", "untrusted_key", s.signing, func(*Receipt) {})
	receipt("no verdict", "invalid", s.receiptKey, func(r *Receipt) { r.Verdict = "" })
	receipt("compliant with findings", "invalid", s.receiptKey, func(r *Receipt) {
		r.Findings = s.firstReceipt.Findings[:1]
	})
	receipt("compliant without the bundle root", "invalid", s.receiptKey, func(r *Receipt) { r.Places = r.Places[1:] })

	add("request", "data read", "", s.request, s.request.canonical())
	other := s.request
	other.Purpose = "something_else"
	other.Signature = s.host.sign(other.canonical())
	add("request", "another purpose", "mismatch", other, nil)

	payload := func(server string) []byte { return append(append(v.Pin[:], "a fixed test secret."...), server...) }
	good := seal(PrefixInvite, payload("https://ccpd.example.com"))
	add("invite", "https", "", good, payload("https://ccpd.example.com"))
	add("invite", "cut short", "invalid", good[:len(good)-8], nil)
	add("invite", "http beyond loopback", "invalid", seal(PrefixInvite, payload("http://ccpd.example.com")), nil)

	grant := func(name, errorName string, change func(*ApprovalGrant)) {
		g := ApprovalGrant{Request: Sum([]byte("a request")), Time: first.Time, Expires: first.Time + 900}
		g.Sign(stranger)
		change(&g)
		add("grant", name, errorName, g, g.canonical())
	}
	grant("valid", "", func(*ApprovalGrant) {})
	grant("for another request", "signature", func(g *ApprovalGrant) { g.Request[0]++ })
	grant("extended", "signature", func(g *ApprovalGrant) { g.Expires++ })
	grant("no expiry", "invalid", func(g *ApprovalGrant) { g.Expires = 0 })
	grant("later format", "format", func(g *ApprovalGrant) { g.Format++ })

	add("attestation", "format 2", "", s.secondAttestation, s.secondAttestation.canonical())
	attestation("format 2 with no agents", "", s.host, func(a *Attestation) { a.Format = CoverageFormat })
	attestation("later format", "format", s.host, func(a *Attestation) { a.Format = EvidenceFormat + 1 })
	attestation("agents in format 1", "invalid", s.host, func(a *Attestation) { a.Agents = s.secondAttestation.Agents })
	attestation("not asked, for no reason", "invalid", s.host, func(a *Attestation) {
		a.Format, a.Agents = CoverageFormat, []AgentRecord{{Place: "codex", ID: "codex"}}
	})
	add("receipt", "format 2", "", s.secondReceipt, s.secondReceipt.canonical())
	receipt("agents in format 1", "invalid", s.receiptKey, func(r *Receipt) { r.Agents = s.secondReceipt.Agents })

	add("attestation", "format 3", "", s.attestation, s.attestation.canonical())
	attestation("subjects in format 2", "invalid", s.host, func(a *Attestation) {
		a.Format, a.Subjects = CoverageFormat, s.attestation.Subjects
	})
	attestation("a subject of two lines", "invalid", s.host, func(a *Attestation) {
		a.Format, a.Subjects = EvidenceFormat, map[string]string{"commit": "a\nb"}
	})
	add("receipt", "format 3", "", s.receipt, s.receipt.canonical())

	move := func(name, errorName string, key *PrivateKey, change func(*Move)) {
		m := Move{
			Format: Format, Authority: v.Pin, Signer: key.ID(), Name: "laptop", KeyID: s.host.ID(), Sequence: 1,
			Channel: "canary", Floor: 7, FloorID: Sum([]byte("a bundle")),
		}
		change(&m)
		m.Signature = key.sign(m.canonical())
		add("move", name, errorName, m, m.canonical())
	}
	move("valid", "", s.signing, func(*Move) {})
	move("of an invite", "", s.signing, func(m *Move) { m.KeyID = KeyID{} })
	move("retired key", "", s.oldSigning, func(*Move) {})
	move("receipt key", "untrusted_key", s.receiptKey, func(*Move) {})
	move("stranger under the signing key's id", "signature", stranger, func(m *Move) { m.Signer = s.signing.ID() })
	move("another authority", "mismatch", s.signing, func(m *Move) { m.Authority = elsewhere })
	move("channel with a slash", "invalid", s.signing, func(m *Move) { m.Channel = "../x" })
	move("later format", "format", s.signing, func(m *Move) { m.Format++ })

	denial := func(name, errorName string, change func(*ApprovalDenial)) {
		d := ApprovalDenial{Request: Sum([]byte("a request")), Time: first.Time, Reason: []byte("opaque bytes")}
		d.Sign(stranger)
		change(&d)
		add("denial", name, errorName, d, d.canonical())
	}
	denial("valid", "", func(*ApprovalDenial) {})
	denial("for another request", "signature", func(d *ApprovalDenial) { d.Request[0]++ })
	denial("another reason", "signature", func(d *ApprovalDenial) { d.Reason[0]++ })
	denial("later format", "format", func(d *ApprovalDenial) { d.Format++ })

	filing := func(name, errorName string, change func(*ApprovalFiling)) {
		f := ApprovalFiling{SignedRequest: s.request, Approvers: []KeyID{stranger.ID()}}
		f.SealedApproval = SealedApproval{Sum([]byte("a request")), f.Time + 900, []byte("opaque bytes")}
		f.Purpose, f.Payload = PurposeApprovalFile, Digest{}
		change(&f)
		f.Payload = cmp.Or(f.Payload, f.Arguments())
		f.Signature = s.host.sign(f.canonical())
		add("filing", name, errorName, f, f.canonical())
	}
	filing("payload in format 1", "", func(*ApprovalFiling) {})
	filing("payload in format 2", "", func(f *ApprovalFiling) {
		f.Own, f.Rule, f.Unanswered = f.Approvers, "deploy", []Nonce{{1}, {2}}
	})
	filing("a rule that the payload lacks", "mismatch", func(f *ApprovalFiling) {
		f.Payload = f.Arguments()
		f.Rule = "deploy"
	})
	filing("another purpose", "mismatch", func(f *ApprovalFiling) { f.Purpose = PurposeDataRead })
	filing("no approvers", "invalid", func(f *ApprovalFiling) { f.Approvers = []KeyID{} })
	return v
}

// fuzzVerify checks that no input panics, and that none verifies unless it
// stands for bytes that a vector signed.
func fuzzVerify(f *testing.F, kind string) {
	v := loadVectors(f)
	signed := map[string]bool{}
	for _, c := range v.Cases {
		if c.Type == kind {
			f.Add([]byte(c.Message))
			signed[c.Canonical] = true
		}
	}
	if len(signed) < 2 {
		f.Fatalf("want accepted and refused vectors of type %s", kind)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if canonical, err := v.verify(kind, data); err == nil && !signed[hex.EncodeToString(canonical)] {
			t.Fatalf("accepted what nobody signed: %s", data)
		}
	})
}

func FuzzChain(f *testing.F)       { fuzzVerify(f, "chain") }
func FuzzManifest(f *testing.F)    { fuzzVerify(f, "manifest") }
func FuzzAttestation(f *testing.F) { fuzzVerify(f, "attestation") }
func FuzzReceipt(f *testing.F)     { fuzzVerify(f, "receipt") }
func FuzzRequest(f *testing.F)     { fuzzVerify(f, "request") }
func FuzzGrant(f *testing.F)       { fuzzVerify(f, "grant") }
func FuzzInvite(f *testing.F)      { fuzzVerify(f, "invite") }
