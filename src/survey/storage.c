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
#include "survey/crew.h"
#include "survey/pace.h"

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

struct bench {
	const char *folder;
	char *buffer;
	int data, log;	/* bypassing the page cache if it can, and through it */
	bool is_direct; /* otherwise the data is flushed and evicted by hand */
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

static int open_nameless(const char *folder)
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
	AUTO_CLOSE int file = open_nameless(folder);

	if (file >= 0)
		return true;
	error_system(error, "cannot make a file in '%s'", folder);
	return error_remedy(error, "Name a folder that you may write to with --storage.");
}

static bool put(const struct bench *bench, int file, size_t bytes, size_t offset)
{
	/* A short write sets no errno. */
	errno = ENOSPC;
	return pwrite(file, bench->buffer, bytes, offset) == (ssize_t)bytes;
}

static bool get(const struct bench *bench, size_t bytes, size_t offset)
{
	if (!bench->is_direct)
		posix_fadvise(bench->data, offset, bytes, POSIX_FADV_DONTNEED);
	errno = ENODATA;
	return bytes && pread(bench->data, bench->buffer, bytes, offset) == (ssize_t)bytes;
}

/* Returns where the next request of that size goes, in a file that is used round and round. */
static size_t advance(struct bench *bench, size_t bytes, size_t end)
{
	size_t offset = bench->offset + bytes <= end ? bench->offset : 0;

	bench->offset = offset + bytes;
	return offset;
}

static double write_large(void *context, size_t scale)
{
	struct bench *bench = context;
	size_t bytes = MIN(scale * UNIT_BYTES, bench->most_bytes);

	if (!put(bench, bench->data, bytes, advance(bench, bytes, bench->most_bytes)) ||
	    (!bench->is_direct && fdatasync(bench->data)))
		return NAN;
	bench->extent = MAX(bench->extent, bench->offset);
	return bytes;
}

static double read_large(void *context, size_t scale)
{
	struct bench *bench = context;
	size_t bytes = MIN(scale * UNIT_BYTES, bench->extent);

	return get(bench, bytes, advance(bench, bytes, bench->extent)) ? bytes : NAN;
}

static double read_small(void *context, size_t scale)
{
	struct bench *bench = context;
	size_t blocks = bench->extent / SMALL_BYTES;

	for (size_t i = 0; i < scale; i++)
		if (!get(bench, MIN(SMALL_BYTES, bench->extent),
			 (size_t)(erand48(bench->seed) * blocks) * SMALL_BYTES))
			return NAN;
	return scale;
}

static double append_and_sync(void *context, size_t scale)
{
	struct bench *bench = context;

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
	struct bench *bench = context;
	size_t bytes = 0;

	for (; bytes < MIN(scale * UNIT_BYTES, bench->most_bytes); bytes += UNIT_BYTES)
		if (!put(bench, bench->log, UNIT_BYTES, bytes))
			return NAN;
	return ftruncate(bench->log, 0) ? NAN : bytes;
}

static double churn_files(void *context, size_t scale)
{
	struct bench *bench = context;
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

/* In this order: reads need what was written, and a sync must find nothing else to write. */
static const struct {
	const char *key;
	pace_pass *pass;
	size_t most_scale;
	enum summary summary;
} trials[] = {
	{"sync_s", append_and_sync, 16, SUMMARY_SUSTAINED},
	{"metadata_calls_per_s", churn_files, MOST_FILES, SUMMARY_UNDISTURBED},
	{"cached_write_bytes_per_s", write_cached, MOST_UNITS, SUMMARY_UNDISTURBED},
	{"write_bytes_per_s", write_large, MOST_UNITS, SUMMARY_SUSTAINED},
	{"read_bytes_per_s", read_large, MOST_UNITS, SUMMARY_SUSTAINED},
	{"small_requests_per_s", read_small, 16, SUMMARY_SUSTAINED},
};

/* A second folder on one mount, which may be striped otherwise, goes by its own path. */
static void enter_mount(const json_t *rows, json_t *row, const char *folder)
{
	CLEANUP(mount_table_free)
	struct mount_table table = mount_table_parse(file_text("/proc/self/mountinfo"));
	AUTO_FREE char *path = realpath(folder, NULL);
	const struct mount_entry *holder = NULL;
	bool is_taken = false;
	json_t *other;
	size_t index;

	array_each (entry, &table.entries)
		if (path && text_path_is_within(path, entry->point) &&
		    (!holder || strlen(entry->point) >= strlen(holder->point)))
			holder = entry;
	json_array_foreach (rows, index, other)
		is_taken |= holder && !strcmp(json_text_at(other, "path") ?: "", holder->point);
	sheet_set(row, "path", json_text(holder && !is_taken ? holder->point : path ?: folder));
	sheet_set(row, "fs_type", json_text(holder ? holder->type : NULL));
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

/* Returns what stands in the way, or NULL. */
static const char *prepare(struct bench *bench)
{
	if (!bench->buffer || bench->data < 0 || bench->log < 0)
		return "no file could be opened there";
	if (!bench->most_bytes)
		return "there is too little free space";
	/* File systems and hypervisors make short work of zeroes. */
	for (size_t i = 0; i < BUFFER_BYTES / sizeof(int32_t); i++)
		((int32_t *)bench->buffer)[i] = jrand48(bench->seed);
	bench->is_direct = !fcntl(bench->data, F_SETFL, O_DIRECT);
	posix_fadvise(bench->data, 0, 0, POSIX_FADV_RANDOM);
	return NULL;
}

void storage_survey(json_t *sheet, const char *folder, double memory_bytes, double until_s)
{
	size_t row = json_array_size(json_object_get(sheet, "storage"));
	AUTO_CLOSE int data = open_nameless(folder), log = open_nameless(folder);
	/* On ordinary pages, a device's speed depends on how scattered they happen to be. */
	struct bench bench = {.folder = folder,
			      .buffer = crew_map(BUFFER_BYTES),
			      .data = data,
			      .log = log,
			      .most_bytes = room_in(folder, memory_bytes)};
	const char *obstacle = prepare(&bench);
	AUTO_FREE char *path_key = alloc_printf("storage[%zu].path", row);

	sheet_set(sheet, path_key, json_null());
	enter_mount(json_object_get(sheet, "storage"),
		    json_array_get(json_object_get(sheet, "storage"), row), folder);
	for (size_t i = 0; i < COUNT_OF(trials); i++) {
		AUTO_FREE char *key = alloc_printf("storage[%zu].%s", row, trials[i].key);
		CLEANUP(readings_free) struct readings readings = {0};
		size_t left = COUNT_OF(trials) - i;
		double now_s = survey_now_s(), share_s = (until_s - now_s) / (double)left;

		if (obstacle || share_s <= 0)
			sheet_withhold(sheet, key,
				       obstacle ?: "the storage was too slow to get this far");
		else if (pace_measure(&readings, trials[i].pass, &bench, trials[i].most_scale,
				      now_s + share_s))
			sheet_enter(sheet, key, &readings, trials[i].summary);
		else
			sheet_withhold(sheet, key, strerror(errno));
	}
	crew_unmap(bench.buffer, BUFFER_BYTES);
}
