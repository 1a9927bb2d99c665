/* Functions that each make one kind of file call, on files that they partly share. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define CALLER __attribute__((noinline)) static void
#define CHECK(result) ((result) < 0 ? (perror(__func__), exit(1)) : (void)0)

static char block[1 << 20];

CALLER append_log(int log)
{
	CHECK(write(log, block, 8));
}

CALLER append_index(FILE *index)
{
	CHECK(fputs("entry\n", index));
	CHECK(fflush(index));
}

/* It takes longer on the log than the small writes do. */
CALLER write_bulk(int log)
{
	CHECK(pwrite(log, block, sizeof(block), 0));
}

CALLER poll_marker(void)
{
	CHECK(stat("marker", &(struct stat){0}));
}

/* Its frame is that of poll_marker, and its calls lie between those. */
CALLER poll_missing(void)
{
	CHECK(-!stat("missing", &(struct stat){0}));
}

CALLER write_journal(int journal)
{
	CHECK(pwrite(journal, block, 8192, 0));
}

CALLER commit_journal(int journal)
{
	CHECK(fsync(journal));
}

CALLER save_tile(int number)
{
	char path[32];

	snprintf(path, sizeof(path), "tiles/%d", number);

	int tile = creat(path, 0644);

	CHECK(write(tile, block, 100));
	CHECK(close(tile));
}

CALLER write_first(int file)
{
	CHECK(pwrite(file, block, sizeof(block), 0));
}

CALLER write_second(int file)
{
	CHECK(pwrite(file, block, sizeof(block), 0));
}

static double cpu_s(void)
{
	return (double)clock() / CLOCKS_PER_SEC;
}

static void replace(const char *path, void (*writer)(int file))
{
	int file = creat("new", 0644);

	for (double until = cpu_s() + 0.08; cpu_s() < until;)
		writer(file);
	CHECK(close(file));
	CHECK(rename("new", path));
}

/* With an argument, only the part of that name runs. */
#define RUNS(part) (count < 2 || !strcmp(arguments[1], part))

int main(int count, char **arguments)
{
	int log = creat("log", 0644), journal = creat("journal", 0644);
	FILE *index = fopen("index", "w");

	CHECK(close(creat("marker", 0644)));
	CHECK(mkdir("tiles", 0755));
	for (double until = cpu_s() + 0.25; RUNS("appends") && cpu_s() < until;)
		for (int i = 0; i < 100; i++) {
			append_log(log);
			append_index(index);
		}
	for (double until = cpu_s() + 0.25; RUNS("appends") && cpu_s() < until;)
		write_bulk(log);
	for (double until = cpu_s() + 0.3; RUNS("polls") && cpu_s() < until;)
		for (int i = 0; i < 100; i++) {
			poll_marker();
			poll_missing();
		}
	for (int i = 0; RUNS("syncs") && i < 150; i++) {
		write_journal(journal);
		commit_journal(journal);
	}
	for (int i = 0; RUNS("tiles") && i < 3000; i++)
		save_tile(i);
	if (RUNS("renames")) {
		replace("first", write_first);
		replace("second", write_second);
	}
	return fclose(index) != 0;
}
