package config

import (
	"path/filepath"
	"testing"
)

func TestSparkOverlay(t *testing.T) {
	dir := siteDir(t, map[string]string{
		yarnSite:     xml(sparkPort.name+"=1", "!"+sparkAuthenticate.name+"=true"),
		sparkOverlay: xml(sparkPort.name+"=2", sparkAuthenticate.name+"=false"),
	})
	own := siteDir(t, map[string]string{sparkOverlay: xml(sparkPort.name+"=3", sparkEncrypt.name+"=true", sparkAuthVersion.name+"=1")})
	settings := load(t, Options{Dir: dir, Overrides: []string{
		auxServices.name + "=spark_shuffle,spark4", auxServices.name + ".spark4.class=" + sparkShuffleClass,
		auxServices.name + ".spark4.classpath=" + filepath.Join(dir, yarnSite) + ":/absent/*:" + own, sparkAuthVersion.name + "=2",
	}})
	services := settings.SparkShuffles()
	if len(services) != 2 {
		t.Fatalf("got %+v, and missed %v", services, settings.MissedServices())
	}
	for i, want := range []struct {
		port int
		SparkShuffle
	}{{2, SparkShuffle{Authenticate: true}}, {3, SparkShuffle{Authenticate: true, Encrypt: true, AuthVersion: 2}}} {
		if got := services[i]; got.Address.Port != want.port || *got.Spark != want.SparkShuffle {
			t.Errorf("%s has port %d and %+v, want %+v", got.Name, got.Address.Port, *got.Spark, want)
		}
	}
}

func TestSparksFileIsReadAsJavaReadsIt(t *testing.T) {
	const file = "spark-defaults.conf"
	dir := siteDir(t, map[string]string{file: "  # spark.a 1\nspark.b 4g # plenty\nspark.c x,\\\n  spark.d 1\nspark.e y,\\\n\nspark.f=2\n"})
	job, err := site(t).ForSpark(filepath.Join(dir, file))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"spark.a": "", "spark.b": "4g # plenty", "spark.d": "", "spark.f": "2"} {
		if got, _, _ := job.Lookup(name); got.Text != want {
			t.Errorf("%s is %q, want %q", name, got.Text, want)
		}
	}
}
