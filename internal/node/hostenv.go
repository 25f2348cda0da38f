package node

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

// addOpensFlags is what <ADD_OPENS> stands for from Java 17 on.
const addOpensFlags = "--add-opens=java.base/java.lang=ALL-UNNAMED " +
	"--add-exports=java.base/sun.net.dns=ALL-UNNAMED " +
	"--add-exports=java.base/sun.net.util=ALL-UNNAMED"

// hostEnvironment is the part of a launch that depends on the node and not on the container.
type hostEnvironment struct {
	lookup    func(name string) (string, bool)
	inherited []variable
	admin     map[string]string
	addOpens  string
}

func readHostEnvironment(settings config.Node) hostEnvironment {
	h := hostEnvironment{admin: settings.AdminEnv}
	// A stock node gets these two variables from the script that starts it.
	h.lookup = func(name string) (string, bool) {
		value, set := os.LookupEnv(name)
		switch {
		case name == "HADOOP_CONF_DIR" && settings.ConfDir != "":
			return settings.ConfDir, true
		case name == "MALLOC_ARENA_MAX" && value == "":
			return "4", true
		default:
			return value, set
		}
	}
	for _, name := range settings.EnvWhitelist {
		if value, set := h.lookup(name); set {
			h.inherited = append(h.inherited, variable{name, value})
		}
	}
	if javaVersion() >= 17 {
		h.addOpens = addOpensFlags
	}
	return h
}

var plainMention = lazy.Compile(`\$[A-Za-z_]\w*`)

// withAdminEnv returns a copy of env with the site's variables, as Hadoop's
// Apps.setEnvFromInputProperty adds them: $X is the container's X or else the
// node's, and a value goes after the container's own, behind a colon.
func (h hostEnvironment) withAdminEnv(env map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, env)
	for name, value := range h.admin {
		value = plainMention.ReplaceAllStringFunc(value, func(mention string) string {
			value, set := env[mention[1:]]
			if !set {
				value, _ = h.lookup(mention[1:])
			}
			return value
		})
		if own, set := env[name]; set {
			value = own + ":" + value
		}
		merged[name] = value
	}
	return merged
}

var releaseVersion = lazy.Compile(`(?m)^JAVA_VERSION="?(\d+)`)

// javaVersion returns the first number in the version of the node's Java (1 for
// Java 8), or 0 if there is none. Hadoop asks its own JVM.
func javaVersion() int {
	home := os.Getenv("JAVA_HOME")
	if home == "" {
		java, err := exec.LookPath("java")
		if err == nil {
			java, err = filepath.EvalSymlinks(java)
		}
		if err != nil {
			return 0
		}
		home = filepath.Dir(filepath.Dir(java))
	}
	release, _ := os.ReadFile(filepath.Join(home, "release"))
	match := releaseVersion.FindSubmatch(release)
	if match == nil {
		return 0
	}
	version, _ := strconv.Atoi(string(match[1]))
	return version
}
