package loopwise

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	pb "loopwise/loopwisev1"
)

const snapshotChunkBytes = 1 << 20

// Client talks to one server. It is safe for concurrent use.
type Client struct {
	links   links
	timeout time.Duration
}

// Connect returns a client of the server at an address that [FindConnection] takes.
func Connect(address string) (*Client, error) {
	connection, err := FindConnection(address)
	if err != nil {
		return nil, err
	}
	return NewClient(connection)
}

// NewClient checks the connection's settings. The first call is what opens the connection.
func NewClient(connection Connection) (*Client, error) {
	options, err := connection.dialOptions()
	if err != nil {
		return nil, err
	}
	return &Client{
		links:   links{address: connection.Address, options: options, users: map[*link]int{}},
		timeout: cmp.Or(connection.Timeout, defaultTimeout),
	}, nil
}

// Close ends the calls in progress. Sessions and jobs stay on the server.
func (c *Client) Close() error {
	c.links.close()
	return nil
}

func newWriter() uint64 { return rand.Uint64() | 1 }

func newRequestID() string { return fmt.Sprintf("%016x%016x", rand.Uint64(), rand.Uint64()) }

// Open creates a session.
func (c *Client) Open(ctx context.Context, config Config) (*Session, error) {
	return c.open(ctx, 0, config)
}

// OpenFleet creates a session whose members step together and learn separately. Member i is the
// loop that config describes, with the seed config.Seed + i.
func (c *Client) OpenFleet(ctx context.Context, members int, config Config) (*Session, error) {
	if members < 1 || members > math.MaxInt32 {
		return nil, errorf(codes.InvalidArgument, "members: must be from 1 to the server's limit, not %d", members)
	}
	return c.open(ctx, uint32(members), config)
}

func (c *Client) open(ctx context.Context, members uint32, config Config) (*Session, error) {
	loop, err := config.message()
	if err != nil {
		return nil, err
	}
	request := &pb.OpenRequest{
		Config: loop, Name: config.Name, Members: members, RequestId: newRequestID(), Writer: newWriter(),
	}
	response, err := unary(ctx, c, func(ctx context.Context, l *link) (*pb.OpenResponse, error) {
		return l.sessions.Open(ctx, request)
	})
	if err != nil {
		return nil, err
	}
	return newSession(c, response.GetSession(), request.Writer), nil
}

// Attach returns a handle on an existing session or fleet. The session's writer is undisturbed
// until the handle first steps.
func (c *Client) Attach(ctx context.Context, idOrName string) (*Session, error) {
	info, err := c.describe(ctx, idOrName)
	if err != nil {
		return nil, err
	}
	return newSession(c, info, 0), nil
}

func (c *Client) describe(ctx context.Context, idOrName string) (*pb.Session, error) {
	response, err := unary(ctx, c, func(ctx context.Context, l *link) (*pb.GetResponse, error) {
		return l.sessions.Get(ctx, &pb.GetRequest{Session: idOrName})
	})
	return response.GetSession(), err
}

// Restore creates a session from a snapshot of this server or another. The name may be empty.
func (c *Client) Restore(ctx context.Context, snapshot []byte, name string) (*Session, error) {
	requests := []*pb.RestoreRequest{{Name: name, RequestId: newRequestID(), Writer: newWriter()}}
	for chunk := range slices.Chunk(snapshot, snapshotChunkBytes) {
		requests = append(requests, &pb.RestoreRequest{Chunk: chunk})
	}
	var response *pb.RestoreResponse
	err := c.invoke(ctx, func(w *watchdog, l *link) error {
		stream, err := l.sessions.Restore(w.ctx)
		if err != nil {
			return err
		}
		for _, request := range requests {
			if err := stream.Send(request); err == io.EOF {
				break // The server has ended the call, and its status says why.
			} else if err != nil {
				return err
			}
			w.expect(c.deadline(ctx))
		}
		response, err = stream.CloseAndRecv()
		return err
	})
	if err != nil {
		return nil, err
	}
	return newSession(c, response.GetSession(), requests[0].Writer), nil
}

// Sessions describes every session, oldest first.
func (c *Client) Sessions(ctx context.Context) ([]*pb.Session, error) {
	chunks, err := download(ctx, c, func(ctx context.Context, l *link) (grpc.ServerStreamingClient[pb.ListResponse], error) {
		return l.sessions.List(ctx, &pb.ListRequest{})
	})
	return join(chunks, (*pb.ListResponse).GetSessions), err
}

// Watch passes on each response of the Watch call, twice a second, until take returns false. If the
// link breaks, it either starts again with a response marked First, or fails.
func (c *Client) Watch(ctx context.Context, request *pb.WatchRequest, take func(*pb.WatchResponse) bool) error {
	return c.invoke(ctx, func(w *watchdog, l *link) error {
		stream, err := l.sessions.Watch(w.ctx, request)
		for err == nil {
			var response *pb.WatchResponse
			if response, err = stream.Recv(); err != nil || !take(response) {
				break
			}
			w.expect(c.deadline(ctx))
		}
		return err
	})
}

// join concatenates one column of an answer's chunks.
func join[R, V any](chunks []*R, column func(*R) []V) []V {
	parts := make([][]V, len(chunks))
	for i, chunk := range chunks {
		parts[i] = column(chunk)
	}
	return slices.Concat(parts...)
}
