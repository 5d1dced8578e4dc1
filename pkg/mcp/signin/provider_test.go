package signin

import (
	"slices"
	"strings"
	"testing"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/secret"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

type providerRig struct {
	*Store
	*standin.Provider
	t *testing.T
}

func newProviderRig(t *testing.T, h standin.Habits) providerRig {
	s, err := Open(testenv.Scratch(t), nil)
	must(t, err)
	return providerRig{s, standin.StartProvider(t, h), t}
}

func (r providerRig) login(name string, o Options) (Result, error) {
	user := User{NoBrowser: true, Show: func(page string) { _, _ = standin.Browse(page) }}
	return r.Login(r.t.Context(), Request{Name: name, URL: r.ServerURL, Options: o}, user)
}

func (r providerRig) mustLogin(name string, o Options) Result {
	r.t.Helper()
	result, err := r.login(name, o)
	must(r.t, err)
	return result
}

func (r providerRig) use() error {
	target := mcpconn.Target{URL: r.ServerURL, Auth: r.Authorizer("crm", r.ServerURL)}
	conn, err := mcpconn.Dialer{}.Open(r.t.Context(), target)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.Call(r.t.Context(), "whoami", nil)
	return err
}

// options are what an admin would state for the provider.
func (r providerRig) options() (o Options) {
	if !r.Registers {
		o.ClientID = standin.ProviderClient
	}
	if r.SecretInBody {
		o.ClientSecret = secret.New(standin.ProviderSecret)
	}
	if r.Localhost {
		o.CallbackHost = "localhost"
	}
	if r.OtherHost {
		o.Issuer = r.IssuerURL
	}
	if r.NeedsAudience {
		o.Audience = r.Aud
	}
	return o
}

func TestProviders(t *testing.T) {
	for name, habits := range standin.ProviderHabits() {
		t.Run(name, func(t *testing.T) {
			r := newProviderRig(t, habits)
			for _, options := range []Options{r.options(), {}} { // The second login needs no flag.
				result := r.mustLogin("crm", options)
				if !result.CanRefresh || len(result.Missing)+len(result.Unasked) > 0 ||
					strings.Contains(result.Through, "{") {
					t.Errorf("got %+v", result)
				}
				for range 3 {
					must(t, r.use())
					r.ExpireTokens()
				}
			}
			r.EndSignIns()
			if err := r.use(); err == nil || !strings.Contains(err.Error(), "has expired or was revoked") {
				t.Errorf("once the sign-in has ended: %v", err)
			}
		})
	}
}

func TestARefusalNamesItsFlag(t *testing.T) {
	all := standin.ProviderHabits()
	foreign, noScopes := all["supabase"], all["google"]
	noAPI := foreign
	noAPI.Aud = "https://tenant.example/userinfo"
	foreign.Aud, noScopes.Scopes = "https://other.example/mcp", nil
	for _, c := range []struct {
		habits  standin.Habits
		options Options
		code    fault.Code
		want    string
	}{
		{all["atlassian"], Options{}, fault.Refused, "--issuer http://localhost:"},
		{all["atlassian"], Options{Issuer: "http://127.0.0.1:1"}, fault.Refused, "--issuer"},
		{all["cognito"], Options{}, fault.Refused, "--client-id"},
		{foreign, Options{}, fault.Refused, "--audience https://other.example/mcp"},
		{noAPI, Options{}, fault.Refused, "API's identifier"},
		{noScopes, Options{ClientID: standin.ProviderClient}, fault.Usage, "--scope"},
	} {
		_, err := newProviderRig(t, c.habits).login("crm", c.options)
		if fault.CodeOf(err) != c.code || !strings.Contains(fault.Describe(err), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestIssuerChoosesATenant(t *testing.T) {
	h := standin.ProviderHabits()["okta"]
	h.Named = "/oauth2/common"
	r := newProviderRig(t, h)
	r.mustLogin("crm", Options{ClientID: standin.ProviderClient, Issuer: r.IssuerURL})
	must(t, r.use())
}

func TestAnotherServerDoesNotGetAnEntraClient(t *testing.T) {
	r := newProviderRig(t, standin.ProviderHabits()["entra"])
	r.mustLogin("crm", r.options())
	if _, err := r.login("other", Options{}); fault.CodeOf(err) != fault.Refused {
		t.Errorf("got %v", err)
	}
}

func TestRevokingNeverEndsAnotherSignIn(t *testing.T) {
	r := newProviderRig(t, standin.ProviderHabits()["google"])
	for _, name := range []string{"crm", "crm", "wiki"} {
		r.mustLogin(name, r.options())
	}
	if revoked, err := r.Logout(t.Context(), "wiki"); revoked || err != nil {
		t.Errorf("with a shared consent: revoked %v, %v", revoked, err)
	}
	r.ExpireTokens()
	must(t, r.use())
	if revoked, err := r.Logout(t.Context(), "crm"); !revoked || err != nil || r.ExpireTokens() != 0 {
		t.Errorf("the last one: revoked %v, %v", revoked, err)
	}
}

func TestAReplacedSignInIsRevoked(t *testing.T) {
	r := newProviderRig(t, standin.ProviderHabits()["auth0"])
	r.mustLogin("crm", r.options())
	r.mustLogin("wiki", r.options())
	if revoked, err := r.Logout(t.Context(), "wiki"); !revoked || err != nil {
		t.Errorf("with a client of its own: revoked %v, %v", revoked, err)
	}
	must(t, r.use())
	if result := r.mustLogin("crm", Options{ClientID: "another"}); !result.RevokedEarlier || r.ExpireTokens() != 1 {
		t.Errorf("with another client: %+v", result)
	}
	must(t, r.use())
	_, err := r.SetToken(t.Context(), "crm", r.ServerURL, secret.New("sesame"))
	must(t, err)
	if n := r.ExpireTokens(); n != 0 {
		t.Errorf("a static token leaves %d refresh tokens", n)
	}
}

func TestAChosenPortIsNeverDropped(t *testing.T) {
	r := newProviderRig(t, standin.ProviderHabits()["okta"])
	free, err := listen(loopback, 0)
	must(t, err)
	free.close()
	r.mustLogin("crm", Options{ClientID: standin.ProviderClient, Port: free.port})
	taken, err := listen(loopback, free.port)
	must(t, err)
	_, err = r.login("crm", Options{})
	taken.close()
	if err == nil || !strings.Contains(err.Error(), "is in use") {
		t.Errorf("got %v", err)
	}
	if result := r.mustLogin("crm", Options{}); !result.UnrevokedEarlier {
		t.Errorf("a second login with the same client: %+v", result)
	}
}

func TestEntraScopesMatchWithoutTheirResource(t *testing.T) {
	in := session{provider: provider{ResourceInScopes: true}}
	long, short := []string{"api://1111/access_as_user", "api://1111/write"}, []string{"access_as_user"}
	if !slices.Equal(in.unmatched(long, short), long[1:]) || len(in.unmatched(short, long)) > 0 {
		t.Errorf("left out %v, added %v", in.unmatched(long, short), in.unmatched(short, long))
	}
}

func TestLogoutByForgetsPastItsDeadline(t *testing.T) {
	r := newProviderRig(t, standin.ProviderHabits()["auth0"])
	r.mustLogin("crm", r.options())
	if revoked, err := r.LogoutBy(t.Context(), "crm", time.Now()); revoked || err != nil || len(r.all()) > 0 {
		t.Errorf("revoked %v, %v; left %v", revoked, err, r.all())
	}
}

func TestASignInIsMadeAndRefreshedForAnSSEServer(t *testing.T) {
	habits := standin.ProviderHabits()["supabase"]
	habits.LegacySSE = true
	r := newProviderRig(t, habits)
	r.mustLogin("crm", Options{})
	must(t, r.use())
	r.ExpireTokens()
	must(t, r.use())
	r.EndSignIns()
	if err := r.use(); !strings.Contains(fault.Describe(err), LoginCommand("crm")) {
		t.Errorf("got %v", err)
	}
}
