// Finisher is the least that an ApplicationMaster can be: it registers with the scheduler at the address
// that it is given, and reports success. It does without package client, whose file systems take time to start.
package main

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/token"
	"github.com/bobbin-cluster/bobbin/yarn"
)

func main() {
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(scheduler string) error {
	file, err := os.ReadFile(os.Getenv("HADOOP_TOKEN_FILE_LOCATION"))
	if err != nil {
		return err
	}
	credentials, err := token.ParseCredentials(file)
	if err != nil {
		return err
	}
	rmToken, _ := credentials.Find(token.KindAMRM) // without it the calls fail
	rm := ipc.NewFailover(ipc.ClientConfig{Protocol: protocol.Master, Token: func() yarn.Token { return rmToken }}, scheduler)

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	_, err = protocol.RegisterAM.Call(ctx, rm, &pb.RegisterAMRequest{})
	for err == nil {
		var reply *pb.FinishAMResponse
		reply, err = protocol.FinishAM.Call(ctx, rm, &pb.FinishAMRequest{FinalApplicationStatus: pb.FromFinalStatus(yarn.FinalSucceeded)})
		if reply.GetIsUnregistered() {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return err
}
