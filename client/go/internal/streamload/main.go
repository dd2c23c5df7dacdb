// Streamload steps many sessions at once through the Go client, each as fast as it is answered.
// Its arguments are an address, a LoopConfig in base64 and the number of sessions. Each line on
// standard input runs one round, and prints its steps per second.
package main

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"log"
	"math"
	"os"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"loopwise"
	pb "loopwise/loopwisev1"
)

const round = 500 * time.Millisecond

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// run closes the loop from each start for one round, and reports how many steps that made.
func run(session *loopwise.Session, starts <-chan time.Time, counts chan<- int) {
	y, r := []float64{0, 0}, []float64{0, 0}
	step := 0
	for start := range starts {
		first := step
		for ; step == first || time.Since(start) < round; step++ {
			action := must(session.Step(context.Background(), y, r))
			for i := range y {
				y[i] = 0.9*y[i] + 0.5*min(max(action.U[i], -1), 1)
				r[i] = math.Sin(0.1*float64(step) + float64(i))
			}
		}
		counts <- step - first
	}
}

func main() {
	client := must(loopwise.Connect(os.Args[1]))
	var loop pb.LoopConfig
	if err := proto.Unmarshal(must(base64.StdEncoding.DecodeString(os.Args[2])), &loop); err != nil {
		log.Fatal(err)
	}
	config := loopwise.Config{
		Outputs: 2, Inputs: 2, Controller: loop.Controller,
		Q: loopwise.Rows(loop.Cost.Q), R: loopwise.Rows(loop.Cost.R),
	}
	starts, counts := make([]chan time.Time, must(strconv.Atoi(os.Args[3]))), make(chan int)
	for i := range starts {
		starts[i] = make(chan time.Time, 1)
		go run(must(client.Open(context.Background(), config)), starts[i], counts)
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		start, steps := time.Now(), 0
		for _, each := range starts {
			each <- start
		}
		for range starts {
			steps += <-counts
		}
		fmt.Println(float64(steps) / time.Since(start).Seconds())
	}
}
