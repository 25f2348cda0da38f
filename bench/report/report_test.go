package report

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var (
	speed = Measure{Row: 2, Name: "Jobs <real>", Unit: "per-s", More: true, Goals: map[Side]float64{Better: 5}}
	wait  = Measure{Row: 1, Name: "Wait", Unit: "ms", Goals: map[Side]float64{Shipped: 100, Tuned: 10}}
)

func example() (rs Results) {
	rs.Add(speed, Bobbin, 12_345, 999.6, 1_234_567)
	rs.Add(speed, Shipped, 100)
	rs.Add(speed, Tuned, 3000, 5000)
	rs.Add(wait, Bobbin, 0.5)
	rs.Add(wait, Shipped, 50)
	rs.Add(wait, Tuned, 0.25)
	return rs
}

func TestTableComparesWithTheBetterHadoopAndOwnsUpToAMiss(t *testing.T) {
	want := "| Wait, ms | 0.500 (0.500–0.500) | 50.0 (50.0–50.0) | 0.250 (0.250–0.250) | 100 against shipped; 0.500 against tuned | 100; 10, **missed** |\n" +
		"| Jobs <real>, per-s | 12,300 (1,000–1,230,000) | 100 (100–100) | 4,000 (3,000–5,000) | 3.09 | 5, **missed** |\n"
	if got := example().Table(); !strings.HasSuffix(got, want) {
		t.Errorf("got\n%swant it to end with\n%s", got, want)
	}
}

func TestChartHasEveryRatio(t *testing.T) {
	var chart struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal([]byte(example().Chart()), &chart); err != nil {
		t.Fatal(err)
	}
	if got, want := strings.Join(chart.Texts, "|"), "Wait, against shipped|100×|Wait, against tuned|0.500×|Jobs <real>|3.09×"; !strings.HasSuffix(got, want) {
		t.Errorf("the chart says %q, want it to end with %q", got, want)
	}
}

func TestSaveReplacesOnlyWhatWasRun(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	var again Results
	again.Add(wait, Bobbin, 0.025)
	for _, rs := range []Results{example(), again} {
		if err := rs.Save(dir); err != nil {
			t.Fatal(err)
		}
	}
	table, err := os.ReadFile(filepath.Join(dir, "table.md"))
	if text := string(table); err != nil || !strings.Contains(text, "| 2,000 against shipped; 10.0 against tuned | 100; 10 |") || !strings.Contains(text, "| 3.09 |") {
		t.Errorf("%v\n%s", err, table)
	}
}
