CFLAGS = -O2 -g -fopenmp
CXXFLAGS = -O2 -g -pthread
FFLAGS = -O2 -g -fopenmp
LDLIBS = -lm

all: smooth smooth_reuse photons photons_local kmers kmers_local heat heat_ordered plasma \
	plasma_parallel pairs pairs_native halo lattice orbits Tracks.class water.tpr gmx_avx reads.bam

%: %.f90
	gfortran $(FFLAGS) $< -o $@
%: %.F90
	gfortran $(FFLAGS) $< -o $@
%_local: %.cpp
	$(CXX) $(CXXFLAGS) -DLOCAL $< -o $@
smooth_reuse: smooth.c
	$(CC) $(CFLAGS) -DREUSE $< -o $@ $(LDLIBS)
heat_ordered: heat.F90
	gfortran $(FFLAGS) -DORDERED $< -o $@
plasma_parallel: plasma.F90
	gfortran $(FFLAGS) -DPARALLEL $< -o $@
pairs: pairs.f90
	mpif90 -O2 -g $< -o $@
pairs_native: pairs.f90
	mpif90 -O3 -march=native -g $< -o $@
halo: halo.c
	mpicc -O2 -g $< -o $@
orbits: orbits.go
	GOCACHE=$(CURDIR)/.go-cache go build -o $@ $<
Tracks.class: Tracks.java
	javac $<
# Debian's GROMACS has only 128-bit vectors. This build picks the widest that the processor has.
gmx_avx:
	ln -s ../../gromacs/bin/gmx $@
water.tpr: water.mdp water.top
	gmx -quiet grompp -f water.mdp -p water.top -c /usr/share/gromacs/top/spc216.gro -o $@
reads.bam: simulate_reads.py
	/usr/bin/python3 $<
	bzip2 -kf reads.fq
	gzip -1kf reads.fq
	minimap2 -ax sr genome.fa pilot.fq | samtools sort -o $@
	samtools index $@
	bwa index genome.fa
