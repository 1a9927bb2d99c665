/* Gives the stack samples that were taken in file calls their paths. */
#pragma once

#include "capture/job/job.h"

/* From now on, samples keep to their file when it is renamed, as its calls do. */
void job_follow_renames(struct job *job);
/* Stores the sample, or holds it until its call's path record comes. */
void job_add_cpu_sample(struct job *job, struct job_thread *thread,
			struct profile_stack_sample *sample, const struct sampled_call *call);
/* The same for a wait that was just opened. */
void job_name_wait(struct job *job, struct job_thread *thread, struct open_wait *wait,
		   const struct sampled_call *call);
/* Gives the bucket's wait the name of the pipe that the thread is opening. */
void job_name_fifo_wait(struct job *job, struct job_thread *thread, int bucket);
/* Whether the call's time may be joined to that sample. */
bool job_is_same_file_call(const struct job *job, const struct job_thread *thread,
			   const struct profile_stack_sample *sample,
			   const struct sampled_call *call);
/* `name` is what the record resolved to. */
void job_name_samples(struct job *job, const struct path_record *record, uint32_t name);
