package stock

import (
	_ "embed" // for the pin
	"os/exec"
	"testing"
)

var (
	//go:embed yarn-api-client.txt
	apiClientPin string

	apiClient = bundle{"yarn-api-client", apiClientPin, []string{"python3"}, func(run func(...string) error, _, out string) error {
		return run("python3", "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--no-cache-dir",
			"--only-binary=:all:", "--platform=any", "--require-hashes", "--requirement", "pin", "--target", out)
	}}
)

// PythonWithAPIClient is a [Command] for a Python that has the pinned yarn-api-client, or it skips the test.
func PythonWithAPIClient(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	packages := apiClient.need(t)
	cmd := Command(t, "python3", append([]string{"-B"}, args...)...)
	cmd.Env = append(cmd.Environ(), "PYTHONPATH="+packages, "no_proxy=*")
	return cmd
}
