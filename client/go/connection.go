package loopwise

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
)

const (
	defaultTimeout  = 5 * time.Second
	maxMessageBytes = 64 << 20
	// With a fixed window, gRPC does not follow each answer with a ping to measure the link.
	windowBytes = 4 << 20
)

// Connection says where a server is and how to be let in. Its JSON form is the connection file.
// Certificates and keys are PEM text.
type Connection struct {
	Address           string `json:"address"` // HOST:PORT or unix:PATH
	Token             string `json:"token,omitempty"`
	TLS               bool   `json:"tls,omitempty"`            // use TLS with the system's roots
	CACertificate     string `json:"ca_certificate,omitempty"` // use TLS with these roots
	ServerName        string `json:"server_name,omitempty"`    // if the certificate's is not the host's
	ClientCertificate string `json:"client_certificate,omitempty"`
	ClientKey         string `json:"client_key,omitempty"`

	// AllowClearTextToken sends the token without TLS even beyond loopback.
	AllowClearTextToken bool `json:"-"`
	// Timeout bounds each call whose context has no deadline; for an answer in chunks, it bounds
	// each chunk. The default is 5 s.
	Timeout time.Duration `json:"-"`
}

// FindConnection takes HOST:PORT, unix:PATH, or the path of a connection file, which ends in
// ".json". An empty address stands for the environment's LOOPWISE_ADDRESS, and a missing token for
// LOOPWISE_TOKEN.
func FindConnection(address string) (c Connection, err error) {
	c.Address = cmp.Or(address, os.Getenv("LOOPWISE_ADDRESS"))
	if strings.HasSuffix(c.Address, ".json") {
		c, err = readConnectionFile(c.Address)
	}
	c.Token = cmp.Or(c.Token, os.Getenv("LOOPWISE_TOKEN"))
	return c, err
}

func readConnectionFile(path string) (Connection, error) {
	file, err := os.Open(path)
	if err != nil {
		return Connection{}, fmt.Errorf("loopwise: %w", err)
	}
	defer file.Close()
	decoder := json.NewDecoder(file)
	decoder.DisallowUnknownFields() // To pass over a misspelt key could turn TLS off.
	var c Connection
	if err := decoder.Decode(&c); err != nil {
		return Connection{}, errorf(codes.InvalidArgument,
			"%s: not a connection file (JSON, in UTF-8 without a byte-order mark): %v", path, err)
	}
	return c, nil
}

// String returns the address, so that printing a connection shows no secret.
func (c Connection) String() string { return c.Address }

func (c Connection) usesTLS() bool { return c.TLS || c.CACertificate != "" }

func (c Connection) isLocal() bool {
	host, _, _ := net.SplitHostPort(c.Address)
	return strings.HasPrefix(c.Address, "unix:") || host == "localhost" || net.ParseIP(host).IsLoopback()
}

func (c Connection) check() error {
	var fault string
	switch {
	case c.Address == "":
		fault = "Address: give one, or set LOOPWISE_ADDRESS"
	case !strings.Contains(c.Address, ":"):
		fault = "Address: " + c.Address + " is not HOST:PORT, unix:PATH or FILE.json"
	case strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		fault = "Token: must be printable ASCII, without spaces or line ends"
	case c.ClientCertificate != "" && !c.usesTLS():
		fault = "ClientCertificate: needs CACertificate or TLS"
	case c.Token != "" && !c.usesTLS() && !c.isLocal() && !c.AllowClearTextToken:
		fault = "Token: it would travel to " + c.Address +
			" in clear text; set CACertificate or TLS, or else AllowClearTextToken"
	case c.Timeout < 0:
		fault = "Timeout: must not be negative"
	default:
		return nil
	}
	return &Error{Code: codes.InvalidArgument, Message: fault}
}

func (c Connection) transportCredentials() (credentials.TransportCredentials, error) {
	if !c.usesTLS() {
		return insecure.NewCredentials(), nil
	}
	config := &tls.Config{ServerName: c.ServerName}
	if c.CACertificate != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(c.CACertificate)) {
			return nil, errorf(codes.InvalidArgument, "CACertificate: holds no PEM certificate")
		}
	}
	if c.ClientCertificate != "" || c.ClientKey != "" {
		pair, err := tls.X509KeyPair([]byte(c.ClientCertificate), []byte(c.ClientKey))
		if err != nil {
			return nil, errorf(codes.InvalidArgument, "ClientCertificate and ClientKey: %v", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return credentials.NewTLS(config), nil
}

func (c Connection) dialOptions() ([]grpc.DialOption, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	security, err := c.transportCredentials()
	if err != nil {
		return nil, err
	}
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(security),
		grpc.WithInitialWindowSize(windowBytes),
		grpc.WithInitialConnWindowSize(windowBytes),
		grpc.WithDisableRetry(),
		grpc.WithDisableServiceConfig(),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 20 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes),
			grpc.MaxCallSendMsgSize(maxMessageBytes)),
	}
	if c.Token != "" {
		options = append(options, grpc.WithPerRPCCredentials(bearer(c.Token)))
	}
	return options, nil
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

// RequireTransportSecurity is false, since Connection.check has decided where the token may go.
func (bearer) RequireTransportSecurity() bool { return false }
