package config

import (
	"regexp"
	"slices"
)

// renamed maps Hadoop's deprecated keys to their successors.
var renamed = map[string]string{
	"fs.default.name":                       "fs.defaultFS",
	"yarn.client.max-nodemanagers-proxies":  "yarn.client.max-cached-nodemanagers-proxies",
	rm + "display.per-user-apps":            "yarn.webapp.filter-entity-list-by-user",
	rm + "system-metrics-publisher.enabled": "yarn.system-metrics-publisher.enabled",
	rm + "zk-acl":                           "hadoop.zk.acl",
	rm + "zk-address":                       "hadoop.zk.address",
	rm + "zk-auth":                          "hadoop.zk.auth",
	rm + "zk-num-retries":                   "hadoop.zk.num-retries",
	rm + "zk-retry-interval-ms":             "hadoop.zk.retry-interval-ms",
	rm + "zk-timeout-ms":                    "hadoop.zk.timeout-ms",
}

func currentName(name string) string {
	if successor, ok := renamed[name]; ok {
		return successor
	}
	return name
}

func inTable(name string) bool {
	return slices.ContainsFunc(table, func(k key) bool { return k.name == name })
}

var secretKey = regexp.MustCompile(`(?i)secret|passw(or)?d|\.pass$|credential$|token$|^hadoop\.tokens$|zk\.auth$|` +
	`(access|account|api|encryption|private)[._-]?key|\.sas\.|oauth`)

func isSecretKey(name string) bool { return secretKey.MatchString(name) }
