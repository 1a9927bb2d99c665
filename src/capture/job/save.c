#include "capture/job/save.h"

#include <string.h>
#include <sys/param.h>

#include "capture/job/wakers.h"

/* A counter of 0 is not written, so unchanged counters are passed as 0. */
void job_put_thread(struct profile_writer *writer, struct job_thread *thread, int64_t end_ns)
{
	const __u64 *earlier = thread->earlier_counters;
	struct profile_thread row = {
		.id = thread->row.id,
		.process = thread->process->row.id,
		.tid = thread->row.tid,
		.start_ns = thread->row.start_ns,
		.end_ns = end_ns,
		.allowed_cpus = thread->row.allowed_cpus,
	};

	memcpy(row.name, thread->row.name, sizeof(row.name));
	for (int counter = 0; counter < COUNTER_COUNT; counter++)
		if (thread->changed_counters[counter])
			row.counters[counter] =
				thread->last.counters[counter] - (earlier ? earlier[counter] : 0);
	profile_put_thread(writer, &row);
	memset(thread->changed_counters, 0, sizeof(thread->changed_counters));
	thread->changed = false;
}

static void save_group_peak(struct job *job, struct group_peak *peak)
{
	if (peak->has_changed)
		profile_put_group_peak(
			job->writer, peak->process,
			(struct profile_group_peak){peak->bytes.least, peak->bytes.most});
	peak->has_changed = false;
}

static void save_group_peaks(struct job *job)
{
	array_each (peak, &job->footprint.ended_peaks)
		save_group_peak(job, peak);
	array_free(&job->footprint.ended_peaks);
	map_for_each (struct fork_group, group, &job->footprint.groups)
		save_group_peak(job, &group->peak);
}

static void save_memory(struct job *job)
{
	struct footprint *footprint = &job->footprint;

	footprint_refresh(footprint);
	save_group_peaks(job);
	if (!job->memory_seen)
		return;
	timeline_note_memory(&job->timeline, job->timeline.latest_ns,
			     footprint_take_peak(footprint));
	profile_put_number(job->writer, "mapped_file_bytes", footprint->max_file);
	profile_put_number(job->writer, "beyond_peak_bytes",
			   footprint->total_peak - footprint->peak);
	profile_put_number(job->writer, "doubted_bytes",
			   MAX(footprint->total_bound - footprint->total_peak, 0));
	profile_put_number(job->writer, "coinciding_bytes",
			   MAX(footprint->coinciding_peak - footprint->total_peak, 0));
	profile_put_number(job->writer, "runtime_peak_bytes",
			   MAX(footprint->runtime_peak, footprint->of_runtimes));
	if (footprint->counts_pages)
		profile_put_number(job->writer, "tmpfs_bytes", footprint->tmpfs_peak);
}

void job_save(struct job *job)
{
	save_memory(job);
	map_for_each (struct job_process, process, &job->processes) {
		if (process->changed)
			profile_put_process(job->writer, &process->row);
		process->changed = false;
	}
	map_for_each (struct job_thread, thread, &job->threads) {
		if (thread->changed)
			job_put_thread(job->writer, thread, STILL_RUNNING);
		thread_paths_save(&thread->paths, &job->samples.stack_samples, false);
	}
	job_save_wakers(job);
	timeline_save(&job->timeline);
	samples_save(&job->samples);
	files_save(&job->files);
	if (job->hidden_processes)
		profile_put_number(job->writer, "hidden_processes", job->hidden_processes);
	if (job->is_nested)
		profile_put_number(job->writer, "nested", true);
}
