package protocol

import (
	"errors"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoop/pb"
	"github.com/bobbin-cluster/bobbin/yarn"
)

const yarnExceptions = "org.apache.hadoop.yarn.exceptions."

var classes = map[yarn.ErrorKind]string{
	yarn.ErrApplicationNotFound:    yarnExceptions + "ApplicationNotFoundException",
	yarn.ErrAttemptNotFound:        yarnExceptions + "ApplicationAttemptNotFoundException",
	yarn.ErrContainerNotFound:      yarnExceptions + "ContainerNotFoundException",
	yarn.ErrNotRegistered:          yarnExceptions + "ApplicationMasterNotRegisteredException",
	yarn.ErrInvalidAMRequest:       yarnExceptions + "InvalidApplicationMasterRequestException",
	yarn.ErrInvalidResourceRequest: yarnExceptions + "InvalidResourceRequestException",
	yarn.ErrInvalidLabel:           yarnExceptions + "InvalidLabelResourceRequestException",
	yarn.ErrInvalidBlacklist:       yarnExceptions + "InvalidResourceBlacklistRequestException",
	yarn.ErrInvalidRelease:         yarnExceptions + "InvalidContainerReleaseException",
	yarn.ErrInvalidContainer:       yarnExceptions + "InvalidContainerException",
	yarn.ErrInvalidAuxService:      yarnExceptions + "InvalidAuxServiceException",
	yarn.ErrNodeNotReady:           yarnExceptions + "NMNotYetReadyException",
	yarn.ErrUnsupported:            yarnExceptions + "YARNFeatureNotEnabledException",
	yarn.ErrInvalidToken:           ipc.InvalidToken,
	yarn.ErrAccessDenied:           ipc.AccessControlException,
	yarn.ErrRefused:                ipc.YarnException,
}

var kinds = func() map[string]yarn.ErrorKind {
	kinds := map[string]yarn.ErrorKind{ipc.RpcNoSuchMethodException: yarn.ErrUnsupported}
	for kind, class := range classes {
		kinds[class] = kind
	}
	return kinds
}()

// Exception is the Java exception that stands for err on the wire.
func Exception(err error) *ipc.Error {
	if exception, ok := errors.AsType[*ipc.Error](err); ok {
		return exception
	}
	if kind, ok := errors.AsType[yarn.ErrorKind](err); ok && classes[kind] != "" {
		return &ipc.Error{Class: classes[kind], Message: err.Error()}
	}
	return &ipc.Error{Class: ipc.YarnException, Message: err.Error()}
}

// Failure reports err for one container of a call that names several.
func Failure(id yarn.ContainerID, err error) *pb.ContainerFailure {
	exception := Exception(err)
	return &pb.ContainerFailure{
		ContainerId: pb.FromContainerID(id),
		Exception:   &pb.Exception{ClassName: &exception.Class, Message: &exception.Message},
	}
}

// FirstFailure is the inverse of Failure, for a call about one container. It is nil if none failed.
func FirstFailure(failures []*pb.ContainerFailure) error {
	if len(failures) == 0 {
		return nil
	}
	exception := failures[0].GetException()
	return withKind(&ipc.Error{Class: exception.GetClassName(), Message: exception.GetMessage()})
}

// remoteError is a server's refusal, seen both as its exception and as its kind.
type remoteError struct {
	exception *ipc.Error
	kind      yarn.ErrorKind
}

func withKind(err error) error {
	exception, ok := errors.AsType[*ipc.Error](err)
	if !ok {
		return err
	}
	kind, known := kinds[exception.Class]
	if !known {
		kind = yarn.ErrRefused
	}
	return &remoteError{exception, kind}
}

func (e *remoteError) Error() string   { return e.exception.Message }
func (e *remoteError) Unwrap() []error { return []error{e.exception, e.kind} }
