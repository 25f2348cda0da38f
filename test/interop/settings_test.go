package interop

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/bobbin-cluster/bobbin/internal/config"
	_ "github.com/bobbin-cluster/bobbin/internal/config/queues" // defines the scheduler's keys
	"github.com/bobbin-cluster/bobbin/internal/hadoop/xmlconf"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

// settingsFiles maps paths in a settings directory to their content.
type settingsFiles map[string]string

func settingsXML(body ...string) string {
	return `<configuration xmlns:xi="http://www.w3.org/2001/XInclude">` + strings.Join(body, "\n") + `</configuration>`
}

func settingXML(name, value string) string {
	return "<property><name>" + name + "</name><value>" + value + "</value></property>"
}

// settingsCases returns directories for Hadoop to judge. It refuses those whose names start with "fatal".
func settingsCases(t *testing.T) map[string]settingsFiles {
	conf, set := settingsXML, settingXML
	site := func(content string) settingsFiles { return settingsFiles{"yarn-site.xml": content} }
	each := func(kind string, values ...string) string {
		var b strings.Builder
		for i, value := range values {
			b.WriteString(set(fmt.Sprintf("%s.%02d", kind, i), value))
		}
		return b.String()
	}
	declared := func(encoding, value string) string {
		return `<?xml version="1.0" encoding="` + encoding + `"?>` + conf(set("a", value))
	}
	utf16 := func(order unicode.Endianness) settingsFiles {
		content, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(declared("UTF-16", "é中😀"))
		must(t, err)
		return site(content)
	}
	final := func(name, value, word string) string {
		return strings.Replace(set(name, value), "</value>", "</value><final>"+word+"</final>", 1)
	}
	include := func(href, fallback string) string {
		return `<xi:include href="` + href + `"><xi:fallback>` + fallback + `</xi:fallback></xi:include>`
	}
	return map[string]settingsFiles{
		"prolog":       site(`<?xml version="1.1"?><?xml-stylesheet href="c.xsl"?><!-- c --><!DOCTYPE configuration>` + conf(set("a", "1"))),
		"shapes":       site(`<site xmlns="urn:x">stray` + conf(set("a", "1"), conf(set("b", "2"))) + `</site>`),
		"UTF-8 BOM":    site("\ufeff" + declared("UTF-8", "é")),
		"UTF-16LE":     utf16(unicode.LittleEndian),
		"UTF-16BE":     utf16(unicode.BigEndian),
		"ISO-8859-1":   site(declared("ISO-8859-1", "\xe9")),
		"windows-1252": site(declared("windows-1252", "\x80")),
		"GBK":          site(declared("GBK", "\xd6\xd0")),
		"spaces":       site(conf(set("\r\n a\t", " 1\r\n2\r3 "), set("A", " "), set("b\u00a0", "x,y z"))),
		"joined":       site(conf(set("a", "x<![CDATA[<&]]>&amp;<!-- no -->&#65;<b>y</b>z"))),
		"empty values": site(conf(set("a", "1"), set("a", ""), set("b", ""), "<property><name>c</name></property>", set("", "1"))),
		"attributes": site(conf(set("a", "1"), `<property name="a" value=""/>`, `<property name="b" value="1" final="true"/>`, set("b", "2"),
			`<property name=" lost " value="1"/>`, "<property name='c' value='1\n\t2&#10;3'/>", `<property name="d" value="1"><value>2</value></property>`)),
		"final": site(conf(final("a", "1", "true"), final("b", "1", "TRUE"), final("c", "1", " true"), final("d", "", "true"),
			set("a", "2"), set("b", "2"), set("c", "2"), set("d", "2"))),
		"lost properties": site(conf(
			"<property><name>a</name><value>1</value><name>b</name><value>2</value></property>",
			"<property><name>c</name><value>3</value><name>d</name></property>",
			"<property><name>e</name><vaule>5</vaule></property>", "<Property><name>f</name><value>6</value></Property>",
			"<property><name>g</name><value>7</value>"+set("h", "8")+"</property>")),
		"file order": {
			"core-site.xml":          conf(set("a", "1"), final("b", "1", "true"), set("sum", "${a}${c}${d}"), set("fs.default.name", "old")),
			"yarn-site.xml":          conf(set("a", "2"), set("b", "2"), set("c", "2"), set("fs.defaultFS", "new"), set("hadoop.zk.address", "new")),
			"resource-types.xml":     conf(set("c", "3"), set("d", "3"), set("yarn.resourcemanager.zk-address", "old")),
			"capacity-scheduler.xml": conf(set("d", "4")),
		},
		"includes": {
			"yarn-site.xml": conf(set("a", "1"), set("b", "1"), include("sub/b.xml", set("unused", "1")), set("b", "3"),
				include("gone.xml", set("used", "1")), include("gone.xml", ""), include("c.xml", `<xi:include href="d.xml"/>`)),
			"sub/b.xml": conf(set("a", "2"), set("b", "2"), `<xi:include href="e.xml"/>`),
			"c.xml":     set("c", "1"), "d.xml": set("d", "1"), "e.xml": set("e", "top"), "sub/e.xml": set("e", "sub"),
		},
		"substitution": site(conf(each("text",
			"${b}/${a}", "${n.${a}}", "$a ${} ${a b} $${a} ${a", "${a}${PWD}${a}", "${a}${self}", "${ping}",
			"${user.name} ${user.home}", "${env.BOBBIN_SET}${env.BOBBIN_GONE}", "${env.}",
			"${env.BOBBIN_SET:-d} ${env.BOBBIN_EMPTY:-d} ${env.BOBBIN_GONE:-d-e} ${env.BOBBIN_GONE:-${a}}",
			"${env.BOBBIN_SET-d} ${env.BOBBIN_EMPTY-d} ${env.BOBBIN_GONE-d:-e}", strings.Repeat("${a}", 19), strings.Repeat("${a}", 20)),
			set("a", "1"), set("b", "${a}2"), set("n.1", "nested"), set("self", "x${self}"), set("ping", "${pong}"), set("pong", "${ping}"), set("user.name", "loses"))),
		"types": site(conf(
			each("bool", " TRUE ", "False", "0", "1", "yes", "ture", " "),
			each("int", " 42\n", "+5", "010", "0x10", "-0XfF", "+0x1", "8g", "1024.0", "1_0", "2147483647", "2147483648", "42\u00a0", " "),
			each("float", " 0.5 ", ".5", "1.", "1.0f", "2D", "1e-1", "-3", "50%", "0,5", "1_0"),
			each("millis", "250", " 15M ", "2d", "1h", "3s", "5ms", "5000us", "1.5s", "5 s", "5min", "0x10"),
			each("list", " a , b c\n d", "a,b,", "a,\n  b,\n", " "),
			each("address", "rm", " rm:1 ", "rm:0", "rm:", "http://rm:1/x", "https://rm", "192.0.2.1:1", ":1", "rm:x", "rm:65536", "rm :1", "rm:1:2", "rm:1/x", "a,b"))),

		"fatal empty":            site(""),
		"fatal cut off":          site("<configuration><property><name>a"),
		"fatal bare ampersand":   site(conf(set("a", "x&y"))),
		"fatal early text":       site("\n" + declared("UTF-8", "1")),
		"fatal late text":        site(conf(set("a", "1")) + "x"),
		"fatal second root":      site(conf() + conf(set("a", "1"))),
		"fatal undeclared bytes": site(conf(set("a", "\xe9"))),
		"fatal false UTF-16":     site(declared("UTF-16", "1")),
		"fatal missing include":  site(conf(`<xi:include href="gone.xml"/>`)),
	}
}

