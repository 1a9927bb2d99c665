#include "analysis/sections/commands.h"

#include <signal.h>
#include <sys/param.h>

#include "analysis/facts/step_memory.h"
#include "base/map.h"
#include "base/text.h"
#include "base/units.h"

#define MOST_ROWS 100
/* Beyond this many rows, brief runs of one program are summed. */
#define FEW_ROWS 30
#define BRIEF_NS 5e7
/* Beyond MOST_ROWS, all are summed but this many that each take a notable share of the job. */
#define MOST_KEPT_APART 40
#define NOTABLE_RUN_SHARE 0.01
/* A driver is listed if its own CPU time is above both of these. */
#define NOTABLE_DRIVER_SHARE 0.05
#define NOTABLE_DRIVER_NS 5e7
/* A peak is given if its range is narrower than either of these. */
#define WIDEST_RANGE_SHARE 0.1
#define WIDEST_RANGE_BYTES (4 * MIB)
/* Polling /proc sees too little of a shorter step to know its memory. */
#define SHORTEST_POLLED_NS 1e9

/* One step, or the sum of several runs of one program. */
struct command_row {
	const struct command_step *step; /* the largest */
	const char *program;
	double busiest_ns; /* the CPU time of that program's busiest thread */
	const struct profile_process *failure;
	int failure_weight;
	double runs, failures, start_ns, wall_ns, cpu_ns;
	struct memory_range memory;
};

typedef ARRAY(struct command_row) command_row_list;

struct program_runs {
	uint64_t key;
	size_t count;
	bool is_summed;
	struct command_row *sum;
};

/* How well the way that a process ended describes how its step ended. 0 if not at all. */
static int failure_weight(const struct command_step *step, const struct profile_process *row,
			  const struct process_class *process)
{
	bool is_first =
		(row->pid == step->first->pid && row->part == step->first->part) || !row->parent;

	if (row->is_oom_victim)
		return 3;
	/* A launcher outlives a rank that crashes, and ends the other ranks. */
	if (step->is_launch && process->rank != NO_RANK && row->signal && row->signal != SIGTERM &&
	    row->signal != SIGPIPE)
		return 2;
	return is_first && (row->signal || row->exit_code);
}

static void find_failures(const struct profile *profile, const struct process_class *processes,
			  const struct command_steps *steps, struct command_row *rows)
{
	array_each (process, &profile->processes) {
		struct command_row *row = &rows[steps->of_process[process->id]];
		int weight = failure_weight(row->step, process, &processes[process->id]);

		if (weight > row->failure_weight ||
		    (row->failure && weight == row->failure_weight &&
		     process->end_ns < row->failure->end_ns)) {
			row->failure = process;
			row->failure_weight = weight;
			row->failures = 1;
		}
	}
}

/* A launch is called by the program of its ranks. */
static void name_launches(const struct profile *profile, const struct process_class *processes,
			  const char *const *programs, const struct command_steps *steps,
			  struct command_row *rows)
{
	array_each (thread, &profile->threads) {
		struct command_row *row = &rows[steps->of_process[thread->process]];

		if (!row->step->is_launch || !is_in_budget(profile, processes, thread->id) ||
		    thread->counters[COUNTER_CPU_NS] <= row->busiest_ns)
			continue;
		row->busiest_ns = thread->counters[COUNTER_CPU_NS];
		row->program = programs[thread->process];
	}
}

/* A multi-call binary, a link such as awk and a versioned compiler go by the name that was typed.
 */
static const char *typed_name(const struct profile_process *row, const char *program)
{
	const char *typed = basename(words_at(&row->arguments, 0) ?: "");

	return *typed && program == row->program ? typed : program;
}

