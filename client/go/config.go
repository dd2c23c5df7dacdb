package loopwise

import (
	"slices"

	"google.golang.org/grpc/codes"

	pb "loopwise/loopwisev1"
)

// Controller is a control law with its options: a pointer to one of the types below.
type Controller interface{ AsController() *pb.Controller }

// The control laws. Every gain means u = −Kx.
type (
	Auto      = pb.Auto
	Tracker   = pb.Tracker
	Ellipsoid = pb.Ellipsoid
	LQR       = pb.Lqr
	HInfinity = pb.HInfinity
	PID       = pb.Pid
)

// Matrix returns the matrix with these rows. The server refuses one whose rows differ in length.
func Matrix(rows [][]float64) *pb.Matrix {
	if len(rows) == 0 {
		return nil
	}
	m := &pb.Matrix{Rows: uint32(len(rows)), Columns: uint32(len(rows[0]))}
	if !slices.ContainsFunc(rows, func(row []float64) bool { return len(row) != len(rows[0]) }) {
		m.Values = slices.Concat(rows...)
	}
	return m
}

// Rows returns the rows of m, which share its values.
func Rows(m *pb.Matrix) [][]float64 {
	return slices.Collect(slices.Chunk(m.GetValues(), max(int(m.GetColumns()), 1)))
}

// Config describes one loop. Only Outputs and Inputs are required, though a controller that probes
// needs input limits or Probe. A list of one value stands for every channel, except within
// Controller, whose options are sent as they are.
type Config struct {
	Outputs, Inputs int        // the lengths of a reading and of an action
	Controller      Controller // the default is Auto
	Name            string     // a session with a name stays on the server until it is deleted

	// A step costs eᵀQe + uᵀRu + ΔuᵀSΔu, with e = y − r. A 1 × 1 weight stands for that multiple
	// of the identity.
	Q, R, S [][]float64
	Shape   pb.CostShape // another penalty on e than the quadratic one
	Width   []float64    // for the Huber and dead-band shapes

	U0                []float64 // the input that the plant rests at
	UMin, UMax, DuMax []float64 // bounds on the action, and on its move in one step
	YMin, YMax        []float64 // a reading beyond these trips the loop to its fallback
	Fallback          []float64 // the safe action; the default is U0
	Probe             []float64 // the size of a probe; the default is 5% of the input's range
	Delay             uint32    // whole steps by which the input is known to be late
	Seed              uint64
}

// Far above any server's limit, but low enough that expanding a weight is harmless.
const maxChannels = 2048

func (c Config) message() (*pb.LoopConfig, error) {
	if min(c.Outputs, c.Inputs) < 1 || max(c.Outputs, c.Inputs) > maxChannels {
		return nil, errorf(codes.InvalidArgument, "Outputs and Inputs: must be from 1 to the server's limit, not %d and %d",
			c.Outputs, c.Inputs)
	}
	config := &pb.LoopConfig{
		Outputs: uint32(c.Outputs),
		Inputs:  uint32(c.Inputs),
		Cost: &pb.Cost{
			Q:     weight(c.Q, c.Outputs),
			R:     weight(c.R, c.Inputs),
			S:     weight(c.S, c.Inputs),
			Shape: c.Shape,
			Width: perChannel(c.Width, c.Outputs),
		},
		Limits: &pb.Limits{
			UMin:     perChannel(c.UMin, c.Inputs),
			UMax:     perChannel(c.UMax, c.Inputs),
			DuMax:    perChannel(c.DuMax, c.Inputs),
			YMin:     perChannel(c.YMin, c.Outputs),
			YMax:     perChannel(c.YMax, c.Outputs),
			Fallback: perChannel(c.Fallback, c.Inputs),
		},
		U0:    perChannel(c.U0, c.Inputs),
		Probe: perChannel(c.Probe, c.Inputs),
		Delay: c.Delay,
		Seed:  c.Seed,
	}
	if c.Controller != nil {
		config.Controller = c.Controller.AsController()
	}
	return config, nil
}

func perChannel(values []float64, channels int) []float64 {
	if len(values) == 1 {
		return slices.Repeat(values, channels)
	}
	return values
}

func weight(rows [][]float64, size int) *pb.Matrix {
	if len(rows) != 1 || len(rows[0]) != 1 {
		return Matrix(rows)
	}
	values := make([]float64, size*size)
	for i := range size {
		values[i*size+i] = rows[0][0]
	}
	return &pb.Matrix{Rows: uint32(size), Columns: uint32(size), Values: values}
}
