package load

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/test/sim"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func (l *Load) submit(n int) (*sim.App, error) {
	queue := l.shape.queue(n)
	return l.cluster.Submit(l.ctx, sim.Job{User: queue, Size: containerSize, Submission: yarn.Submission{
		Name: fmt.Sprint("load ", n), Queue: queue, AMSize: containerSize,
	}})
}

func (l *Load) addApplication(n int, random *rand.Rand) (run func() error, err error) {
	app, err := l.submit(n)
	return func() error {
		l.sleep(partOf(l.shape.Pause, random))
		for err == nil {
			if err = l.play(app, random); err == nil {
				app, err = l.submit(n)
			}
		}
		return err
	}, err
}

// A task is a running container.
type task struct {
	id   yarn.ContainerID
	ends time.Time
}

// play is an ApplicationMaster, until its application has finished.
func (l *Load) play(app *sim.App, random *rand.Rand) error {
	app.Want(l.shape.Containers)
	ends := time.Now().Add(about(l.shape.ApplicationLife, random))
	var tasks []task
	for held, started := 0, 0; l.sleep(l.shape.Pause); {
		news, err := l.call(app)
		if err != nil {
			return err
		}
		held += len(news.Started) - len(news.Ended)
		l.held.Add(int64(len(news.Started) - len(news.Ended)))
		l.started.Add(int64(len(news.Started)))
		l.granted.Add(int64(len(news.Started) + news.Surplus))

		now := time.Now()
		tasks = slices.DeleteFunc(tasks, func(t task) bool {
			over := now.After(t.ends)
			if over {
				app.End(t.id)
			}
			return over
		})
		for _, id := range news.Started {
			life := about(l.shape.ContainerLife, random)
			if started++; started <= l.shape.Containers {
				life = partOf(life, random) // or they would all end together
			}
			tasks = append(tasks, task{id, now.Add(life)})
		}
		if l.shape.ApplicationLife > 0 && now.After(ends) && app.Running() {
			l.held.Add(int64(-held))
			l.finished.Add(1)
			return app.Finish(l.ctx)
		}
	}
	return l.Err()
}

// call makes one heartbeat, and refuses any ending but the one that the load gives its containers.
func (l *Load) call(app *sim.App) (sim.News, error) {
	news, err := app.Heartbeat(l.ctx)
	l.calls.Add(1)
	for _, status := range news.Ended {
		if status.ExitStatus != yarn.ExitSuccess {
			return news, fmt.Errorf("%s ended with %d: %s", status.ID, status.ExitStatus, status.Diagnostics)
		}
	}
	return news, err
}
