package loopwise

import (
	"context"
	"math"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	pb "loopwise/loopwisev1"
)

// Session is a handle on one control loop, or on a fleet of them. It is safe for concurrent use;
// steps take their turns.
type Session struct {
	client *Client
	info   *pb.Session

	mu      sync.Mutex
	stepper stepper
}

// With no writer, the first step claims the session.
func newSession(c *Client, info *pb.Session, writer uint64) *Session {
	s := &Session{client: c, info: info}
	s.stepper.init(c, info, writer)
	return s
}

// ID returns the id that [Client.Attach] takes.
func (s *Session) ID() string { return s.info.GetId() }

// Members returns the size of a fleet, or 0 for a single session.
func (s *Session) Members() int { return int(s.info.GetMembers()) }

// Labels returns the session's names, units and dt, or nil if it has none.
func (s *Session) Labels() *pb.Labels { return s.info.GetConfig().GetLabels() }

// Step sends the reading y and the reference r, and returns the action. In a fleet each has a row
// per member, one after another.
//
// After a timeout or a cancellation, just step again with a new reading: the late answer is
// dropped, and the server is told that its action went unused.
func (s *Session) Step(ctx context.Context, y, r []float64) (Action, error) {
	return s.StepWith(ctx, Reading{Y: y, R: r})
}

// StepWith is [Session.Step] with all that a plant can say.
func (s *Session) StepWith(ctx context.Context, reading Reading) (Action, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	response, err := s.stepper.step(ctx, reading)
	if err != nil {
		return Action{}, err
	}
	return newAction(response), nil
}

// Close frees the handle's stream. The session stays on the server.
func (s *Session) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stepper.close()
	return nil
}

// Describe returns the session as it stands, with its settings.
func (s *Session) Describe(ctx context.Context) (*pb.Session, error) {
	return s.client.describe(ctx, s.ID())
}

// Update changes the session from its next step on. It fills in the request's Session.
func (s *Session) Update(ctx context.Context, changes *pb.UpdateRequest) error {
	_, err := s.update(ctx, changes)
	return err
}

// TakeOver ends the shadow. The warning, if there is one, says that the loop will probe the plant.
func (s *Session) TakeOver(ctx context.Context) (warning string, err error) {
	response, err := s.update(ctx, &pb.UpdateRequest{Shadow: proto.Bool(false)})
	return response.GetWarning(), err
}

func (s *Session) update(ctx context.Context, changes *pb.UpdateRequest) (*pb.UpdateResponse, error) {
	request := &pb.UpdateRequest{}
	proto.Merge(request, changes)
	request.Session = s.ID()
	return unary(ctx, s.client, func(ctx context.Context, l *link) (*pb.UpdateResponse, error) {
		return l.sessions.Update(ctx, request)
	})
}

// Freeze stops or restarts learning and probing.
func (s *Session) Freeze(ctx context.Context, frozen bool) error {
	return s.Update(ctx, &pb.UpdateRequest{Frozen: &frozen})
}

// Model returns what the controller has learned. For a single session, member is 0.
func (s *Session) Model(ctx context.Context, member uint32) (*pb.ModelResponse, error) {
	return unary(ctx, s.client, func(ctx context.Context, l *link) (*pb.ModelResponse, error) {
		return l.sessions.Model(ctx, &pb.ModelRequest{Session: s.ID(), Member: member})
	})
}

// Plan returns the readings and actions that the controller now expects, a row per coming step.
func (s *Session) Plan(ctx context.Context, member uint32) (*pb.PlanResponse, error) {
	return unary(ctx, s.client, func(ctx context.Context, l *link) (*pb.PlanResponse, error) {
		return l.sessions.Plan(ctx, &pb.PlanRequest{Session: s.ID(), Member: member})
	})
}

// History returns the recorded steps that part selects, or all of them if it is nil.
func (s *Session) History(ctx context.Context, part *pb.HistoryRequest) (*pb.HistoryResponse, error) {
	request := &pb.HistoryRequest{}
	proto.Merge(request, part)
	request.Session = s.ID()
	chunks, err := download(ctx, s.client, func(ctx context.Context, l *link) (grpc.ServerStreamingClient[pb.HistoryResponse], error) {
		return l.sessions.History(ctx, request)
	})
	if err != nil {
		return nil, err
	}
	whole := &pb.HistoryResponse{}
	for _, chunk := range chunks {
		proto.Merge(whole, chunk)
	}
	whole.Phases = join(chunks, (*pb.HistoryResponse).GetPhases)
	whole.NewEpisodes = join(chunks, (*pb.HistoryResponse).GetNewEpisodes)
	whole.Labels = s.Labels()
	readings, actions := (*pb.HistoryResponse).GetY, (*pb.HistoryResponse).GetU
	whole.YLow = joinOptional(chunks, (*pb.HistoryResponse).GetYLow, readings, math.Inf(-1))
	whole.YHigh = joinOptional(chunks, (*pb.HistoryResponse).GetYHigh, readings, math.Inf(1))
	whole.Price = joinOptional(chunks, (*pb.HistoryResponse).GetPrice, actions, 0)
	return whole, nil
}

// joinOptional joins a column that is as long as the column like, or empty. Unless every chunk
// lacks it, those that do are filled with absent.
func joinOptional(chunks []*pb.HistoryResponse, column, like func(*pb.HistoryResponse) []float64, absent float64) []float64 {
	if !slices.ContainsFunc(chunks, func(chunk *pb.HistoryResponse) bool { return len(column(chunk)) > 0 }) {
		return nil
	}
	return join(chunks, func(chunk *pb.HistoryResponse) []float64 {
		if values := column(chunk); len(values) > 0 {
			return values
		}
		return slices.Repeat([]float64{absent}, len(like(chunk)))
	})
}

// Snapshot returns the session's settings and state, for [Client.Restore].
func (s *Session) Snapshot(ctx context.Context) ([]byte, error) {
	chunks, err := download(ctx, s.client, func(ctx context.Context, l *link) (grpc.ServerStreamingClient[pb.SnapshotResponse], error) {
		return l.sessions.Snapshot(ctx, &pb.SnapshotRequest{Session: s.ID()})
	})
	return join(chunks, (*pb.SnapshotResponse).GetChunk), err
}

// Delete deletes the session and its history from the server.
func (s *Session) Delete(ctx context.Context) error {
	_, err := unary(ctx, s.client, func(ctx context.Context, l *link) (*pb.DeleteResponse, error) {
		return l.sessions.Delete(ctx, &pb.DeleteRequest{Session: s.ID()})
	})
	return deleted(err)
}
