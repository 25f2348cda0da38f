package client_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var small = yarn.Resources{MemoryMiB: 128, VCores: 1}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantKind(t *testing.T, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got the error %v, want one of the kind %q", err, kind)
	}
}

// session is a client in a test, which fails the test at any error.
type session struct {
	*client.Client
	t   *testing.T
	ctx context.Context
}

func connect(t *testing.T, confDir string, overrides ...string) session {
	t.Helper()
	c, err := client.New(client.Config{Dir: confDir, Overrides: overrides})
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(func() {
		cancel()
		must(t, c.Close())
	})
	return session{c, t, ctx}
}

func (s session) submit(application yarn.Submission) yarn.ApplicationID {
	s.t.Helper()
	var err error
	application.ID, _, err = s.NewApplication(s.ctx)
	must(s.t, err)
	must(s.t, s.Submit(s.ctx, application))
	return application.ID
}

// master is a registered, unmanaged ApplicationMaster, with all the news that it has had.
type master struct {
	*client.Master
	session
	client.Registration
	granted []yarn.Container
	ended   map[yarn.ContainerID]yarn.ExitStatus
}

func (s session) master() *master { return s.masterIn("") }

func (s session) masterIn(queue string) *master {
	s.t.Helper()
	am, err := s.UnmanagedMaster(s.ctx, s.submit(yarn.Submission{Name: s.t.Name(), Queue: queue, Unmanaged: true}))
	must(s.t, err)
	s.t.Cleanup(func() { must(s.t, am.Close()) })
	registration, err := am.Register(s.ctx, yarn.Endpoint{Host: "am.example", Port: 7})
	must(s.t, err)
	return &master{Master: am, session: s, Registration: registration, ended: map[yarn.ContainerID]yarn.ExitStatus{}}
}

func (m *master) await(granted, ended int) {
	m.t.Helper()
	for len(m.granted) < granted || len(m.ended) < ended {
		update, err := m.Next(m.ctx)
		must(m.t, err)
		m.granted = append(m.granted, update.Granted...)
		for _, status := range update.Ended {
			if _, again := m.ended[status.ID]; again {
				m.t.Errorf("the end of %s was told twice", status.ID)
			}
			m.ended[status.ID] = status.ExitStatus
		}
	}
	if len(m.granted) != granted || len(m.ended) != ended {
		m.t.Fatalf("%d containers were granted and %d ended, want %d and %d", len(m.granted), len(m.ended), granted, ended)
	}
}

// grant asks for one more container, and waits for it.
func (m *master) grant(size yarn.Resources) yarn.Container {
	m.t.Helper()
	id := m.Request(client.Request{Size: size, Count: 1})
	m.await(len(m.granted)+1, len(m.ended))
	container := m.granted[len(m.granted)-1]
	if container.RequestID != id {
		m.t.Fatalf("got a container for request %d, want %d", container.RequestID, id)
	}
	return container
}

func (m *master) start(container yarn.Container, argv ...string) {
	m.t.Helper()
	must(m.t, m.Start(m.ctx, container, command(m.t, argv...)))
}

// wantHeld checks how many live containers the ResourceManager counts.
func (m *master) wantHeld(want int32) {
	m.t.Helper()
	report, err := m.Application(m.ctx, m.Attempt.Application)
	must(m.t, err)
	if report.Usage.Containers != want {
		m.t.Errorf("the application holds %d containers, want %d", report.Usage.Containers, want)
	}
}

func command(t *testing.T, argv ...string) yarn.LaunchContext {
	t.Helper()
	launch, err := client.Command(argv, nil)
	must(t, err)
	return launch
}
