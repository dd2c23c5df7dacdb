package loopwise

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestATokenInClearTextStaysOnThisMachine(t *testing.T) {
	for address, local := range map[string]bool{
		"127.0.0.1:1": true, "127.8.0.1:1": true, "localhost:1": true, "[::1]:1": true, "unix:/s": true,
		"plant.invalid:1": false, "192.0.2.1:1": false, "127.0.0.1.plant.invalid:1": false, "[2001:db8::1]:1": false,
	} {
		if err := (Connection{Address: address, Token: "t"}).check(); (err == nil) != local {
			t.Errorf("%s: got %v", address, err)
		}
		check(t, Connection{Address: address}.check())
		check(t, Connection{Address: address, Token: "t", TLS: true}.check())
		check(t, Connection{Address: address, Token: "t", AllowClearTextToken: true}.check())
	}
}

func TestABadSettingIsNamed(t *testing.T) {
	for field, connection := range map[string]Connection{
		"LOOPWISE_ADDRESS":  {},
		"HOST:PORT":         {Address: "localhost"},
		"Token":             {Address: "unix:/s", Token: "t\n"},
		"CACertificate":     {Address: "unix:/s", CACertificate: "ca.pem"},
		"ClientCertificate": {Address: "unix:/s", TLS: true, ClientKey: "k"},
		"Timeout":           {Address: "unix:/s", Timeout: -1},
	} {
		if _, err := NewClient(connection); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), field) {
			t.Errorf("%s: got %v", field, err)
		}
	}
}

func TestAConnectionFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "connection.json")
	t.Setenv("LOOPWISE_ADDRESS", path)
	if _, err := FindConnection(""); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing: got %v", err)
	}

	check(t, os.WriteFile(path, []byte(`{"address": "unix:/s", "token": "secret", "tls": true}`), 0o600))
	connection, err := FindConnection("")
	check(t, err)
	if connection != (Connection{Address: "unix:/s", Token: "secret", TLS: true}) {
		t.Errorf("got %#v", connection)
	}
	if text := fmt.Sprintf("%+v", connection); strings.Contains(text, "secret") {
		t.Errorf("it prints as %s", text)
	}

	check(t, os.WriteFile(path, []byte(`{"ca_cert": ""}`), 0o600))
	if _, err := FindConnection(""); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), "ca_cert") {
		t.Errorf("misspelt: got %v", err)
	}
}
