#include "capture/memory/unseen_faults.h"

#include <sys/param.h>

#include "base/file.h"

void unseen_faults_look_at(struct unseen_faults *faults, pid_t pid, struct fault_counts *last,
			   bool is_baseline)
{
	AUTO_FREE char *text = file_text("/proc/%d/stat", pid);
	struct task_stat stat;

	if (!text || !process_parse_stat(text, &stat) || stat.minor_faults < last->own)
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

void unseen_faults_end_look(struct unseen_faults *faults)
{
	uint64_t explained = MIN(faults->reaped, faults->expected);

	faults->expected -= explained;
	faults->accounted += faults->reaped - explained;
	faults->most_in_a_look = MAX(faults->most_in_a_look, faults->reaped - explained);
	faults->reaped = 0;
}
