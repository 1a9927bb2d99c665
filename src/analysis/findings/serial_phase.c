#include "analysis/findings/serial_phase.h"

#include "analysis/code/tally.h"
#include "analysis/findings/finding.h"
#include "analysis/findings/lone_compressor.h"
#include "analysis/findings/parallel_work.h"
#include "analysis/findings/serial_part.h"
#include "analysis/time/budget.h"
#include "base/units.h"

#define ONE_BUSY_CORE 0.6
#define LEAST_COST_SHARE 0.1
/* The threads of a language's runtime can make a serial program look parallel, up to this. */
#define TRULY_PARALLEL_CORES 1.4
#define SEVERAL (-1)

static double length_of(const struct fingerprint_phase *phase)
{
	return phase->end_s - phase->start_s;
}

static bool is_serial(const struct fingerprint_phase *phase)
{
	return phase->cores_working >= ONE_BUSY_CORE && phase->cores_working <= SERIAL_CORES &&
	       phase->budget[PART_CPU_WAIT] < 0.25;
}

static bool has_bin(const struct profile *profile, const struct fingerprint_phase *phase, int bin)
{
	double middle_s = bin_start_s(profile, bin) + bin_width_s(profile, bin) / 2;

	return middle_s >= phase->start_s && middle_s < phase->end_s;
}

static double cores_in(const struct profile *profile, const struct fingerprint_phase *phase,
		       const double *by_bin_s)
{
	double sum_s = 0;

	for (int bin = 0; bin < profile->bins; bin++)
		sum_s += has_bin(profile, phase, bin) ? by_bin_s[bin] : 0;
	return sum_s / length_of(phase);
}

/* A slot has the one worker that was seen, from 1, or SEVERAL. */
static void note_worker(int64_t *slot, int64_t worker)
{
	*slot = !*slot || *slot == worker ? worker : SEVERAL;
}

/*
 * By path: whether several ranks run it, or several threads in an OpenMP region. One that is left
 * alone with such work has too large a share of it, which is imbalance.
 */
static bool *find_divided_paths(const struct code_profile *code, const uint8_t *traits)
{
	const struct code_paths *tree = &code->tree;
	AUTO_FREE int64_t *ranks = alloc_zeroed(tree->paths.count, sizeof(*ranks));
	AUTO_FREE int64_t *threads = alloc_zeroed(tree->frames.count, sizeof(*threads));
	bool *is_divided = alloc_zeroed(tree->paths.count, sizeof(*is_divided));

	array_each (time, &code->times) {
		int32_t own = path_in_application(tree, time->path);

		if (!own || !time_is_useful(time))
			continue;
		if (code->rank_of_thread[time->thread] >= 0)
			note_worker(&ranks[own], code->rank_of_thread[time->thread] + 1);
		if (traits[own] & PATH_IN_OPENMP)
			note_worker(&threads[tree->paths.items[own].frame], time->thread);
	}
	for (size_t path = 1; path < tree->paths.count; path++) {
		int32_t own = path_in_application(tree, path);

		is_divided[path] =
			ranks[own] == SEVERAL || (traits[own] & PATH_IN_OPENMP &&
						  threads[tree->paths.items[own].frame] == SEVERAL);
	}
	return is_divided;
}

double serial_phases_cost_s(const struct diagnosis *job)
{
	AUTO_FREE uint8_t *traits = path_traits_find(&job->code->tree);
	AUTO_FREE bool *is_divided = find_divided_paths(job->code, traits);
	double divided_s[PROFILE_MAX_BINS] = {0};
	double serial_s = 0, parallel_s = 0, parallel_core_s = 0;

	array_each (time, &job->code->times)
		if (time_is_useful(time) && is_divided[time->path])
			divided_s[time->bin] += time->seconds;
	array_each (phase, &job->fingerprint->phases) {
		double cores = phase->cores_working;

		if (cores >= PARALLEL_CORES) {
			parallel_s += length_of(phase);
			parallel_core_s += length_of(phase) * cores;
		} else if (is_serial(phase)) {
			serial_s += length_of(phase) *
				    fmax(1 - cores_in(job->profile, phase, divided_s), 0);
		}
	}
	if (parallel_s < NOTABLE_SHARE * fingerprint_application_s(job->fingerprint))
		return 0;
	return serial_s * (1 - parallel_s / parallel_core_s);
}

