package shuffle

import (
	"errors"
	"io/fs"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"
)

const (
	// keepOpen is also how long a deleted file may hold on to its space.
	keepOpen = 5 * time.Second
	maxKept  = 8192
	// allCopies bounds the memory of indexes.
	allCopies = 32 << 20
)

// An Opener opens applications' files, and keeps each open for a few seconds. Opening one safely costs more than
// sending a small block of it, and reducers come for the same files in waves.
//
// It gives out a kept file only under the directory and name that were checked, and only while the file is unchanged.
// When it is full, it keeps no more: in a wave over too many files, the least recently used is the next to be wanted.
type Opener struct {
	most   int
	life   time.Duration
	memory *semaphore.Weighted

	mu   sync.Mutex
	kept map[place]*File
}

// NewOpener returns one that takes at most an eighth of the process's file descriptors.
func NewOpener() *Opener {
	var descriptors unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &descriptors) // or else nothing is kept
	return &Opener{most: int(min(descriptors.Cur/8, maxKept)), life: keepOpen, memory: semaphore.NewWeighted(allCopies), kept: map[place]*File{}}
}

// Open gets a file by its absolute path.
func (o *Opener) Open(dirs Files, path string) (*File, error) {
	p, err := dirs.split(path)
	if err != nil {
		return nil, err
	}
	if file := o.reuse(p); file != nil {
		return file, nil
	}
	return o.open(p)
}

// Find gets the file that one of the directories has under this relative name.
func (o *Opener) Find(dirs Files, name string) (*File, error) {
	for _, dir := range dirs {
		if file := o.reuse(place{dir, name}); file != nil {
			return file, nil
		}
	}
	failure := error(&fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist})
	for _, dir := range dirs {
		file, err := o.open(place{dir, name})
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, fs.ErrNotExist) {
			failure = err
		}
	}
	return nil, failure
}

// Again gets a file that the caller has released a moment ago, in the same request.
func (o *Opener) Again(released *File) (*File, error) {
	if file := o.take(released.place); file != nil {
		return file, nil
	}
	return o.open(released.place)
}

// take returns nil if no such file is kept.
func (o *Opener) take(p place) *File {
	o.mu.Lock()
	defer o.mu.Unlock()
	file := o.kept[p]
	if file != nil {
		file.users.Add(1)
	}
	return file
}

// reuse returns nil if the file must be opened.
func (o *Opener) reuse(p place) *File {
	file := o.take(p)
	if file == nil {
		return nil
	}
	if now, err := file.stat(); err == nil && now == file.opened {
		return file
	}
	o.drop(file)
	file.Release()
	return nil
}

func (o *Opener) open(p place) (*File, error) {
	file, err := p.open()
	if err != nil {
		return nil, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	// One that was deleted while it was being opened would never be seen to change.
	if o.kept[p] == nil && len(o.kept) < o.most && file.opened.links > 0 {
		file.users.Add(1)
		file.memory, file.expiry = o.memory, time.AfterFunc(o.life, func() { o.drop(file) })
		o.kept[p] = file
	}
	return file, nil
}

func (o *Opener) drop(file *File) {
	o.mu.Lock()
	isKept := o.kept[file.place] == file
	if isKept {
		delete(o.kept, file.place)
		file.expiry.Stop()
	}
	o.mu.Unlock()
	if isKept {
		file.Release() // which can take long, if it was large and has been deleted
	}
}
