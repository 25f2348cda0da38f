package config

// CheckAlone refuses what a cluster inside a command does not have. To drop it in silence would
// be weaker than the settings say, and the keys that it takes are for the site's own daemons.
func (s *Settings) CheckAlone() error {
	r := &reader{Settings: s}
	for _, f := range []feature{{authentication.name, "simple", "Kerberos"}, {"yarn.http.policy", "HTTP_ONLY", "HTTPS"}} {
		if r.wants(f) {
			r.failAs(Unsupported, f.key(), f.fix(), "a local cluster has no %s, and serves only the user who starts it, on loopback. "+
				"If that will do, add -D %s=%s", f.what, f.name, f.off)
		}
	}
	return r.err()
}

// Alone returns a copy for a cluster that has nothing to do with the site's ResourceManagers or their store.
func (s *Settings) Alone(origin string) *Settings {
	alone := s.With(origin, nil)
	delete(alone.entries, etcdEndpoints.name)
	delete(alone.entries, proxyAddress.name)
	if s.isSet(haEnabled) {
		alone.setAll(Origin{Source: origin}, map[string]string{haEnabled.name: "false"})
	}
	return alone
}
