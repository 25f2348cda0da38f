package config

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func kerberizedSite(t *testing.T, pairs ...string) *Settings {
	t.Helper()
	values := map[string]string{
		authentication.name: "kerberos", rmPrincipal.name: "rm/_HOST@R", nodePrincipal.name: "nm/_HOST@R",
		"hadoop.http.authentication.type": "kerberos", "hadoop.http.authentication.kerberos.principal": "HTTP/_HOST@R",
	}
	return load(t, Options{Defaults: values, Dir: siteDir(t, map[string]string{yarnSite: xml(pairs...)})})
}

func daemonFaults(s *Settings) error {
	_, rmErr := s.ResourceManager()
	_, nodeErr := s.Node()
	return errors.Join(rmErr, nodeErr)
}

func TestKerberosRunsContainersAsTheirSubmitters(t *testing.T) {
	for want, s := range map[string]*Settings{
		"apart true, limited false":  kerberizedSite(t, limitUsers.name+"=true"),
		"apart false, limited true":  kerberizedSite(t, sharedUser.name+"=true"),
		"apart false, limited false": site(t, limitUsers.name+"=false"),
	} {
		n, err := s.Node()
		if got := fmt.Sprintf("apart %t, limited %t", n.KeepApart, n.LimitUsers); got != want || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func TestSafeguardsThatBobbinLacksStopOnlyASiteWithKerberos(t *testing.T) {
	const both = "yarn.nodemanager.aux-services=mapreduce_shuffle,spark_shuffle"
	for pairs, hadoops := range map[string]string{
		"hadoop.security.credential.clear-text-fallback=false":              "true",
		"hadoop.security.secret-manager.key-generator.algorithm=HmacSHA256": "HmacSHA1",
		"hadoop.security.secret-manager.key-length=256":                     "64",
		"hadoop.security.dns.interface=eth1":                                "",
		"hadoop.security.dns.nameserver=192.0.2.1":                          "",
		nm + "runtime.linux.type=docker":                                    "",
		allowedRuntimes.name + "=docker,runc":                               "default",
		executorClass.name + "=com.example.Jail":                            "org.apache.hadoop.yarn.server.nodemanager.DefaultContainerExecutor",

		mapReduceTLS.name + "=true spark.authenticate=true " + both: "false",
		sparkTLS.name + "=true spark.authenticate=true " + both:     "false",
		sparkAlways.name + "=true spark.authenticate=true " + both:  "false",
	} {
		asked := strings.Fields(pairs)
		name, _, _ := strings.Cut(asked[0], "=")
		wantError(t, daemonFaults(kerberizedSite(t, asked...)), "yarn-site.xml:1: "+name)
		if err := daemonFaults(site(t, asked...)); err != nil {
			t.Errorf("%s stops a site without Kerberos: %v", name, err)
		}
		if err := daemonFaults(kerberizedSite(t, append(asked[1:], name+"="+hadoops)...)); err != nil {
			t.Errorf("Hadoop's default of %s stops a site: %v", name, err)
		}
	}
	if got := fmt.Sprint(site(t, nm+"runtime.linux.type=docker").Warnings()); !strings.Contains(got, "runtime.linux.type has no effect") {
		t.Errorf("the warnings are %s", got)
	}
}

func TestKerberosLiftsTheNeedToTrustTheNetworkUnlessAPortIsOpen(t *testing.T) {
	onNetwork, spark := rmHostname.name+"=rm", auxServices.name+"=spark_shuffle"
	s := kerberizedSite(t, onNetwork)
	r, rmErr := s.ResourceManager()
	n, nodeErr := s.Node()
	if r.ClientAddress.Host != "rm" || n.Address.Host != "0.0.0.0" || rmErr != nil || nodeErr != nil {
		t.Errorf("they listen on %s and %s: %v, %v", r.ClientAddress, n.Address, rmErr, nodeErr)
	}

	anonymous := webAuthentication.name + "=simple"
	for pairs, open := range map[string]bool{
		"": true, "yarn.acl.enable=true": true, "yarn.acl.enable=true yarn.admin.acl=yarn": false, trustNetwork.name + "=true": false, webAnonymous.name + "=false": false,

		"yarn.acl.enable=true yarn.admin.acl=yarn,dr.who":                         true,
		"yarn.acl.enable=true yarn.admin.acl=ops " + webStaticUser.name + "=yarn": true,
	} {
		s := kerberizedSite(t, append(strings.Fields(pairs), onNetwork, anonymous)...)
		_, rmErr := s.ResourceManager()
		_, nodeErr := s.Node()
		if (rmErr != nil) != open || (nodeErr != nil) != open {
			t.Errorf("with anonymous visitors and %q: %v, %v", pairs, rmErr, nodeErr)
		}
	}

	wantError(t, daemonFaults(kerberizedSite(t, onNetwork, spark)), "spark.authenticate=true", openShuffle.name)
	for _, consent := range []key{sparkAuthenticate, openShuffle} {
		if err := daemonFaults(kerberizedSite(t, onNetwork, spark, consent.name+"=true")); err != nil {
			t.Error(err)
		}
	}
}
