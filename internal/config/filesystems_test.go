package config

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Nothing here is dialled.

func fileSystemsOf(t *testing.T, s *Settings) FileSystems {
	t.Helper()
	node, err := s.Node()
	if err != nil {
		t.Fatal(err)
	}
	return node.FileSystems
}

func loadWithHDFSSite(t *testing.T, core, hdfs string, overrides ...string) *Settings {
	t.Helper()
	return load(t, Options{Dir: siteDir(t, map[string]string{coreSite: core, hdfsSite: hdfs}), Overrides: overrides})
}

func TestNameNodes(t *testing.T) {
	s := loadWithHDFSSite(t, xml("fs.default.name=hdfs://ha", "domain=example", "dfs.replication=1", "fs.s3a.endpoint=s3.example"), xml(
		"dfs.replication=2", "dfs.blocksize=1", "dfs.nameservices=ha,single", "dfs.ha.namenodes.ha=a, b",
		rpcAddress+".ha.a=a.${domain}:1", rpcAddress+".ha.b=b.example", httpAddress+".ha.a=0.0.0.0:2", httpAddress+".ha.b=web.example:3",
		rpcAddress+".single=c.example:4", httpAddress+".single=c.example:5", httpAddress+"=home.example:6", "dfs.ha.namenodes.broken=a",
	), "dfs.blocksize=128m")
	f := fileSystemsOf(t, s)
	for root, want := range map[string]string{
		"hdfs:///":             "[a.example:1 b.example:8020] [a.example:2 web.example:3]",
		"hdfs://ha:8020":       "[a.example:1 b.example:8020] [a.example:2 web.example:3]",
		"hdfs://c.example:4":   "[c.example:4] [c.example:5]",
		"hdfs://other.example": "[other.example:8020] [other.example:6]",
		"swebhdfs://d.example": "[] [d.example:9871]",
	} {
		on := f.Qualify(root)
		h, err := f.For(on).HDFS(on)
		if got := fmt.Sprint(h.RPC, h.Web); err != nil || got != want || h.Replication != 2 || h.BlockSize != 128<<20 {
			t.Errorf("%s: got %+v, %v, want %s", root, h, err, want)
		}
	}
	_, err := f.HDFS(f.Qualify("hdfs://broken"))
	wantError(t, err, rpcAddress+".broken.a")
	if warnings := s.Warnings(); len(warnings) > 0 {
		t.Error(warnings)
	}
}

func TestAPathLosesItsPassword(t *testing.T) {
	on := FileSystems{}.Qualify("s3a://key:hunter2@bucket/logs")
	if on.Host != "bucket" || on.String() != "s3a://key@bucket/logs" {
		t.Errorf("got %s on %q", &on, on.Host)
	}
}

func TestFaultsInFileSystemsStopOnlyTheirUsers(t *testing.T) {
	s := loadWithHDFSSite(t, xml("fs.defaultFS=${a}", "a=${b}x", "b=${a}y", "fs.s3a.endpoint=::"), "<configuration><property>")
	_, err := fileSystemsOf(t, s).HDFS(url.URL{Scheme: "hdfs", Host: "nn.example"})
	wantError(t, err, hdfsSite+":1")
	wantError(t, fmt.Errorf("%v", s.Warnings()), "nothing on HDFS can be used")

	_, err = fileSystemsOf(t, loadWithHDFSSite(t, xml(), xml("dfs.blocksize=big"))).HDFS(url.URL{Scheme: "hdfs", Host: "nn.example"})
	wantError(t, err, hdfsSite, "dfs.blocksize", "128m")
}

func TestProtectionChosenByAClassStopsTheUseOfDataNodes(t *testing.T) {
	open := func(scheme, authentication, class string) error {
		on := url.URL{Scheme: scheme, Host: "nn.example"}
		f, err := loadWithHDFSSite(t, xml("hadoop.security.authentication="+authentication), xml(dfsResolver.name+"="+class)).FileSystems()
		if err == nil {
			_, err = f.For(on).HDFS(on)
		}
		return err
	}
	wantError(t, open("hdfs", "kerberos", "com.example.BySubnet"), dfsResolver.name, "BySubnet")
	for _, err := range []error{open("hdfs", "kerberos", plainResolver), open("hdfs", "simple", "com.example.BySubnet"), open("swebhdfs", "kerberos", "com.example.BySubnet")} {
		if err != nil {
			t.Error(err)
		}
	}
}

func TestBuckets(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_ACCESS_KEY_ID", "ea")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
	const providers = ".aws.credentials.provider="
	f := fileSystemsOf(t, site(t,
		s3a+"endpoint=s3.example:9000", s3a+"access.key=a", s3a+"secret.key=hunter2",
		perBucket+"own.endpoint=http://own.example/", perBucket+"own.path.style.access=true", perBucket+"own.session.token=t", perBucket+"own.acl.default=BucketOwnerRead",
		perBucket+"env"+providers+"com.amazonaws.auth.EnvironmentVariableCredentialsProvider",
		perBucket+"open"+providers+"TemporaryAWSCredentialsProvider, org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider",
		perBucket+"role"+providers+"IAMInstanceCredentialsProvider",
		perBucket+"none"+providers+"TemporaryAWSCredentialsProvider",
		perBucket+"custom"+providers+"com.example.Vault",
		perBucket+"jceks"+providers+"TemporaryAWSCredentialsProvider,IAMInstanceCredentialsProvider", credentialStores+"=jceks://file/keys",
		perBucket+"cse.encryption.algorithm=CSE-KMS",
		perBucket+"unset.secret.key=${env.BOBBIN_UNSET}",
		perBucket+"login.endpoint=https://a:hunter2@s3.example",
	))
	bucket := func(name string) (Bucket, error) { return f.For(url.URL{Scheme: "s3a", Host: name}).Bucket(name) }
	for name, want := range map[string]Bucket{
		"any":  {Endpoint: "s3.example:9000", TLS: true, Keys: S3Keys{"a", "hunter2", ""}},
		"own":  {Endpoint: "own.example", PathStyle: true, Keys: S3Keys{"a", "hunter2", "t"}, ACL: "bucket-owner-read"},
		"env":  {Endpoint: "s3.example:9000", TLS: true, Keys: S3Keys{"ea", "hunter2", ""}},
		"role": {Endpoint: "s3.example:9000", TLS: true, Profile: &InstanceProfile{}},
	} {
		got, err := bucket(name)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", name, err, diff)
		}
	}
	for name, phrase := range map[string]string{
		"custom": "Vault", "jceks": credentialStores, "cse": "CSE-KMS", "unset": "unset.secret.key", "login": "login.endpoint",
	} {
		if _, err := bucket(name); !strings.Contains(fmt.Sprint(err), phrase) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q and no secret", name, err, phrase)
		}
	}
	delete(f.Values, credentialStores)
	if got, err := bucket("open"); err != nil || got.Keys != (S3Keys{}) || got.Profile != nil {
		t.Errorf("got %+v, %v, want no credentials", got, err)
	}
	_, err := bucket("none")
	wantError(t, err, "no credentials are set")

	if printed := fmt.Sprintf("%v %+v %#v", f, f, f); strings.Contains(printed, "hunter2") {
		t.Error(printed)
	}
	for name := range f.For(url.URL{Scheme: "hdfs"}).Values {
		if isS3Key(name) {
			t.Errorf("a fetch from HDFS is sent %s", name)
		}
	}
}
