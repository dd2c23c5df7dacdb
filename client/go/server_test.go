package loopwise

import (
	"bufio"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// A server is a real one, on a socket and a data folder of the test's own.
type server struct {
	t       *testing.T
	folder  string
	process *exec.Cmd
}

func startServer(t *testing.T) *server {
	// t.TempDir's paths can be too long for a socket.
	folder, err := os.MkdirTemp("", "loopwise")
	check(t, err)
	s := &server{t: t, folder: folder}
	t.Cleanup(func() {
		s.kill()
		os.RemoveAll(folder)
	})
	s.start()
	return s
}

func (s *server) address() string { return "unix:" + filepath.Join(s.folder, "socket") }

func (s *server) start() {
	binary := cmp.Or(os.Getenv("LOOPWISE_SERVER"), "../../build/bin/loopwise-server")
	s.process = exec.Command(binary, "--listen="+s.address(), "--data_dir="+filepath.Join(s.folder, "data"))
	output, err := s.process.StdoutPipe()
	check(s.t, err)
	if err := s.process.Start(); err != nil {
		s.t.Fatalf("%v; run `make build`, or set LOOPWISE_SERVER", err)
	}
	if line, _ := bufio.NewReader(output).ReadString('\n'); !strings.HasPrefix(line, "listening on") {
		s.t.Fatalf("the server did not start: %q", line)
	}
}

func (s *server) kill() {
	if s.process.Process != nil {
		s.process.Process.Kill()
		s.process.Wait()
	}
}

func (s *server) connect() *Client {
	client, err := NewClient(Connection{Address: s.address(), Timeout: time.Minute})
	check(s.t, err)
	s.t.Cleanup(func() { client.Close() })
	return client
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
