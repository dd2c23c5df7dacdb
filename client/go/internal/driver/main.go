// Driver plays the shared scenarios through the Go client. tests/e2e/clients/drivers.py describes the
// commands.
package main

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"loopwise"
	pb "loopwise/loopwisev1"
)

type driver struct {
	client  *loopwise.Client
	session *loopwise.Session
	job     *loopwise.Job
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	connection := must(loopwise.FindConnection(os.Args[1]))
	connection.Timeout = must(time.ParseDuration(os.Args[2] + "s"))
	d := driver{client: must(loopwise.NewClient(connection))}
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 1<<30)
	for lines.Scan() {
		words := strings.Split(lines.Text(), " ")
		ctx, cancel := context.WithTimeout(context.Background(), must(time.ParseDuration(words[1]+"s")))
		reply, err := d.obey(ctx, words[0], must(base64.StdEncoding.DecodeString(words[2])))
		cancel()
		if err != nil {
			reply = []byte(err.Error())
		}
		fmt.Println(int(status.Code(err)), base64.StdEncoding.EncodeToString(reply))
	}
}

func decode[M proto.Message](bytes []byte, message M) M {
	return must(message, proto.Unmarshal(bytes, message))
}

func encode(message proto.Message, err error) ([]byte, error) {
	return must(proto.Marshal(message)), err
}

// Only a step and a wait take their time from the command; the rest take the connection's.
func (d *driver) obey(timed context.Context, verb string, bytes []byte) ([]byte, error) {
	ctx := context.Background()
	switch verb {
	case "step":
		return encode(d.step(timed, decode(bytes, &pb.StepRequest{})))
	case "open":
		request := decode(bytes, &pb.OpenRequest{})
		if request.Members == 0 {
			return d.keepSession(d.client.Open(ctx, config(request)))
		}
		return d.keepSession(d.client.OpenFleet(ctx, int(request.Members), config(request)))
	case "attach":
		return d.keepSession(d.client.Attach(ctx, decode(bytes, &pb.GetRequest{}).Session))
	case "restore":
		return d.keepSession(d.client.Restore(ctx, decode(bytes, &pb.RestoreRequest{}).Chunk, ""))
	case "list":
		sessions, err := d.client.Sessions(ctx)
		return encode(&pb.ListResponse{Sessions: sessions}, err)
	case "update":
		return nil, d.session.Update(ctx, decode(bytes, &pb.UpdateRequest{}))
	case "model":
		return encode(d.session.Model(ctx, 0))
	case "plan":
		return encode(d.session.Plan(ctx, 0))
	case "history":
		return encode(d.session.History(ctx, nil))
	case "snapshot":
		return d.session.Snapshot(ctx)
	case "delete":
		return nil, d.session.Delete(ctx)
	case "submit":
		return d.keepJob(d.client.Submit(ctx, decode(bytes, &pb.Spec{})))
	case "find":
		return d.keepJob(d.client.Job(ctx, decode(bytes, &pb.GetJobRequest{}).Job))
	case "wait":
		return encode(d.job.Wait(timed, nil))
	case "cancel":
		return nil, d.job.Cancel(ctx)
	case "results":
		return encode(d.results(ctx))
	case "trajectory":
		return encode(d.job.Trajectory(ctx, decode(bytes, &pb.TrajectoryRequest{}).Run))
	}
	return nil, errors.ErrUnsupported
}

func (d *driver) keepSession(session *loopwise.Session, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	d.session = session
	return []byte(session.ID()), nil
}

func (d *driver) keepJob(job *loopwise.Job, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	d.job = job
	return []byte(job.ID()), nil
}

func config(request *pb.OpenRequest) loopwise.Config {
	c := request.Config
	var allowed [][]*pb.Piece
	for _, input := range c.Allowed {
		allowed = append(allowed, input.Pieces)
	}
	return loopwise.Config{
		Outputs: int(c.Outputs), Inputs: int(c.Inputs), Controller: c.Controller, Name: request.Name,
		Q: loopwise.Rows(c.Cost.GetQ()), R: loopwise.Rows(c.Cost.GetR()),
		UMin: c.Limits.GetUMin(), UMax: c.Limits.GetUMax(), Seed: c.Seed,
		OutputNames: c.Labels.GetOutputs(), InputNames: c.Labels.GetInputs(), DisturbanceNames: c.Labels.GetDisturbances(),
		Units: c.Labels.GetUnits(), Dt: time.Duration(c.Labels.GetDt() * float64(time.Second)),
		YLow: c.YLow, YHigh: c.YHigh, BandCost: c.BandCost, Price: c.Price, Direction: loopwise.Rows(c.Direction),
		Allowed: allowed, DuMin: c.DuMin, Period: c.Period, Patience: c.Patience,
	}
}

func (d *driver) step(ctx context.Context, r *pb.StepRequest) (*pb.StepResponse, error) {
	action, err := d.session.StepWith(ctx, loopwise.Reading{
		Y: r.Y, R: r.R, Applied: r.Applied, Preview: r.Preview, D: r.D, YLow: r.YLow, YHigh: r.YHigh, Price: r.Price,
		NewEpisode: r.NewEpisode, NewEpisodeMembers: r.NewEpisodeMembers,
	})
	if err != nil {
		return nil, err
	}
	response := &pb.StepResponse{Step: action.Step, U: action.U, Phase: action.Phase}
	for flag := range pb.Flag(32) {
		if action.Flags.Has(flag) {
			response.Flags = append(response.Flags, flag)
		}
	}
	for i := range d.session.Members() {
		response.MemberFlags = append(response.MemberFlags, uint32(action.Member(i).Flags))
	}
	return response, nil
}

func (d *driver) results(ctx context.Context) (*pb.ResultsResponse, error) {
	runs, err := d.job.Results(ctx)
	response := &pb.ResultsResponse{}
	for _, run := range runs {
		response.Seeds = append(response.Seeds, run.Seed)
		response.Values = append(response.Values, run.Values["mean_cost"])
	}
	return response, err
}
