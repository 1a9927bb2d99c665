# Runs in a copy of this folder. Code is built as well as it can be, so each job has one fault.
FLAGS = -O3 -march=native -g -Wall
C = histogram columns smooth
CXX_PROGRAMS = tally stages frames ledger
FORTRAN = heat layers
MPI = pairs exchange
GO = index rows
JAVA = Sessions.class Transfer.class
INPUTS = genome.fa.bwt reads.fq.bz2 deepest.fq water.tpr slab.tpr Si.UPF field.h5 rows.sql \
	units/large.c gmx_avx

all: $(C) $(CXX_PROGRAMS) $(FORTRAN) $(MPI) $(GO) $(JAVA) $(INPUTS)

$(C): %: %.c
	gcc $(FLAGS) -fopenmp -o $@ $< -lm
$(CXX_PROGRAMS): %: %.cpp
	g++ $(FLAGS) -pthread -o $@ $<
# The compiler could otherwise swap the loops of this small program, as it seldom can in a real one.
$(FORTRAN): %: %.f90
	gfortran $(FLAGS) -fno-loop-interchange -fopenmp -o $@ $<
$(MPI): %: %.f90
	mpif90.openmpi $(FLAGS) -o $@ $<
$(GO): %: %.go
	go build -o $@ $<
%.class: %.java
	javac $<

genome.fa field.h5 rows.sql units/large.c:
	python3 inputs.py $@
reads.fq: genome.fa
	python3 inputs.py $@
double.fq: reads.fq
	cat $< $< >$@
deep.fq: double.fq
	cat $< $< >$@
deepest.fq: deep.fq
	cat $< $< >$@
reads.fq.bz2: reads.fq
	bzip2 <$< >once.bz2 && cat $(foreach copy,1 2 3,once.bz2) >$@
genome.fa.bwt: genome.fa
	bwa index $< && samtools faidx $<
Si.UPF:
	cp /usr/share/espresso/pseudo/Si.pz-vbc.UPF $@

GMX = GMX_MAXBACKUP=-1 gmx -quiet
# Debian's GROMACS has only 128-bit vectors. This build picks the widest that the processor has.
gmx_avx:
	ln -s ../../gromacs/bin/gmx $@
water.tpr: water.mdp
	cp empty.top water.top
	$(GMX) solvate -cs spc216.gro -box 4 -o water.gro -p water.top
	$(GMX) grompp -f water.mdp -c water.gro -p water.top -o $@
slab.tpr: water.tpr
	$(GMX) editconf -f water.gro -box 4 4 10 -noc -translate 0 0 0.5 -o slab.gro
	$(GMX) grompp -f water.mdp -c slab.gro -p water.top -o $@
