package runner

import (
	"os"
	"testing"

	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestBadJobsAreRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"a", "b", "tmp", "c#d"} {
		must(t, os.WriteFile(name, nil, 0o600))
	}
	for want, change := range map[string]func(*Job){
		"-n is 0":            func(j *Job) { j.Count = 0 },
		"-n is 100001":       func(j *Job) { j.Count = maxCount + 1 },
		"--vcores is 0":      func(j *Job) { j.Size.VCores = 0 },
		"--retries is -1":    func(j *Job) { j.Retries = -1 },
		"want NAME=value":    func(j *Job) { j.Env = []string{"A"} },
		"sets BOBBIN_INDEX":  func(j *Job) { j.Env = []string{"BOBBIN_INDEX=1"} },
		"no such file":       func(j *Job) { j.Files = []string{"absent#a"} },
		"unpack only":        func(j *Job) { j.Archives = []string{"a#a.zip"} },
		"not inside":         func(j *Job) { j.Files = []string{"a#../a"} },
		`use the name "tmp"`: func(j *Job) { j.Files = []string{"tmp"} },
		"clashes":            func(j *Job) { j.Files = []string{"a", "b#a/b"} },
	} {
		job := script(1, "true")
		change(&job)
		wantError(t, job.Check(), want)
	}
	for text, want := range map[string]string{
		"a": "a", "a#": "a", "./a#x/y": "x/y", "c#d": "c#d", "c#d#e": "e", "s3a://bucket/f#g": "g", "hdfs:/user/f": "f",
	} {
		if s, err := parseShipment(text, yarn.ResourceFile); s.name != want || err != nil {
			t.Errorf("%q is named %q (%v), want %q", text, s.name, err, want)
		}
	}
}
