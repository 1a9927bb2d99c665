#include "capture/memory_budget.h"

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
#define LARGEST_BUDGET_BYTES (1LL << 40)
/* The pages of whorl's code and libraries that stay in use, and its small helper processes. */
#define CODE_BYTES (6 * MEBIBYTE)
/* A job can take memory about this fast on each of a few CPUs. */
#define FASTEST_FILLING_PER_NS 8
#define LONGEST_REST_NS SECOND_NS
/* A scheduler may move the recorder after it has started. */
#define CGROUP_LIFE_NS (5 * SECOND_NS)
/* The kernel frees the probes only some time after their recorder, so a small cgroup gets small
 * ones. */
#define ROOM_PER_PROBES_BYTE 16
#define LAST_ROOM_BYTES (3 * MEBIBYTE)
/* For the recorder to leave, and for the kernel to free the probes after it. */
#define LEAVING_NS (100 * MILLISECOND_NS)

bool memory_budget_init(struct memory_budget *budget, struct error *error)
{
	const char *setting = getenv("WHORL_MEMORY");
	double bytes = setting && *setting ? quantity_bytes(setting, MEBIBYTE)
					   : RECORDER_DEFAULT_BUDGET_BYTES;

	bool is_valid = bytes >= RECORDER_LEAST_BYTES && bytes <= LARGEST_BUDGET_BYTES;

	*budget = (struct memory_budget){.most_bytes = is_valid ? (int64_t)bytes
								: RECORDER_DEFAULT_BUDGET_BYTES};
	memory_budget_update(budget, 0, 0);
	if (is_valid)
		return true;
	error_set(error, "WHORL_MEMORY is '%s', which is no size from %lldM to 1T", setting,
		  RECORDER_LEAST_BYTES / MEBIBYTE);
	return error_remedy(error, "Write it as in 256M, or unset it for %lldM.",
			    RECORDER_DEFAULT_BUDGET_BYTES / MEBIBYTE);
}

static int64_t heap_bytes(void)
{
	AUTO_FREE char *sizes = file_text("/proc/self/statm");
	int64_t resident, of_files;

	return sizes && sscanf(sizes, "%*s %" SCNd64 " %" SCNd64, &resident, &of_files) == 2
		       ? (resident - of_files) * sysconf(_SC_PAGESIZE)
		       : 0;
}

static void look_at_room(struct memory_budget *budget, int64_t kernel_bytes)
{
	int64_t now_ns = clock_now_ns(), rested_ns = now_ns - budget->looked_ns;
	int64_t before = budget->room.free_bytes;

	if (rested_ns < MIN(before / FASTEST_FILLING_PER_NS, LONGEST_REST_NS))
		return;
	if (!budget->found_ns || now_ns - budget->found_ns > CGROUP_LIFE_NS) {
		free(budget->cgroup);
		budget->cgroup = cgroup_memory_directory("", process_self(), &(struct error){0});
		budget->found_ns = now_ns;
	}
	budget->room = memory_limits_room("", budget->cgroup, kernel_bytes);
	budget->looked_ns = now_ns;
	budget->filling_per_ns = before > budget->room.free_bytes && before != NO_MEMORY_LIMIT
					 ? ((double)before - budget->room.free_bytes) / rested_ns
					 : 0;
}

/* Of what the job leaves free, half is kept for it to grow into. */
void memory_budget_update(struct memory_budget *budget, int64_t kernel_bytes, int64_t file_bytes)
{
	budget->used_bytes = heap_bytes() + CODE_BYTES + kernel_bytes + file_bytes;
	look_at_room(budget, kernel_bytes);
	budget->allowed_bytes =
		MIN(MAX(budget->room.free_bytes / 2 + budget->used_bytes / 2, RECORDER_LEAST_BYTES),
		    budget->most_bytes);
}

size_t memory_budget_for_probes(const struct memory_budget *budget)
{
	if (budget->room.until_kill_bytes < RECORDER_LOADING_BYTES)
		return 0;
	return MIN(budget->allowed_bytes, budget->room.free_bytes / ROOM_PER_PROBES_BYTE + 1);
}

bool memory_budget_may_run_out(const struct memory_budget *budget, int64_t within_ns)
{
	return budget->room.until_kill_bytes < LAST_ROOM_BYTES + budget->filling_per_ns * within_ns;
}

/* Where a kill would take the whole job, it does not wait to see whether the growth ends. */
bool memory_budget_is_exhausted(const struct memory_budget *budget)
{
	return memory_budget_may_run_out(budget, budget->room.kills_all ? LEAVING_NS : 0);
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
void memory_budget_shrink(void)
{
	dl_iterate_phdr(unmap_code, NULL);
}

/* Raising it takes no privilege. */
void memory_budget_volunteer(void)
{
	file_set("1000", "/proc/self/oom_score_adj");
}

void memory_budget_free(struct memory_budget *budget)
{
	free(TAKE(budget->cgroup));
}
