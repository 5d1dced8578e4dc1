package govern

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
)

// ReportFiles are where a CI job wants an attestation's outcome.
type ReportFiles struct{ receipt, junit string }

// NewReportFiles takes the paths of the signed receipt and of a JUnit report. Either may be "".
func NewReportFiles(env host.Env, receipt, junit string) (ReportFiles, error) {
	var f ReportFiles
	if receipt != "" {
		f.receipt = env.Abs(receipt)
	}
	if junit != "" {
		f.junit = env.Abs(junit)
	}
	if receipt != "" && f.receipt == f.junit {
		return f, fault.Usage.Errorf("--receipt and --junit name the same file").Hint("give each its own")
	}
	return f, nil
}

// Write writes both files. Where there is no verdict, at is nil and failure says why.
func (f ReportFiles) Write(at *Attested, failure error) error {
	return errors.Join(f.writeReceipt(at), f.writeJUnit(at, failure))
}

func (f ReportFiles) writeReceipt(at *Attested) error {
	switch {
	case f.receipt == "":
		return nil
	case at != nil:
		data, err := json.MarshalIndent(at.Receipt, "", "  ")
		if err != nil {
			return err
		}
		return writeInPlace(f.receipt, append(data, '\n'))
	case isReceipt(f.receipt):
		return os.Remove(f.receipt) // an earlier run's receipt must not pass for this one's
	}
	return nil
}

func (f ReportFiles) writeJUnit(at *Attested, failure error) error {
	if f.junit == "" {
		return nil
	}
	data, err := junit(at, failure)
	if err != nil {
		return err
	}
	return writeInPlace(f.junit, data)
}

// writeInPlace writes as a shell's redirection would, so path may be a pipe.
func writeInPlace(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}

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

// junit reports an attestation as test cases: a failure for each finding, and a
// pass for each graded place that has none. Where there is no verdict, at may be
// nil, and failure is the report's one error, so that it never reads as a pass.
func junit(at *Attested, failure error) ([]byte, error) {
	suite := junitSuite{Name: "ccp attest"}
	var r frost.Receipt
	if at != nil {
		r = at.Receipt
	}
	for _, f := range r.Findings {
		what := ui.Sprintf("%s: %s", f.Code, f.Path)
		problem := &junitProblem{string(f.Code), what, ui.Clean(at.Remedy(f))}
		suite.Cases = append(suite.Cases, junitCase{Class: "ccp." + string(f.Place), Name: what, Failure: problem})
	}
	suite.Failures = len(suite.Cases)
	if r.Verdict == frost.Compliant || r.Verdict == frost.Drifted {
		for _, place := range r.Places {
			if !slices.ContainsFunc(r.Findings, func(f frost.Finding) bool { return f.Place == place }) {
				suite.Cases = append(suite.Cases, junitCase{Class: "ccp." + string(place), Name: "matches the bundle"})
			}
		}
	} else {
		hints := ui.Clean(strings.Join(fault.Hints(failure), "; "))
		problem := &junitProblem{fmt.Sprintf("exit %d", fault.CodeOf(failure)), ui.Sprintf("%v", failure), hints}
		suite.Cases, suite.Errors = append(suite.Cases, junitCase{Class: "ccp", Name: "verdict", Error: problem}), 1
	}
	suite.Tests = len(suite.Cases)
	data, err := xml.MarshalIndent(struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	return fmt.Appendf(nil, "%s%s\n", xml.Header, data), err
}
