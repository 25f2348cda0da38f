package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Save writes samples.json, table.md and chart.svg. A side of a measure that was not run keeps the samples that it had there.
func (rs Results) Save(dir string) error {
	path := filepath.Join(dir, "samples.json")
	var earlier, all Results
	if text, err := os.ReadFile(path); err == nil {
		if err := json.Unmarshal(text, &earlier); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, r := range slices.Concat(rs, earlier) {
		for side, samples := range r.Samples {
			if kept := all.result(r.Measure).Samples; kept[side] == nil {
				kept[side] = samples
			}
		}
	}
	text, err := json.MarshalIndent(all, "", "\t")
	if err != nil {
		return err
	}
	return errors.Join(
		os.MkdirAll(dir, 0o755),
		os.WriteFile(path, text, 0o644),
		os.WriteFile(filepath.Join(dir, "table.md"), []byte(all.Table()), 0o644),
		os.WriteFile(filepath.Join(dir, "chart.svg"), []byte(all.Chart()), 0o644),
	)
}
