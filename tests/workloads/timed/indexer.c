/*
 * Usage: indexer SECONDS. Sorts, hashes and saves records, while a second thread waits on a pipe
 * and competes for the table's lock. It prints the time in each of its functions.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define RECORDS 100000
#define SLOTS (1 << 22)

#define FUNCTIONS(X)                                                                               \
	X(generate)                                                                                \
	X(sort_records)                                                                            \
	X(checksum)                                                                                \
	X(lock_table)                                                                              \
	X(insert)                                                                                  \
	X(save)                                                                                    \
	X(throttle)                                                                                \
	X(await_batch)                                                                             \
	X(compact)

#define AS_MEMBER(name) double name;
static struct {
	FUNCTIONS(AS_MEMBER)
} spent;

#define TIMED(name, ...)                                                                           \
	do {                                                                                       \
		double began = now();                                                              \
		name(__VA_ARGS__);                                                                 \
		spent.name += now() - began;                                                       \
	} while (0)

static uint64_t records[RECORDS], table[SLOTS];
static _Atomic uint64_t digest;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static int batches[2];
static double compactor_s;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static inline uint64_t mix(uint64_t value)
{
	value *= 0x9e3779b97f4a7c15;
	return value ^ value >> 29;
}

static void generate(void)
{
	for (int i = 0; i < RECORDS; i++)
		records[i] = (uint64_t)random() << 31 | random();
}

static int compare(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static void sort_records(void)
{
	qsort(records, RECORDS, sizeof(*records), compare);
}

static void checksum(void)
{
	uint64_t sum = 0;

	for (int pass = 0; pass < 40; pass++)
		for (int i = 0; i < RECORDS; i++)
			sum = mix(sum + records[i]);
	digest += sum;
}

static void lock_table(void)
{
	pthread_mutex_lock(&table_lock);
}

static void insert(void)
{
	for (int probe = 0; probe < 8; probe++)
		for (int i = 0; i < RECORDS; i++)
			table[mix(records[i] + probe) % SLOTS] += records[i];
}

static void save(void)
{
	int file = open("index.dat", O_WRONLY | O_CREAT | O_TRUNC, 0600);

	if (write(file, table, sizeof(table) / 8) < 0 || fsync(file) || close(file))
		exit(1);
}

static void throttle(void)
{
	usleep(9000);
}

static void await_batch(char *is_more)
{
	if (read(batches[0], is_more, 1) != 1)
		*is_more = 0;
}

static void compact(void)
{
	uint64_t sum = 0;

	for (int pass = 0; pass < 4; pass++)
		for (int i = 0; i < SLOTS; i++)
			table[i] ^= sum = mix(sum + table[i]);
}

static void *compactor(void *unused)
{
	double start = now();

	for (char is_more = 1; is_more;) {
		TIMED(await_batch, &is_more);
		pthread_mutex_lock(&table_lock);
		TIMED(compact);
		pthread_mutex_unlock(&table_lock);
	}
	compactor_s = now() - start;
	return unused;
}

int main(int count, char **words)
{
	double start = now();
	const char *comma = "";
	pthread_t thread;

	if (count != 2 || pipe(batches) || pthread_create(&thread, NULL, compactor, NULL))
		return 2;
	while (now() - start < strtod(words[1], NULL)) {
		TIMED(generate);
		TIMED(sort_records);
		if (write(batches[1], "+", 1) != 1)
			return 1;
		TIMED(checksum);
		TIMED(lock_table);
		TIMED(insert);
		pthread_mutex_unlock(&table_lock);
		TIMED(save);
		TIMED(throttle);
	}
	close(batches[1]);
	pthread_join(thread, NULL);
	printf("{\"wall_s\": %f, \"thread_s\": %f, \"functions\": {", now() - start,
	       now() - start + compactor_s);
#define PRINT(name)                                                                                \
	printf("%s\"" #name "\": %f", comma, spent.name);                                          \
	comma = ", ";
	FUNCTIONS(PRINT)
	puts("}}");
	return 0;
}
