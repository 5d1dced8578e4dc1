package govern

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/secret"
	"ccp/pkg/frost"
	"ccp/pkg/home"
	"ccp/pkg/home/identity"
	"ccp/pkg/home/keystore"
)

func TestEnrolmentStoresNoSecretButItsKey(t *testing.T) {
	r := newRig(t)
	invite := r.invite("laptop")
	e, err := r.host().redeemInvite(t.Context(), invite, Expected{
		Server: r.url + "/", SigningKey: r.signingKey.ID().String(),
	})
	must(t, err)
	if private, _ := safefile.IsPrivate(e.Key.File); !private || e.Name != "laptop" || e.ReadToken.IsZero() {
		t.Errorf("got %+v", e)
	}
	for name, text := range contents(t, r.home) {
		if (secret.Redact(text) != text) != (name == "secrets/host-key.json") {
			t.Errorf("%s holds %s", name, secret.Redact(text))
		}
	}
	equal(t, e.Identity, r.enroll(invite).Identity)
}

func TestInviteIsSentOnlyOnceEverythingAgrees(t *testing.T) {
	r := newRig(t)
	invite := r.invite("laptop")
	try := func(invite secret.Value, o Expected) func() error {
		return func() error { return r.tryEnroll(invite, o) }
	}
	r.refuses(try(secret.New(invite.Reveal()[:60]), Expected{}), fault.Usage, frost.ErrInvalid)
	for _, o := range []Expected{
		{Server: r.url + "/other"}, {Server: "nonsense"}, {SigningKey: frost.NewKey().ID().String()},
		{SigningKey: "beef"},
	} {
		r.refuses(try(invite, o), fault.Refused, nil)
	}
	impostor := frost.Chain{Roots: []frost.Root{frost.NewRoot(frost.NewKey(), frost.NewKey().Public(), r.root.Time)}}
	r.lie(frost.PathTrust, answer(http.StatusOK, asJSON(t, impostor)))
	r.refuses(try(invite, Expected{}), fault.Refused, frost.ErrMismatch)
	r.lie(frost.PathTrust, answer(http.StatusBadGateway, ""))
	r.refuses(try(invite, Expected{}), fault.Unreachable, nil)
	r.honest()

	blocker := filepath.Join(r.home, "secrets")
	r.write(blocker, "a file, so the key cannot be stored")
	r.refuses(try(invite, Expected{}), fault.Failed, nil)
	must(t, os.Remove(blocker))
	r.write(filepath.Join(blocker, "host-key.json"), `{"format":1,"data":{"keyring_account":"host-key@0"}}`)
	r.refuses(try(invite, Expected{}), fault.Failed, keystore.ErrLocked)
	must(t, os.RemoveAll(blocker))

	equal(t, 0, r.asked(frost.PathEnroll))
	r.enroll(invite)
}

// loseReply enrols with invite at the server, without the machine hearing of it.
func (r *rig) loseReply(invite secret.Value) error {
	r.lie(frost.PathEnroll, func(_ http.ResponseWriter, req *http.Request) {
		r.real.ServeHTTP(httptest.NewRecorder(), req)
		panic(http.ErrAbortHandler)
	})
	defer r.honest()
	return r.tryEnroll(invite, Expected{})
}

func TestLostReplyIsSafeToRunAgain(t *testing.T) {
	r := newRig(t)
	r.publish(1, first)
	invite := r.invite("laptop")
	err := r.loseReply(invite)
	r.fails(err, fault.Unreachable, nil)
	if hints := fmt.Sprint(fault.Hints(err)); !strings.Contains(hints, "same invite") ||
		strings.Contains(hints, "new invite") {
		t.Errorf("the advice is %s", hints)
	}
	r.enroll(invite)
	r.recovers(first)
}

func TestKeyLeftByALostReplyDoesNotBlockAnotherInvite(t *testing.T) {
	r := newRig(t)
	r.publish(1, first)
	r.fails(r.loseReply(r.invite("laptop")), fault.Unreachable, nil)
	r.enroll(r.invite("laptop-2"))
	equal(t, "laptop-2", r.recovers(first).Name)
}

func TestSpentOrExpiredInvite(t *testing.T) {
	r := newRig(t)
	spent, late := r.invite("laptop"), r.invite("late")
	r.enroll(spent)
	r.refuses(func() error { return r.tryEnroll(late, Expected{}) }, fault.Usage, nil) // one machine, one name

	r.env = r.env.With("CCP_HOME=" + t.TempDir())
	r.fails(r.tryEnroll(spent, Expected{}), fault.Spent, nil)
	r.mu.Lock()
	r.service.Now = func() time.Time { return time.Now().Add(2 * time.Hour) }
	r.mu.Unlock()
	r.fails(r.tryEnroll(late, Expected{}), fault.Spent, nil)
	r.fails(r.tryAttest(), fault.Usage, identity.ErrNotEnrolled)
}

func TestEchoedInviteSecretIsMasked(t *testing.T) {
	r := newRig(t)
	invite := r.invite("laptop")
	parsed, err := frost.ParseInvite(invite.Reveal())
	must(t, err)
	word := strings.TrimPrefix(parsed.Token(), frost.PrefixEnrollToken)
	r.lie(frost.PathEnroll,
		answer(http.StatusBadRequest, `{"error":{"code":"bad_request","message":"what is `+word+`?"}}`))
	if err := r.tryEnroll(invite, Expected{}); err == nil || !strings.Contains(err.Error(), "what is [redacted]?") {
		t.Errorf("got %v", err)
	}
}

func TestDamagedIdentityIsRestoredByItsOwnAuthorityOnly(t *testing.T) {
	r := newRig(t)
	r.publish(1, first)
	invite := r.invite("laptop")
	r.enroll(invite)
	r.pull()
	for _, path := range []string{home.Identity.In(r.home), home.SpareIdentity.In(r.home)} {
		r.write(path, "{")
	}
	foreign := newRig(t).invite("laptop")
	r.refuses(func() error { return r.tryEnroll(foreign, Expected{}) }, fault.Refused, ErrOtherAuthority)
	equal(t, true, r.enroll(invite).ReplacedDamaged)
	r.recovers(first)
}

func TestLostKeyIsNeverReplacedByAttest(t *testing.T) {
	r := enrolled(t)
	must(t, os.RemoveAll(filepath.Join(r.home, "secrets")))
	r.refuses(r.tryAttest, fault.Failed, identity.ErrKeyLost)
	r.enroll(r.invite("laptop-2"))
	r.recovers(first)

	// A key that the server has never seen.
	_, err := r.host().identity.NewKey(t.Context())
	must(t, err)
	if err := r.tryAttest(); !isLost(err) || fault.CodeOf(err) != fault.Failed {
		t.Errorf("got %v", err)
	}
}