static command_row_list list_steps(const struct profile *profile,
				   const struct process_class *processes,
				   const char *const *programs, const struct command_steps *steps)
{
	AUTO_FREE struct memory_range *memory = step_memory_find(profile, steps);
	bool is_polled = !has_probes(profile), has_memory = !isnan(memory_peak_bytes(profile));
	command_row_list rows = {0};

	array_each (step, &steps->list) {
		double wall_ns = MAX(step->end_ns - step->start_ns, 0);
		struct memory_range range = memory[rows.count];

		if (!has_memory || (is_polled && wall_ns < SHORTEST_POLLED_NS))
			range.most = INFINITY;
		array_push(&rows, {.step = step,
				   .program = typed_name(step->first, programs[step->first->id]),
				   .runs = 1,
				   .start_ns = step->start_ns,
				   .wall_ns = wall_ns,
				   .cpu_ns = step->cpu_ns,
				   .memory = range});
	}
	if (!rows.items)
		return rows;
	find_failures(profile, processes, steps, rows.items);
	name_launches(profile, processes, programs, steps, rows.items);
	return rows;
}

/* Returns their CPU time. */
static double drop_idle_drivers(command_row_list *rows)
{
	double all_ns = 0, dropped_ns = 0;
	size_t kept = 0;

	array_each (row, rows)
		all_ns += row->cpu_ns;
	array_each (row, rows) {
		if (row->step->is_driver &&
		    row->cpu_ns < fmax(NOTABLE_DRIVER_SHARE * all_ns, NOTABLE_DRIVER_NS))
			dropped_ns += row->cpu_ns;
		else
			rows->items[kept++] = *row;
	}
	rows->count = kept;
	return dropped_ns;
}

static double size_ns(const struct command_row *row)
{
	return row->step->is_driver ? row->cpu_ns : fmax(row->wall_ns, row->cpu_ns);
}

static int compare_starts(const void *first, const void *second)
{
	const struct command_row *a = first, *b = second;

	return ORDER(a->start_ns, b->start_ns) ?: ORDER(a->step->first->id, b->step->first->id);
}

static int compare_sizes(const void *first, const void *second)
{
	return ORDER(size_ns(second), size_ns(first)) ?: compare_starts(first, second);
}

static int compare_counts(const void *first, const void *second)
{
	const struct program_runs *a = *(void *const *)first, *b = *(void *const *)second;

	return ORDER(b->count, a->count) ?: ORDER(a->key, b->key);
}

static struct program_runs *runs_of(struct map *programs, const struct command_row *row)
{
	uint64_t key = hash_number(key_of_name(row->program), row->step->is_driver);

	return map_obtain(programs, &key);
}

static void add_run(struct command_row *sum, const struct command_row *run)
{
	sum->runs += run->runs;
	sum->failures += run->failures;
	sum->start_ns = fmin(sum->start_ns, run->start_ns);
	sum->wall_ns += run->wall_ns;
	sum->cpu_ns += run->cpu_ns;
	sum->memory.least = fmax(sum->memory.least, run->memory.least);
	sum->memory.most = fmax(sum->memory.most, run->memory.most);
}

/*
 * Sums the runs of the most repeated programs, until there are only a few rows. Up to
 * `most_apart` runs of at least `large_ns` keep their own rows. The rows end up largest first.
 */
static void sum_repeats(command_row_list *rows, double large_ns, size_t most_apart)
{
	CLEANUP(map_clear) struct map programs = MAP_OF(struct program_runs, key);
	size_t apart = 0, left = rows->count;

	array_sort(rows, compare_sizes);
	while (apart < MIN(rows->count, most_apart) && size_ns(&rows->items[apart]) >= large_ns)
		apart++;
	for (size_t i = apart; i < rows->count; i++)
		runs_of(&programs, &rows->items[i])->count++;

	item_list order = map_list(&programs);
	size_t kept = apart;

	array_sort(&order, compare_counts);
	for (size_t i = 0; i < order.count && left > FEW_ROWS; i++) {
		struct program_runs *runs = order.items[i];

		runs->is_summed = true;
		left -= runs->count - 1;
	}
	array_free(&order);
	for (size_t i = apart; i < rows->count; i++) {
		struct program_runs *runs = runs_of(&programs, &rows->items[i]);

		if (runs->sum) {
			add_run(runs->sum, &rows->items[i]);
			continue;
		}
		runs->sum = runs->is_summed ? &rows->items[kept] : NULL;
		rows->items[kept++] = rows->items[i];
	}
	rows->count = kept;
	array_sort(rows, compare_sizes);
}