// TestSettingsReadAsInHadoop gives the same files to Hadoop's Configuration and to Bobbin.
func TestSettingsReadAsInHadoop(t *testing.T) {
	classpath := stock.Compile(t, "java/settings")
	t.Setenv("BOBBIN_SET", "yes")
	t.Setenv("BOBBIN_EMPTY", "")
	dirs := make(map[string]string)
	for name, files := range settingsCases(t) {
		dirs[name] = files.write(t)
	}
	dirs["written by Bobbin"] = writtenSettings(t, dirs["file order"])
	var hadoop map[string]map[string]string
	output := stock.Output(t, classpath.Java(t, append([]string{"ReadSettings"}, slices.Collect(maps.Values(dirs))...)...))
	if err := json.Unmarshal([]byte(output), &hadoop); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	for name, dir := range dirs {
		t.Run(name, func(t *testing.T) {
			settings, err := config.Load(config.Options{Dir: dir})
			if fatal := strings.HasPrefix(name, "fatal"); (err != nil) != fatal || (len(hadoop[dir]) == 0) != fatal {
				t.Fatalf("Hadoop read %v, and Bobbin's error is %v", hadoop[dir], err)
			} else if fatal {
				return
			}
			if diff := cmp.Diff(hadoop[dir], typedSettings(settings, hadoop[dir])); diff != "" {
				t.Errorf("-Hadoop +Bobbin:\n%s", diff)
			}
		})
	}
	t.Run("defaults", func(t *testing.T) { checkSettingsDefaults(t, hadoop["defaults"]) })
}

