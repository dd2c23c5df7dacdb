// Benchmark compares two controllers on a simulated plant, on the server that LOOPWISE_ADDRESS
// names, and prints each run's cost.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"

	"google.golang.org/protobuf/proto"

	"loopwise"
	pb "loopwise/loopwisev1"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := run(ctx); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	client, err := loopwise.Connect("")
	if err != nil {
		return err
	}
	defer client.Close()

	lag := &pb.LinearPlant{A: loopwise.Matrix([][]float64{{0.9}}), B: loopwise.Matrix([][]float64{{0.5}})}
	pid := &loopwise.PID{Kp: []float64{0.5}, Ki: []float64{0.1}}
	job, err := client.Submit(ctx, &pb.Spec{
		Plants:       []*pb.Plant{{Name: "lag", Kind: &pb.Plant_Linear{Linear: lag}}},
		Disturbances: []*pb.Signal{{Kind: &pb.Signal_Sinusoidal{}}},
		Controllers: []*pb.Contender{
			{Name: "auto", Probe: []float64{0.5}},
			{Name: "pid", Controller: pid.AsController()},
		},
		Seeds:  proto.Uint32(3),
		Steps:  []uint32{2000},
		Warmup: 500,
	})
	if err != nil {
		return err
	}
	_, err = job.Wait(ctx, func(j *pb.Job) { log.Printf("job %s: %d of %d runs", j.Id, j.RunsFinished, j.Runs) })
	if err != nil {
		return err
	}
	runs, err := job.Results(ctx)
	for _, run := range runs {
		fmt.Printf("%-4s seed %d: mean cost %.3g\n", run.Controller, run.Seed, run.Values["mean_cost"])
	}
	return err
}
