package govern

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
)

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
}

type junitProblem struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit reports an attestation as test cases: a failure for each finding, and a
// pass for each graded place that has none. Where there is no verdict, at may be
// nil, and failure is the report's one error, so that it never reads as a pass.
func JUnit(at *Attested, failure error) ([]byte, error) {
	suite := junitSuite{Name: "ccp attest"}
	var r frost.Receipt
	if at != nil {
		r = at.Receipt
	}
	for _, f := range r.Findings {
		what := ui.Sprintf("%s: %s", f.Code, f.Path)
		suite.Cases = append(suite.Cases, junitCase{Class: "ccp." + string(f.Place), Name: what, Failure: &junitProblem{string(f.Code), what, ui.Clean(at.Remedy(f))}})
	}
	suite.Failures = len(suite.Cases)
	if r.Verdict == frost.Compliant || r.Verdict == frost.Drifted {
		for _, place := range r.Places {
			if !slices.ContainsFunc(r.Findings, func(f frost.Finding) bool { return f.Place == place }) {
				suite.Cases = append(suite.Cases, junitCase{Class: "ccp." + string(place), Name: "matches the bundle"})
			}
		}
	} else {
		problem := &junitProblem{fmt.Sprintf("exit %d", fault.CodeOf(failure)), ui.Sprintf("%v", failure), ui.Clean(strings.Join(fault.Hints(failure), "; "))}
		suite.Cases, suite.Errors = append(suite.Cases, junitCase{Class: "ccp", Name: "verdict", Error: problem}), 1
	}
	suite.Tests = len(suite.Cases)
	data, err := xml.MarshalIndent(struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	return fmt.Appendf(nil, "%s%s\n", xml.Header, data), err
}
