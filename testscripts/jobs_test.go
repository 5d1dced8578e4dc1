package testscripts

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() {
	commands["jobidentity"] = jobIdentity
	commands["junitcases"] = junitCases
	commands["refusingproxy"] = refusingProxy
}

// jobIdentity puts the last command's whole output, one word, in $CCP_IDENTITY.
func jobIdentity(ts *testscript.TestScript, neg bool, args []string) {
	word := strings.TrimSuffix(ts.ReadFile("stdout"), "\n")
	isIdentity := strings.HasPrefix(word, "ccpj_") && !strings.ContainsAny(word, " \n")
	usage(ts, !neg && len(args) == 0 && isIdentity, "jobidentity, after --print-identity")
	ts.Setenv("CCP_IDENTITY", word)
	ts.Setenv("CCP_ACCESS_CODE", "")
}

// refusingProxy sets $HTTPS_PROXY to a proxy with a password, which forwards
// nothing and writes the last request's target and credentials to a file.
func refusingProxy(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 2, "refusingproxy PASSWORD FILE")
	log := ts.MkAbs(args[1])
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = os.WriteFile(log, []byte(r.Host+" "+r.Header.Get("Proxy-Authorization")), 0o600)
		w.WriteHeader(http.StatusBadGateway)
	}))
	ts.Defer(proxy.Close)
	ts.Setenv("HTTPS_PROXY", "http://user:"+args[0]+"@"+proxy.Listener.Addr().String())
}

// junitCases parses a JUnit report and wants so many cases, failures and errors.
func junitCases(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 2, "junitcases FILE CASES/FAILURES/ERRORS")
	var report struct {
		Cases []struct {
			Failures []string `xml:"failure"`
			Errors   []string `xml:"error"`
		} `xml:"testsuite>testcase"`
	}
	ts.Check(xml.Unmarshal([]byte(ts.ReadFile(args[0])), &report))
	var failures, errors int
	for _, c := range report.Cases {
		failures, errors = failures+len(c.Failures), errors+len(c.Errors)
	}
	if got := fmt.Sprintf("%d/%d/%d", len(report.Cases), failures, errors); got != args[1] {
		ts.Fatalf("%s has %s, want %s", args[0], got, args[1])
	}
}
