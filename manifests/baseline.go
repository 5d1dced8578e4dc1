package manifests

import _ "embed" // for the two files below

var (
	//go:embed baseline.toml
	baseline string
	//go:embed baseline_tests.toml
	baselineTests string
)

// Baseline returns the policy that a machine and a new bundle start with.
func Baseline() []byte { return []byte(baseline) }

// BaselineTests returns calls, and what the baseline decides for each, as a bundle's test file.
func BaselineTests() []byte { return []byte(baselineTests) }
