# A study of finite sizes: one LAMMPS run for each edge length.
EDGES = 7 8 11

all: $(EDGES:%=melt_%.log)

melt_%.log:
	lmp -in melt.lmp -var edge $* -log $@ -screen none
