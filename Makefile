# A thin front for CMake, which also works alone. Each target first installs the packages that it lacks.
BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=

# Expanded when a recipe runs, which is after Ninja may have been installed. A folder keeps its first generator.
generator = $(if $(wildcard $(BUILD)/CMakeCache.txt),,$(if $(shell command -v ninja),-G Ninja))
configure = cmake -S . -B "$(BUILD)" $(generator) --log-level=WARNING $(CMAKE_FLAGS)
build = MAKEFLAGS= cmake --build "$(BUILD)" --parallel $(JOBS) --target
ctest = cd "$(BUILD)" && ctest --parallel $(JOBS) --output-on-failure
venv = $(if $(filter /%,$(firstword $(BUILD))),,$(CURDIR)/)$(BUILD)/venv

.PHONY: all demo llama test test-torch test-gpu test-arm sanitize tests-built benchmarks bench install clean build-needs test-needs
.NOTPARALLEL:

all: build-needs
	$(configure)
	$(build) tilewright tilewright_shared

demo: all
	$(build) example_programs
	@for example in add softmax matmul layer_norm; do "$(BUILD)/examples/$${example}_example" $(DEVICE) || exit; done
	@echo "Next, see what a Triton kernel becomes on Hopper:"
	@echo "  $(BUILD)/tilewright compile examples/layer_norm.py 'y=bf16[4096]' 'x=bf16[4096]' width=4096 --target sm_90 --emit source"

llama: all
	$(build) llama

test: tests-built
	$(ctest) --label-exclude torch
	@scripts/list-skipped-tests "$(BUILD)"

# The tests that need PyTorch, which is a download of some gigabytes.
test-torch: tests-built
	@scripts/python-needs "$(venv)" torch
	$(ctest) --label-regex torch
	@scripts/list-skipped-tests "$(BUILD)"

test-gpu: tests-built
	@scripts/python-needs "$(venv)" torch
	scripts/test-on-gpu "$(BUILD)"

# Each takes a build of its own.
test-arm:
	@scripts/install-needs build test arm
	$(MAKE) BUILD="$(BUILD)-arm" CMAKE_FLAGS="$(CMAKE_FLAGS) --toolchain cmake/aarch64.cmake" built-emulated_tests

sanitize: test-needs
	$(MAKE) BUILD="$(BUILD)-tsan" SANITIZE=thread built-threaded_tests
	$(MAKE) BUILD="$(BUILD)-asan" SANITIZE=address,undefined built-cpp_tests

built-%:
	$(configure) -DTILEWRIGHT_TESTS=ON -DTILEWRIGHT_SANITIZE=$(SANITIZE)
	$(build) $*

tests-built: test-needs
	$(configure) -DTILEWRIGHT_TESTS=ON -DPython_EXECUTABLE="$(venv)/bin/python"
	$(build) all

benchmarks: all
	$(build) benchmarks

# Measures what this machine can, and rewrites those tables of docs/performance.md. ONLY=WORD picks some.
bench: benchmarks
	@scripts/install-needs bench
	bench/regenerate.py --build "$(BUILD)" $(ONLY)

install: all
	cmake --install "$(BUILD)" $(if $(PREFIX),--prefix "$(PREFIX)")

clean:
	$(if $(wildcard $(BUILD)/CMakeCache.txt),$(build) clean)

build-needs:
	@scripts/install-needs build

test-needs:
	@scripts/install-needs build test
	@scripts/python-needs "$(venv)" test
