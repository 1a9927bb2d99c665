#include "store/jobs/job_verdict.h"

#include <string.h>

#include "base/text.h"
#include "base/text_index.h"

#define MAX_FINDINGS 5
/* A job that only waits is named for what waited the longest. */
#define WAITING_WEIGHT 0.01
/* A finding of one step must cost this share of the job, */
#define LEAST_COST_SHARE 0.02
/* or, if it has no estimate, its step must last for this share. */
#define LEAST_STEP_SHARE 0.1
#define FAILURES NAME_LIST("out-of-memory", "hang")

/* The runs that have the same program, or the same image. */
struct run_tally {
	const struct job_run *heaviest;
	double weight;
};

static double weight_of(const struct job_run *run)
{
	return fmax(run->usage->cpu_s, 0) +
	       (run->usage->launches.is_true ? 0 : WAITING_WEIGHT * fmax(run->row->wall_s, 0));
}

/* A script that does little but start steps is not the application, however short they are. */
static bool only_launches(const struct job_run *run)
{
	return run->usage->launches.is_true &&
	       !(run->usage->cpu_s > LEAST_STEP_SHARE * run->row->wall_s + 1);
}

static const char *program_of(const struct job_run *run)
{
	return run->row->program;
}

static const char *image_of(const struct job_run *run)
{
	return run->row->image;
}

/* The heaviest run of the heaviest group. Runs that have no name form a group too. */
static const struct job_run *main_run(const job_run_list *runs,
				      const char *(*name_of)(const struct job_run *run))
{
	AUTO_TEXT_INDEX struct text_index names = {0};
	AUTO_FREE struct run_tally *tallies = alloc_zeroed(runs->count, sizeof(*tallies));
	const struct run_tally *best = NULL;

	array_each (run, runs) {
		if (only_launches(run))
			continue;

		struct run_tally *tally = &tallies[text_index_add(&names, name_of(run) ?: "")];

		tally->weight += weight_of(run);
		if (!tally->heaviest || weight_of(run) > weight_of(tally->heaviest))
			tally->heaviest = run;
		if (!best || tally->weight > best->weight)
			best = tally;
	}
	return best ? best->heaviest : runs->items;
}

static void describe_application(const job_run_list *runs, struct job_row *row)
{
	const struct job_run *application = main_run(runs, program_of);
	const struct job_run *contained = main_run(runs, image_of);

	text_set(&row->program, application->row->program);
	text_set(&row->node, application->row->node);
	text_set(&row->image, contained->row->image);
	text_set(&row->runtime, contained->row->runtime);
}

/* Each part of the budget gets its thread time. An older summary has only its largest part. */
static void add_budget(double parts_s[PART_COUNT], const struct job_run *run, enum part bound)
{
	const struct run_usage *usage = run->usage;

	if (isnan(usage->budget_s)) {
		parts_s[bound] += fmax(usage->cpu_s, run->row->wall_s);
		return;
	}
	for (int part = 0; part < PART_COUNT; part++) {
		/* Threads that wait for a CPU make the others wait for them. */
		bool is_caused = bound == PART_CPU_WAIT && part == PART_SYNCHRONIZATION;

		parts_s[is_caused ? PART_CPU_WAIT : part] +=
			fmax(usage->budget[part], 0) * usage->budget_s;
	}
}

static const char *bound_of(const job_run_list *runs)
{
	double parts_s[PART_COUNT] = {0}, unjudged_s = 0;
	const char *common = NULL;
	bool all_agree = true;
	int largest = 0;

	array_each (run, runs) {
		enum part bound = part_named(run->row->bound);

		if (bound == PART_COUNT) {
			unjudged_s += only_launches(run) ? 0 : fmax(run->usage->cpu_s, 0);
			continue;
		}
		add_budget(parts_s, run, bound);
		all_agree &= !common || common == part_names[bound];
		common = part_names[bound];
	}
	for (int part = 0; part < PART_COUNT; part++)
		largest = parts_s[part] > parts_s[largest] ? part : largest;
	if (!common || unjudged_s > parts_s[largest])
		return NULL;
	return all_agree ? common : part_names[largest];
}

/* One kind of finding, over all nodes and steps. */
struct finding_tally {
	const struct fingerprint_finding *worst;
	double worst_s, cost_s, weight_s, wall_s;
	size_t position;
};

typedef ARRAY(struct finding_tally) finding_tally_list;

/* A finding with no estimate keeps its place among those of its run. */
static double weight_s_of(const struct fingerprint_finding_list *findings, size_t index)
{
	if (text_is_in(findings->items[index].id, FAILURES))
		return INFINITY;
	while (index < findings->count && isnan(findings->items[index].cost_s))
		index++;
	return index < findings->count ? findings->items[index].cost_s : 0;
}

