# Each target installs what it needs. Debian 12 is the reference system.
.DEFAULT_GOAL := build
.DELETE_ON_ERROR:
.NOTPARALLEL:
.PHONY: build demo test test-tools lint bench image wheels soak sanitize fuzz clean

PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export LOOPWISE_SERVER := $(CURDIR)/build/bin/loopwise-server
CONFIGURE = cmake -S . -G Ninja --log-level=WARNING -DPython3_EXECUTABLE=$(CURDIR)/.venv/bin/python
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
