// Package protocol lists the YARN methods that Bobbin serves and calls, as typed
// stubs, and translates between Hadoop's exception classes and yarn's kinds of error.
//
// A method that is not listed here is refused by name, by package ipc.
package protocol

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// Signature describes a method.
type Signature struct {
	Protocol, Name    string
	Request, Response protoreflect.MessageDescriptor
}

// Method is a remote method with its request and response types.
type Method[Request, Response proto.Message] struct {
	Signature
}

var signatures []Signature

// Methods describes every method in this package.
func Methods() []Signature { return slices.Clone(signatures) }

func declare[Request, Response proto.Message](protocol, name string) Method[Request, Response] {
	signature := Signature{
		Protocol: protocol,
		Name:     name,
		Request:  empty[Request]().ProtoReflect().Descriptor(),
		Response: empty[Response]().ProtoReflect().Descriptor(),
	}
	signatures = append(signatures, signature)
	return Method[Request, Response]{signature}
}

func empty[M proto.Message]() M {
	var none M
	return none.ProtoReflect().New().Interface().(M)
}

// A Connection is an *ipc.Client or an *ipc.Failover.
type Connection interface {
	Call(ctx context.Context, method string, request, response proto.Message) error
}

// Call sends the request once. If the server refuses it, the error is an
// *ipc.Error and also one of yarn's kinds; any other error is the connection's.
func (m Method[Request, Response]) Call(ctx context.Context, client Connection, request Request) (Response, error) {
	response := empty[Response]()
	if err := client.Call(ctx, m.Name, request, response); err != nil {
		var none Response
		return none, withKind(err)
	}
	return response, nil
}

// Handle serves the method. An error of one of yarn's kinds goes out as that kind's exception class.
func (m Method[Request, Response]) Handle(server *ipc.Server, handler func(context.Context, ipc.Caller, Request) (Response, error)) {
	server.Handle(m.Protocol, m.Name, m.Handler(handler))
}

// Handler is what Handle registers.
func (m Method[Request, Response]) Handler(handler func(context.Context, ipc.Caller, Request) (Response, error)) ipc.Handler {
	return func(ctx context.Context, caller ipc.Caller, encoded []byte) (proto.Message, error) {
		request := empty[Request]()
		if err := m.Read(encoded, func(b []byte) error { return proto.Unmarshal(b, request) }); err != nil {
			return nil, err
		}
		response, err := handler(ctx, caller, request)
		if err != nil {
			return nil, Exception(err)
		}
		return response, nil
	}
}

// Read has a request decoded, and returns the exception for one that is too large or malformed.
func (m Method[Request, Response]) Read(encoded []byte, decode func([]byte) error) error {
	if tooManyValues(encoded, m.Request) {
		return Exception(yarn.ErrRefused.Withf("The %s request holds more than %d values", m.Name, maxValues))
	}
	if err := decode(encoded); err != nil {
		return Exception(yarn.ErrRefused.Withf("Malformed %s request: %v", m.Name, err))
	}
	return nil
}
