// Package yarn is the vocabulary of a YARN cluster: ids, resources, states,
// exit statuses, requests, reports and errors.
//
// Every type is a plain value, and prints as Hadoop prints it. The package does
// no I/O; package client talks to a cluster.
package yarn
