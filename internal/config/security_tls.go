package config

import (
	"crypto/tls"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/web/certs"
)

var (
	httpPolicy     = define("yarn.http.policy", "HTTP_ONLY", "`HTTPS_ONLY` puts the web ports on [HTTPS](https.md#https), at their `webapp.https.address`.")
	tlsCertificate = define("bobbin.web.tls.certificate", "", "A PEM file with the web port's certificate, and then its issuers. Unset, the keystore in `ssl-server.xml` is used.")
	tlsKey         = define("bobbin.web.tls.key", "", "A PEM file with its key, if that is not in the same file.")
	tlsTrust       = define("bobbin.web.tls.trust", "", "A PEM file of the authorities to trust for web ports. Unset, it is the truststore in `ssl-client.xml`, or else the system's.")
	tlsProtocols   = define("hadoop.ssl.enabled.protocols", "TLSv1.2,TLSv1.3", "What the web ports speak. Older versions in the list are not offered.")

	serverSSL = sslFile{define("hadoop.ssl.server.conf", "ssl-server.xml", "The file that names the keystore."), "ssl.server."}
	clientSSL = sslFile{define("hadoop.ssl.client.conf", "ssl-client.xml", "The file that names the truststore."), "ssl.client."}

	credentialProviders = key{name: credentialStores}

	tlsFeatures = []feature{
		{"hadoop.ssl.require.client.cert", "false", "client certificates"},
		{"ssl.server.need.client.auth", "false", "client certificates"},
		{"hadoop.ssl.keystores.factory.class", "org.apache.hadoop.security.ssl.FileBasedKeyStoresFactory", "keys that a class supplies"},
	}
)

// An sslFile is one of Hadoop's two, and how its keys begin.
type sslFile struct {
	name   key
	prefix string
}

func (f sslFile) key(name string) key { return key{name: f.prefix + name} }

// usesHTTPS is as Hadoop's YarnConfiguration.useHttps, to which HTTP_AND_HTTPS is plain HTTP.
func (r *reader) usesHTTPS() bool { return strings.EqualFold(r.text(httpPolicy), "HTTPS_ONLY") }

// within reads settings that a file adds to. Its passwords so stay out of what is listed and exported.
func (r *reader) within(f sslFile, read func(*reader)) {
	settings, err := r.withSideFile(r.text(f.name))
	if filepath.IsAbs(r.text(f.name)) {
		settings, err = r.overlaid(r.text(f.name))
	}
	if err != nil {
		r.record(f.name.name, err)
		return
	}
	inner := &reader{Settings: settings}
	read(inner)
	for i, name := range inner.faulty {
		r.record(name, inner.errs[i])
	}
}

func (r *reader) pemStore(k key) certs.Store {
	return certs.Store{Setting: k.name, Path: r.localPath(k, r.text(k))}
}

// javaStore is zero if the file names none.
func (r *reader) javaStore(f sslFile, kind string) certs.Store {
	location, format := f.key(kind+".location"), f.key(kind+".type")
	if r.text(location) == "" {
		return certs.Store{}
	}
	if !slices.Contains([]string{"", "jks", "pkcs12"}, strings.ToLower(r.text(format))) {
		r.failAs(Unsupported, format, Fix{Text: "Convert the store with keytool -importkeystore."}, "Bobbin reads jks and pkcs12")
	}
	return certs.Store{
		Setting: location.name, Path: r.localPath(location, r.text(location)),
		Password: certs.Password(r.text(f.key(kind + ".password"))), KeyPassword: certs.Password(r.text(f.key(kind + ".keypassword"))),
	}
}

func (r *reader) webTrust(f sslFile) (store certs.Store) {
	if r.text(tlsTrust) != "" {
		return r.pemStore(tlsTrust)
	}
	r.within(f, func(r *reader) { store = r.javaStore(f, "truststore") })
	return store
}

