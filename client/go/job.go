package loopwise

import (
	"context"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	pb "loopwise/loopwisev1"
)

// Job is a handle on a benchmark that runs on the server. It is safe for concurrent use.
type Job struct {
	client *Client
	id     string
	layout *pb.Layout
}

// Submit checks a spec and queues it. The job goes on whether or not the client stays.
func (c *Client) Submit(ctx context.Context, spec *pb.Spec) (*Job, error) {
	request := &pb.SubmitJobRequest{Spec: spec, RequestId: newRequestID()}
	response, err := unary(ctx, c, func(ctx context.Context, l *link) (*pb.SubmitJobResponse, error) {
		return l.jobs.SubmitJob(ctx, request)
	})
	if err != nil {
		return nil, err
	}
	return &Job{c, response.GetJob().GetId(), response.GetLayout()}, nil
}

// Job returns a handle on a job that was submitted earlier.
func (c *Client) Job(ctx context.Context, id string) (*Job, error) {
	response, err := c.getJob(ctx, id)
	if err != nil {
		return nil, err
	}
	return &Job{c, id, response.GetLayout()}, nil
}

func (c *Client) getJob(ctx context.Context, id string) (*pb.GetJobResponse, error) {
	return unary(ctx, c, func(ctx context.Context, l *link) (*pb.GetJobResponse, error) {
		return l.jobs.GetJob(ctx, &pb.GetJobRequest{Job: id})
	})
}

// Jobs describes every job, oldest first.
func (c *Client) Jobs(ctx context.Context) ([]*pb.Job, error) {
	chunks, err := download(ctx, c, func(ctx context.Context, l *link) (grpc.ServerStreamingClient[pb.ListJobsResponse], error) {
		return l.jobs.ListJobs(ctx, &pb.ListJobsRequest{})
	})
	return join(chunks, (*pb.ListJobsResponse).GetJobs), err
}

// ID returns the id that [Client.Job] takes.
func (j *Job) ID() string { return j.id }

// Describe returns the job as it stands.
func (j *Job) Describe(ctx context.Context) (*pb.Job, error) {
	response, err := j.client.getJob(ctx, j.id)
	return response.GetJob(), err
}

// Wait returns the job once it is done, cancelled or failed, and follows it across restarts of the
// server. It calls progress, unless that is nil, whenever the job has moved on. Ending ctx ends the
// wait and not the job. The connection's timeout bounds only how long the server may be away.
func (j *Job) Wait(ctx context.Context, progress func(*pb.Job)) (*pb.Job, error) {
	var job *pb.Job
	for job.GetState() < pb.JobState_JOB_STATE_DONE {
		err := j.client.invoke(ctx, func(w *watchdog, l *link) error {
			stream, err := l.jobs.WatchJob(w.ctx, &pb.WatchJobRequest{Job: j.id})
			if err != nil {
				return err
			}
			news, err := stream.Recv()
			if err == io.EOF {
				return errStreamEnded
			} else if err != nil {
				return err
			}
			// However this stream now ends, the next round finds out why, with a new timeout.
			w.rest()
			for ; err == nil; news, err = stream.Recv() {
				if job = news.GetJob(); progress != nil {
					progress(job)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return job, nil
}

// Run is the result of one controller on one plant, disturbance, reference and seed.
type Run struct {
	Number                                    uint64
	Plant, Disturbance, Reference, Controller string
	Seed                                      uint64
	Steps, Warmup                             int
	Status                                    pb.RunStatus
	Message                                   string             // why it failed, or what was amiss
	Values                                    map[string]float64 // mean_cost, total_cost, regret, …
	Curve                                     *pb.Curve          // its cost over time, if it has one
}

// Results returns the runs that have finished so far, in order.
func (j *Job) Results(ctx context.Context) ([]Run, error) {
	chunks, err := download(ctx, j.client, func(ctx context.Context, l *link) (grpc.ServerStreamingClient[pb.ResultsResponse], error) {
		return l.jobs.Results(ctx, &pb.ResultsRequest{Job: j.id, WithCurves: true})
	})
	return join(chunks, j.runs), err
}

func (j *Job) runs(chunk *pb.ResultsResponse) []Run {
	curves := make(map[uint64]*pb.Curve)
	for _, curve := range chunk.Curves {
		curves[curve.Run] = curve
	}
	columns := j.layout.Columns
	runs := make([]Run, len(chunk.Runs))
	for i, number := range chunk.Runs {
		values := make(map[string]float64, len(columns))
		for k, column := range columns {
			values[column] = chunk.Values[i*len(columns)+k]
		}
		runs[i] = Run{
			Number:      number,
			Plant:       j.layout.Plants[chunk.Plants[i]],
			Disturbance: j.layout.Disturbances[chunk.Disturbances[i]],
			Reference:   j.layout.References[chunk.References[i]],
			Controller:  j.layout.Controllers[chunk.Controllers[i]],
			Seed:        chunk.Seeds[i],
			Steps:       int(chunk.Steps[i]),
			Warmup:      int(chunk.Warmups[i]),
			Status:      chunk.Statuses[i],
			Message:     chunk.Messages[number],
			Values:      values,
			Curve:       curves[number],
		}
	}
	return runs
}

// Trajectory runs one run again, and returns all its steps.
func (j *Job) Trajectory(ctx context.Context, run uint64) (*pb.TrajectoryResponse, error) {
	request := &pb.TrajectoryRequest{Source: &pb.TrajectoryRequest_Job{Job: j.id}, Run: run}
	chunks, err := download(ctx, j.client, func(ctx context.Context, l *link) (grpc.ServerStreamingClient[pb.TrajectoryResponse], error) {
		return l.jobs.Trajectory(ctx, request)
	})
	if err != nil {
		return nil, err
	}
	whole := &pb.TrajectoryResponse{}
	for _, chunk := range chunks {
		proto.Merge(whole, chunk)
	}
	whole.Start, whole.Phases = 0, join(chunks, (*pb.TrajectoryResponse).GetPhases)
	return whole, nil
}

// Cancel stops the job, and keeps the runs that have finished.
func (j *Job) Cancel(ctx context.Context) error {
	_, err := unary(ctx, j.client, func(ctx context.Context, l *link) (*pb.CancelJobResponse, error) {
		return l.jobs.CancelJob(ctx, &pb.CancelJobRequest{Job: j.id})
	})
	return err
}

// Delete stops the job, and deletes it with its results.
func (j *Job) Delete(ctx context.Context) error {
	_, err := unary(ctx, j.client, func(ctx context.Context, l *link) (*pb.DeleteJobResponse, error) {
		return l.jobs.DeleteJob(ctx, &pb.DeleteJobRequest{Job: j.id})
	})
	return deleted(err)
}
