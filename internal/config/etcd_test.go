package config

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

const plainEtcd, secureEtcd = etcd + "endpoints=http://127.0.0.1:1", etcd + "endpoints=https://127.0.0.1:1"

func readEtcd(t *testing.T, pairs ...string) (*Etcd, error) {
	t.Helper()
	settings, err := site(t, pairs...).ResourceManager()
	return settings.Etcd, err
}

func fileWith(t *testing.T, content string) string {
	t.Helper()
	return filepath.Join(siteDir(t, map[string]string{"file": content}), "file")
}

func TestEtcdSettings(t *testing.T) {
	if got, err := readEtcd(t); got != nil || err != nil {
		t.Errorf("without endpoints: %v, %v", got, err)
	}
	got, err := readEtcd(t, etcd+"endpoints= http://127.0.0.1:1/,\n http://[::1]:2")
	want := &Etcd{Endpoints: []string{"http://127.0.0.1:1", "http://[::1]:2"}, Prefix: "/bobbin/", Lease: 3 * time.Second, QuotaBytes: 2 << 30, Compact: true}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for id, want := range map[string]string{"prod": "/site/prod/", "a/b": "/site/a%2Fb/", "#records": "/site/%23records/"} {
		if got, err := readEtcd(t, plainEtcd, etcd+"prefix=/site/", clusterID.name+"="+id); err != nil || got.Prefix != want {
			t.Errorf("the cluster id %q gave %+v, %v", id, got, err)
		}
	}
	for _, saved := range []string{"p w ", "p w \n", "p w \r\n", "\ufeffp w \r\n\r\n"} {
		if got, err := readEtcd(t, plainEtcd, etcd+"user=rm", etcd+"password-file="+fileWith(t, saved)); err != nil || got.User != "rm" || got.Password != "p w " {
			t.Errorf("the password file %q gave %+v, %v", saved, got, err)
		}
	}
}

func TestEtcdSettingsThatAreRefused(t *testing.T) {
	const secret = "s3cret"
	password, absent := fileWith(t, secret), filepath.Join(t.TempDir(), "absent")
	for _, c := range []struct {
		pairs []string
		key   key
		words string
	}{
		{[]string{etcd + "endpoints=127.0.0.1:1"}, etcdEndpoints, "want URLs"},
		{[]string{etcd + "endpoints=http://127.0.0.1"}, etcdEndpoints, "want URLs"},
		{[]string{etcd + "endpoints=http://:1"}, etcdEndpoints, "want URLs"},
		{[]string{plainEtcd + "/v3"}, etcdEndpoints, "want URLs"},
		{[]string{plainEtcd + ",https://127.0.0.1:2"}, etcdEndpoints, "the same scheme"},
		{[]string{etcd + "endpoints=bad,http://rm:" + secret + "@127.0.0.1:1"}, etcdEndpoints, ""},
		{[]string{plainEtcd, etcd + "prefix=/a/#records"}, etcdPrefix, "may not have a #"},
		{[]string{plainEtcd, clusterID.name + "=" + strings.Repeat("x", 300)}, etcdPrefix, "256 bytes"},
		{[]string{plainEtcd, etcd + "lease-secs=1"}, etcdLease, "2"},
		{[]string{plainEtcd, etcd + "quota-mb=0"}, etcdQuota, "1"},
		{[]string{plainEtcd, etcd + "user=rm"}, etcdUser, "it needs " + etcdPassword.name},
		{[]string{plainEtcd, etcd + "password-file=" + password}, etcdUser, "want the user"},
		{[]string{plainEtcd, etcd + "user=rm", etcd + "password-file=" + absent}, etcdPassword, "no such file"},
		{[]string{plainEtcd, etcd + "user=rm", etcd + "password-file=" + fileWith(t, "\r\n")}, etcdPassword, "empty"},
		{[]string{plainEtcd, etcd + "tls.ca-file=" + password}, etcdCA, "needs https://"},
		{[]string{secureEtcd, etcd + "tls.ca-file=" + absent}, etcdCA, "no such file"},
		{[]string{secureEtcd, etcd + "tls.ca-file=" + password}, etcdCA, "BEGIN CERTIFICATE"},
		{[]string{secureEtcd, etcd + "tls.cert-file=" + password}, etcdCert, "must both be present"},
		{[]string{secureEtcd, etcd + "tls.key-file=" + password}, etcdKey, "must both be present"},
		{[]string{secureEtcd, etcd + "tls.cert-file=" + password, etcd + "tls.key-file=" + password}, etcdCert, "PEM"},
	} {
		_, err := readEtcd(t, c.pairs...)
		if wantError(t, err, c.key.name, c.words); err != nil && strings.Contains(err.Error(), secret) {
			t.Errorf("%v shows the password", err)
		}
	}
}