static double peak_bytes(struct memory_range range)
{
	return range.most - range.least <=
			       fmax(WIDEST_RANGE_SHARE * range.least, WIDEST_RANGE_BYTES)
		       ? round((range.least + range.most) / 2)
		       : NAN;
}

static void describe_row(const struct command_row *row, struct fingerprint_step *out)
{
	const struct profile_process *first = row->step->first;
	const struct profile_process *failure = row->runs == 1 ? row->failure : NULL;

	words_each (word, &first->arguments)
		text_list_add(&out->command, word);
	if (!out->command.count)
		text_list_add(&out->command, first->program);
	out->program = text_reversible(row->program);
	out->start_s = row->start_ns / 1e9;
	out->wall_s = row->wall_ns / 1e9;
	out->cpu_s = row->cpu_ns / 1e9;
	out->peak_bytes = peak_bytes(row->memory);
	out->runs = row->runs;
	out->failures = row->failures;
	out->is_driver = flag_of(row->step->is_driver);
	if (failure)
		out->exit_code = failure->signal ? 128 + failure->signal : failure->exit_code;
	if (failure && failure->signal)
		text_set(&out->signal, strsignal(failure->signal));
}

static void describe_unlisted(const command_row_list *rows,
			      struct fingerprint_unlisted_steps *unlisted)
{
	unlisted->runs = unlisted->wall_s = unlisted->cpu_s = 0;
	for (size_t i = MOST_ROWS; i < rows->count; i++) {
		unlisted->runs += rows->items[i].runs;
		unlisted->wall_s += rows->items[i].wall_ns / 1e9;
		unlisted->cpu_s += rows->items[i].cpu_ns / 1e9;
	}
}

static void explain_peaks(const struct profile *profile, struct fingerprint *out)
{
	bool has_null = false;

	array_each (step, &out->commands)
		has_null |= isnan(step->peak_bytes);
	if (has_null)
		fingerprint_explain_rows(
			out, commands,
			has_probes(profile)
				? "a step has no peak if its memory cannot be told from that of "
				  "other steps at the time, or from mapped files"
				: "polling /proc did not see enough of some steps to know their "
				  "peak memory");
}

void describe_commands(const struct profile *profile, const struct process_class *processes,
		       const char *const *programs, struct fingerprint *out)
{
	if (!profile->processes.count) {
		fingerprint_explain(out, commands, "no process was recorded");
		fingerprint_explain(out, unlisted_commands, "no process was recorded");
		return;
	}

	CLEANUP(steps_free) struct command_steps steps = steps_find(profile, processes, programs);
	command_row_list rows = list_steps(profile, processes, programs, &steps);
	double notable_ns = NOTABLE_RUN_SHARE * profile->wall_ns;

	out->unlisted_commands.driver_cpu_s = drop_idle_drivers(&rows) / 1e9;
	if (rows.count <= MOST_ROWS)
		sum_repeats(&rows, fmin(notable_ns, BRIEF_NS), MOST_ROWS);
	else
		sum_repeats(&rows, notable_ns, MOST_KEPT_APART);
	describe_unlisted(&rows, &out->unlisted_commands);
	rows.count = MIN(rows.count, MOST_ROWS);
	array_sort(&rows, compare_starts);
	schema_start_list(&out->commands);
	array_each (row, &rows)
		describe_row(row, schema_append(fingerprint_step, &out->commands));
	explain_peaks(profile, out);
	array_free(&rows);
}
