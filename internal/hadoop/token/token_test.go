package token

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/yarn"
)

var (
	testKey = Key{ID: -7, Secret: []byte("twenty bytes of key.")}
	attempt = yarn.AttemptID{Application: yarn.ApplicationID{ClusterTimestamp: 1700000000000, Sequence: 42}, Number: 2}

	amrm      = AMRM{Attempt: attempt, KeyID: -7}
	nm        = NM{Attempt: attempt, Node: yarn.NodeID{Host: "localhost", Port: 8041}, User: "zoë", KeyID: -7}
	container = Container{
		ID: yarn.ContainerID{Attempt: attempt, Epoch: 3, Sequence: 5}, Node: "localhost:8041", User: "zoë",
		Resources: yarn.Resources{MemoryMiB: 2048, VCores: 2},
		Expires:   time.UnixMilli(1700000600000), Created: time.UnixMilli(1700000000001),
		KeyID: -7, RMIdentifier: 1700000000000, Priority: -1, IsAM: true, Version: 1, RequestID: -1,
	}
)

const service = "127.0.0.1:8041"

// The values above, as Hadoop 3.4.2 encodes them again after parsing them.
var (
	amrmBytes      = unhex("0a0d0a09082a1080d095ffbc31100210f9ffffffffffffffff01")
	nmBytes        = unhex("0a0d0a09082a1080d095ffbc311002120e0a096c6f63616c686f737410e93e1a047a6fc3ab20f9ffffffffffffffff01")
	containerBytes = unhex("0a16120d0a09082a1080d095ffbc31100218858080808060120e6c6f63616c686f73743a383034311a047a6fc3ab" +
		"2205088010100228c09fbaffbc3130f9ffffffffffffffff013880d095ffbc31420b08ffffffffffffffffff01" +
		"4881d095ffbc3160016801700178ffffffffffffffffff01")
)

// A token that Hadoop 3.4.2 minted under testKey, with fields that Container lacks.
var stockContainer = yarn.Token{
	Identifier: unhex("0a16120d0a09082a1080d095ffbc31100218858080808060120e6c6f63616c686f73743a383034311a05616c696365" +
		"222b08800810011a140a096d656d6f72792d6d621080081a024d6920001a0e0a0676636f72657310011a002000" +
		"28c09fbaffbc3130f9ffffffffffffffff013880d095ffbc31420208044881d095ffbc3152060a01611201625a006002680170007809820103746167"),
	Password: unhex("eeaa5d0db88423456dc1078e75611534791f9277"),
}

func unhex(s string) []byte {
	b, err := hex.DecodeString(s)
	if err != nil {
		panic(err)
	}
	return b
}

func wantParsed[T any](t *testing.T, parse func([]byte) (T, error), identifier []byte, want T) {
	t.Helper()
	got, err := parse(identifier)
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" || err != nil {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestIdentifiersAreEncodedAsJavaDoes(t *testing.T) {
	prepared := testKey.Prepared()
	for _, test := range []struct {
		got           yarn.Token
		kind, service string
		identifier    []byte
	}{
		{AMRM{Attempt: attempt, KeyID: 99}.Sign(testKey), "YARN_AM_RM_TOKEN", "", amrmBytes},
		{nm.Sign(testKey, service), "NMToken", service, nmBytes},
		{container.Sign(testKey, service), "ContainerToken", service, containerBytes},
		{nm.Sign(prepared, service), "NMToken", service, nmBytes},
		{container.Sign(prepared, service), "ContainerToken", service, containerBytes},
	} {
		if got := test.got; got.Kind != test.kind || got.Service != test.service || !bytes.Equal(got.Identifier, test.identifier) || !testKey.Signed(got) {
			t.Errorf("%s: got %v with %x", test.kind, got, got.Identifier)
		}
	}
	wantParsed(t, ParseAMRM, amrmBytes, amrm)
	wantParsed(t, ParseNM, nmBytes, nm)
	wantParsed(t, ParseContainer, containerBytes, container)

	rare := Container{
		Opportunistic: true, KeyID: testKey.ID, Label: strings.Repeat("gpu", 80), Logs: &pb.LogAggregationContext{IncludePattern: new("std.*")},
		Resources: yarn.Resources{Custom: yarn.Custom(map[string]int64{"yarn.io/gpu": 2})},
	}
	signed := rare.Sign(prepared, "")
	if wantParsed(t, ParseContainer, signed.Identifier, rare); !testKey.Signed(signed) {
		t.Error("a long identifier has the wrong password")
	}
}

