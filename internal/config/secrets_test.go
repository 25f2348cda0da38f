package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestIsSecret(t *testing.T) {
	t.Setenv("DB_PASSWORD", "x")
	s := site(t, "fs.s3a.secret.key=x", "copy=${fs.s3a.secret.key}", "env=${env.DB_PASSWORD}", "url=s3a://id:x@bucket", "opts=-Dpassword=x", "plain=hdfs://nn:8020/a@b")
	for _, name := range []string{"fs.s3a.secret.key", "fs.azure.account.key.x", "ssl.server.keystore.password", "copy", "env", "url", "opts"} {
		if !s.IsSecret(name) {
			t.Errorf("%s is not a secret", name)
		}
	}
	for _, k := range append([]key{{name: "plain"}}, table...) {
		if s.IsSecret(k.name) && k != etcdPassword { // hiding a path does no harm
			t.Errorf("%s is a secret", k.name)
		}
	}
}

func TestNamesOfSecrets(t *testing.T) {
	s := site(t, sensitiveKeys.name+"=^site\\.pin$,\n\\.seed", "site.pin=1", "copy=${site.pin}", "link=https://nn/f?delegation=x", "plain=1")
	for name, want := range map[string]bool{
		"site.pin": true, "a.seed.b": true, "copy": true, "link": true, "plain": false, sensitiveKeys.name: false,
		"ssl.server.keystore.keypassword": true, "ssl.client.truststore.password": true, "ha.zookeeper.auth": true, "hadoop.tokens": true,
		"hadoop.http.authentication.signature.secret": true, "hadoop.http.authentication.signature.secret.file": false,
	} {
		if s.IsSecret(name) != want {
			t.Errorf("IsSecret(%s) is %t", name, !want)
		}
	}

	s = site(t, sensitiveKeys.name+"=pin(?!g)", "plain=1")
	if got := fmt.Sprint(s.Warnings()); !s.IsSecret("plain") || !strings.Contains(got, "takes every value for a secret") {
		t.Errorf("a pattern that cannot be matched hides nothing, or says %s", got)
	}
}
