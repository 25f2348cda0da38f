package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnUnsetAdminAddressStaysOnLoopbackWithTheOthers(t *testing.T) {
	pairs := []string{rmHostname.name + "=0.0.0.0", rmAddress.name + "=127.0.0.1:1", schedulerAddress.name + "=127.0.0.1:2", trackerAddress.name + "=127.0.0.1:3"}
	for _, trust := range []string{"false", "true"} {
		got, err := site(t, append(pairs, trustNetwork.name+"="+trust)...).ResourceManager()
		if err != nil || got.AdminAddress.String() != "127.0.0.1:8033" || !got.AdminAnyPort {
			t.Errorf("trust %s: got %s, any port %t, %v; want 127.0.0.1:8033 or any port", trust, got.AdminAddress, got.AdminAnyPort, err)
		}
	}
	if _, err := site(t, append(pairs, adminAddress.name+"=0.0.0.0:4")...).ResourceManager(); err == nil {
		t.Error("an admin address that is set beyond loopback was accepted")
	}
	if got, err := site(t, adminAddress.name+"=127.0.0.1:8033").ResourceManager(); err != nil || got.AdminAnyPort {
		t.Errorf("a port that was chosen: any port %t, %v; want only that one", got.AdminAnyPort, err)
	}
}

func TestTheAdminPortStaysOnLoopback(t *testing.T) {
	if got, err := site(t, rmBindHost.name+"=0.0.0.0").ResourceManager(); err != nil || got.AdminAddress.String() != "127.0.0.1:8033" {
		t.Errorf("got %v, %v", got.AdminAddress, err)
	}
	if _, err := site(t, adminAddress.name+"=0.0.0.0:8033").ResourceManager(); !strings.Contains(fmt.Sprint(err), trustNetwork.name) {
		t.Errorf("got %v", err)
	}
}