func TestStockToken(t *testing.T) {
	want := container
	want.User, want.Resources = "alice", yarn.Resources{MemoryMiB: 1024, VCores: 1}
	want.Priority, want.IsAM, want.Version, want.RequestID = 4, false, 0, 9
	want.Logs = &pb.LogAggregationContext{IncludePattern: new("a"), ExcludePattern: new("b")}
	wantParsed(t, ParseContainer, stockContainer.Identifier, want)
	if !testKey.Signed(stockContainer) {
		t.Error("its password is refused")
	}
}

func TestAbsentFieldsTakeHadoopsDefaults(t *testing.T) {
	wantParsed(t, ParseAMRM, unhex("0a020a00"), AMRM{KeyID: -1})
	wantParsed(t, ParseContainer, unhex("0a0412020a002200"), Container{KeyID: -1, RequestID: -1})
}

func TestBadIdentifiers(t *testing.T) {
	for name, identifier := range map[string][]byte{
		"empty": nil, "cut": amrmBytes[:5], "text": []byte("not protobuf"),
		"long": bytes.Repeat(nmBytes, maxIdentifier/len(nmBytes)+1),
	} {
		_, err1 := ParseAMRM(identifier)
		_, err2 := ParseNM(identifier)
		_, err3 := ParseContainer(identifier)
		if err1 == nil || err2 == nil || err3 == nil {
			t.Errorf("%s: got %v, %v, %v", name, err1, err2, err3)
		}
	}
	if _, err := ParseContainer(nmBytes); err == nil {
		t.Error("an NM token passes for a container token")
	}
	if _, err := ParseNM(containerBytes); err == nil {
		t.Error("a container token passes for an NM token")
	}
}

func TestForgeriesAreRefused(t *testing.T) {
	genuine := container.Sign(testKey, service)
	for name, forged := range map[string]yarn.Token{
		"another identifier": {Identifier: stockContainer.Identifier, Password: genuine.Password},
		"a longer one":       {Identifier: append(bytes.Clone(containerBytes), 0x78, 0), Password: genuine.Password},
		"a short password":   {Identifier: containerBytes, Password: genuine.Password[:19]},
		"no password":        {Identifier: containerBytes},
		"another secret":     container.Sign(NewKey(testKey.ID), service),
	} {
		if testKey.Signed(forged) {
			t.Errorf("accepted %s", name)
		}
	}
	if absent := (Key{}); absent.Signed(amrm.Sign(absent)) {
		t.Error("the absent key signs")
	}
	if NewKey(1).Signed(amrm.Sign(NewKey(1))) {
		t.Error("two new keys are alike")
	}
}

func TestRingFind(t *testing.T) {
	full := Ring{Previous: NewKey(-1), Current: NewKey(1), Next: NewKey(0)}
	for _, want := range []Key{full.Previous, full.Current, full.Next} {
		if got, ok := full.Find(want.ID); !ok || !reflect.DeepEqual(got, want) {
			t.Errorf("Find(%d) = %v, %t", want.ID, got, ok)
		}
	}
	for _, id := range []int32{0, 2} {
		if got, ok := (Ring{Current: NewKey(1)}).Find(id); ok {
			t.Errorf("Find(%d) = %v", id, got)
		}
	}
}

func TestSecretsAreNotPrinted(t *testing.T) {
	secret := testKey.Secret
	var credentials Credentials
	credentials.Add("", yarn.Token{Password: secret})
	credentials.secrets.put("", secret)
	for _, value := range []any{testKey, &testKey, Ring{Next: testKey}, []Key{testKey}, credentials, &credentials} {
		var out strings.Builder
		fmt.Fprintf(&out, "%v %+[1]v %#[1]v %[1]s %[1]x %[1]d", value)
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", value)
		if err := json.NewEncoder(&out).Encode(value); err != nil {
			t.Error(err)
		}
		for _, form := range []string{string(secret), hex.EncodeToString(secret), base64.StdEncoding.EncodeToString(secret), "116 119", "0x74, 0x77"} {
			if strings.Contains(out.String(), form) {
				t.Errorf("%T shows its secret: %s", value, &out)
			}
		}
	}
}

// Whatever parses means the same once it is signed again.
func FuzzIdentifiers(f *testing.F) {
	for _, seed := range [][]byte{amrmBytes, nmBytes, containerBytes, stockContainer.Identifier} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, identifier []byte) {
		if len(identifier) > maxIdentifier/2 { // signing writes out absent fields
			return
		}
		if got, err := ParseAMRM(identifier); err == nil {
			wantParsed(t, ParseAMRM, got.Sign(Key{ID: got.KeyID}).Identifier, got)
		}
		if got, err := ParseNM(identifier); err == nil {
			wantParsed(t, ParseNM, got.Sign(Key{ID: got.KeyID}, "").Identifier, got)
		}
		if got, err := ParseContainer(identifier); err == nil {
			wantParsed(t, ParseContainer, got.Sign(Key{ID: got.KeyID}, "").Identifier, got)
		}
	})
}
