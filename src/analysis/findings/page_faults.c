/* Kernel time that goes to handing out memory and taking it back. */
#include <sys/param.h>

#include "analysis/findings/density.h"
#include "analysis/findings/finding.h"
#include "analysis/findings/growth.h"
#include "analysis/findings/losses.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

/* Every job touches its memory once, so that must take more of the run to be worth a word. */
#define LEAST_CHURN_SHARE 0.15
#define LEAST_FIRST_TOUCH_SHARE 0.4
#define LEAST_FIRST_TOUCH_S 0.5
/* The faults of a briefer process are the price of starting it. */
#define SHORTEST_LIFE_S 0.5
/* A process reuses its memory if it faults in so many times its peak, or goes on faulting near it.
 */
#define LEAST_TURNOVER 3
#define NEAR_PEAK 0.92
#define LEAST_LATE_SHARE 0.2
#define FEWEST_RELEASES 2
/* Of the kernel's time, as timed. */
#define SAVED_BY_REUSE 0.9
/* A heap that is never trimmed may hold this much more. */
#define HEADROOM 2
/* Few of the samples that a calloc causes are inside it. */
#define MOST_CALLOC_SHARE 0.002
/* For each mapping by malloc. A long run may catch a calloc that is made only once. */
#define MOST_CALLOC_MAPPINGS 0.02
/* One calloc for each malloc would hardly be missed by so many samples. */
#define FEWEST_MALLOC_SAMPLES 8
#define RELEASING_CALLS NAME_LIST("*munmap", "*mremap", "*madvise", "*brk", "runtime.madvise*")
#define MAPPING_CALLS NAME_LIST("*mmap", "*mmap64", "*mprotect", "runtime.sysMmap*")

struct process_faults {
	double faults, file_faults;
	double running_s, fault_s;
	double late_fault_s;		     /* since the job's memory first came near its peak */
	double releases, releases_by_malloc; /* samples */
	int late_bin;
};

struct allocating {
	struct losses churn, first_touch;
	struct losses repeated;			 /* the churn without its first round */
	double by_calloc_s;			 /* or by mremap */
	double by_malloc_s;			 /* of the churn */
	size_t malloc_mappings, calloc_mappings; /* samples that asked the kernel for memory */
	double *fault_s;			 /* of the churn, by location */
	bool *has_churn;			 /* by process */
	double resident_bytes;			 /* the sum of those processes' peaks */
};

static const char *called_name(const struct diagnosis *job,
			       const struct profile_stack_sample *sample)
{
	return path_function(&job->code->tree, job->code->tree.path_of_node[sample->node])->name;
}

static bool is_call_of(const struct diagnosis *job, const struct profile_stack_sample *sample,
		       const char *const *names)
{
	return sample->call == CALL_OTHER && text_matches_any(called_name(job, sample), names);
}

/* Only glibc's malloc makes these calls from inside glibc. */
static bool is_called_by_malloc(const struct code_paths *tree, int32_t path)
{
	const struct code_function *caller = path_function(tree, tree->paths.items[path].parent);

	return text_matches_any(caller->object, NAME_LIST("libc.so.6", "libc-2.*"));
}

static bool is_inside(const struct code_paths *tree, int32_t path, const char *const *names)
{
	for (; path != path_in_application(tree, path) &&
	       path_function(tree, path)->role == ROLE_SYSTEM;
	     path = tree->paths.items[path].parent)
		if (text_has_any(path_function(tree, path)->name, names))
			return true;
	return false;
}

static int first_bin_near_peak(const struct profile *profile, const struct profile_process *process)
{
	const double *levels = profile->series[SERIES_MEMORY];
	/* The first bin may still have the memory of the process before it. */
	int first = MAX(process->start_ns / profile->bin_ns + 1, 0), bin = first;
	double peak = 0;

	for (; bin < profile->bins && bin * profile->bin_ns < process_end_ns(profile, process);
	     bin++)
		peak = fmax(peak, levels[bin]);
	for (bin = first; bin < profile->bins && !(levels[bin] >= NEAR_PEAK * peak);)
		bin++;
	return bin;
}

static struct process_faults *count_by_process(const struct diagnosis *job)
{
	const struct profile *profile = job->profile;
	const struct code_paths *tree = &job->code->tree;
	struct process_faults *all = alloc_zeroed(profile->processes.count + 1, sizeof(*all));