func (r *reader) serverTLS() (s certs.Server) {
	switch policy := strings.ToUpper(r.text(httpPolicy)); policy {
	case "HTTPS_ONLY":
	case "HTTP_ONLY":
		return s
	case "HTTP_AND_HTTPS":
		r.failAs(Unsupported, httpPolicy, Fix{Key: httpPolicy.name, Try: "HTTPS_ONLY", Text: "HTTP_ONLY keeps what the site had under Hadoop."},
			"a daemon has one web port, and Hadoop's YARN takes this to mean HTTP_ONLY")
		return s
	default:
		r.fail(httpPolicy, "want HTTP_ONLY or HTTPS_ONLY")
		return s
	}
	r.within(serverSSL, func(r *reader) {
		r.refuse(tlsFeatures)
		s.Identity = r.webIdentity()
		s.MinVersion, s.MaxVersion = r.tlsVersions()
		r.chooseSuites(&s)
	})
	return s
}

func (r *reader) webIdentity() certs.Store {
	if r.text(tlsCertificate) != "" {
		store := r.pemStore(tlsCertificate)
		if r.text(tlsKey) != "" {
			store.KeyPath = r.localPath(tlsKey, r.text(tlsKey))
		}
		return store
	}
	store, password := r.javaStore(serverSSL, "keystore"), serverSSL.key("keystore.password")
	switch {
	case store.Path == "":
		r.fail(httpPolicy, "that needs %s, or else %s in %s", tlsCertificate.name, serverSSL.key("keystore.location").name, r.text(serverSSL.name))
	case store.Password == "" && r.text(credentialProviders) != "":
		// The value is not quoted, as a provider's URL may hold a password.
		r.record(credentialProviders.name, r.Problem(Unsupported, credentialProviders.name, Fix{Text: fmt.Sprintf("Set %s, or use %s.", password.name, tlsCertificate.name)},
			"Bobbin cannot take the keystore's password from %s", credentialProviders.name))
	}
	return store
}

func (r *reader) tlsVersions() (least, most uint16) {
	var versions []uint16
	for _, name := range r.list(tlsProtocols) {
		if version, offered := map[string]uint16{"TLSv1.2": tls.VersionTLS12, "TLSv1.3": tls.VersionTLS13}[name]; offered {
			versions = append(versions, version)
		}
	}
	if len(versions) == 0 {
		r.failAs(Unsupported, tlsProtocols, Fix{Key: tlsProtocols.name, Try: tlsProtocols.fallback}, "Bobbin speaks TLSv1.2 and TLSv1.3")
		return 0, 0
	}
	return slices.Min(versions), slices.Max(versions)
}

// chooseSuites takes Go's safe ones, less those that the site rules out. Java has the same names for them.
func (r *reader) chooseSuites(s *certs.Server) {
	exclude, include := serverSSL.key("exclude.cipher.list"), serverSSL.key("include.cipher.list")
	for _, suite := range tls.CipherSuites() {
		by := exclude
		if !r.namesSuite(exclude, suite.Name) {
			if by = include; r.text(include) == "" || r.namesSuite(include, suite.Name) {
				by = key{}
			}
		}
		switch fixed := slices.Contains(suite.SupportedVersions, tls.VersionTLS13); {
		case by == key{} && !fixed:
			s.CipherSuites = append(s.CipherSuites, suite.ID)
		case by == key{} || !fixed || s.MaxVersion != tls.VersionTLS13:
		case !r.isSet(tlsProtocols): // the list was made for Hadoop, whose default is TLSv1.2 alone
			s.MaxVersion = tls.VersionTLS12
		default:
			r.failAs(Unsupported, by, Fix{Key: tlsProtocols.name, Try: "TLSv1.2"}, "that rules out %s, and TLSv1.3's suites cannot be chosen", suite.Name)
		}
	}
	if len(s.CipherSuites) == 0 && s.MinVersion == tls.VersionTLS12 {
		r.fail(r.either(include, exclude), "that leaves no cipher suite for TLSv1.2")
	}
}

// namesSuite takes each item as a pattern, as Jetty does.
func (r *reader) namesSuite(k key, suite string) bool {
	return slices.ContainsFunc(r.list(k), func(pattern string) bool {
		matches, err := regexp.MatchString("^(?:"+pattern+")$", suite)
		if err != nil {
			r.fail(k, "%v", err)
		}
		return matches
	})
}
