package loopwise

import (
	"strings"

	pb "loopwise/loopwisev1"
)

// Reading is what a plant says at one step. In a fleet, each list of values has a row per member.
type Reading struct {
	Y, R              []float64 // what it measures, and what it wants; with a band, R may be nil
	Applied           []float64 // what the actuator really did after the previous step
	Preview           []float64 // the references after R, a row per step; member by member in a fleet
	NewEpisode        bool      // the plant was reset; in a fleet, every member
	NewEpisodeMembers []uint32  // the members of a fleet that were reset

	// The measured disturbances, and a band and a price in place of the session's own. Each is the
	// present row, or a row per step from now on, whose last holds; member by member in a fleet.
	D, YLow, YHigh, Price []float64
}

// Action is the answer to one step. The caller owns it.
type Action struct {
	U       []float64 // finite, and within the limits; in a fleet, a row per member
	Step    uint64
	Phase   pb.Phase // in a fleet, the highest among the members
	Flags   Flags    // in a fleet, those of any member
	Message string   // why, when something is amiss

	memberPhases []byte
	memberFlags  []uint32
}

func newAction(r *pb.StepResponse) Action {
	a := Action{r.U, r.Step, r.Phase, 0, r.Message, r.MemberPhases, r.MemberFlags}
	for _, flag := range r.Flags {
		a.Flags |= 1 << uint32(flag)
	}
	return a
}

// Member returns member i's share of a fleet's action. It panics if there is no such member.
func (a Action) Member(i int) Action {
	member := Action{Step: a.Step, Phase: pb.Phase(a.memberPhases[i]), Flags: Flags(a.memberFlags[i])}
	inputs := len(a.U) / len(a.memberPhases)
	member.U = a.U[i*inputs : (i+1)*inputs : (i+1)*inputs]
	return member
}

// Flags is the set of what was unusual about a step.
type Flags uint32

// Has reports whether flag is in the set.
func (f Flags) Has(flag pb.Flag) bool { return f&(1<<uint32(flag)) != 0 }

// String returns the flags' names, such as "clipped|probing".
func (f Flags) String() string {
	var names []string
	for flag := range pb.Flag(32) {
		if f.Has(flag) {
			names = append(names, strings.ToLower(strings.TrimPrefix(flag.String(), "FLAG_")))
		}
	}
	return strings.Join(names, "|")
}
