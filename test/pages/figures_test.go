package pages

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/test/stock"
)

// checkFigures reads the JSON of the busy cluster by the names that are kept from release to release.
func (s site) checkFigures(t *testing.T, hogged, running, stuck string) {
	s.t = t
	type object = map[string]any
	var use struct {
		StepSeconds float64
		Samples     []object
	}
	stock.Await(t, "a sample of what waits", func() bool {
		s.getJSON("/api/v1/usage", &use)
		return use.Samples[len(use.Samples)-1]["waitingContainers"] == 7.0
	})
	if last := use.Samples[len(use.Samples)-1]; use.StepSeconds != 5 || len(use.Samples) < 2 || last["totalMiB"] != 3*4096.0 || last["usedMiB"] != 6656.0 || last["waitingApplications"] != 1.0 {
		t.Errorf("the use is %v", use)
	}

	var waits struct{ Waiting []object }
	s.getJSON("/api/v1/waiting", &waits)
	if !slices.ContainsFunc(waits.Waiting, func(w object) bool {
		return w["oldest"] == stuck && w["never"] == true && w["queue"] == "root.adhoc" && w["code"] == "queue-maximum" && w["wantedMiB"] == 4096.0
	}) {
		t.Errorf("what waits is %v", waits)
	}

	var containers []object
	for from, more := "", true; more; more = from != "" {
		var page struct {
			Containers []object
			Next       string
		}
		s.getJSON("/api/v1/applications/"+hogged+"/usage?limit=2&from="+from, &page)
		containers, from = append(containers, page.Containers...), page.Next
	}
	killed := slices.IndexFunc(containers, func(c object) bool { return c["failed"] == true })
	if len(containers) != 5 || killed < 0 || containers[0]["role"] != "bobbin run AM" {
		t.Fatalf("the containers are %v", containers)
	}
	if c := containers[killed]; c["exitStatus"] != -104.0 || c["limitBytes"] != float64(256<<20) || c["peakBytes"].(float64) < 256<<20 {
		t.Errorf("the one that was killed is %v", c)
	}

	var live object
	s.getJSON("/api/v1/containers/"+containerOf(running, 2)+"/usage", &live)
	if _, ended := live["finished"]; ended || len(live["history"].([]any)) == 0 {
		t.Errorf("one that runs is %v", live)
	}

	for path, want := range map[string]int{
		"/api/v1/usage?span=9999h": http.StatusBadRequest, "/api/v1/applications/" + hogged + "/usage?limit=10001": http.StatusBadRequest,
		"/api/v1/applications/x/usage": http.StatusBadRequest, "/api/v1/applications/application_1_0001/usage": http.StatusNotFound,
		"/api/v1/containers/" + containerOf(hogged, 99) + "/usage": http.StatusNotFound,
	} {
		if status, body := s.get(path); status != want || !strings.Contains(body, `"message"`) {
			t.Errorf("%s: status %d, want %d: %s", path, status, want, body)
		}
	}
}
