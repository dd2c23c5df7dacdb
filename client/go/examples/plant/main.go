// Plant brings a simulated heater to 45 °C, through the server that LOOPWISE_ADDRESS names.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"loopwise"
)

func main() {
	steps := flag.Int("steps", 1000, "how many steps to take")
	period := flag.Duration("period", 0, "the time between steps")
	flag.Parse()
	if err := run(context.Background(), *steps, *period); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, steps int, period time.Duration) error {
	client, err := loopwise.Connect("")
	if err != nil {
		return err
	}
	defer client.Close()
	session, err := client.Open(ctx, loopwise.Config{
		Outputs: 1, Inputs: 1, UMin: []float64{0}, UMax: []float64{100},
	})
	if err != nil {
		return err
	}
	defer session.Close()

	temperature := 20.0
	for step := 1; step <= steps; step++ {
		power := 0.0 // what is safe, should no answer come
		action, err := session.Step(ctx, []float64{temperature}, []float64{45})
		switch {
		case err == nil:
			power = action.U[0]
		case errors.Is(err, context.DeadlineExceeded):
			log.Print(err)
		default:
			return err
		}
		temperature += 0.05*(20-temperature) + 0.03*power
		if step%100 == 0 {
			fmt.Printf("step %d: power %.1f, temperature %.2f\n", step, power, temperature)
		}
		time.Sleep(period)
	}
	return session.Delete(ctx)
}
