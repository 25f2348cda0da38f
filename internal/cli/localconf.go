//go:build linux

package cli

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// standInsFile, in ConfDir, maps each address that the ResourceManager took to the one that
// was wanted. A cluster that starts from these settings tries for the wanted one again.
const standInsFile = ".bobbin-ports.json"

// ConfDir is the directory for HADOOP_CONF_DIR.
func (c *localCluster) ConfDir() string { return filepath.Join(c.Dir, "conf") }

// wantedAddress is the key's value, unless an earlier cluster merely found that port free.
func (c *localCluster) wantedAddress(key string) string {
	value, _, _ := c.Settings.Lookup(key) // one that cannot be expanded is no address, and any port will do
	if value.Origin.File == "" {
		return value.Text
	}
	var standIns map[string]string
	content, _ := os.ReadFile(filepath.Join(c.Settings.Dir(), standInsFile))
	if json.Unmarshal(content, &standIns) == nil && standIns[value.Text] != "" {
		return standIns[value.Text]
	}
	return value.Text
}

func (c *localCluster) writeConf(standIns map[string]string, frameworks frameworkSettings) error {
	if err := c.Settings.WriteDir(c.ConfDir()); err != nil {
		return err
	}
	if err := writeJSON(filepath.Join(c.ConfDir(), standInsFile), standIns); err != nil {
		return err
	}
	if err := frameworks.prepare(c.ConfDir(), c.Settings.Dir()); err != nil {
		return err
	}
	if err := relink(c.ConfDir(), c.Settings.Dir()); err != nil {
		return err
	}
	return frameworks.write(c.ConfDir(), c.Settings)
}

func writeJSON(path string, values map[string]string) error {
	content, err := json.Marshal(values)
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}

// relink replaces dir's links with ones to the site's other files, such as
// hdfs-site.xml, which applications look for beside Bobbin's. The site may be dir itself, or "".
func relink(dir, site string) error {
	wanted, err := originals(site)
	if err != nil {
		return err
	}
	present, err := originals(dir)
	if err != nil {
		return err
	}
	for name, original := range present {
		if path := filepath.Join(dir, name); original != path {
			if err := os.Remove(path); err != nil {
				return err
			}
		}
	}
	for name, original := range wanted {
		if err := os.Symlink(original, filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// originals gives the path of each of dir's files, or its target if it is a link such as relink makes.
func originals(dir string) (map[string]string, error) {
	if dir == "" {
		return nil, nil
	}
	entries, err := os.ReadDir(dir)
	paths := map[string]string{}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if target, err := os.Readlink(path); err == nil && filepath.IsAbs(target) && filepath.Base(target) == entry.Name() {
			path = target
		}
		paths[entry.Name()] = path
	}
	return paths, err
}