/* The phases in which one core works, without the start-up. `by_path` gets what ran in them. */
static struct serial_part find_serial_phases(const struct diagnosis *job, const uint8_t *traits,
					     double *by_path)
{
	const struct profile *profile = job->profile;
	AUTO_FREE bool *is_divided = find_divided_paths(job->code, traits);
	TALLY(processes, profile->processes.count + 1);
	double service_s[PROFILE_MAX_BINS] = {0}, excused_s[PROFILE_MAX_BINS] = {0};
	bool is_serial_bin[PROFILE_MAX_BINS] = {0};
	struct serial_part part = {0};
	double parallel_s = 0;

	array_each (time, &job->code->times) {
		if (!time_is_useful(time))
			continue;
		if (thread_serves_runtime(&profile->threads.items[time->thread - 1]))
			service_s[time->bin] += time->seconds;
		else if (traits[time->path] & PATH_STARTS_UP || is_divided[time->path])
			excused_s[time->bin] += time->seconds;
	}
	array_each (phase, &job->fingerprint->phases) {
		double cores = phase->cores_working - cores_in(profile, phase, service_s);

		if (phase->cores_working >= PARALLEL_CORES && cores >= TRULY_PARALLEL_CORES) {
			if (!parallel_s && part.serial_s < LONGEST_SETUP_S) {
				part.serial_s = 0;
				memset(is_serial_bin, 0, sizeof(is_serial_bin));
			}
			parallel_s += length_of(phase);
			part.parallel_work_s += length_of(phase) * cores;
		} else if (is_serial(phase)) {
			part.serial_s +=
				length_of(phase) * fmax(1 - cores_in(profile, phase, excused_s), 0);
			for (int bin = 0; bin < profile->bins; bin++)
				is_serial_bin[bin] |= has_bin(profile, phase, bin);
		}
	}
	if (parallel_s < NOTABLE_SHARE * fingerprint_application_s(job->fingerprint))
		return (struct serial_part){0};
	part.width = part.parallel_work_s / parallel_s;
	array_each (time, &job->code->times) {
		if (!is_serial_bin[time->bin] || !time_is_useful(time) ||
		    traits[time->path] & PATH_STARTS_UP || is_divided[time->path])
			continue;
		processes.seconds[process_of(profile, time->thread)->id] += time->seconds;
		by_path[time->path] += time->seconds;
		part.in_region_s += traits[time->path] & PATH_IN_OPENMP ? time->seconds : 0;
	}

	int process = tally_take_largest(&processes).id;

	part.process = process == NOTHING_LEFT ? 0 : process;
	return part;
}

static double cost_of(const struct serial_part *part)
{
	return part->width > 1 ? part->serial_s * (1 - 1 / part->width) : 0;
}

/* By Amdahl's law, the efficiency falls to a half at 2 + parallel / serial threads. */
static char *describe_limit(const struct serial_part *part)
{
	double ratio = part->parallel_work_s / part->serial_s;
	const char *workers = part->has_ranks ? "ranks" : "threads";

	return alloc_printf("Until then, more than %.0f %s would waste over half of their cores, "
			    "and no number can be over %.1f times as fast as one.",
			    round(2 + ratio), workers, 1 + ratio);
}

static void advise(const struct serial_part *part, const char *subject, const char *substitute,
		   struct fingerprint_finding *out)
{
	AUTO_FREE char *limit = describe_limit(part);

	if (part->in_region_s > part->serial_s / 2)
		out->advice =
			alloc_string("It is inside an OpenMP region, but only one thread runs it. "
				     "Look for an if or num_threads clause, or a single or master "
				     "block, and share that work among the threads.");
	else if (substitute)
		out->advice = alloc_printf("Use %s instead. %s", substitute, limit);
	else if (part->has_ranks)
		out->advice = alloc_printf("Divide %s among the ranks. %s", subject, limit);
	else
		out->advice = alloc_printf("Make %s parallel%s. %s", subject,
					   part->has_openmp ? " with OpenMP too" : "", limit);
}

/* More cores shorten only the rest, so this part soon sets the run time. */
static bool serial_phase_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	const struct code_paths *tree = &job->code->tree;
	AUTO_FREE uint8_t *traits = path_traits_find(tree);
	TALLY(of_phases, tree->paths.count);
	TALLY(of_leader, tree->paths.count);
	struct serial_part phases = find_serial_phases(job, traits, of_phases.seconds);
	struct serial_part leader = serial_part_find(job, traits, of_leader.seconds);
	/* Where both see the same time, the second knows more about it. */
	bool is_leader = cost_of(&leader) > (1 - LEAST_COST_SHARE) * cost_of(&phases);
	const struct serial_part *part = is_leader ? &leader : &phases;
	struct lone_compressor compressor = lone_compressor_find(job);
	double least_s = LEAST_COST_SHARE * fingerprint_application_s(job->fingerprint);

	/* An option is easier to change than code, so it need not save as much. */
	if (compressor.is_parallel_job && compressor.saving_s >= fmax(least_s, cost_of(part) / 2)) {
		lone_compressor_describe(job, &compressor, out);
		return true;
	}
	out->cost_s = cost_of(part);
	if (!(out->cost_s >= least_s))
		return false;

	int32_t frame =
		heaviest_user_frame(tree, is_leader ? of_leader.seconds : of_phases.seconds);
	const char *program = part->process ? job->files->programs[part->process] : NULL;
	const char *substitute = parallel_compressor_for(program);
	AUTO_FREE char *place = frame && !substitute ? finding_frame(out, tree, frame)
				: program	     ? finding_name(out, NAMED_PROGRAM, program)
						     : NULL;
	AUTO_FREE char *name =
		frame && !substitute
			? finding_name(
				  out, NAMED_FUNCTION,
				  tree->functions.items[tree->frames.items[frame].function].name)
			: NULL;

	out->summary =
		alloc_printf("Only %s worked for %s, which is %s of the run%s%s.",
			     part->has_ranks ? "rank 0" : "one core", SECONDS_TEXT(part->serial_s),
			     SHARE_TEXT(part->serial_s / job->fingerprint->wall_s),
			     place ? ", mostly in " : "", place ?: "");
	advise(part, name ?: "that part", substitute, out);
	return true;
}

static const char *const symptoms[] = {"thread-waits", "imbalance", NULL};

const struct finding_rule serial_phase_rule = {
	.id = "serial-phase", .detect = serial_phase_detect, .explains = symptoms};
