// Package storage tests Bobbin's file systems against real HDFS and a real S3 server, and jobs whose resources lie on them.
package storage

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/url"
	"path"
	"slices"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/config"
	"github.com/bobbin-cluster/bobbin/internal/files"
	"github.com/bobbin-cluster/bobbin/test/internal/check"
	"github.com/bobbin-cluster/bobbin/test/stock"
)

func TestMain(m *testing.M) { stock.MainIsolated(m) }

// patient keeps a slow machine from passing for a server that hangs.
var patient = stock.Settings{"bobbin.files.stall-timeout-ms": "600000", "bobbin.files.retry-ms": "300000"}

var must = check.OK

func open(t testing.TB, site stock.Settings, user, root string) files.System {
	t.Helper()
	loaded, err := config.Load(config.Options{Dir: t.TempDir(), Defaults: patient.With(site)})
	must(t, err)
	settings, err := loaded.FileSystems()
	must(t, err)
	on, err := url.Parse(root)
	must(t, err)
	system, err := files.Open(settings, files.User{Name: user}, *on)
	must(t, err)
	t.Cleanup(func() { must(t, system.Close()) })
	return system
}

func noise(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(content) // never fails
	return content
}

func writing(content []byte) func(io.Writer) error {
	return func(to io.Writer) error {
		for piece := range slices.Chunk(content, 100_000) {
			if _, err := to.Write(piece); err != nil {
				return err
			}
		}
		return nil
	}
}

func put(t testing.TB, system files.System, name string, content []byte) files.Info {
	t.Helper()
	must(t, system.MakeDirs(t.Context(), path.Dir(name), 0o755))
	must(t, system.Write(t.Context(), name, 0o644, writing(content)))
	info, err := system.Stat(t.Context(), name)
	must(t, err)
	return info
}

func read(ctx context.Context, system files.System, name string, offset, length int64) ([]byte, error) {
	content, err := system.Read(ctx, name, offset, length)
	if err != nil {
		return nil, err
	}
	all, err := io.ReadAll(content)
	return all, errors.Join(err, content.Close())
}

func wantContent(t testing.TB, system files.System, name string, offset, length int64, want []byte) {
	t.Helper()
	got, err := read(t.Context(), system, name, offset, length)
	if err != nil || !bytes.Equal(got, want) {
		t.Errorf("%d bytes of %s from %d: got %d bytes and %v, want %d that match", length, name, offset, len(got), err, len(want))
	}
}

func wantNames(t testing.TB, system files.System, dir string, want ...string) {
	t.Helper()
	infos, err := system.List(t.Context(), dir)
	must(t, err)
	var got []string
	for _, info := range infos {
		if info.Mode.IsDir() {
			info.Name += "/"
		}
		got = append(got, info.Name)
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s lists %q, want %q", dir, got, want)
	}
}

func wantError(t testing.TB, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
