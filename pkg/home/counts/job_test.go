package counts

import (
	"testing"

	"ccp/pkg/base/host"
)

func TestEachCISystemsJobsAreToldApart(t *testing.T) {
	job := func(vars ...string) string { return Job(host.Env{Vars: vars}) }
	for _, name := range []string{
		"GITHUB_RUN_ID", "CI_JOB_ID", "BUILDKITE_JOB_ID", "CIRCLE_WORKFLOW_JOB_ID", "CODEBUILD_BUILD_ID",
	} {
		if first := job(name + "=1"); first == "" || first == job(name+"=2") {
			t.Errorf("%s tells no job from another", name)
		}
		if job(name+"=1", "CCP_JOB=7") != job("CCP_JOB=7") {
			t.Errorf("%s wins over CCP_JOB", name)
		}
	}
}
