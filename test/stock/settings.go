package stock

import (
	"encoding/xml"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Settings are the properties of one of Hadoop's XML files.
type Settings map[string]string

// With returns the settings with overrides applied. An empty value unsets its key.
func (s Settings) With(overrides Settings) Settings {
	merged := Settings{}
	maps.Copy(merged, s)
	maps.Copy(merged, overrides)
	return merged
}

// XML is the file that has the settings.
func (s Settings) XML() string {
	type property struct {
		Name  string `xml:"name"`
		Value string `xml:"value"`
	}
	var file struct {
		XMLName    xml.Name   `xml:"configuration"`
		Properties []property `xml:"property"`
	}
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if s[key] != "" {
			file.Properties = append(file.Properties, property{key, s[key]})
		}
	}
	text, _ := xml.MarshalIndent(file, "", "  ") // strings always encode
	return string(text)
}

func writeConf(t testing.TB, dir, home string, settings Settings) {
	t.Helper()
	sorted := map[string]Settings{"core-site.xml": {"hadoop.tmp.dir": filepath.Join(home, "tmp")}, "yarn-site.xml": {}, "capacity-scheduler.xml": {}}
	for key, value := range settings {
		file := fileOf(key)
		sorted[file] = Settings{key: value}.With(sorted[file])
	}
	files := map[string]string{"log4j.properties": log4jSettings}
	for name, settings := range sorted {
		files[name] = settings.XML()
	}
	if realm := settings["bobbin.security.krb5-conf"]; realm != "" {
		text, err := os.ReadFile(realm)
		must(t, err)
		files["krb5.conf"] = string(text)
	}
	writeFiles(t, dir, files)
}

// fileOf is where a site would keep a key.
func fileOf(key string) string {
	for prefix, file := range map[string]string{
		"yarn.scheduler.capacity.": "capacity-scheduler.xml",
		"fs.":                      "core-site.xml",
		"hadoop.":                  "core-site.xml",
		"dfs.":                     "hdfs-site.xml",
		"mapreduce.":               "mapred-site.xml",
		"yarn.app.mapreduce.":      "mapred-site.xml",
	} {
		if strings.HasPrefix(key, prefix) {
			return file
		}
	}
	return "yarn-site.xml"
}
