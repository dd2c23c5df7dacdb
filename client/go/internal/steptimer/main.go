// Steptimer times steps through the Go client. tests/bench/bench_step.py describes how it is used.
package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"loopwise"
	pb "loopwise/loopwisev1"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	ctx := context.Background()
	client, err := loopwise.Connect(os.Args[1])
	check(err)
	bytes, err := base64.StdEncoding.DecodeString(os.Args[2])
	check(err)
	var loop pb.LoopConfig
	check(proto.Unmarshal(bytes, &loop))
	session, err := client.Open(ctx, loopwise.Config{
		Outputs: 2, Inputs: 2, Controller: loop.Controller, Probe: loop.Probe,
	})
	check(err)

	y, r := []float64{0, 0}, []float64{1, -1}
	for step := 0; ; {
		var count, periodMicros int
		if _, err := fmt.Scan(&count, &periodMicros); err != nil {
			return
		}
		times := make([]int64, count)
		due := time.Now()
		for i := range times {
			due = due.Add(time.Duration(periodMicros) * time.Microsecond)
			time.Sleep(time.Until(due))
			start := time.Now()
			action, err := session.Step(ctx, y, r)
			times[i] = time.Since(start).Nanoseconds()
			check(err)
			step++
			w := float64(step*step%101-50) * 1e-3
			y[0], y[1] = 0.8*y[0]+0.1*y[1]+0.1*action.U[0]+w, 0.7*y[1]+0.1*action.U[1]-w
		}
		fmt.Println(strings.Trim(fmt.Sprint(times), "[]"))
	}
}
