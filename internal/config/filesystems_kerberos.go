package config

import (
	"regexp"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/kerberos"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/sasl"
)

var (
	nameNodePrincipal = key{name: "dfs.namenode.kerberos.principal"}
	dfsEncrypt        = key{name: "dfs.encrypt.data.transfer"}
	tokensByAddress   = key{name: "hadoop.security.token.service.use_ip", fallback: "true"}
	nameNodePattern   = key{name: nameNodePrincipal.name + ".pattern"}
	dfsResolver       = key{name: "dfs.data.transfer.saslproperties.resolver.class"}
)

// plainResolver is Hadoop's default, which asks for just what dfs.data.transfer.protection says.
const plainResolver = "org.apache.hadoop.security.SaslPropertiesResolver"

// HDFSKerberos is how to log in to a name service.
type HDFSKerberos struct {
	// NameNode is who its NameNodes must prove to be, to the holder of a ticket. It may be unset.
	NameNode kerberos.Principal
	// NameNodePattern, unless it is nil, has the principals that are taken in its place.
	NameNodePattern *regexp.Regexp
	Protection      sasl.Protections
	// TokensByAddress says that a new token names its NameNode by address, and not by host name.
	TokensByAddress bool
	// SimpleAllowed lets a NameNode be one that asks for no proof.
	SimpleAllowed bool
}

// Kerberos reports whether HDFS wants a ticket or a token. Unlike Login, this is known to another process too.
func (f FileSystems) Kerberos() bool {
	return strings.EqualFold(f.reader().text(authentication), "kerberos")
}

// refuseResolver fails on a class that might ask more of some DataNodes than the settings show.
// dfs.trustedchannel.resolver.class needs no such refusal, as it can only waive protection.
func (r *reader) refuseResolver() {
	if class := r.text(dfsResolver); class != "" && class != plainResolver {
		r.failAs(Unsupported, dfsResolver, Fix{Text: "Remove the key, and name the strongest level that the class would choose in " + dfsProtection.name + "."},
			"Bobbin does not support DataNodes' protection chosen by a class, and will not use hdfs: as if it did")
	}
}

func (r *reader) hdfsKerberos(nameService string) *HDFSKerberos {
	k := &HDFSKerberos{TokensByAddress: r.boolean(tokensByAddress), SimpleAllowed: r.boolean(simpleFallback)}
	k.NameNode = r.principal(r.either(key{name: nameNodePrincipal.name + "." + nameService}, nameNodePrincipal))
	k.NameNodePattern = r.principalPattern(nameNodePattern, "nn/*@EXAMPLE.COM")
	for _, text := range r.list(rpcProtection) {
		if level, err := sasl.ParseProtection(text); err == nil { // or else the settings were refused
			k.Protection = append(k.Protection, level)
		}
	}
	return k
}
