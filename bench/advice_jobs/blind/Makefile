FLAGS = -O3 -march=native -g -Wall
C = words filter volume
CXX_PROGRAMS = tracers markov trajectory
GO = lineages bases
JAVA = Showers.class Energies.class Seismogram.class Edits.class
GENERATED = lane.sam buoy.csv runs spectra survey.tar.gz variants.db trace.bin
GMX = GMX_MAXBACKUP=-1 gmx -quiet

all: $(C) $(CXX_PROGRAMS) $(GO) $(JAVA) $(GENERATED) walkers tendency kinetics cluster lane.bam \
	box.tpr long.tpr gmx_avx

# Debian's GROMACS has only 128-bit vectors. This build picks the widest that the processor has.
gmx_avx:
	ln -s ../../gromacs/bin/gmx $@

$(C): %: %.c
	gcc $(FLAGS) -fopenmp -o $@ $< -lm
$(CXX_PROGRAMS): %: %.cpp
	g++ $(FLAGS) -fopenmp -o $@ $<
$(GO): %: %.go
	GOCACHE=$(CURDIR)/.go-cache go build -o $@ $<
%.class: %.java
	javac $<
walkers: generator.f90 walkers.f90
	gfortran $(FLAGS) -fopenmp -o $@ $^
tendency: tendency.f90
	gfortran $(FLAGS) -o $@ $<
kinetics: kinetics.c
	mpicc.openmpi $(FLAGS) -o $@ $< -lm
cluster: cluster.f90
	mpif90.openmpi $(FLAGS) -ffast-math -o $@ $<

$(GENERATED):
	python3 generate.py $@
lane.bam: lane.sam
	samtools view -b -o $@ $<
box.gro:
	$(GMX) genconf -f /usr/share/gromacs/top/spc216.gro -nbox 2 2 2 -o $@
%.tpr: %.mdp box.gro box.top
	$(GMX) grompp -f $< -c box.gro -p box.top -po $*.out.mdp -o $@
