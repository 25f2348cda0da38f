package load

import (
	"time"

	"github.com/bobbin-cluster/bobbin/test/sim"
)

// poll is the pause of a probe that waits for grants. It is far below any framework's, so that what is timed is the ResourceManager.
const poll = time.Millisecond

// A Probe is one more application, which times its asks. Its methods are for one goroutine at a time.
type Probe struct {
	load *Load
	app  *sim.App
}

// NewProbe returns once its ApplicationMaster has registered.
func (l *Load) NewProbe() (*Probe, error) {
	app, err := l.submit(l.shape.Applications)
	for err == nil && !app.Running() && l.sleep(poll) {
		_, err = l.call(app)
	}
	if err == nil {
		err = l.Err()
	}
	return &Probe{l, app}, err
}

// Ask asks for more containers, and returns for each how long it took from the start of that call until the probe had it.
// They then end, and their nodes say so in their own time.
func (p *Probe) Ask(count int) (waits []time.Duration, err error) {
	asked := time.Now()
	for len(waits) < count {
		held := 0
		for range p.app.Containers() {
			held++
		}
		p.app.Want(held + count - len(waits))
		news, err := p.load.call(p.app)
		if err != nil {
			return nil, err
		}
		took := time.Since(asked)
		for _, id := range news.Started {
			waits = append(waits, took)
			p.app.End(id)
		}
		if len(waits) < count && !p.load.sleep(poll) {
			return nil, p.load.Err()
		}
	}
	return waits, nil
}
