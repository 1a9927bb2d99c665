#include "survey/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "host/mounts.h"
#include "survey/steady_state.h"
#include "survey/team.h"

#define SMALL_BYTES 4096
#define UNIT_BYTES (256UL << 10)
/* The kernel splits so large a request, and has the parts in flight together. */
#define MOST_UNITS 64
#define BUFFER_BYTES (MOST_UNITS * UNIT_BYTES)
#define MOST_FILES 256
#define CALLS_PER_FILE 4
#define MOST_FILE_BYTES (1UL << 30)
/* Of the free space, and of the memory, which is where a tmpfs keeps its files. */
#define MOST_SHARE 0.1
#define TEMPLATE "%s/.whorl-survey-XXXXXX"

struct storage_bench {
	const char *folder;
	char *buffer;
	int data, log;	/* with O_DIRECT where possible; buffered */
	bool is_direct; /* otherwise each request flushes or evicts its pages */
	size_t most_bytes, extent, offset, logged;
	unsigned short seed[3];
};

static sigset_t hold_signals(void)
{
	sigset_t all, before;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	return before;
}

static void release_signals(const sigset_t *before)
{
	sigprocmask(SIG_SETMASK, before, NULL);
}

/* Until the end of the block. */
#define HOLD_SIGNALS                                                                               \
	CLEANUP(release_signals) __attribute__((unused)) sigset_t before = hold_signals()

static int open_unlinked(const char *folder)
{
	AUTO_FREE char *path = alloc_printf(TEMPLATE, folder);
	HOLD_SIGNALS;
	int descriptor = mkostemp(path, O_CLOEXEC);

	if (descriptor >= 0)
		unlink(path);
	return descriptor;
}

bool storage_check(const char *folder, struct error *error)
{
	AUTO_CLOSE int file = open_unlinked(folder);

	if (file >= 0)
		return true;
	error_system(error, "cannot create a file in '%s'", folder);
	return error_remedy(error, "Give --storage a folder that you can write to.");
}

static bool put(const struct storage_bench *bench, int file, size_t bytes, size_t offset)
{
	/* A short write sets no errno. */
	errno = ENOSPC;
	return pwrite(file, bench->buffer, bytes, offset) == (ssize_t)bytes;
}

static bool get(const struct storage_bench *bench, size_t bytes, size_t offset)
{
	if (!bench->is_direct)
		posix_fadvise(bench->data, offset, bytes, POSIX_FADV_DONTNEED);
	errno = ENODATA;
	return bytes && pread(bench->data, bench->buffer, bytes, offset) == (ssize_t)bytes;
}

/* Returns the offset of the next request of that size, wrapping around at `end`. */
static size_t advance(struct storage_bench *bench, size_t bytes, size_t end)
{
	size_t offset = bench->offset + bytes <= end ? bench->offset : 0;

	bench->offset = offset + bytes;
	return offset;
}

static double write_large(void *context, size_t scale)
{
	struct storage_bench *bench = context;
	size_t bytes = MIN(scale * UNIT_BYTES, bench->most_bytes);

	if (!put(bench, bench->data, bytes, advance(bench, bytes, bench->most_bytes)) ||
	    (!bench->is_direct && fdatasync(bench->data)))
		return NAN;
	bench->extent = MAX(bench->extent, bench->offset);
	return bytes;
}

static double read_large(void *context, size_t scale)
{
	struct storage_bench *bench = context;
	size_t bytes = MIN(scale * UNIT_BYTES, bench->extent);

	return get(bench, bytes, advance(bench, bytes, bench->extent)) ? bytes : NAN;
}

static double read_small(void *context, size_t scale)
{
	struct storage_bench *bench = context;
	size_t blocks = bench->extent / SMALL_BYTES;

	for (size_t i = 0; i < scale; i++)
		if (!get(bench, MIN(SMALL_BYTES, bench->extent),
			 (size_t)(erand48(bench->seed) * blocks) * SMALL_BYTES))
			return NAN;
	return scale;
}

static double append_and_sync(void *context, size_t scale)
{
	struct storage_bench *bench = context;

	for (size_t i = 0; i < scale; i++) {
		if (!put(bench, bench->log, SMALL_BYTES, bench->logged) || fsync(bench->log))
			return NAN;
		bench->logged = (bench->logged + SMALL_BYTES) % bench->most_bytes;
	}
	return scale;
}

/* The file is emptied before the kernel would write it out. */
static double write_cached(void *context, size_t scale)
{
	struct storage_bench *bench = context;
	size_t bytes = 0;

	for (; bytes < MIN(scale * UNIT_BYTES, bench->most_bytes); bytes += UNIT_BYTES)
		if (!put(bench, bench->log, UNIT_BYTES, bytes))
			return NAN;
	return ftruncate(bench->log, 0) ? NAN : bytes;
}

