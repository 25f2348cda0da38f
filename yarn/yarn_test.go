package yarn_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/yarn"
)

type ids struct {
	Application yarn.ApplicationID
	Attempt     yarn.AttemptID
	Containers  []yarn.ContainerID
	Nodes       []yarn.NodeID
}

func TestIDsReadAndPrintAsHadoops(t *testing.T) {
	app := yarn.ApplicationID{ClusterTimestamp: 1700000000000, Sequence: 7}
	attempt := yarn.AttemptID{Application: app, Number: 2}
	value := ids{app, attempt,
		[]yarn.ContainerID{{Attempt: attempt, Sequence: 17}, {Attempt: attempt, Epoch: 3, Sequence: 1234567}},
		[]yarn.NodeID{{Host: "host", Port: 8041}, {Host: "::1", Port: 1}}}
	const want = `{"Application":"application_1700000000000_0007","Attempt":"appattempt_1700000000000_0007_000002",` +
		`"Containers":["container_1700000000000_0007_02_000017","container_e03_1700000000000_0007_02_1234567"],"Nodes":["host:8041","::1:1"]}`

	if got, err := json.Marshal(value); err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
	var read ids
	if err := json.Unmarshal([]byte(want), &read); err != nil || fmt.Sprintf("%#v", read) != fmt.Sprintf("%#v", value) {
		t.Errorf("read back %+v, %v", read, err)
	}
	if got := value.Nodes[1].Address(); got != "[::1]:1" {
		t.Errorf("an IPv6 node is dialled at %s", got)
	}
}

func TestMalformedIDs(t *testing.T) {
	for _, text := range []string{
		"", "application_1", "application_1_2_3", "application_-1_2", "application_1_+2", "application_1_2147483648", "job_1_2",
		"appattempt_1_2", "container_1_2_3", "container_e_1_2_3_4", "container_1_2_3_1099511627776", "container_1_2_3_4/..",
		":8041", "host:65536", "host:",
	} {
		_, application := yarn.ParseApplicationID(text)
		_, attempt := yarn.ParseAttemptID(text)
		_, container := yarn.ParseContainerID(text)
		_, node := yarn.ParseNodeID(text)
		if application == nil || attempt == nil || container == nil || node == nil {
			t.Errorf("%q was read as an id", text)
		}
	}
}

func TestATokensPasswordIsNeverPrinted(t *testing.T) {
	container := yarn.Container{Token: yarn.Token{Identifier: []byte{1}, Password: []byte("secret"), Kind: "ContainerToken"}}
	var out bytes.Buffer
	fmt.Fprintf(&out, "%v %+v %#v %s %x", container, container, container, container.Token, container.Token)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("granted", "container", container, "token", container.Token)
	for _, form := range []string{"secret", "115 101 99", "0x73, 0x65", "736563", "c2VjcmV0"} {
		if strings.Contains(out.String(), form) {
			t.Errorf("the password shows as %q in %s", form, &out)
		}
	}
}

func ExampleErrorKind() {
	err := fmt.Errorf("watching: %w", yarn.ErrApplicationNotFound.Withf("no application %d", 7))
	fmt.Println(err, errors.Is(err, yarn.ErrApplicationNotFound), errors.Is(err, yarn.ErrAttemptNotFound))
	// Output: watching: no application 7 true false
}