func (files settingsFiles) write(t *testing.T) string {
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
	}
	return dir
}

func writtenSettings(t *testing.T, from string) string {
	settings, err := config.Load(config.Options{Dir: from, Overrides: []string{"blank=", "odd= <&\"'\r\n\t中 "}})
	must(t, err)
	dir := t.TempDir()
	must(t, settings.WriteDir(dir))
	return dir
}

// typedSettings returns all that the files set, and Bobbin's answer for each key that Hadoop found.
func typedSettings(settings *config.Settings, hadoop map[string]string) map[string]string {
	keys := slices.Collect(maps.Keys(hadoop))
	all, _ := settings.All() // Lookup gives the errors again, key by key
	for _, value := range all {
		if value.Origin.File != "" {
			keys = append(keys, value.Key)
		}
	}
	values := make(map[string]string)
	for _, key := range keys {
		if value, ok, err := settings.Lookup(key); ok {
			typed, typeErr := typedSetting(value)
			if values[key] = fmt.Sprint(typed); err != nil || typeErr != nil {
				values[key] = "error"
			}
		}
	}
	return values
}

// typedSetting mirrors ReadSettings.typed.
func typedSetting(v config.Value) (any, error) {
	switch kind, _, _ := strings.Cut(v.Key, "."); kind {
	case "bool":
		if value, ok := xmlconf.ParseBool(v.Text); ok {
			return value, nil
		}
		return "default", nil
	case "int":
		return xmlconf.ParseInt(v.Text, 32)
	case "float":
		f, err := xmlconf.ParseFloat(v.Text)
		return math.Round(f * 1000), err
	case "millis":
		d, err := xmlconf.ParseDuration(v.Text, time.Millisecond)
		return d.Milliseconds(), err
	case "list":
		return strings.Join(xmlconf.ParseList(v.Text), "|"), nil
	case "address":
		host, port, err := xmlconf.ParseAddress(v.Text, 8032)
		return fmt.Sprint(host, " ", port), err
	}
	return v.Text, nil
}

// checkSettingsDefaults holds Bobbin's defaults to Hadoop's, and checks that a
// site that copies all of Hadoop's gets no warning.
func checkSettingsDefaults(t *testing.T, hadoop map[string]string) {
	settings, err := config.Load(config.Options{Dir: settingsFiles{"yarn-site.xml": settingsXML()}.write(t)})
	must(t, err)
	var different []string
	for key, want := range hadoop {
		if value, ok, _ := settings.Lookup(key); ok && value.Text != want {
			different = append(different, key)
		}
	}
	slices.Sort(different)
	onPurpose := []string{
		"hadoop.ssl.enabled.protocols", "yarn.nodemanager.address", "yarn.nodemanager.log-dirs",
		"yarn.nodemanager.vmem-check-enabled", "yarn.resourcemanager.max-completed-applications",
	}
	if diff := cmp.Diff(onPurpose, different); diff != "" {
		t.Errorf("defaults that differ from Hadoop's:\n%s", diff)
	}
	for _, warning := range settings.With("Hadoop's defaults", hadoop).Warnings() {
		t.Error(warning)
	}
}
