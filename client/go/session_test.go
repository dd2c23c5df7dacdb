package loopwise

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	pb "loopwise/loopwisev1"
)

var (
	background = context.Background()
	one        = []float64{1}
	learner    = Config{Outputs: 1, Inputs: 1, UMin: []float64{-5}, UMax: []float64{5}}
)

func open(t *testing.T, client *Client, config Config) *Session {
	t.Helper()
	session, err := client.Open(background, config)
	check(t, err)
	return session
}

func wantKind(t *testing.T, err error, kinds ...error) {
	t.Helper()
	for _, kind := range kinds {
		if !errors.Is(err, kind) {
			t.Errorf("got %v, want %v", err, kind)
		}
	}
}

// drive closes the loop on x′ = 0.9x + 0.5u, and returns the actions.
func drive(t *testing.T, session *Session, steps int, before func(step int)) (actions []float64) {
	x := 0.0
	for step := range steps {
		before(step)
		action, err := session.Step(background, []float64{x}, one)
		if err != nil {
			t.Error(err)
			break
		}
		x = 0.9*x + 0.5*action.U[0]
		actions = append(actions, action.U[0])
	}
	return actions
}

func TestMatricesTravelRowByRow(t *testing.T) {
	a := [][]float64{{1, 1}, {0, 1}}
	session := open(t, startServer(t).connect(), Config{
		Outputs: 2, Inputs: 1, Q: [][]float64{{1}}, R: [][]float64{{1}},
		Controller: &LQR{A: Matrix(a), B: Matrix([][]float64{{0}, {1}})},
	})
	action, err := session.Step(background, []float64{1, 2}, []float64{0, 0})
	check(t, err)
	if math.Abs(action.U[0]+2.9099401482) > 1e-9 || action.Phase != pb.Phase_PHASE_CONTROLLING {
		t.Errorf("got %+v", action)
	}
	model, err := session.Model(background, 0)
	check(t, err)
	if got := Rows(model.A); !slices.EqualFunc(got, a, slices.Equal) {
		t.Errorf("A is %v", got)
	}
}

func TestEachRefusalHasItsKind(t *testing.T) {
	client := startServer(t).connect()
	named := learner
	named.Name = "oven"
	first := open(t, client, named)
	_, err := client.Open(background, named)
	wantKind(t, err, ErrAlreadyExists)
	_, err = client.Attach(background, "kiln")
	wantKind(t, err, ErrNotFound)
	_, err = client.Open(background, Config{Outputs: -1, Inputs: 1})
	wantKind(t, err, ErrInvalid)
	_, err = client.Open(background, Config{Outputs: 2, Inputs: 1, Probe: one, Q: [][]float64{{1, 0, 0}, {1}}})
	wantKind(t, err, ErrInvalid)
	_, err = first.Step(background, []float64{1, 2}, one)
	wantKind(t, err, ErrInvalid)

	second, err := client.Attach(background, "oven")
	check(t, err)
	_, err = second.Step(background, one, one)
	check(t, err)
	_, err = first.Step(background, one, one)
	wantKind(t, err, ErrOtherWriter)

	first.Close()
	_, err = first.Step(background, one, one)
	wantKind(t, err, ErrClosed)
	client.Close()
	_, err = second.Step(background, one, one)
	wantKind(t, err, ErrClosed)
}

func TestAContextEndsAStepAndTheSessionGoesOn(t *testing.T) {
	server := startServer(t)
	session := open(t, server.connect(), learner)
	drive(t, session, 3, func(int) {})

	check(t, server.process.Process.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(server.process.Process.Pid, nil, syscall.WUNTRACED, nil)
	check(t, err)
	ctx, cancel := context.WithCancel(background)
	time.AfterFunc(200*time.Millisecond, cancel)
	_, err = session.Step(ctx, one, one)
	wantKind(t, err, context.Canceled)
	ctx, cancel = context.WithTimeout(background, 20*time.Millisecond)
	defer cancel()
	_, err = session.Step(ctx, one, one)
	wantKind(t, err, context.DeadlineExceeded)

	server.kill()
	ctx, cancel = context.WithTimeout(background, 500*time.Millisecond)
	defer cancel()
	_, err = session.Step(ctx, one, one)
	wantKind(t, err, ErrUnavailable, context.DeadlineExceeded)

	server.start()
	action, err := session.Step(background, one, one)
	check(t, err)
	if action.Step != 4 {
		t.Errorf("after one unanswered step, got step %d", action.Step)
	}
}

func TestConcurrentSessionsSurviveAKill(t *testing.T) {
	server := startServer(t)
	client := server.connect()
	want := drive(t, open(t, client, learner), 200, func(int) {})

	var halfway, done sync.WaitGroup
	for range 8 {
		session := open(t, client, learner)
		halfway.Add(1)
		done.Add(1)
		go func() {
			defer done.Done()
			arrive := sync.OnceFunc(halfway.Done)
			defer arrive()
			got := drive(t, session, 200, func(step int) {
				if step == 20 {
					arrive()
				}
			})
			if !slices.Equal(got, want) {
				t.Error("the actions differ from the unbroken run's")
			}
		}()
	}
	halfway.Wait()
	server.kill()
	server.start()
	done.Wait()
}

func TestAFleetsMembersAreSingleSessions(t *testing.T) {
	client := startServer(t).connect()
	fleet, err := client.OpenFleet(background, 3, learner)
	check(t, err)
	last := learner
	last.Seed = 2
	want := drive(t, open(t, client, last), 50, func(int) {})

	x := []float64{math.NaN(), 0, 0}
	for step := range want {
		action, err := fleet.Step(background, x, []float64{1, 1, 1})
		check(t, err)
		broken, sound := action.Member(0), action.Member(2)
		if !broken.Flags.Has(pb.Flag_FLAG_BAD_READING) || sound.Flags.Has(pb.Flag_FLAG_BAD_READING) || sound.U[0] != want[step] {
			t.Fatalf("step %d: got %+v and %+v", step, broken, sound)
		}
		for i, u := range action.U {
			x[i] = 0.9*x[i] + 0.5*u
		}
	}
}

func TestFlagsPrintTheirNames(t *testing.T) {
	if got := Flags(1<<pb.Flag_FLAG_CLIPPED | 1<<pb.Flag_FLAG_PROBING).String(); got != "clipped|probing" {
		t.Errorf("got %q", got)
	}
}

func TestWatchFollowsATakeOver(t *testing.T) {
	client := startServer(t).connect()
	session := open(t, client, learner)
	warning, err := session.TakeOver(background)
	check(t, err)
	if warning == "" {
		t.Error("a take-over without a model gave no warning")
	}
	var readings []float64
	check(t, client.Watch(background, &pb.WatchRequest{Session: session.ID()}, func(change *pb.WatchResponse) bool {
		if change.GetFirst() {
			_, err := session.Step(background, []float64{3}, one)
			check(t, err)
		}
		readings = change.GetSteps().GetY()
		return readings == nil
	}))
	if !slices.Equal(readings, []float64{3}) {
		t.Errorf("got the readings %v, want 3", readings)
	}
}
