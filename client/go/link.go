package loopwise

import (
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	pb "loopwise/loopwisev1"
)

// A link is one connection to the server.
type link struct {
	conn     *grpc.ClientConn
	sessions pb.SessionServiceClient
	jobs     pb.JobServiceClient
	created  time.Time
}

// starting keeps timeouts shorter than a handshake from abandoning every link before it is up.
func (l *link) starting() bool {
	return l.conn.GetState() != connectivity.Ready && time.Since(l.created) < 2*time.Second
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
		p.current = &link{conn, pb.NewSessionServiceClient(conn), pb.NewJobServiceClient(conn), time.Now()}
	}
	p.users[p.current]++
	return p.current, nil
}

// release hands l back, with the outcome of its use.
func (p *links) release(l *link, outcome error) {
	code := status.Code(outcome)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.users == nil {
		return
	}
	if l == p.current && (code == codes.Unavailable || code == codes.DeadlineExceeded && !l.starting()) {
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