static double churn_files(void *context, size_t scale)
{
	struct storage_bench *bench = context;
	AUTO_FREE char *folder = alloc_printf(TEMPLATE, bench->folder);
	HOLD_SIGNALS;
	AUTO_CLOSE int directory =
		mkdtemp(folder) ? open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
	char names[MOST_FILES][8];
	size_t made = 0;

	for (; directory >= 0 && made < scale; made++) {
		snprintf(names[made], sizeof(*names), "%zu", made % MOST_FILES);

		AUTO_CLOSE int file =
			openat(directory, names[made], O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

		if (file < 0)
			break;
	}

	int cause = errno;

	for (size_t i = 0; i < made; i++)
		fstatat(directory, names[i], &(struct stat){0}, 0);
	for (size_t i = 0; i < made; i++)
		unlinkat(directory, names[i], 0);
	rmdir(folder);
	errno = cause;
	return made == scale ? CALLS_PER_FILE * (made + 1.0) : NAN;
}

/* The order matters: reads need written data, and fsync must find no other dirty pages. */
static const struct {
	enum storage_supply supply;
	timed_operation *pass;
	size_t most_scale;
	enum rate_statistic statistic;
} benchmarks[] = {
	{STORAGE_SYNC, append_and_sync, 16, RATE_MEAN},
	{STORAGE_METADATA, churn_files, MOST_FILES, RATE_UPPER_QUARTILE},
	{STORAGE_CACHED_WRITE, write_cached, MOST_UNITS, RATE_UPPER_QUARTILE},
	{STORAGE_WRITE, write_large, MOST_UNITS, RATE_MEAN},
	{STORAGE_READ, read_large, MOST_UNITS, RATE_MEAN},
	{STORAGE_SMALL_REQUESTS, read_small, 16, RATE_MEAN},
};

/* A second folder on the same mount may be striped differently, so it gets its own row. */
static struct target_storage *add_row(struct target *target, const char *folder)
{
	CLEANUP(mount_table_free)
	struct mount_table table = mount_table_parse(file_text("/proc/self/mountinfo"));
	AUTO_FREE char *path = realpath(folder, NULL);
	const struct mount_entry *holder = NULL;
	bool is_taken = false;

	array_each (entry, &table.entries)
		if (path && text_path_is_within(path, entry->point) &&
		    (!holder || strlen(entry->point) >= strlen(holder->point)))
			holder = entry;
	array_each (other, &target->storage)
		is_taken |= holder && !strcmp(other->path, holder->point);

	struct target_storage *row = schema_append(target_storage, &target->storage);

	text_set(&row->path, holder && !is_taken ? holder->point : path ?: folder);
	text_set(&row->fs_type, holder ? holder->type : NULL);
	return row;
}

static size_t room_in(const char *folder, double memory_bytes)
{
	struct statvfs space = {0};
	struct rlimit limit;

	statvfs(folder, &space);
	getrlimit(RLIMIT_FSIZE, &limit);

	/* Some file systems report no size at all. */
	double free_bytes = space.f_blocks ? (double)space.f_bavail * space.f_frsize : NAN;
	size_t bytes = fmin(MOST_SHARE * fmin(free_bytes, memory_bytes),
			    MIN(MOST_FILE_BYTES, limit.rlim_cur));

	return bytes / UNIT_BYTES * UNIT_BYTES;
}

/* Returns why the benchmarks cannot run, or NULL. */
static const char *prepare(struct storage_bench *bench)
{
	if (!bench->buffer || bench->data < 0 || bench->log < 0)
		return "no file could be opened there";
	if (!bench->most_bytes)
		return "there is too little free space";
	/* File systems and hypervisors may compress or skip zeroes. */
	for (size_t i = 0; i < BUFFER_BYTES / sizeof(int32_t); i++)
		((int32_t *)bench->buffer)[i] = jrand48(bench->seed);
	bench->is_direct = !fcntl(bench->data, F_SETFL, O_DIRECT);
	posix_fadvise(bench->data, 0, 0, POSIX_FADV_RANDOM);
	return NULL;
}

void storage_survey(struct target *target, const char *folder, double until_s)
{
	struct target_storage *row = add_row(target, folder);
	AUTO_CLOSE int data = open_unlinked(folder), log = open_unlinked(folder);
	/* On ordinary pages, a device's speed depends on how scattered they happen to be. */
	struct storage_bench bench = {.folder = folder,
				      .buffer = huge_pages_map(BUFFER_BYTES),
				      .data = data,
				      .log = log,
				      .most_bytes = room_in(folder, target->memory.bytes)};
	const char *skip_reason = prepare(&bench);

	for (size_t i = 0; i < COUNT_OF(benchmarks); i++) {
		double *figure = storage_supply(row, benchmarks[i].supply);
		CLEANUP(readings_free) struct readings readings = {0};
		size_t left = COUNT_OF(benchmarks) - i;
		double now_s = survey_now_s(), share_s = (until_s - now_s) / (double)left;

		if (skip_reason || share_s <= 0)
			survey_explain(target, figure,
				       skip_reason
					       ?: "the storage was too slow to reach this "
						  "benchmark in time");
		else if (steady_state_measure(&readings, benchmarks[i].pass, &bench,
					      benchmarks[i].most_scale, now_s + share_s))
			readings_store(&readings, benchmarks[i].statistic, target, figure);
		else
			survey_explain(target, figure, strerror(errno));
	}
	huge_pages_unmap(bench.buffer, BUFFER_BYTES);
}