	array_each (process, &profile->processes)
		all[process->id].late_bin = first_bin_near_peak(profile, process);
	array_each (thread, &profile->threads) {
		all[thread->process].faults += thread->counters[COUNTER_MINOR_FAULTS];
		all[thread->process].file_faults += thread->counters[COUNTER_FILE_FAULTS];
	}
	array_each (sample, &profile->call_tree.samples) {
		struct process_faults *own = &all[process_of(profile, sample->thread)->id];

		if (sample->state != TIME_SAMPLED)
			continue;
		own->running_s += seconds(sample->ns);
		if (sample->call == CALL_FAULT) {
			own->fault_s += seconds(sample->ns);
			if (sample->from_ns / profile->bin_ns > own->late_bin)
				own->late_fault_s += seconds(sample->ns);
		}
		if (is_call_of(job, sample, RELEASING_CALLS)) {
			own->releases++;
			own->releases_by_malloc +=
				is_called_by_malloc(tree, tree->path_of_node[sample->node]);
		}
	}
	return all;
}

/* A JVM sizes its own heap, and faults on files are reading. */
static bool is_judged(const struct diagnosis *job, const struct profile_process *process,
		      const struct process_faults *own)
{
	return !process->runtime && !job->processes[process->id].is_launcher &&
	       strcmp(process->program, "java") != 0 && own->file_faults < own->faults / 2 &&
	       seconds(process_end_ns(job->profile, process) - process->start_ns) >=
		       SHORTEST_LIFE_S;
}

/* In a heap that is kept, calloc must zero pages that may never be used, and realloc must copy. */
static void note_allocator(const struct diagnosis *job, const struct profile_stack_sample *sample,
			   struct allocating *found)
{
	const struct code_paths *tree = &job->code->tree;
	int32_t path = tree->path_of_node[sample->node];
	bool is_mapping = is_call_of(job, sample, MAPPING_CALLS) ||
			  is_inside(tree, path, NAME_LIST("sysmalloc"));

	if (is_inside(tree, path, NAME_LIST("calloc", "mremap"))) {
		found->by_calloc_s += seconds(sample->ns);
		found->calloc_mappings += is_mapping;
	} else if (is_mapping && is_inside(tree, path, NAME_LIST("malloc", "operator new"))) {
		found->malloc_mappings++;
	}
	if (sample->call == CALL_FAULT && sample->node)
		found->fault_s[job->profile->call_tree.nodes.items[sample->node - 1].location] +=
			seconds(sample->ns);
}

static void sort_samples(const struct diagnosis *job, struct allocating *found)
{
	const struct profile *profile = job->profile;
	AUTO_FREE struct process_faults *all = count_by_process(job);
	double page_bytes = fmax(profile_number(profile, "page_bytes"), SAMPLED_PAGE_BYTES);

	array_each (sample, &profile->call_tree.samples) {
		const struct profile_process *process = process_of(profile, sample->thread);
		const struct process_faults *own = &all[process->id];

		if (sample->state != TIME_SAMPLED || !is_judged(job, process, own) ||
		    !(sample->call == CALL_FAULT || is_call_of(job, sample, RELEASING_CALLS) ||
		      is_call_of(job, sample, MAPPING_CALLS)))
			continue;

		double turnover = own->faults * page_bytes / process->resident_bytes;

		bool is_late = sample->from_ns / profile->bin_ns > own->late_bin;

		/* Faults without releases are the kernel's own doing, as in NUMA balancing. */
		if (own->releases >= FEWEST_RELEASES &&
		    (turnover >= LEAST_TURNOVER ||
		     own->late_fault_s > fmax(LEAST_LATE_SHARE * own->fault_s,
					      NOTABLE_SHARE * own->running_s))) {
			losses_add_sample(&found->churn, sample);
			if (is_late || turnover >= LEAST_TURNOVER)
				losses_add_sample(&found->repeated, sample);
			note_allocator(job, sample, found);
			found->has_churn[process->id] = true;
			if (own->releases_by_malloc > own->releases / 2)
				found->by_malloc_s += seconds(sample->ns);
		} else if (turnover > 0.5 && turnover < LEAST_TURNOVER &&
			   process->origin != ORIGIN_FORK) {
			/* Otherwise it has huge pages already, or is copying its parent's. */
			losses_add_sample(&found->first_touch, sample);
		}
	}
	array_each (process, &profile->processes)
		if (is_judged(job, process, &all[process->id]))
			found->resident_bytes += process->resident_bytes;
	found->resident_bytes /= profile->last_node + 1;
}

