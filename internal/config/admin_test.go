package config

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// withFile returns settings in which k names a file with this content.
func withFile(t *testing.T, k key, name, content string, pairs ...string) *Settings {
	t.Helper()
	dir := siteDir(t, map[string]string{name: content})
	if err := os.WriteFile(filepath.Join(dir, yarnSite), []byte(xml(append(pairs, k.name+"="+filepath.Join(dir, name))...)), 0o644); err != nil {
		t.Fatal(err)
	}
	return load(t, Options{Dir: dir})
}

func TestHostListsAsPeopleSaveThem(t *testing.T) {
	const clean = "n1.example.com\nn2\n10.0.0.3\n::1\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	const all = "10.0.0.3 ::1 n1.example.com n2"
	for _, c := range []struct{ name, content, want string }{
		{"hosts", clean, all},
		{"hosts", utf16, all},
		{"hosts", "\ufeff# rack caf\xe9\r\n N1.Example.com\tn2#old\r\n\r\n::ffff:10.0.0.3 [0::1] # n4\rn2", all},
		{"hosts", "", ""},
		{"hosts.xml", "", ""},
		{"hosts.XML", "\ufeff<?xml version='1.0'?>\r\n<hosts><!-- x --><host><name> a, B,\n</name><timeout> 90 </timeout></host>" +
			"<host><name>c</name></host><host><timeout>-1</timeout><name>d</name></host></hosts>", "a/1m30s b/1m30s c d/-1s"},

		{"hosts", "n1\nn2,n3", `hosts:2: "n2,n3" matches no host; write each name or address on a line of its own, with no port, comma or wildcard`},
		{"hosts", "\n10.0.0.0/8", `hosts:2: "10.0.0.0/8" matches no host`},
		{"hosts", "n1\nn\xe9", "hosts:2: the text is not UTF-8"},
		{"hosts", "<hosts/>", "hosts:1: this looks like XML"},
		{"hosts", strings.Repeat("n\n", maxListBytes), "yarn-site.xml:1: " + excludePath.name},
		{"hosts.xml", "n1\n", "hosts.xml:1: text outside the root element"},
		{"hosts.xml", "<hosts>n1</hosts>", `hosts.xml:1: "n1" stands outside any <host>`},
		{"hosts.xml", "<hosts>\n<host>n1</host></hosts>", "hosts.xml:2: this <host> names no host"},
		{"hosts.xml", "<hosts><host><name>a</name>\n<timout>1</timout></host></hosts>", "hosts.xml:2: <timout> is unknown"},
		{"hosts.xml", "<hosts><host><name>a</name>\n<timeout>1h</timeout></host></hosts>", `hosts.xml:2: the timeout is "1h"; write whole seconds`},
	} {
		s := withFile(t, excludePath, c.name, c.content)
		hosts, err := s.Hosts()
		if err != nil {
			if got := short(s, err); !strings.Contains(c.want, ": ") || !strings.HasPrefix(got, c.want) {
				t.Errorf("%.50q gave %s, want %s", c.content, got, c.want)
			}
			continue
		}
		names := slices.Sorted(maps.Keys(hosts.Exclude))
		for i, name := range names {
			if timeout := hosts.Exclude[name]; timeout != nil {
				names[i] += "/" + timeout.String()
			}
		}
		if got := strings.Join(names, " "); got != c.want || hosts.ByAddress != (got == all) {
			t.Errorf("%.50q gave %q, by address %t; want %q", c.content, got, hosts.ByAddress, c.want)
		}
	}
}

// Starting without an include list would admit everyone.
func TestOnlyAMissingIncludeListStopsAStart(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "none")
	if _, err := site(t, includePath.name+"="+missing).ResourceManager(); err == nil || !strings.Contains(err.Error(), "no such file") {
		t.Errorf("without the include list: %v", err)
	}
	if got, err := site(t, excludePath.name+"="+missing).ResourceManager(); err != nil || len(got.Hosts.Doubts) != 1 {
		t.Errorf("without the exclude list: %v, with the doubts %v", err, got.Hosts.Doubts)
	}
}

func TestRackTable(t *testing.T) {
	s := withFile(t, rackTable, "table", "\ufeff# racks\r\nN1 /a\r\n10.0.0.2\t/b # new\r\nn3\r\nn4 c\r\n", rackMapping.name+"="+tableMapping)
	got, err := s.ResourceManager()
	if err != nil || fmt.Sprint(got.Racks.Table) != "map[10.0.0.2:/b n1:/a]" || len(got.Racks.Doubts) != 2 || !strings.HasPrefix(short(s, got.Racks.Doubts[1]), "table:5: ") {
		t.Errorf("got %v, %v", got.Racks, err)
	}
}

func TestClassesThatCannotBeLoadedAreNamed(t *testing.T) {
	warnings := fmt.Sprint(site(t, rackMapping.name+"=com.example.Racks", groupMapping.name+"=org.apache.hadoop.security.LdapGroupsMapping").Warnings())
	if !strings.Contains(warnings, "com.example.Racks") || !strings.Contains(warnings, "LdapGroupsMapping") {
		t.Errorf("warned of %s", warnings)
	}
	_, err := site(t, labelsEnabled.name+"=true", labelsSource.name+"=delegated-centralized", staticGroups.name+"=a=b,c=d").ResourceManager()
	if !strings.Contains(fmt.Sprint(err), "want centralized or distributed") || !strings.Contains(fmt.Sprint(err), "a semicolon between users") {
		t.Errorf("got %v", err)
	}
}
