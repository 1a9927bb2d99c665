#include "analysis/findings/sampled_time.h"

#include <sys/param.h>

#include "analysis/code/tally.h"
#include "analysis/code/user_code.h"
#include "base/clock.h"
#include "base/text.h"

#define SAMPLES_PER_SCALE 20

bool sample_is_running(const struct diagnosis *job, const struct profile_stack_sample *sample)
{
	return sample->state == TIME_SAMPLED &&
	       is_in_budget(job->profile, job->processes, sample->thread);
}

int sample_bin(const struct diagnosis *job, const struct profile_stack_sample *sample)
{
	return MAX(MIN(sample->from_ns / job->profile->bin_ns, job->profile->bins - 1), 0);
}

void sample_scales_find(struct diagnosis *job)
{
	TALLY(sampled, PROFILE_MAX_BINS);
	TALLY(counts, PROFILE_MAX_BINS);
	double running_s = 0, sampled_s = 0, count = 0;
	bool has_dropped = job->fingerprint->dropped.samples > 0;

	array_each (sample, &job->profile->call_tree.samples)
		if (sample_is_running(job, sample)) {
			sampled.seconds[sample_bin(job, sample)] += seconds(sample->ns);
			counts.seconds[sample_bin(job, sample)]++;
		}
	for (int bin = 0, first = 0; bin < job->profile->bins; bin++) {
		running_s += job->budget->bins[bin].running_s;
		sampled_s += sampled.seconds[bin];
		count += counts.seconds[bin];
		if (count < SAMPLES_PER_SCALE && bin + 1 < job->profile->bins)
			continue;
		while (first <= bin)
			job->sample_scales[first++] =
				has_dropped && sampled_s > 0 ? running_s / sampled_s : 1;
		running_s = sampled_s = count = 0;
	}
}

double sample_cpu_s(const struct diagnosis *job, const struct profile_stack_sample *sample)
{
	return seconds(sample->ns) * job->sample_scales[sample_bin(job, sample)];
}

double sample_wall_s(const struct diagnosis *job, const struct profile_stack_sample *sample)
{
	const struct profile *profile = job->profile;
	int bin = sample_bin(job, sample);
	const struct bin_budget *sums = &job->budget->bins[bin];
	double busy_s = fmin(sums->running_s + sums->budget.seconds[PART_CPU_WAIT],
			     bin_width_s(profile, bin));

	return sample_cpu_s(job, sample) * (sums->running_s > 0 ? busy_s / sums->running_s : 1);
}

double usable_cores(const struct diagnosis *job)
{
	return fmin(job->fingerprint->allocation.cores, job->fingerprint->allocation.quota_cores);
}

struct busiest_line busiest_users_line(const struct code_paths *tree, const double *by_path_s)
{
	TALLY(frames, tree->frames.count);
	TALLY(functions, tree->functions.count);
	struct busiest_line busiest = {0};

	for (size_t path = 1; path < tree->paths.count; path++)
		if (by_path_s[path] > 0)
			frames.seconds[user_frame_of(tree, path)] += by_path_s[path];
	frames.seconds[0] = 0;
	for (size_t id = 1; id < frames.count; id++)
		functions.seconds[tree->frames.items[id].function] += frames.seconds[id];

	struct tally_entry function = tally_take_largest(&functions);

	for (size_t id = 1; id < frames.count; id++)
		if (tree->frames.items[id].function == function.id &&
		    frames.seconds[id] > frames.seconds[busiest.frame])
			busiest.frame = id;

	const struct code_frame *line = &tree->frames.items[busiest.frame];

	for (size_t id = 1; id < frames.count; id++)
		if (tree->frames.items[id].line == line->line &&
		    text_is_in(tree->frames.items[id].file, NAME_LIST(line->file)))
			busiest.line_s += frames.seconds[id];
	busiest.function_s = function.seconds;
	return busiest;
}
