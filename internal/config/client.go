package config

import (
	"slices"
	"time"
)

// Client is what a client or an ApplicationMaster needs.
type Client struct {
	// The ResourceManager's ports for clients and for ApplicationMasters, to dial.
	ClientAddress, SchedulerAddress Address
	// Configured says that a settings directory or a ResourceManager address was given.
	Configured     bool
	StagingDir     string        // an absolute path
	ConnectMaxWait time.Duration // negative means for ever
}

// Client returns a client's settings. It resolves no name.
func (s *Settings) Client() (Client, error) {
	r := &reader{Settings: s}
	r.refuse(highAvailability)
	c := Client{
		ClientAddress:    r.dialAddress(clientEndpoint),
		SchedulerAddress: r.dialAddress(schedulerEndpoint),
		Configured:       s.dir != "" || slices.ContainsFunc([]key{rmHostname, rmAddress, schedulerAddress}, s.isSet),
		StagingDir:       r.directory(stagingDir),
		ConnectMaxWait:   r.duration(connectWait, time.Millisecond, -1),
	}
	if err := r.err(); err != nil {
		return Client{}, err
	}
	return c, nil
}
