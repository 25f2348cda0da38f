package config

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/xmlconf"
	"github.com/bobbin-cluster/bobbin/internal/lazy"
)

const (
	sparkShuffle      = "spark_shuffle"
	sparkShuffleClass = "org.apache.spark.network.yarn.YarnShuffleService"
	sparkOverlay      = "spark-shuffle-site.xml"
	ctrCipher         = "AES/CTR/NoPadding"
	gcmCipher         = "AES/GCM/NoPadding"
)

var (
	sparkPort         = define("spark.shuffle.service.port", "7337", "The port of `spark_shuffle`. It must be the same on every node.")
	sparkAuthenticate = define("spark.authenticate", "false", "Whether that service wants each connection to prove its application's secret.")
	sparkEncrypt      = define("spark.network.crypto.enabled", "false", "Whether it then encrypts connections that ask for that.")
	sparkCipher       = define("spark.network.crypto.cipher", ctrCipher, "That, or `"+gcmCipher+"`. Applications must have the same.")
	sparkAuthVersion  = define("spark.network.crypto.authEngineVersion", "1", "The version of the key exchange, 1 or 2. Applications must have the same.")
	sparkSASLFallback = define("spark.network.crypto.saslFallback", "true", "If false, a service that encrypts refuses connections that do not.")
	sparkAlways       = define("spark.network.sasl.serverAlwaysEncrypt", "false", "If true, the same.")
	sparkTLS          = key{name: "spark.ssl.rpc.enabled", fallback: "false"}
)

// SparkShuffle is what is particular to Spark's shuffle service.
type SparkShuffle struct {
	Authenticate bool
	// Encrypt offers encryption to peers as they authenticate, and EncryptAll insists on it.
	Encrypt, EncryptAll bool
	AuthVersion         int
	GCM                 bool
}

func (r *reader) sparkShuffle(service *ShuffleService) *Problem {
	spark := &SparkShuffle{Authenticate: r.boolean(sparkAuthenticate)}
	spark.Encrypt = spark.Authenticate && r.boolean(sparkEncrypt)
	useAES := Fix{Text: "Remove it, and set spark.authenticate and spark.network.crypto.enabled to true, here and in applications."}
	switch {
	case r.boolean(sparkTLS):
		return new(r.Problem(Unsupported, sparkTLS.name, useAES, "%s asks for TLS, so the node does not run %s", sparkTLS.name, service.Name))
	case spark.Authenticate && !spark.Encrypt && r.boolean(sparkAlways):
		return new(r.Problem(Unsupported, sparkAlways.name, useAES, "%s asks for SASL's encryption, so the node does not run %s", sparkAlways.name, service.Name))
	case spark.Encrypt:
		spark.EncryptAll = r.boolean(sparkAlways) || !r.boolean(sparkSASLFallback)
		if spark.AuthVersion = r.integer(sparkAuthVersion, 1); spark.AuthVersion > 2 {
			r.fail(sparkAuthVersion, "want 1 or 2")
		}
		if spark.GCM = strings.EqualFold(r.text(sparkCipher), gcmCipher); !spark.GCM && !strings.EqualFold(r.text(sparkCipher), ctrCipher) {
			r.fail(sparkCipher, "want %s or %s", ctrCipher, gcmCipher)
		}
	}
	service.Address, service.Spark = r.port(sparkPort), spark
	return nil
}

// withSparkOverlay adds the first overlay that is in a directory of the service's class path, or else among the node's settings.
func (r *reader) withSparkOverlay(service string) (*Settings, error) {
	classPath := r.text(key{name: auxServices.name + "." + service + ".classpath"})
	dirs := strings.FieldsFunc(classPath, func(c rune) bool { return c == ':' || c == ',' })
	if r.dir != "" {
		dirs = append(dirs, r.dir)
	}
	for _, dir := range dirs {
		path := filepath.Join(strings.TrimSpace(dir), sparkOverlay)
		if _, err := os.Lstat(path); err == nil || os.IsPermission(err) {
			return r.overlaid(path)
		}
	}
	return r.Settings, nil
}

// SparkShuffles returns the instances of Spark's service that a node runs.
func (s *Settings) SparkShuffles() []ShuffleService {
	run, _ := (&reader{Settings: s}).shuffleServices("")
	return slices.DeleteFunc(run, func(service ShuffleService) bool { return service.Spark == nil })
}

// ForSpark returns the settings as a job sees them that reads this spark-defaults.conf.
// Of Spark's keys in the site's files, it takes only the service's port.
func (s *Settings) ForSpark(path string) (*Settings, error) {
	job := s.With("", nil)
	maps.DeleteFunc(job.entries, func(name string, e entry) bool {
		return strings.HasPrefix(name, "spark.") && name != sparkPort.name && e.origin.File != ""
	})
	for _, k := range table {
		if _, has := job.entries[k.name]; !has && strings.HasPrefix(k.name, "spark.") {
			job.entries[k.name] = entry{raw: k.fallback, origin: builtIn}
		}
	}
	return job.withJavaProperties(path)
}

var javaProperty = lazy.Compile(`^([^\s=:!][^\s=:]*) ?[=:]? ?(.*)$`)

// unlessComment is a line of Java's properties, in which a # that follows a value is part of it.
func unlessComment(line string) string {
	if line = strings.TrimSpace(line); strings.HasPrefix(line, "#") || strings.HasPrefix(line, "!") {
		return ""
	}
	return line
}

// withJavaProperties returns a copy that also has the values of a file such as spark-defaults.conf, each as far as its first line goes.
func (s *Settings) withJavaProperties(path string) (*Settings, error) {
	merged, continuation := s.With("", nil), 0
	err := readWords(path, unlessComment, func(at xmlconf.Position, words []string) error {
		line := strings.Join(words, " ")
		if match := javaProperty.FindStringSubmatch(line); match != nil && at.Line != continuation && s.entries[match[1]].origin != commandLine {
			merged.entries[match[1]] = entry{raw: match[2], origin: originAt(at)}
		}
		if strings.HasSuffix(line, `\`) {
			continuation = at.Line + 1
		}
		return nil
	})
	if err != nil {
		return s, fileError{err, path}
	}
	return merged, nil
}
