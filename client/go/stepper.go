package loopwise

import (
	"context"
	"io"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	pb "loopwise/loopwisev1"
)

// A stepper numbers a session's steps, and sees that each counts once.
type stepper struct {
	client     *Client
	id         string
	request    pb.StepRequest // its lists are reused
	claimed    bool
	inDoubt    bool // request may or may not have counted
	unanswered uint32
	closed     bool

	// The stream outlives each step's context, so it runs under a watchdog of its own.
	link     *link
	began    time.Time
	watchdog *watchdog
	stream   pb.SessionService_StreamClient
}

func (s *stepper) init(c *Client, info *pb.Session, writer uint64) {
	s.client, s.id, s.claimed = c, info.GetId(), writer != 0
	if !s.claimed {
		writer = newWriter()
	}
	s.request.Writer, s.request.Step = writer, info.GetNextStep()
}

func (s *stepper) step(ctx context.Context, reading Reading) (*pb.StepResponse, error) {
	if s.closed {
		return nil, ErrClosed
	}
	deadline := s.client.deadline(ctx)
	if err := s.prepare(ctx, deadline); err != nil {
		s.unanswered++
		return nil, err
	}

	r := &s.request
	r.Y = append(r.Y[:0], reading.Y...)
	r.R = append(r.R[:0], reading.R...)
	r.Applied = append(r.Applied[:0], reading.Applied...)
	r.Preview = append(r.Preview[:0], reading.Preview...)
	r.D = append(r.D[:0], reading.D...)
	r.YLow = append(r.YLow[:0], reading.YLow...)
	r.YHigh = append(r.YHigh[:0], reading.YHigh...)
	r.Price = append(r.Price[:0], reading.Price...)
	r.NewEpisodeMembers = append(r.NewEpisodeMembers[:0], reading.NewEpisodeMembers...)
	r.NewEpisode, r.Unanswered, r.Session = reading.NewEpisode, s.unanswered, s.id
	if size := proto.Size(r); size > maxMessageBytes {
		return nil, errorf(codes.ResourceExhausted, "the step has %d bytes; the limit is %d", size, maxMessageBytes)
	}

	response, err := s.deliver(ctx, deadline)
	if err == nil {
		s.unanswered = 0
	} else if s.inDoubt {
		s.unanswered++
	}
	return response, err
}

// prepare finds out which number the next step carries.
func (s *stepper) prepare(ctx context.Context, deadline time.Time) error {
	switch {
	case ctx.Err() != nil:
		return typed(ctx.Err())
	case !s.claimed:
		response, err := unary(ctx, s.client, func(ctx context.Context, l *link) (*pb.ClaimResponse, error) {
			return l.sessions.Claim(ctx, &pb.ClaimRequest{Session: s.id, Writer: s.request.Writer})
		})
		s.claimed, s.request.Step = err == nil, response.GetSession().GetNextStep()
		return err
	case s.inDoubt:
		if _, err := s.deliver(ctx, deadline); s.inDoubt {
			return err
		}
		// A step whose answer cannot come in time would be left in doubt too, and so on for ever.
		if time.Until(deadline) < time.Since(s.began) {
			return errorf(codes.DeadlineExceeded, "the time went on settling the step before; step again")
		}
	}
	return nil
}

// deliver sends the request until it is answered or rejected. Otherwise it is left in doubt.
func (s *stepper) deliver(ctx context.Context, deadline time.Time) (*pb.StepResponse, error) {
	var response *pb.StepResponse
	s.inDoubt = true
	err := retry(ctx, deadline, func() (err error) {
		if response, err = s.exchange(ctx, deadline); err != nil {
			return err
		}
		if rejection := response.GetError(); rejection != nil {
			s.hangUp(nil)
			code := codes.Code(rejection.Code)
			s.inDoubt = !isVerdict(code)
			return &Error{Code: code, Message: rejection.Message}
		}
		s.inDoubt = false
		s.request.Step++
		return nil
	})
	return response, err
}

// isVerdict reports whether a rejection with this code shows that the step never counted. After
// any other failure, an earlier try of the same step may have.
func isVerdict(code codes.Code) bool {
	return code == codes.InvalidArgument || code == codes.NotFound ||
		code == codes.FailedPrecondition || code == codes.Aborted
}

func (s *stepper) exchange(ctx context.Context, deadline time.Time) (*pb.StepResponse, error) {
	if s.link == nil {
		l, err := s.client.links.acquire()
		if err != nil {
			return nil, err
		}
		s.link, s.began, s.watchdog = l, time.Now(), newWatchdog(context.Background(), deadline)
	}
	w := s.watchdog
	w.expect(deadline)
	forget := func() bool { return true }
	if ctx.Done() != nil {
		forget = context.AfterFunc(ctx, func() { w.cancel(ctx.Err()) })
	}
	response, err := s.sendAndReceive()
	if err == nil {
		s.link.answered.Store(true)
	}
	// If time ran out just as the answer came, the answer stands but the stream is doomed.
	doomed := !forget() || !w.rest()
	if err = w.explain(err); err != nil || doomed {
		s.hangUp(err)
	}
	return response, err
}

func (s *stepper) sendAndReceive() (response *pb.StepResponse, err error) {
	s.request.Session = ""
	if s.stream == nil {
		if s.stream, err = s.link.sessions.Stream(s.watchdog.ctx); err != nil {
			return nil, err
		}
		s.request.Session = s.id
	}
	// After io.EOF from Send, it is Recv that says why.
	if err = s.stream.Send(&s.request); err != nil && err != io.EOF {
		return nil, err
	}
	response, err = s.stream.Recv()
	switch {
	case err == io.EOF:
		return nil, errStreamEnded
	case err == nil && response.Error == nil && response.Step != s.request.Step:
		return nil, errorf(codes.Internal, "the server answered another step")
	}
	return response, err
}

func (s *stepper) hangUp(outcome error) {
	if s.link != nil {
		s.watchdog.close()
		s.client.links.release(s.link, s.began, outcome)
		s.link, s.stream = nil, nil
	}
}

func (s *stepper) close() {
	s.hangUp(nil)
	s.closed = true
}