static bool has_headroom(const struct diagnosis *job, const struct allocating *found)
{
	return HEADROOM * found->resident_bytes <= memory_ceiling_of(job->profile).bytes;
}

/* A run may have no sample in calloc at all, so its absence is not enough. */
static bool is_harmless_to_keep(const struct diagnosis *job, const struct allocating *found)
{
	enum density density = density_of(job, found->fault_s, found->has_churn);

	if (density == DENSITY_SPARSE ||
	    found->by_calloc_s > MOST_CALLOC_SHARE * found->churn.total_s ||
	    found->calloc_mappings > MOST_CALLOC_MAPPINGS * found->malloc_mappings)
		return false;
	return density == DENSITY_DENSE || found->malloc_mappings >= FEWEST_MALLOC_SAMPLES;
}

static void describe_churn(const struct diagnosis *job, const struct allocating *found,
			   double share, struct fingerprint_finding *out)
{
	const struct code_paths *tree = &job->code->tree;
	int32_t path = losses_worst_path(&found->churn);
	AUTO_FREE char *place = finding_place(out, tree, path);
	bool is_python =
		path_function(tree, path_in_application(tree, path))->language == LANGUAGE_PYTHON;
	bool can_keep = found->by_malloc_s > found->churn.total_s / 2 && has_headroom(job, found) &&
			is_harmless_to_keep(job, found);

	out->summary =
		alloc_printf("Memory is allocated and freed again and again, mostly in %s. The "
			     "kernel spends %s of the run mapping and zeroing its pages.",
			     place, SHARE_TEXT(share));
	out->advice = alloc_printf(
		"%s%s",
		is_python ? "Allocate the arrays or buffers once and work in place (a *= 2, or "
			    "out= in numpy)."
			  : "Allocate the buffer once, outside the loop, and reuse it.",
		can_keep ? " Or set MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=68719476736 "
			   "MALLOC_TOP_PAD_=67108864, so that malloc keeps freed memory."
			 : "");
	out->cost_s = SAVED_BY_REUSE * losses_wall_s(&found->repeated);
	if (!can_keep)
		return;
	finding_set_variable(out, "MALLOC_MMAP_MAX_", "0");
	finding_set_variable(out, "MALLOC_TRIM_THRESHOLD_", "68719476736");
	/* Without it, a thread's own heap is unmapped whenever it is empty. */
	finding_set_variable(out, "MALLOC_TOP_PAD_", "67108864");
}

/* Huge pages are not advised: in a virtual machine they can take several times as long. */
static void describe_first_touch(const struct diagnosis *job, const struct allocating *found,
				 double share, struct fingerprint_finding *out)
{
	AUTO_FREE char *place =
		finding_place(out, &job->code->tree, losses_worst_path(&found->first_touch));

	out->summary =
		alloc_printf("Page faults take %s of the run, as new memory is touched for the "
			     "first time, mostly in %s.",
			     SHARE_TEXT(share), place);
	out->advice = alloc_string(
		"Touch less memory, with smaller types or by working through the data in pieces "
		"that reuse one buffer. If it is all needed, fill it from several threads.");
}

static void allocating_free(struct allocating *found)
{
	losses_free(&found->churn);
	losses_free(&found->repeated);
	losses_free(&found->first_touch);
	free(found->fault_s);
	free(found->has_churn);
}

static bool page_faults_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	CLEANUP(allocating_free)
	struct allocating found = {
		.churn = losses_new(job),
		.repeated = losses_new(job),
		.first_touch = losses_new(job),
		.fault_s =
			alloc_zeroed(job->profile->call_tree.locations.count + 1, sizeof(double)),
		.has_churn = alloc_zeroed(job->profile->processes.count + 1, sizeof(bool)),
	};
	double run_s = fingerprint_application_s(job->fingerprint);

	sort_samples(job, &found);

	double churn_s = losses_wall_s(&found.churn), first_s = losses_wall_s(&found.first_touch);

	if (churn_s >= LEAST_CHURN_SHARE * run_s)
		describe_churn(job, &found, fmin(churn_s / run_s, 1), out);
	else if (first_s >= LEAST_FIRST_TOUCH_SHARE * run_s && first_s >= LEAST_FIRST_TOUCH_S)
		describe_first_touch(job, &found, fmin(first_s / run_s, 1), out);
	return out->summary;
}

const struct finding_rule page_faults_rule = {.id = "page-faults", .detect = page_faults_detect};
