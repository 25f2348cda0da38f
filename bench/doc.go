// Package bench measures Bobbin and real Hadoop side by side. `make bench` runs it, and
// docs/performance.md has the method and the results.
//
// Each benchmark gives every side the same work, checks that the work was done, and records samples
// of one or more measures. Package report makes the table and the chart of them. Package load is the
// generator of simulated nodes and applications.
package bench
