# A thin front for CMake and scripts/. Plain `make` installs nothing.

JOBS ?= $(shell nproc)
# Which groups `make setup` installs: build, demo, package, test, lint, cross, bench, fuzz.
FOR ?= build
# Debian's own, which sees Debian's pytest.
PYTHON ?= /usr/bin/python3
PYTEST_ARGUMENTS ?=

SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
MAKEFLAGS += --no-print-directory

# $(call cmake_build,FOLDER,OPTIONS). After a failure it names any package that is missing.
cmake_build = ! command -v ninja >/dev/null || export CMAKE_GENERATOR=Ninja; \
	cmake -S . -B $(1) --log-level=WARNING $(2) && cmake --build $(1) -j $(JOBS) \
	|| { scripts/setup --check build; exit 1; }
unit_tests = ctest --test-dir $(1) --output-on-failure --no-tests=error -j $(JOBS)

.PHONY: all setup workloads schemas packages demo test test-unit test-integration strict lint cross clean
.NOTPARALLEL:

all:
	@$(call cmake_build,build)

setup:
	@scripts/setup $(FOR)

workloads:
	@$(MAKE) -s -j $(JOBS) -C tests/workloads

schemas: all
	build/write_schemas .

packages: all
	@scripts/setup package
	@scripts/package deb && scripts/package tarball

demo:
	@scripts/demo

test:
	@scripts/setup build test
	@$(MAKE) test-unit test-integration

test-unit:
	@$(call cmake_build,build,-DWHORL_TESTS=ON)
	$(call unit_tests,build)
	@$(call cmake_build,build/sanitize,-DWHORL_TESTS=ON -DWHORL_SANITIZE=ON)
	$(call unit_tests,build/sanitize)

test-integration: all workloads
	$(SUDO) env CI="$$CI" PATH="$$PATH:/usr/sbin" PYTHONPATH=tests $(PYTHON) -B -m lab.rounds $(PYTEST_ARGUMENTS)

strict:
	@scripts/setup build lint
	@$(call cmake_build,build,-DWHORL_TESTS=ON -DWHORL_WERROR=ON)
	@$(MAKE) -s -j $(JOBS) -C tests/workloads --always-make EXTRA_CFLAGS=-Werror

lint: strict
	@JOBS=$(JOBS) scripts/lint build

cross:
	@scripts/setup build cross
	@JOBS=$(JOBS) scripts/cross-build

# The integration tests leave images that belong to root.
clean:
	rm -rf build 2>/dev/null || $(SUDO) rm -rf build
