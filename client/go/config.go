package loopwise

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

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

// Only returns the piece of [Config.Allowed] that is one value, held for at least dwell steps.
func Only(value float64, dwell uint32) *pb.Piece { return Between(value, value, dwell) }

// Between returns the piece of [Config.Allowed] that is a range, kept for at least dwell steps.
func Between(low, high float64, dwell uint32) *pb.Piece {
	return &pb.Piece{Low: low, High: high, Dwell: dwell}
}

// ByName returns a value for each of names, in their order: the one given, else rest. It refuses a
// key that is none of them.
func ByName(names []string, given map[string]float64, rest float64) ([]float64, error) {
	values := slices.Repeat([]float64{rest}, len(names))
	for _, name := range slices.Sorted(maps.Keys(given)) {
		i := slices.Index(names, name)
		if i < 0 {
			return nil, errorf(codes.InvalidArgument, "%q is none of the channels %q", name, names)
		}
		values[i] = given[name]
	}
	return values, nil
}

// Config describes one loop. Only Outputs and Inputs, or their names, are required, though a
// controller that probes needs input limits or Probe. A list of one value stands for every channel,
// except within Controller, whose options are sent as they are.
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

	Disturbances int // the number of measured signals that it sees but cannot move

	// These label what the session reports. With its names, a count may be left 0.
	OutputNames, InputNames, DisturbanceNames []string
	Units                                     map[string]string // by name
	Dt                                        time.Duration     // the length of a step

	YLow, YHigh []float64   // the band that it plans to stay in
	BandCost    []float64   // of one unit outside the band for a step; by default it outranks all else
	Price       []float64   // a step also costs Priceᵀu
	Direction   [][]float64 // outputs × inputs: the sign of each lasting effect, or 0 for unknown

	Allowed  [][]*pb.Piece // per input: the values that it can take, or nil for any; see [Only] and [Between]
	DuMin    []float64     // the smallest move worth making
	Period   []float64     // the value at which a reading wraps, or 0
	Patience *uint32       // the steps that a reading may be missing before the fallback; the default is 3
}

// Far above any server's limit, but low enough that expanding a weight is harmless.
const maxChannels = 2048

func (c Config) message() (*pb.LoopConfig, error) {
	c.Outputs = cmp.Or(c.Outputs, len(c.OutputNames))
	c.Inputs = cmp.Or(c.Inputs, len(c.InputNames))
	if c.Disturbances < 0 || c.Disturbances > maxChannels {
		return nil, errorf(codes.InvalidArgument, "Disturbances: must be from 0 to the server's limit, not %d", c.Disturbances)
	}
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

		Disturbances: uint32(c.Disturbances),
		YLow:         perChannel(c.YLow, c.Outputs),
		YHigh:        perChannel(c.YHigh, c.Outputs),
		BandCost:     perChannel(c.BandCost, c.Outputs),
		Price:        perChannel(c.Price, c.Inputs),
		Direction:    Matrix(c.Direction),
		DuMin:        perChannel(c.DuMin, c.Inputs),
		Period:       perChannel(c.Period, c.Outputs),
		Patience:     c.Patience,
	}
	for _, pieces := range perChannel(c.Allowed, c.Inputs) {
		config.Allowed = append(config.Allowed, &pb.Allowed{Pieces: pieces})
	}
	labels := &pb.Labels{
		Outputs: c.OutputNames, Inputs: c.InputNames, Disturbances: c.DisturbanceNames, Units: c.Units, Dt: c.Dt.Seconds(),
	}
	if proto.Size(labels) > 0 {
		config.Labels = labels
	}
	if c.Controller != nil {
		config.Controller = c.Controller.AsController()
	}
	return config, nil
}

func perChannel[V any](values []V, channels int) []V {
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
