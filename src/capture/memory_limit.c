#include "capture/memory_limit.h"

#include <inttypes.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/quantity.h"
#include "host/cgroup.h"
#include "model/recorder_memory.h"

#define MEBIBYTE (1LL << 20)
#define MAX_LIMIT_BYTES (1LL << 40)
/* The pages of whorl's code and libraries that stay in use, and its small helper processes. */
#define CODE_BYTES (6 * MEBIBYTE)
/* A job can take memory about this fast on each of a few CPUs. */
#define FASTEST_GROWTH_PER_NS 8
#define MAX_POLL_INTERVAL_NS SECOND_NS
/* A scheduler may move the recorder after it has started. */
#define CGROUP_LIFE_NS (5 * SECOND_NS)
/*
 * The kernel frees the probes only some time after their recorder exits, so a small cgroup gets
 * small tables.
 */
#define FREE_BYTES_PER_PROBE_BYTE 16
#define RESERVE_BYTES (3 * MEBIBYTE)
/* The time for the recorder to exit, and for the kernel to free the probes after it. */
#define LEAVING_NS (100 * MILLISECOND_NS)

bool memory_limit_init(struct memory_limit *limit, struct error *error)
{
	const char *setting = getenv("WHORL_MEMORY");
	double bytes = setting && *setting ? quantity_bytes(setting, MEBIBYTE)
					   : RECORDER_DEFAULT_LIMIT_BYTES;

	bool is_valid = bytes >= RECORDER_MIN_BYTES && bytes <= MAX_LIMIT_BYTES;

	*limit = (struct memory_limit){.max_bytes = is_valid ? (int64_t)bytes
							     : RECORDER_DEFAULT_LIMIT_BYTES};
	memory_limit_update(limit, 0, 0);
	if (is_valid)
		return true;
	error_set(error, "WHORL_MEMORY is '%s', which is not a size from %lldM to 1T", setting,
		  RECORDER_MIN_BYTES / MEBIBYTE);
	return error_remedy(error, "Write it like 256M, or unset it to get the default of %lldM.",
			    RECORDER_DEFAULT_LIMIT_BYTES / MEBIBYTE);
}

static int64_t heap_bytes(void)
{
	AUTO_FREE char *sizes = file_text("/proc/self/statm");
	int64_t resident, of_files;

	return sizes && sscanf(sizes, "%*s %" SCNd64 " %" SCNd64, &resident, &of_files) == 2
		       ? (resident - of_files) * sysconf(_SC_PAGESIZE)
		       : 0;
}

static void read_headroom(struct memory_limit *limit, int64_t kernel_bytes)
{
	int64_t now_ns = clock_now_ns(), elapsed_ns = now_ns - limit->polled_ns;
	int64_t before = limit->headroom.free_bytes;

	if (elapsed_ns < MIN(before / FASTEST_GROWTH_PER_NS, MAX_POLL_INTERVAL_NS))
		return;
	if (!limit->found_ns || now_ns - limit->found_ns > CGROUP_LIFE_NS) {
		free(limit->cgroup);
		limit->cgroup = cgroup_memory_directory("", process_self(), &(struct error){0});
		limit->found_ns = now_ns;
	}
	limit->headroom = cgroup_memory_headroom("", limit->cgroup, kernel_bytes);
	limit->polled_ns = now_ns;
	limit->growth_per_ns = before > limit->headroom.free_bytes && before != NO_MEMORY_LIMIT
				       ? ((double)before - limit->headroom.free_bytes) / elapsed_ns
				       : 0;
}

/* Half of the memory that the job leaves free is kept for the job to grow into. */
void memory_limit_update(struct memory_limit *limit, int64_t kernel_bytes, int64_t file_bytes)
{
	limit->used_bytes = heap_bytes() + CODE_BYTES + kernel_bytes + file_bytes;
	read_headroom(limit, kernel_bytes);
	limit->allowed_bytes =
		MIN(MAX(limit->headroom.free_bytes / 2 + limit->used_bytes / 2, RECORDER_MIN_BYTES),
		    limit->max_bytes);
}

size_t memory_limit_for_probes(const struct memory_limit *limit)
{
	if (limit->headroom.until_kill_bytes < RECORDER_LOADING_BYTES)
		return 0;
	return MIN(limit->allowed_bytes,
		   limit->headroom.free_bytes / FREE_BYTES_PER_PROBE_BYTE + 1);
}

bool memory_limit_may_run_out(const struct memory_limit *limit, int64_t within_ns)
{
	return limit->headroom.until_kill_bytes < RESERVE_BYTES + limit->growth_per_ns * within_ns;
}

int64_t memory_limit_safe_ns(const struct memory_limit *limit)
{
	return limit->headroom.until_kill_bytes / FASTEST_GROWTH_PER_NS;
}

/*
 * If an OOM kill would take the whole job, the recorder does not wait to see whether the growth
 * stops.
 */
bool memory_limit_is_exhausted(const struct memory_limit *limit)
{
	return memory_limit_may_run_out(limit, limit->headroom.kills_all ? LEAVING_NS : 0);
}

static int unmap_code(struct dl_phdr_info *object, size_t size, void *context)
{
	uintptr_t page = sysconf(_SC_PAGESIZE);

	(void)size, (void)context;
	for (const ElfW(Phdr) *segment = object->dlpi_phdr;
	     segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;
		uintptr_t first = roundup(start, page),
			  end = (start + segment->p_memsz) / page * page;

		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && first < end)
			madvise((void *)first, end - first, MADV_DONTNEED);
	}
	return 0;
}

/* The OOM killer counts mapped code as a process's size. What is needed again is faulted in. */
void memory_limit_drop_code_pages(void)
{
	dl_iterate_phdr(unmap_code, NULL);
}

/* Raising it takes no privilege. */
void memory_limit_raise_oom_score(void)
{
	file_set("1000", "/proc/self/oom_score_adj");
}

void memory_limit_free(struct memory_limit *limit)
{
	free(TAKE(limit->cgroup));
}
