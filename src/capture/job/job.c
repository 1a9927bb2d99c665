#include "capture/job/job.h"

#include <sys/param.h>

#include "base/clock.h"
#include "capture/memory/smaps.h"

#define STEADY_MEMORY_SHARE 0.02

void job_init(struct job *job, struct profile_writer *writer, const struct libraries *libraries)
{
	*job = (struct job){
		.writer = writer,
		.end_ns = INT64_MAX,
		.processes = MAP_OF(struct job_process, key),
		.threads = MAP_OF(struct job_thread, key),
		.wakers.unsaved = MAP_OF(struct profile_waker, key),
		.containers.writer = writer,
	};
	timeline_init(&job->timeline, writer);
	footprint_init(&job->footprint);
	tmpfs_inodes_init(&job->tmpfs_inodes);
	samples_init(&job->samples, writer, libraries, &job->cpu_limit);
	files_init(&job->files, writer);
	connections_init(&job->connections, writer);
}

void job_process_free(struct job_process *process)
{
	profile_process_free(&process->row);
	mappings_free(&process->mappings);
	array_free(&process->samples_by_cpu);
}

void job_free(struct job *job)
{
	map_for_each (struct job_process, process, &job->processes)
		job_process_free(process);
	map_clear(&job->processes);
	map_for_each (struct job_thread, thread, &job->threads) {
		free(thread->earlier_counters);
		thread_paths_free(&thread->paths);
	}
	map_clear(&job->threads);
	timeline_free(&job->timeline);
	containers_free(&job->containers);
	footprint_free(&job->footprint);
	tmpfs_inodes_free(&job->tmpfs_inodes);
	samples_free(&job->samples);
	map_clear(&job->wakers.unsaved);
	id_table_free(&job->wakers.pairs);
	id_table_free(&job->wakers.ended_threads);
	files_free(&job->files);
	connections_free(&job->connections);
}

int64_t job_time_of(const struct job *job, const struct record *record)
{
	return MIN(MAX((int64_t)record->time_ns - job->start_ns, 0), job->end_ns);
}

void job_start_at(struct job *job, int64_t start_ns)
{
	job->start_ns = job->files.start_ns = job->connections.start_ns = start_ns;
	profile_put_start(job->writer,
			  clock_read_ns(CLOCK_REALTIME) - (clock_now_ns() - start_ns) / CLOCK_RATE);
}

void job_end_at(struct job *job, int64_t end_ns)
{
	job->end_ns = MIN(job->end_ns, MAX(end_ns, job->last_record_ns));
	timeline_end_at(&job->timeline, job->end_ns);
}

/* The place in an R script is read from the live process, so such a job is never steady. */
static void check_steadiness(struct job *job, int64_t time_ns)
{
	int64_t bytes = job->footprint.total.most;

	if (llabs(bytes - job->steady_bytes) <= STEADY_MEMORY_SHARE * bytes &&
	    !job->samples.stacks->r.processes.count)
		return;
	job->steady_since_ns = time_ns;
	job->steady_bytes = bytes;
}

void job_tick(struct job *job, int64_t time_ns, unsigned cpus)
{
	cpu_limit_refill(&job->cpu_limit, time_ns, job->running_ns);
	symbols_tick(&job->samples.stacks->symbols, time_ns, cpus * time_ns - job->running_ns);
	job->footprint.threads = job->threads.count;
	if (!job->footprint.counts_pages)
		job->footprint.inodes = tmpfs_inodes_bytes(&job->tmpfs_inodes, &job->footprint);
	footprint_refresh(&job->footprint);
	smaps_resolve_uncertainty(&job->footprint, &job->cpu_limit);
	timeline_note_memory(&job->timeline, time_ns, footprint_take_peak(&job->footprint));
	check_steadiness(job, time_ns);
}

bool job_process_is_application(const struct job_process *process)
{
	return !process->row.runtime && process->row.pid;
}
