# Each target first installs the Debian or Ubuntu packages that it needs and does not find.
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
LIBRARY_PACKAGES = g++ cmake ninja-build libxsimd-dev libprotozero-dev libflatbuffers-dev
PROGRAM_PACKAGES = libcli11-dev nlohmann-json3-dev zlib1g-dev
CORTEX_M_PACKAGES = gcc-arm-none-eabi libnewlib-arm-none-eabi libstdc++-arm-none-eabi-dev qemu-system-arm
TEST_PACKAGES = doctest-dev libonnx-testdata libstb-dev python3-onnx python3-pil libsndfile1-dev

.PHONY: demo detector test bench clean

demo:
	@cmake/install-packages.sh $(LIBRARY_PACKAGES) $(PROGRAM_PACKAGES) dataset-fashion-mnist
	cmake --preset demo
	cmake --build build --parallel $(JOBS)
	build/zant plan examples/fashion/fashion.onnx
	build/fashion_demo examples/fashion/fashion.onnx /usr/share/datasets/fashion-mnist
	build/fashion_demo examples/fashion/fashion_int8.onnx /usr/share/datasets/fashion-mnist

detector:
	@cmake/install-packages.sh $(LIBRARY_PACKAGES) $(PROGRAM_PACKAGES) libstb-dev
	cmake --preset demo
	cmake --build build --target detector

test:
	@cmake/install-packages.sh $(LIBRARY_PACKAGES) $(PROGRAM_PACKAGES) $(CORTEX_M_PACKAGES) $(TEST_PACKAGES)
	cmake --preset demo
	cmake --build build --parallel $(JOBS) --target zant_cli
	cmake --preset test -DZANT_PROGRAM=$(CURDIR)/build/zant
	cmake --build build/test --parallel $(JOBS)
	ctest --test-dir build/test --parallel $(JOBS) --output-on-failure

bench:
	@cmake/install-packages.sh $(LIBRARY_PACKAGES) libbenchmark-dev
	cmake --preset bench
	cmake --build build/bench --parallel $(JOBS) --target run_benchmarks

clean:
	rm -rf build
