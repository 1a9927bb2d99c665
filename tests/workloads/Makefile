# Programs that know the truth about themselves, for tests and benchmarks to compare whorl with.
OUT ?= ../../build/workloads

# Built as applications are, without frame pointers. Vector code is explicit, so that scalar code
# stays scalar.
CFLAGS = -std=gnu17 -O2 -g -fomit-frame-pointer -fno-tree-vectorize -Wall -Wextra -Wshadow
CPPFLAGS = -D_GNU_SOURCE -I.
BUILD = $(CPPFLAGS) $(CFLAGS) $(EXTRA_CFLAGS) -o $@ $(filter %.c,$^)

PROGRAMS = work work-static patterns dgemm openmp mpi-openmpi mpi-mpich mpi-static mpi-stripped \
	empty-hook file-callers habits load serve random-memory affinity callers
PROGRAMS += names-gcc names-clang names-static names-rebuilt names-cpp names-fortran Spin.class \
	kernels bindings-openmpi bindings-mpich
PROGRAMS += indexer indexer-static particles heat
PROGRAMS += memory-use memory-use-O0
PROGRAMS += known-cost stopwatch

.PHONY: all
all: $(addprefix $(OUT)/,$(PROGRAMS))

$(addprefix $(OUT)/,$(PROGRAMS)): common.c common.h Makefile | $(OUT)

$(OUT):
	mkdir -p $@

$(OUT)/work: $(wildcard work/*)
	$(CC) $(BUILD) -pthread

$(OUT)/work-static: $(wildcard work/*)
	$(CC) $(BUILD) -pthread -static

$(OUT)/patterns: $(wildcard patterns/*)
	$(CC) $(BUILD)

$(OUT)/random-memory $(OUT)/callers: $(OUT)/%: %.c
	$(CC) $(BUILD) -pthread

$(OUT)/memory-use: memory-use.c
	$(CC) $(BUILD) -pthread

$(OUT)/memory-use-O0: memory-use.c
	$(CC) $(BUILD) -pthread -O0

$(OUT)/dgemm: dgemm.c
	$(CC) $(BUILD) $$(pkg-config --cflags --libs openblas)

$(OUT)/empty-hook $(OUT)/known-cost: $(OUT)/%: %.c hooks.h
	$(CC) $(BUILD) -lbpf

$(OUT)/stopwatch: stopwatch.c
	$(CC) $(BUILD)

$(OUT)/file-callers: file-callers.c
	$(CC) $(BUILD)

$(OUT)/habits: habits.c
	$(CC) $(BUILD) -pthread

$(OUT)/load: load.c
	$(CC) $(BUILD) -lm

$(OUT)/serve: serve.c
	$(CC) $(BUILD) $$(pkg-config --cflags --libs openblas libevent)

$(OUT)/openmp $(OUT)/affinity: $(OUT)/%: %.c
	$(CC) $(BUILD) -fopenmp

$(OUT)/mpi-openmpi $(OUT)/mpi-mpich: $(OUT)/mpi-%: mpi.c
	mpicc.$* $(BUILD)

$(OUT)/kernels: kernels.c
	$(CC) $(BUILD)

# Each has a folder for its module files, so that the two can be built at once.
$(OUT)/bindings-openmpi $(OUT)/bindings-mpich: $(OUT)/bindings-%: bindings.f90
	mkdir -p $@.modules
	mpif90.$* -O2 -g -J $@.modules -o $@ bindings.f90

# MPICH and UCX are inside the executable. The rest stays shared: Debian has no static libudev,
# which hwloc needs.
$(OUT)/mpi-static: mpi.c
	$(CC) $(BUILD) $$(pkg-config --cflags mpich) -Wl,-Bstatic -lmpich \
		-Wl,--whole-archive -lucp -luct -lucs -lucm -Wl,--no-whole-archive,-Bdynamic \
		-lhwloc -lnuma -lm

$(OUT)/mpi-stripped: $(OUT)/mpi-static
	strip -o $@ $<

$(addprefix $(OUT)/names-,gcc clang static rebuilt): names/plain.c names/spin.h

$(OUT)/names-gcc:
	$(CC) $(BUILD) -fopenmp -rdynamic -fipa-cp-clone

$(OUT)/names-clang:
	clang $(BUILD) -fopenmp

$(OUT)/names-static:
	$(CC) $(BUILD) -Wno-unknown-pragmas -fno-ipa-icf -static

$(OUT)/names-rebuilt:
	$(CC) $(BUILD) -Wno-unknown-pragmas -fno-ipa-icf -static -DHIDDEN=rebuilt_neighbour

$(OUT)/names-cpp: names/templates.cpp names/spin.h
	$(CXX) -O2 -g -gdwarf-4 -gz -o $@ $<

$(OUT)/names-fortran: names/modules.f90
	gfortran -O2 -g -fopenmp -fno-inline -J$(OUT) -o $@ $<

$(OUT)/Spin.class: names/Spin.java
	javac -d $(OUT) $<

$(OUT)/indexer: timed/indexer.c
	$(CC) $(BUILD) -pthread

$(OUT)/indexer-static: timed/indexer.c
	$(CC) $(BUILD) -pthread -static

$(OUT)/particles: timed/particles.cpp
	$(CXX) -std=c++17 -O2 -g -fomit-frame-pointer -pthread -o $@ $<

$(OUT)/heat: timed/heat.f90
	gfortran -O2 -g -fomit-frame-pointer -fopenmp -J$(OUT) -o $@ $<
