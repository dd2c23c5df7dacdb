package loopwise

import (
	"testing"

	pb "loopwise/loopwisev1"
)

func TestAJobFromSubmissionToDeletion(t *testing.T) {
	client := startServer(t).connect()
	lag := &pb.LinearPlant{A: Matrix([][]float64{{0.9}}), B: Matrix([][]float64{{0.5}})}
	submitted, err := client.Submit(background, &pb.Spec{
		Plants:       []*pb.Plant{{Name: "lag", Kind: &pb.Plant_Linear{Linear: lag}}},
		Disturbances: []*pb.Signal{{Kind: &pb.Signal_Gaussian{}}},
		Controllers:  []*pb.Contender{{Controller: (&PID{Kp: one}).AsController()}},
		SeedList:     []uint64{7, 9},
		Steps:        []uint32{100},
	})
	check(t, err)
	job, err := client.Job(background, submitted.ID())
	check(t, err)
	var finished uint64
	ended, err := job.Wait(background, func(j *pb.Job) { finished = j.RunsFinished })
	check(t, err)
	if ended.State != pb.JobState_JOB_STATE_DONE || finished != 2 {
		t.Fatalf("got %v, with progress up to %d", ended, finished)
	}

	runs, err := job.Results(background)
	check(t, err)
	run := runs[1]
	if run.Plant != "lag" || run.Disturbance != "gaussian" || run.Controller != "pid" || run.Seed != 9 {
		t.Errorf("got %+v", run)
	}
	trajectory, err := job.Trajectory(background, run.Number)
	check(t, err)
	total := 0.0
	for _, cost := range trajectory.Cost {
		total += cost
	}
	if ratio := total / run.Values["total_cost"]; !(ratio > 0.999999 && ratio < 1.000001) {
		t.Errorf("the steps cost %g, and the run %g", total, run.Values["total_cost"])
	}

	check(t, job.Delete(background))
	_, err = job.Describe(background)
	wantKind(t, err, ErrNotFound)
	if jobs, err := client.Jobs(background); err != nil || len(jobs) != 0 {
		t.Errorf("got %v, %v", jobs, err)
	}
}
