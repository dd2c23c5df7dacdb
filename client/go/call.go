package loopwise

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	firstBackoff = 2 * time.Millisecond
	maxBackoff   = 200 * time.Millisecond
)

// deadline returns the time by which a call under ctx must end.
func (c *Client) deadline(ctx context.Context) time.Time {
	if deadline, ok := ctx.Deadline(); ok {
		return deadline
	}
	return time.Now().Add(c.timeout)
}

// linkFailed reports whether another attempt may succeed. A server that is shutting down cancels
// its calls.
func linkFailed(ctx context.Context, err error) bool {
	code := status.Code(err)
	return code == codes.Unavailable || code == codes.Canceled && ctx.Err() == nil
}

// retry repeats attempt while it fails for want of a link. Every method of the protocol is safe to
// repeat. If the deadline passes meanwhile, the error is ErrUnavailable, with the cause.
func retry(ctx context.Context, deadline time.Time, attempt func() error) error {
	err := attempt()
	for pause := time.Duration(0); linkFailed(ctx, err); pause = min(max(2*pause, firstBackoff), maxBackoff) {
		select {
		case <-ctx.Done():
		case <-time.After(min(pause, time.Until(deadline))):
		}
		if !time.Now().Before(deadline) {
			return &Error{codes.Unavailable, status.Convert(err).Message(), context.DeadlineExceeded}
		}
		if ctx.Err() != nil {
			return typed(ctx.Err())
		}
		// An attempt that the deadline cuts short says less than the one before it.
		if next := attempt(); status.Code(next) != codes.DeadlineExceeded {
			err = next
		}
	}
	return err
}

// deleted is the outcome of a deletion, whose repeat finds nothing when the first try worked.
func deleted(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// A watchdog ends a context once the server has been silent for too long. Unlike a context's own
// deadline it can be put off, so it suits streams.
type watchdog struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
}

func newWatchdog(parent context.Context, deadline time.Time) *watchdog {
	ctx, cancel := context.WithCancelCause(parent)
	expire := func() { cancel(context.DeadlineExceeded) }
	return &watchdog{ctx, cancel, time.AfterFunc(time.Until(deadline), expire)}
}

func (w *watchdog) expect(deadline time.Time) { w.timer.Reset(time.Until(deadline)) }

// rest reports whether it came before the deadline.
func (w *watchdog) rest() bool { return w.timer.Stop() }

func (w *watchdog) close() {
	w.rest()
	w.cancel(nil)
}

// explain types the error of a call that was made under w.ctx.
func (w *watchdog) explain(err error) error {
	if err != nil && errors.Is(context.Cause(w.ctx), context.DeadlineExceeded) {
		return errorf(codes.DeadlineExceeded, "no answer from the server in time")
	}
	return typed(err)
}

// invoke runs attempt on a working link, with retries.
func (c *Client) invoke(ctx context.Context, attempt func(*watchdog, *link) error) error {
	deadline := c.deadline(ctx)
	return retry(ctx, deadline, func() error {
		l, err := c.links.acquire()
		if err != nil {
			return err
		}
		began, w := time.Now(), newWatchdog(ctx, deadline)
		defer w.close()
		err = w.explain(attempt(w, l))
		if err == nil {
			l.answered.Store(true)
		}
		c.links.release(l, began, err)
		return err
	})
}

// unary makes a call that has one response.
func unary[R any](ctx context.Context, c *Client, call func(context.Context, *link) (*R, error)) (*R, error) {
	var response *R
	err := c.invoke(ctx, func(w *watchdog, l *link) (err error) {
		response, err = call(w.ctx, l)
		return err
	})
	return response, err
}

// download makes a call whose answer comes in chunks.
func download[R any](ctx context.Context, c *Client,
	call func(context.Context, *link) (grpc.ServerStreamingClient[R], error)) ([]*R, error) {
	var chunks []*R
	err := c.invoke(ctx, func(w *watchdog, l *link) error {
		chunks = nil
		stream, err := call(w.ctx, l)
		if err != nil {
			return err
		}
		for {
			chunk, err := stream.Recv()
			if err == io.EOF {
				return nil
			} else if err != nil {
				return err
			}
			chunks = append(chunks, chunk)
			w.expect(c.deadline(ctx))
		}
	})
	if err != nil {
		return nil, err
	}
	return chunks, nil
}
