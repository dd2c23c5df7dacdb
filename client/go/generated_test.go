package loopwise

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

func TestTheGeneratedCodeIsOfThisProtocol(t *testing.T) {
	sources, _ := filepath.Glob("../../proto/loopwise/v1/*.proto")
	if _, err := exec.LookPath("protoc"); err != nil || len(sources) == 0 {
		t.Skip("it needs protoc and the .proto files")
	}
	path := filepath.Join(t.TempDir(), "descriptors")
	check(t, exec.Command("protoc", append(sources, "-I../../proto", "-o"+path)...).Run())
	bytes, err := os.ReadFile(path)
	check(t, err)
	var files descriptorpb.FileDescriptorSet
	check(t, proto.Unmarshal(bytes, &files))

	for _, want := range files.File {
		got, err := protoregistry.GlobalFiles.FindFileByPath(want.GetName())
		if err != nil || !proto.Equal(protodesc.ToFileDescriptorProto(got), want) {
			t.Errorf("%s has changed; run generate.sh", want.GetName())
		}
	}
}
