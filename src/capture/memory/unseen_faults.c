#include "capture/memory/unseen_faults.h"

#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"

void unseen_faults_poll(struct unseen_faults *faults, pid_t pid, struct fault_counts *last,
			bool is_baseline)
{
	AUTO_FREE char *text = file_text("/proc/%d/stat", pid);
	struct task_stat stat;

	/* An exiting process still shows its faults, but no longer its size. */
	if (!text || !process_parse_stat(text, &stat) || !stat.has_program ||
	    stat.minor_faults < last->own)
		return;
	if (!is_baseline) {
		faults->accounted += stat.minor_faults - last->own;
		faults->reaped += stat.faults_of_children - last->of_children;
	}
	*last = (struct fault_counts){stat.minor_faults, stat.faults_of_children};
}

void unseen_faults_note_end(struct unseen_faults *faults, const struct fault_counts *last)
{
	faults->expected += last->own + last->of_children;
}

/* Any of the node's faults on transparent huge pages may be among them. */
static uint64_t bytes_of(struct unseen_faults *faults, uint64_t count)
{
	AUTO_FREE char *events = file_text("/proc/vmstat");
	uint64_t *counts = faults->huge_faults, now = 0, huge_bytes = 0;

	file_field(events, "thp_fault_alloc", &now);

	/* A process may be reaped one poll after its end. */
	uint64_t huge = faults->has_polled ? MIN(now - counts[0], count) : 0;

	counts[0] = faults->has_polled ? counts[1] : now;
	counts[1] = now;
	faults->has_polled = true;
	if (huge)
		file_number(&huge_bytes, "/sys/kernel/mm/transparent_hugepage/hpage_pmd_size");
	return (count - huge) * sysconf(_SC_PAGESIZE) + huge * huge_bytes;
}

void unseen_faults_end_poll(struct unseen_faults *faults)
{
	uint64_t explained = MIN(faults->reaped, faults->expected);
	uint64_t bytes = bytes_of(faults, faults->reaped - explained);

	faults->expected -= explained;
	faults->accounted += faults->reaped - explained;
	faults->max_bytes = MAX(faults->max_bytes, bytes);
	faults->reaped = 0;
}
