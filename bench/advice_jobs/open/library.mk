PARTS = part0.o part1.o part2.o part3.o part4.o part5.o

libsolver.a: $(FIRST) $(PARTS) large.o
	ar rc $@ $^
%.o: units/%.c
	gcc -O2 -c -o $@ $<
