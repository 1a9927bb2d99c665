#include <sys/param.h>

#include "analysis/code/tally.h"
#include "analysis/findings/finding.h"
#include "analysis/findings/parallel_work.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "base/units.h"

/* A process or thread is brief below this much CPU time. An interpreter needs a while to start. */
#define BRIEF_PROCESS_S 0.25
#define BRIEF_THREAD_S 0.002
#define FEWEST_STARTS 50
#define FEWEST_RUNS 10
#define LEAST_COST_SHARE 0.2
/* Brief processes that spend less of their CPU time on starting and ending do real work. */
#define LEAST_OVERHEAD_SHARE 0.5
#define MOST_NAMED_COMMANDS 3
#define SHELLS                                                                                     \
	NAME_LIST("sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "csh", "tcsh", "busybox")
#define COMPILERS NAME_LIST("cc1", "f951", "clang", "flang", "rustc", "compile", "javac", "nvcc")

struct churn {
	const struct diagnosis *job;
	bool *is_brief;	   /* by thread */
	int64_t *starters; /* by process: the nearest ancestor that is not brief, or itself */
	int64_t starter;   /* the one with the most starts */
	double processes, threads;
	double overhead_share; /* of the brief threads' CPU time */
};

struct program_count {
	uint64_t key;
	const char *name;
	double runs;
};

/* A process that forks many others is the one with the loop, however little it does itself. */
static void find_brief(struct churn *churn)
{
	const struct profile *profile = churn->job->profile;
	TALLY(cpu, profile->processes.count + 1);
	TALLY(forks, profile->processes.count + 1);
	TALLY(starts, profile->processes.count + 1);

	array_each (thread, &profile->threads)
		cpu.seconds[thread->process] += seconds(thread->counters[COUNTER_CPU_NS]);
	array_each (process, &profile->processes)
		forks.seconds[process->parent] += process->origin == ORIGIN_FORK;
	array_each (process, &profile->processes) {
		bool is_brief = process->parent && process->end_ns != STILL_RUNNING &&
				cpu.seconds[process->id] < BRIEF_PROCESS_S &&
				forks.seconds[process->id] < FEWEST_STARTS;

		churn->starters[process->id] =
			is_brief ? churn->starters[process->parent] : process->id;
		if (is_brief && process->origin == ORIGIN_FORK && !process->runtime) {
			churn->processes++;
			starts.seconds[churn->starters[process->id]]++;
		}
	}
	array_each (thread, &profile->threads) {
		bool is_of_brief_process = churn->starters[thread->process] != thread->process;
		bool is_brief = !is_main_thread(profile, thread) &&
				thread->end_ns != STILL_RUNNING &&
				seconds(thread->counters[COUNTER_CPU_NS]) < BRIEF_THREAD_S;

		churn->is_brief[thread->id] =
			(is_of_brief_process || is_brief) &&
			is_in_budget(profile, churn->job->processes, thread->id);
		if (is_brief && !is_of_brief_process) {
			churn->threads++;
			starts.seconds[thread->process]++;
		}
	}

	int starter = tally_take_largest(&starts).id;

	churn->starter = starter == NOTHING_LEFT ? 0 : starter;
}

/* Samples in a brief thread are overhead unless they run the program, or do its reads and writes.
 */
static double find_overhead_share(const struct churn *churn)
{
	const struct code_paths *tree = &churn->job->code->tree;
	AUTO_FREE uint8_t *traits = path_traits_find(tree);
	double overhead = 0, all = 0;

	array_each (sample, &churn->job->profile->call_tree.samples) {
		int32_t path = tree->path_of_node[sample->node];

		if (sample->state != TIME_SAMPLED || !churn->is_brief[sample->thread])
			continue;
		all++;
		overhead += traits[path] & PATH_STARTS_UP || !path_in_application(tree, path) ||
			    sample->call == CALL_FAULT || sample->call == CALL_OTHER ||
			    sample->call == CALL_EXIT ||
			    (sample->call == CALL_FILE && sample->operation >= OPERATION_OPEN);
	}
	return all >= FEWEST_SAMPLES ? overhead / all : NAN;
}

static bool is_starting(const struct churn *churn, int32_t thread, enum part part)
{
	return churn->job->profile->threads.items[thread - 1].process == churn->starter &&
	       !churn->is_brief[thread] && part == PART_SYSTEM;
}

/* Each bin shrinks by the overhead's share of its CPU time, unless the job was idle anyway. */
static double churn_cost_s(const struct churn *churn)
{
	const struct diagnosis *job = churn->job;
	const struct profile *profile = job->profile;
	double overhead_s[PROFILE_MAX_BINS] = {0}, active_s[PROFILE_MAX_BINS] = {0}, cost_s = 0;

	for (size_t row = 0; row < profile->times.count; row++) {
		const struct profile_time *time = &profile->times.items[row];
		struct row_time attributed = attributed_time(job->attribution, row);

		active_s[time->key.bin] += row_is_active(time) ? seconds(time->ns) : 0;
		if (time->key.state == TIME_RUNNING && churn->is_brief[time->key.thread])
			overhead_s[time->key.bin] += seconds(time->ns) * churn->overhead_share;
		else if (time->key.state == TIME_SAMPLED &&
			 is_starting(churn, time->key.thread, attributed.part))
			overhead_s[time->key.bin] += attributed.seconds;
	}
	for (int bin = 0; bin < profile->bins; bin++)
		if (job->attribution->running_s[bin] > 0)
			cost_s += fmin(active_s[bin], bin_width_s(profile, bin)) *
				  fmin(overhead_s[bin] / job->attribution->running_s[bin], 1);
	return cost_s;
}

static int compare_runs(const void *first, const void *second)
{
	const struct program_count *a = *(void *const *)first, *b = *(void *const *)second;

	return ORDER(b->runs, a->runs) ?: strcmp(a->name, b->name);
}

/* Returns how many of the starts were of compilers. */
static double count_commands(const struct churn *churn, struct map *commands)
{
	double compilers = 0;

	array_each (process, &churn->job->profile->processes) {
		if (process->origin != ORIGIN_EXEC || process->id == churn->starter ||
		    churn->starters[process->id] != churn->starter)
			continue;

		const char *name = churn->job->files->programs[process->id];
		struct program_count *count = map_obtain(commands, &(uint64_t){key_of_name(name)});

		count->name = name;
		count->runs++;
		compilers += text_starts_with_any(process->program, COMPILERS);
	}
	return compilers;
}

/* As in " (cut 1,200 times, sed 600 times)". */
static char *name_commands(const struct map *commands, struct fingerprint_finding *out)
{
	item_list order = map_list(commands);
	size_t count = MIN(order.count, MOST_NAMED_COMMANDS);
	char *text = alloc_string("");

	array_sort(&order, compare_runs);
	while (count > 1 && ((struct program_count *)order.items[count - 1])->runs < FEWEST_STARTS)
		count--;
	for (size_t i = 0; i < count; i++) {
		const struct program_count *command = order.items[i];
		AUTO_FREE char *before = text;
		AUTO_FREE char *name = finding_name(out, NAMED_PROGRAM, command->name);

		text = alloc_printf("%s%s%s %s time%s%s", before, i ? ", " : " (", name,
				    COUNT_TEXT(command->runs), PLURAL(command->runs),
				    i + 1 == count ? ")" : "");
	}
	array_free(&order);
	return text;
}

/* A shell's own functions say nothing about the script. */
static char *name_caller(const struct churn *churn, bool has_own_code,
			 struct fingerprint_finding *out)
{
	const struct code_profile *code = churn->job->code;
	char *program =
		finding_name(out, NAMED_PROGRAM, churn->job->files->programs[churn->starter]);
	TALLY(paths, code->tree.paths.count);

	array_each (time, &code->times)
		if (has_own_code && is_starting(churn, time->thread, time->part))
			paths.seconds[time->path] += time->seconds;

	int32_t frame = heaviest_user_frame(&code->tree, paths.seconds);

	if (!frame)
		return program;
	free(program);
	return finding_frame(out, &code->tree, frame);
}

/* NULL for a program that is not just there to start others. */
static const char *advice_for_driver(const char *program)
{
	if (text_is_in(program, SHELLS))
		return "Give one command the whole list, instead of starting one for each item. "
		       "To cut up text in a loop, use the shell's builtins, such as ${name#*_}, in "
		       "place of $(...) and pipes.";
	if (!strcmp(program, "xargs"))
		return "Give each command many arguments: drop -n 1 and -I from xargs.";
	if (!strcmp(program, "find"))
		return "Give each command many files: end find's -exec with + instead of \\;.";
	if (text_is_in(program, NAME_LIST("make", "gmake", "ninja")))
		return "Let one recipe handle many targets.";
	return NULL;
}

static const char *advice_for_code(const struct churn *churn, const char *program, bool executes)
{
	bool is_python = text_starts_with(program, "python");

	if (churn->threads > churn->processes)
		return is_python
			       ? "Start the threads once, in a ThreadPoolExecutor, and submit the "
				 "work to it."
			       : "Start the threads once, and hand them the work as a pool.";
	if (executes)
		return is_python
			       ? "Do that work in Python itself, or give one subprocess the whole "
				 "list."
			       : "Do that work in the program itself, or give one command the "
				 "whole list.";
	return is_python ? "Start one multiprocessing.Pool, and give it all the tasks."
			 : "Fork the workers once, and hand them the tasks as a pool.";
}

static bool describe_churn(const struct churn *churn, struct fingerprint_finding *out)
{
	const char *program = churn->job->profile->processes.items[churn->starter - 1].program;
	const char *of_driver = advice_for_driver(program);
	CLEANUP(map_clear) struct map commands = MAP_OF(struct program_count, key);
	bool has_threads = churn->threads > churn->processes;

	/* A build cannot do without its compilers' processes, however small the files are. */
	if (count_commands(churn, &commands) > NOTABLE_SHARE * churn->processes)
		return false;

	AUTO_FREE char *caller = name_caller(churn, !of_driver, out);
	AUTO_FREE char *names = has_threads ? NULL : name_commands(&commands, out);

	out->summary = alloc_printf("%s started %s short %s%s, which spent %s of their CPU time on "
				    "starting and ending.",
				    caller, COUNT_TEXT(fmax(churn->threads, churn->processes)),
				    has_threads ? "threads" : "processes", names ?: "",
				    SHARE_TEXT(churn->overhead_share));
	out->advice = alloc_string(of_driver ?: advice_for_code(churn, program, commands.count));
	return true;
}

/* Each start pays for a fork, an exec, the loader and an exit, whatever it then does. */
static bool process_churn_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	AUTO_FREE bool *is_brief = alloc_zeroed(job->profile->threads.count + 1, sizeof(bool));
	AUTO_FREE int64_t *starters =
		alloc_zeroed(job->profile->processes.count + 1, sizeof(int64_t));
	struct churn churn = {job, is_brief, .starters = starters};

	find_brief(&churn);
	if (!churn.starter || fmax(churn.processes, churn.threads) < FEWEST_STARTS)
		return false;
	churn.overhead_share = find_overhead_share(&churn);
	if (!(churn.overhead_share >= LEAST_OVERHEAD_SHARE))
		return false;
	out->cost_s = churn_cost_s(&churn);
	return out->cost_s >= LEAST_COST_SHARE * fingerprint_application_s(job->fingerprint) &&
	       describe_churn(&churn, out);
}

/* Every program makes such calls as it starts, but one that seldom started made them by choice. */
static bool is_of_lasting_program(const struct diagnosis *job,
				  const struct fingerprint_finding *other)
{
	int runs = 0;

	if (!other->program)
		return false;
	array_each (process, &job->profile->processes) {
		AUTO_FREE char *name = text_reversible(process->program);

		runs += name && !strcmp(name, other->program);
	}
	return runs && runs < FEWEST_RUNS;
}

static const char *const symptoms[] = {"failed-lookups", "metadata-storm", "reopen-loop",
				       "repeated-read",	 "small-io",	   "page-faults",
				       "serial-phase",	 "thread-waits",   NULL};

const struct finding_rule process_churn_rule = {
	.id = "process-churn",
	.detect = process_churn_detect,
	.explains = symptoms,
	.is_unrelated = is_of_lasting_program,
};
