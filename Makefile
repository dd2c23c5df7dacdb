# Each target installs what it needs. docs/building.md says where each one works.
.DEFAULT_GOAL := build
.DELETE_ON_ERROR:
.NOTPARALLEL:
.PHONY: build demo test test-tools lint bench image wheels soak sanitize fuzz clean \
  arm64 conda portability test-arm64 test-conda test-debian-12 test-debian-13

PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export LOOPWISE_SERVER := $(CURDIR)/build/bin/loopwise-server
CONFIGURE = cmake -S . -G Ninja --log-level=WARNING -DPython3_EXECUTABLE=$(CURDIR)/.venv/bin/python
CONDA ?= micromamba
IN_CONDA = $(CONDA) run --prefix $(CURDIR)/build-conda/env
INSTALL = .venv/bin/uv pip install --quiet --compile-bytecode --python .venv/bin/python

## The server in build/bin, and .venv with the Python packages, the command and Go.
build: build/build.ninja
	cmake --build build --target loopwise-server loopwise_native
	LOOPWISE_BUILD=$(CURDIR)/build $(INSTALL) --reinstall --no-deps client/python-native/
	client/go/install-tools.sh .venv

## Closes a loop through a real server, and ends with a table and a picture.
demo: build
	python client/python/examples/demo.py

## Every test and linter.
test: build test-tools
	cmake --build build
	ctest --test-dir build --output-on-failure --parallel $$(nproc)
	cd client/go && go test -race ./...
	tools/lint.sh
	pytest --numprocesses=2 --dist=worksteal

lint: build test-tools
	tools/lint.sh

## Times everything beside its peers.
bench: build test-tools
	cmake --build build --target all benchmarks
	$(INSTALL) -r tools/bench-requirements.txt
	for bench in tests/bench/bench_*.py; do python $$bench || exit 1; done

image: build
	tools/install-debian.sh buildah debootstrap iproute2
	docker/build-image.sh

wheels: build
	client/python-native/build-wheels.sh

## The long forms of the crash and soak tests.
soak: build test-tools
	cmake --build build --target scenario_driver
	LOOPWISE_LONG=1 pytest -s tests/e2e/test_crashes.py tests/e2e/test_soak.py
	LOOPWISE_LONG=1 pytest tests/e2e/clients -k silent_plant

## The tests under AddressSanitizer with UBSan, and under ThreadSanitizer.
sanitize: build test-tools
	cmake --build build --target disk_model scenario_driver
	tools/sanitize.sh address
	tools/sanitize.sh thread

## Ten minutes of libFuzzer on each of: session requests, job specs and snapshots.
fuzz: build
	tools/sanitize.sh fuzz

## The server and the C++ client on any Linux, with conda-forge's compiler and libraries.
conda: build-conda/build/build.ninja
	$(IN_CONDA) cmake --build build-conda/build --target loopwise-server loopwise_client

## The server for 64-bit ARM, such as a Raspberry Pi that runs this machine's release of Debian.
arm64: build-arm64/build/build.ninja
	cmake --build build-arm64/build --target loopwise-server

## The tests on other systems, with other libraries and on another processor.
portability: test-conda test-arm64 test-debian-12 test-debian-13

# The tests that lean on gRPC, protobuf and RocksDB. loopwise-native is not built with conda.
LIBRARY_TESTS = -k "not native and not git_url" $(addprefix tests/e2e/,clients test_crashes.py \
  test_disk_faults.py test_durability.py test_formats.py test_isolation.py test_job_service.py test_server.py)
test-conda: conda test-tools
	$(IN_CONDA) cmake --build build-conda/build
	$(IN_CONDA) ctest --test-dir build-conda/build --output-on-failure --parallel $$(nproc)
	export LOOPWISE_BUILD=$(CURDIR)/build-conda/build CMAKE_PREFIX_PATH=$(CURDIR)/build-conda/env && \
	  LOOPWISE_SERVER=$$LOOPWISE_BUILD/bin/loopwise-server $(IN_CONDA) pytest $(LIBRARY_TESTS)

test-arm64: arm64 build test-tools
	tools/install-debian.sh qemu-user
	cmake --build build-arm64/build
	ctest --test-dir build-arm64/build --output-on-failure --parallel $$(nproc)
	LOOPWISE_ARM64_SERVER=$(CURDIR)/build-arm64/build/tests/emulated-server pytest tests/e2e/check_arm64.py

test-debian-12: RELEASE = bookworm
test-debian-13: RELEASE = trixie
test-debian-12 test-debian-13:
	tools/install-debian.sh debootstrap git
	tools/portability/fresh-debian.sh $(RELEASE)

clean:
	rm -rf build build-* .venv dist out

test-tools: .venv/test-tools
.venv/test-tools: .venv/packages tools/test-requirements.txt
	tools/install-debian.sh clang-format-22 clang-tidy-22 chromium git mosquitto openssl
	$(INSTALL) -r tools/test-requirements.txt
	client/go/install-tools.sh .venv grpcurl
	touch $@

.venv/packages: Makefile tools/debian-packages.txt client/python/pyproject.toml
	tools/install-debian.sh $$(cat tools/debian-packages.txt) libgmock-dev python3-dev python3-venv
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --disable-pip-version-check uv
	$(INSTALL) --editable "client/python[all]" scipy
	.venv/bin/python -m compileall -q client/python/src
	touch $@

build/build.ninja: | .venv/packages
	$(CONFIGURE) -B build

build-conda/env/packages: tools/conda-packages.txt
	rm -rf build-conda
	$(CONDA) create --quiet --yes --prefix $(CURDIR)/$(@D) --override-channels --channel conda-forge --file $<
	touch $@

build-conda/build/build.ninja: build-conda/env/packages
	$(IN_CONDA) cmake -S . -B $(@D) -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH=$(CURDIR)/$(<D)

build-arm64/sysroot/packages: tools/debian-packages.txt
	tools/install-debian.sh cmake g++-aarch64-linux-gnu mmdebstrap ninja-build pkg-config protobuf-compiler
	tools/portability/arm64-sysroot.sh $(@D)
	touch $@

# ccache may rewrite the sysroot's path, and CMake would then misread where the headers are.
build-arm64/build/build.ninja: | build-arm64/sysroot/packages
	CCACHE_DISABLE=1 cmake -S . -B $(@D) -G Ninja --log-level=WARNING --toolchain cmake/arm64.cmake \
	  -DCMAKE_SYSROOT=$(CURDIR)/build-arm64/sysroot
