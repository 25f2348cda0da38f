package deploy

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// An application is an unmanaged one, with the test as its ApplicationMaster.
type application struct {
	t      *testing.T
	master *client.Master
}

func startApplication(t *testing.T) application {
	ctx := t.Context()
	c, err := client.New(client.Config{Dir: "/etc/bobbin"})
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	stock.Await(t, "the node to register", func() bool {
		nodes, _ := c.Nodes(ctx, yarn.NodeRunning)
		return len(nodes) == 1
	})
	id, _, err := c.NewApplication(ctx)
	must(t, err)
	must(t, c.Submit(ctx, yarn.Submission{ID: id, Unmanaged: true}))
	master, err := c.UnmanagedMaster(ctx, id)
	must(t, err)
	t.Cleanup(func() { must(t, master.Close()) })
	_, err = master.Register(ctx, yarn.Endpoint{})
	must(t, err)
	return application{t, master}
}

// A waiter is a running container that does nothing until its gate is written to.
type waiter struct {
	yarn.Container
	gate, pid string
}

func (w waiter) awaitGone(t *testing.T) {
	t.Helper()
	stock.Await(t, "the container's process to end", func() bool {
		_, err := os.Stat("/proc/" + w.pid)
		return err != nil
	})
}

func (a application) start(name, then string) waiter {
	a.t.Helper()
	a.master.Request(client.Request{Size: yarn.Resources{MemoryMiB: 128, VCores: 1}, Count: 1})
	update := a.next()
	if len(update.Granted) != 1 || len(update.Ended) != 0 {
		a.t.Fatalf("got %+v, want one grant", update)
	}
	w := waiter{Container: update.Granted[0], gate: "/tmp/" + name}
	launch, err := client.Command([]string{"bash", "-c", `mkfifo "$0"; echo $$ >"$0.pid"; read <"$0"; ` + then, w.gate}, nil)
	must(a.t, err)
	must(a.t, a.master.Start(a.t.Context(), w.Container, launch))
	stock.Await(a.t, name+" to start", func() bool {
		line, _ := os.ReadFile(w.gate + ".pid")
		w.pid = strings.TrimSpace(string(line))
		return w.pid != ""
	})
	return w
}

func (a application) finish(w waiter, want yarn.ExitStatus) {
	a.t.Helper()
	sh(a.t, "timeout 60 sh -c 'echo >"+w.gate+"'")
	if ended := a.next().Ended; len(ended) != 1 || ended[0].ID != w.ID || ended[0].ExitStatus != want {
		a.t.Fatalf("got %+v, want %s alone to end, with %d", ended, w.ID, want)
	}
}

func (a application) next() client.Update {
	a.t.Helper()
	ctx, cancel := context.WithTimeout(a.t.Context(), time.Minute)
	defer cancel()
	for {
		update, err := a.master.Next(ctx)
		must(a.t, err)
		if len(update.Granted)+len(update.Ended) > 0 {
			return update
		}
	}
}
