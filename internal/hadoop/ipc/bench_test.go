package ipc

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

func startHeartbeatServer(b *testing.B) *testServer {
	s, response := startServer(b, ServerConfig{}), text(30)
	s.Handle(testProtocol, "heartbeat", func(context.Context, Caller, []byte) (proto.Message, error) { return response, nil })
	return s
}

func liveMemory() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}

// BenchmarkServer sends heartbeats round a set of connections. The sending side
// allocates nothing per call, but its sockets count towards B/conn.
func BenchmarkServer(b *testing.B) {
	for _, conns := range []int{1, 5000} {
		b.Run(fmt.Sprint("conns=", conns), func(b *testing.B) {
			s := startHeartbeatServer(b)
			request, response := []byte(callOf(1, "heartbeat", text(300))), []byte(nil)
			before := liveMemory()
			peers := make([]peer, conns)
			for i := range peers {
				peers[i] = s.dial(b, hello+string(request))
				frame, err := readFrame(peers[i], smallFrame)
				if err != nil {
					b.Fatal(err)
				}
				response = make([]byte, lengthSize+len(frame))
			}
			perConn := (liveMemory() - before) / float64(conns)

			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				socket := peers[i%conns].Conn
				if _, err := socket.Write(request); err != nil {
					b.Fatal(err)
				}
				if _, err := io.ReadFull(socket, response); err != nil {
					b.Fatal(err)
				}
			}
			if conns > 1 {
				b.ReportMetric(perConn, "B/conn")
			}
		})
	}
}

// BenchmarkCall measures both sides of concurrent calls on one connection.
func BenchmarkCall(b *testing.B) {
	client, request := startHeartbeatServer(b).client(b), text(300)
	b.ReportAllocs()
	b.SetParallelism(8)
	b.RunParallel(func(runs *testing.PB) {
		var response wrapperspb.StringValue
		for runs.Next() {
			if err := client.Call(b.Context(), "heartbeat", request, &response); err != nil {
				b.Error(err)
				return
			}
		}
	})
}
