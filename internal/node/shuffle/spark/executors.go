package spark

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-cluster/bobbin/internal/node/shuffle"
	"github.com/bobbin-cluster/bobbin/internal/node/shuffle/spark/wire"
)

const (
	// An application's notes are each executor's layout, and the sum of their sizes.
	executorNotes, sizeNote = "executor/", "size"
	// noteOverhead stands for a note's key and its place in the store.
	noteOverhead = 128

	maxExecutorID = 128
	maxLayout     = 64 << 10
	// merger is the executor's id under which Spark asks for the directories of merged blocks.
	merger = "shuffle-push-merger"
)

// An executor is one that has registered. It may have exited long since.
type executor struct {
	opener *shuffle.Opener
	files  shuffle.Files
	wire.Layout
}

// register replaces any earlier executor of that id, as each attempt of an application counts from 1.
func (c *session) register(ctx context.Context, app shuffle.Application, m wire.Register) error {
	switch size := len(m.Layout.Bytes()); {
	case len(m.Executor) > maxExecutorID || size > maxLayout:
		return fmt.Errorf("an executor's id may have %d bytes, and its directories' names %d KiB in all", maxExecutorID, maxLayout>>10)
	case len(m.Layout.Dirs) == 0 || m.Layout.SubDirs < 1:
		return errors.New("an executor needs a directory, and a spark.diskStore.subDirectories of at least 1")
	}
	layout := wire.Layout{SubDirs: m.Layout.SubDirs}
	for _, dir := range m.Layout.Dirs {
		own, inside := ownName(app.Files, dir)
		if !inside {
			return fmt.Errorf("%.300q is not in the directories of %s on a working disk", dir, app.ID)
		}
		layout.Dirs = append(layout.Dirs, own)
	}
	name, note := executorNotes+m.Executor, layout.Bytes()
	if saved, err := app.Notes.Get(name); err == nil && bytes.Equal(saved, note) {
		return nil // a retry
	}

	size := int64(noteOverhead + len(name) + len(note))
	total := c.account.registered.Add(size)
	if total > c.limits.registrations {
		c.account.registered.Add(-size)
		return fmt.Errorf("%s has registered all the executors that one node keeps: %d MiB of them", app.ID, c.limits.registrations>>20)
	}
	var together errgroup.Group // so that both can go in one commit
	together.Go(func() error { return app.Notes.Put(ctx, name, note) })
	together.Go(func() error { return app.Notes.Put(ctx, sizeNote, strconv.AppendInt(nil, total, 10)) })
	return together.Wait()
}

// registeredBytes can be short by the registrations that were saved at the same moment as the last.
func registeredBytes(app shuffle.Application) (int64, error) {
	note, err := app.Notes.Get(sizeNote)
	if err != nil || note == nil {
		return 0, err
	}
	return strconv.ParseInt(string(note), 10, 64)
}

// ownName is the node's name for a directory within the application's. Spark's has the links in yarn.nodemanager.local-dirs resolved.
func ownName(files shuffle.Files, dir string) (_ string, inside bool) {
	for _, resolve := range []func(string) (string, error){filepath.Abs, filepath.EvalSymlinks} {
		for _, top := range files {
			if resolved, err := resolve(top); err == nil {
				if rest, err := filepath.Rel(resolved, dir); err == nil && filepath.IsLocal(rest) {
					return filepath.Join(top, rest), true
				}
			}
		}
	}
	return "", false
}

func (s *Service) findExecutor(app shuffle.Application, id string) (executor, error) {
	note, err := app.Notes.Get(executorNotes + id)
	if err != nil {
		return executor{}, err
	}
	if note == nil {
		return executor{}, fmt.Errorf("Executor is not registered (appId=%s, execId=%.128s)", app.ID, id) //nolint:staticcheck // Spark's words, which people search for
	}
	layout, err := wire.ParseLayout(note)
	return executor{s.opener, app.Files, layout}, err
}

// path is where Spark's DiskBlockManager puts a file. The name has no slash.
func (e executor) path(name string) string {
	hash, dirs := int(javaHash(name)), len(e.Dirs)
	subDir := strconv.FormatInt(int64(hash/dirs%int(e.SubDirs)), 16)
	if len(subDir) == 1 {
		subDir = "0" + subDir
	}
	return e.Dirs[hash%dirs] + "/" + subDir + "/" + name
}

// javaHash is the magnitude of String.hashCode, or 0 for the one value that has none.
func javaHash(text string) (hash int32) {
	for _, char := range text {
		if char > math.MaxUint16 { // two of Java's
			var first rune
			first, char = utf16.EncodeRune(char)
			hash = 31*hash + first
		}
		hash = 31*hash + char
	}
	if hash == math.MinInt32 {
		return 0
	}
	return max(hash, -hash)
}

func (s *Service) locate(app shuffle.Application, m wire.Locate) ([]byte, error) {
	if slices.Contains(m.Executors, merger) {
		return nil, wire.ErrMerging
	}
	var layouts []wire.Layout
	var size int
	for _, id := range m.Executors {
		e, err := s.findExecutor(app, id)
		if err != nil {
			return nil, err
		}
		if size += len(e.Bytes()); size > maxFrame {
			return nil, fmt.Errorf("those executors' directories come to more than %d MiB: set spark.shuffle.readHostLocalDisk=false", maxFrame>>20)
		}
		layouts = append(layouts, e.Layout)
	}
	return m.Answer(layouts), nil
}

// remove passes over files that are gone already, and goes on past those that it cannot delete.
func (s *Service) remove(app shuffle.Application, m wire.Remove) ([]byte, error) {
	e, err := s.findExecutor(app, m.Executor)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(m.Names, func(name string) bool { return strings.Contains(name, "/") || strings.Trim(name, ".") == "" }); i >= 0 {
		return nil, fmt.Errorf("%.100q is not the id of a block", m.Names[i])
	}
	var removed int
	var failure error
	for _, name := range m.Names {
		if err := e.files.Remove(e.path(name)); err == nil {
			removed++
		} else if !errors.Is(err, fs.ErrNotExist) {
			failure = err
		}
	}
	return m.Answer(removed), failure
}
