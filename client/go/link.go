package loopwise

import (
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "loopwise/loopwisev1"
)

// A link is one connection to the server.
type link struct {
	conn     *grpc.ClientConn
	sessions pb.SessionServiceClient
	jobs     pb.JobServiceClient
	created  time.Time
	answered atomic.Bool

	// These need links.mu.
	timeouts    int
	lastTimeout time.Time
}

const (
	// TCP, TLS, HTTP/2 and a first answer take at most this many round trips.
	handshakeRoundTrips = 5
	handshakeTime       = 2 * time.Second
)

// timedOut takes note that a call which began then has timed out, and reports whether to give the
// link up. One that has never answered may still be starting, at one round trip for each timeout,
// so it gets several. Calls that wait side by side count once.
func (l *link) timedOut(began time.Time) bool {
	if !began.Before(l.lastTimeout) {
		l.timeouts, l.lastTimeout = l.timeouts+1, time.Now()
	}
	return l.answered.Load() || l.timeouts >= handshakeRoundTrips && time.Since(l.created) >= handshakeTime
}

// links lends out the current link, and replaces one that has failed. A link that has gone silent
// would otherwise be used until its keepalive failed, and one that was refused would sit out a
// backoff. A replaced link stays open for the calls that are still on it.
type links struct {
	address string
	options []grpc.DialOption

	mu      sync.Mutex
	current *link
	users   map[*link]int // nil once closed
}

func (p *links) acquire() (*link, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.users == nil {
		return nil, ErrClosed
	}
	if p.current == nil {
		conn, err := grpc.NewClient(p.address, p.options...)
		if err != nil {
			return nil, errorf(codes.InvalidArgument, "Address: %v", err)
		}
		p.current = &link{conn: conn, sessions: pb.NewSessionServiceClient(conn),
			jobs: pb.NewJobServiceClient(conn), created: time.Now()}
	}
	p.users[p.current]++
	return p.current, nil
}

// release hands l back, with the outcome of a use that began then.
func (p *links) release(l *link, began time.Time, outcome error) {
	code := status.Code(outcome)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.users == nil {
		return
	}
	if l == p.current && (code == codes.Unavailable || code == codes.DeadlineExceeded && l.timedOut(began)) {
		p.current = nil
	}
	if p.users[l]--; p.users[l] == 0 && l != p.current {
		delete(p.users, l)
		go l.conn.Close() // On a stalled socket this takes seconds.
	}
}

func (p *links) close() {
	p.mu.Lock()
	open := p.users
	p.users = nil
	p.mu.Unlock()
	for l := range open {
		l.conn.Close()
	}
}
