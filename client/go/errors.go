package loopwise

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// The kinds of error, for [errors.Is]. A call that runs out of time matches
// [context.DeadlineExceeded], and a cancelled one [context.Canceled].
var (
	ErrInvalid         = errors.New("loopwise: invalid argument")
	ErrNotFound        = errors.New("loopwise: no such session or job")
	ErrAlreadyExists   = errors.New("loopwise: the name is taken")
	ErrLimit           = errors.New("loopwise: a limit was reached")
	ErrPrecondition    = errors.New("loopwise: the call does not fit the present state")
	ErrOtherWriter     = errors.New("loopwise: another writer has claimed the session")
	ErrUnauthenticated = errors.New("loopwise: the server refused the credentials")
	// ErrUnavailable means that the server could not be reached before the deadline.
	ErrUnavailable = errors.New("loopwise: the server is unavailable")
	// ErrClosed means that the client or the session's handle has been closed.
	ErrClosed = errors.New("loopwise: closed")
)

var kinds = map[codes.Code]error{
	codes.InvalidArgument:    ErrInvalid,
	codes.NotFound:           ErrNotFound,
	codes.AlreadyExists:      ErrAlreadyExists,
	codes.ResourceExhausted:  ErrLimit,
	codes.FailedPrecondition: ErrPrecondition,
	codes.Aborted:            ErrOtherWriter,
	codes.Unauthenticated:    ErrUnauthenticated,
	codes.Unavailable:        ErrUnavailable,
	codes.DeadlineExceeded:   context.DeadlineExceeded,
	codes.Canceled:           context.Canceled,
}

// Error is a refusal or a failure, with its gRPC status code.
type Error struct {
	Code    codes.Code
	Message string // the field at fault, and the cause
	cause   error
}

func (e *Error) Error() string { return "loopwise: " + e.Message }

// Is reports whether target is this error's kind.
func (e *Error) Is(target error) bool { return target == kinds[e.Code] }

// Unwrap returns the context's error, if that is what ended the attempts to reconnect.
func (e *Error) Unwrap() error { return e.cause }

// GRPCStatus lets [status.Code] read the error.
func (e *Error) GRPCStatus() *status.Status { return status.New(e.Code, e.Message) }

func errorf(code codes.Code, format string, values ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, values...)}
}

// typed turns an error of gRPC or of a context into an *Error.
func typed(err error) error {
	if _, done := err.(*Error); done || err == nil || err == ErrClosed {
		return err
	}
	s, ok := status.FromError(err)
	if !ok {
		s = status.FromContextError(err)
	}
	return &Error{Code: s.Code(), Message: s.Message()}
}

var errStreamEnded = errorf(codes.Unavailable, "the server ended the stream")
