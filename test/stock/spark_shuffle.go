package stock

import (
	_ "embed" // for the pin
	"errors"
	"path/filepath"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"
)

var (
	//go:embed spark_shuffle.xml
	sparkShufflePin string

	sparkShuffleJars = bundle{"spark-shuffle", sparkShufflePin, hadoopJars.tools, downloadHadoop}
)

// SparkShuffleJars returns what Hadoop's NodeManager needs besides [SparkShuffle], or skips the test. [FetchForInterop] gets the jars.
func SparkShuffleJars(t testing.TB) Settings {
	t.Helper()
	return Settings{"yarn.nodemanager.aux-services.spark_shuffle.classpath": filepath.Join(sparkShuffleJars.need(t), "*")}
}

// SparkShuffle returns the settings that run spark_shuffle on a cluster of so many nodes.
func SparkShuffle(t testing.TB, nodes int) Settings {
	t.Helper()
	return Settings{
		"yarn.nodemanager.aux-services":                     "spark_shuffle",
		"yarn.nodemanager.aux-services.spark_shuffle.class": "org.apache.spark.network.yarn.YarnShuffleService",
		"spark.shuffle.service.port":                        ReserveNodesPort(t, nodes),
	}
}

// ReserveNodesPort is [ReserveAddress] for one port on the address of each of a cluster's nodes.
func ReserveNodesPort(t testing.TB, nodes int) string {
	t.Helper()
	for {
		text := portOf(t, ReserveAddress(t, loopback))
		port, err := strconv.Atoi(text)
		for n := 2; n <= nodes && err == nil; n++ {
			err = reserve(t, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, byte(n)}, Port: port})
		}
		if !errors.Is(err, unix.EADDRINUSE) {
			must(t, err)
			return text
		}
	}
}

// reserve allows reuse only after it has bound, so that it fails on another's reservation.
func reserve(t testing.TB, address unix.Sockaddr) error {
	t.Helper()
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	t.Cleanup(func() { must(t, unix.Close(fd)) })
	if err := unix.Bind(fd, address); err != nil {
		return err
	}
	return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
}