/* The share of a step's wall time that one of its runs stands for. */
static double share_of_step(const struct job_run *run)
{
	return job_run_is(run, "node") ? 1 / fmax(run->usage->step_nodes, 1) : 1;
}

static void add_findings(finding_tally_list *tallies, struct text_index *ids,
			 const struct job_run *run, double share)
{
	const struct fingerprint_finding_list *findings = &run->usage->findings;

	for (size_t i = 0; i < findings->count; i++) {
		const struct fingerprint_finding *finding = &findings->items[i];
		size_t number = text_index_add(ids, finding->id ?: "");
		double weight_s = weight_s_of(findings, i);

		if (number >= tallies->count)
			array_push(tallies, {finding, weight_s, NAN, .position = number});

		struct finding_tally *tally = &tallies->items[number];

		if (weight_s > tally->worst_s) {
			tally->worst = finding;
			tally->worst_s = weight_s;
		}
		if (!isnan(finding->cost_s))
			tally->cost_s = either(tally->cost_s, 0) + share * finding->cost_s;
		tally->weight_s += share * weight_s;
		tally->wall_s += share * run->row->wall_s;
	}
}

static int compare_tallies(const void *first, const void *second)
{
	const struct finding_tally *a = first, *b = second;

	return ORDER(b->weight_s, a->weight_s) ?: ORDER(a->position, b->position);
}

static bool is_negligible(const struct finding_tally *tally, double job_s)
{
	return isfinite(tally->weight_s) &&
	       (isnan(tally->cost_s) ? tally->wall_s < LEAST_STEP_SHARE * job_s
				     : tally->cost_s < LEAST_COST_SHARE * job_s);
}

static void append_finding(struct job_row *row, const struct fingerprint_finding *finding,
			   double cost_s)
{
	struct job_finding borrowed;

	schema_init(job_finding_schema(), &borrowed);
	borrowed.id = finding->id;
	borrowed.cost_s = cost_s;
	borrowed.summary = finding->summary;
	borrowed.advice = finding->advice;
	borrowed.functions = finding->functions;
	borrowed.change = finding->change;
	schema_copy(job_finding_schema(), schema_append(job_finding, &row->findings), &borrowed);
}

/* A finding's cost is the mean over the nodes of a step, and the sum over steps. */
static void describe_findings(const job_run_list *runs, struct job_row *row)
{
	AUTO_TEXT_INDEX struct text_index ids = {0};
	finding_tally_list tallies = {0};
	double steps_s = 0;

	array_each (run, runs)
		steps_s += run->usage->launches.is_true
				   ? 0
				   : share_of_step(run) * fmax(run->row->wall_s, 0);

	/* Steps that ran side by side share the job's wall time, which Slurm rounds down. */
	double overlap = steps_s > row->wall_s + 1 ? row->wall_s / steps_s : 1;

	array_each (run, runs)
		add_findings(&tallies, &ids, run,
			     runs->count > 1 ? overlap * share_of_step(run) : 1);
	if (runs->count > 1)
		array_sort(&tallies, compare_tallies);
	array_each (tally, &tallies)
		if (row->findings.count < MAX_FINDINGS &&
		    (runs->count == 1 || !is_negligible(tally, row->wall_s)))
			append_finding(row, tally->worst,
				       runs->count == 1 ? tally->worst->cost_s : tally->cost_s);
	array_free(&tallies);
}

/* NULL unless the job's last recorder merged just these runs. */
static const struct run_verdict *merged_verdict(const struct job_attempt *attempt)
{
	const struct job_run *script = job_attempt_script(attempt);

	return script && script->usage->job.profiles == attempt->runs.count ? &script->usage->job
									    : NULL;
}

void job_describe_verdict(const struct job_attempt *attempt, struct job_row *row)
{
	const struct run_verdict *merged = merged_verdict(attempt);

	if (!attempt->runs.count)
		return;
	describe_application(&attempt->runs, row);
	schema_start_list(&row->findings);
	if (merged) {
		text_set(&row->program, merged->program);
		text_set(&row->bound, merged->bound);
		array_each (finding, &merged->findings)
			append_finding(row, finding, finding->cost_s);
	} else {
		text_set(&row->bound, bound_of(&attempt->runs));
		describe_findings(&attempt->runs, row);
	}
	if (row->findings.count) {
		text_set(&row->finding, row->findings.items->id);
		row->finding_s = row->findings.items->cost_s;
	}
}
