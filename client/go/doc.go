// Package loopwise is the Go client of a Loopwise server, which learns to control a plant while it
// runs. Open a [Session], then send each reading with [Session.Step] and apply the action that
// comes back. [Client.Submit] runs benchmarks on simulated plants.
//
// Every call ends by its context's deadline or, if there is none, after [Connection.Timeout].
// Until then it reconnects and resends by itself. Test its error with [errors.Is].
//
// The protocol's own messages are in package loopwise/loopwisev1.
package loopwise

//go:generate ./generate.sh
