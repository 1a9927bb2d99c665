#include "analysis/findings/lone_compressor.h"

#include <ctype.h>
#include <sys/param.h>

#include "analysis/findings/fewer_threads.h"
#include "analysis/findings/finding.h"
#include "analysis/findings/parallel_work.h"
#include "analysis/findings/sampled_time.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

/* The share of a bin that it must spend compressing, and the share that takes several threads. */
#define LEAST_COMPRESSING 0.4
#define SEVERAL_COMPRESSING 1.5
#define LEAST_WAITING 0.25
#define LEAST_SPEEDUP 1.25
#define MOST_THREADS 16
/* Of the run, for a parallel step, and of such a step, for its second busiest thread. */
#define LEAST_STEP 0.01
#define LEAST_SECOND_THREAD 0.1
#define MEBIBYTE 1048576.0

#define HTSLIB_COMPRESSION                                                                         \
	NAME_LIST("bgzf_compress", "libdeflate_deflate_compress", "deflate",                       \
		  "cram_encode_container")

/* The input that each thread takes at a time, and the least that it gets through in a second. */
struct block_cost {
	double size_mib, mib_per_s;
};

static struct block_cost xz_block(int level)
{
	static const int dictionary_mib[] = {1, 1, 2, 4, 4, 8, 8, 16, 32, 64};

	level = level < 0 ? 6 : MIN(level, 9);
	return (struct block_cost){3 * dictionary_mib[level], level > 3 ? 1 : 3};
}

static struct block_cost zstd_block(int level)
{
	if (level > 16)
		return (struct block_cost){level > 19 ? 512 : 32, 1};
	if (level > 8)
		return (struct block_cost){16, level > 12 ? 2 : 15};
	return (struct block_cost){8, 30};
}

static const struct compressing_tool {
	const char *program;
	const char *const *options;
	/* Those that take the option. A tool that has none does nothing but compress. */
	const char *const *commands;
	/* Options with which it does not compress, or cannot use threads. */
	const char *const *obstacles;
	bool has_all_cores_by_default;
	/* By level, or -1 for the default. NULL if its blocks are small. */
	struct block_cost (*block)(int level);
	const char *block_option;
} tools[] = {
	{"samtools", NAME_LIST("-@", "--threads"),
	 .commands =
		 NAME_LIST("view", "sort", "merge", "fixmate", "markdup", "calmd", "collate",
			   "addreplacerg", "ampliconclip", "import", "split", "fastq", "fasta")},
	{"bcftools", NAME_LIST("--threads"),
	 .commands = NAME_LIST("view", "concat", "merge", "norm", "annotate", "call", "filter",
			       "mpileup", "convert", "isec")},
	{"bgzip", NAME_LIST("-@", "--threads"),
	 .obstacles = NAME_LIST("-b*", "-g", "-r", "--offset*", "--re*")},
	{"xz", NAME_LIST("-T", "--threads"), .obstacles = NAME_LIST("-F*", "--format*", "--lzma*"),
	 .block = xz_block, .block_option = "--block-size"},
	{"zstd", NAME_LIST("-T", "--threads"),
	 .obstacles = NAME_LIST("--single-thread", "--format*", "--long*", "--train*", "-b*"),
	 .block = zstd_block},
	{"pigz", NAME_LIST("-p", "--processes"), .has_all_cores_by_default = true},
	{"pbzip2", NAME_LIST("-p"), .has_all_cores_by_default = true},
	{"lbzip2", NAME_LIST("-n"), .has_all_cores_by_default = true},
};

/* Also among others, as in -dc. */
static bool has_short_option(const char *word, char letter)
{
	return word[0] == '-' && word[1] != '-' && strchr(word, letter);
}

/* As "Change -@ 0 to -@ 4" or "Add -@ 4". NULL if it has threads, or they would not help. */
static char *option_change(const struct compressing_tool *tool, const struct words *arguments,
			   int threads)
{
	const char *option = tool->options[0];
	bool is_given = tool->has_all_cores_by_default;

	words_each (word, arguments) {
		if (!tool->commands &&
		    (has_short_option(word, 'd') || has_short_option(word, 't') ||
		     text_is_in(word, NAME_LIST("--decompress", "--uncompress", "--test")) ||
		     (tool->obstacles && text_matches_any(word, tool->obstacles))))
			return NULL;
		is_given |= text_starts_with_any(word, tool->options) ||
			    (option[1] != '-' && has_short_option(word, option[1]));
	}
	/* The argument of zstd's -T must be in the same word. */
	if (!is_given)
		return alloc_printf("Add %s%s%d", option, option[1] == 'T' ? "" : " ", threads);
	/* To htslib, 0 means no extra threads. To the others it means all cores. */
	return count_option_change(arguments, tool->options, 1, threads)
		       ?: tool->commands ? count_option_change(arguments, tool->options, 0, threads)
					 : NULL;
}

static bool is_run_of(const struct diagnosis *job, const struct lone_compressor *found,
		      int64_t process)
{
	const struct words *arguments = command_line_of(job->profile, process);

	if (strcmp(job->files->programs[process], found->tool->program) != 0 ||
	    (*found->command && strcmp(words_at(arguments, 1) ?: "", found->command) != 0))
		return false;

	AUTO_FREE char *change = option_change(found->tool, arguments, 2);

	return change;
}

static struct block_cost block_of(const struct diagnosis *job, const struct lone_compressor *found)
{
	int level = -1;

	words_each (word, command_line_of(job->profile, found->process)) {
		const char *digits = strpbrk(word, "0123456789");

		if (digits && has_short_option(word, *digits) && digits[-1] != 'T')
			level = MIN(strtol(digits, NULL, 10), INT8_MAX);
	}
	return found->tool->block(level);
}

/* Bytes through pipes are not counted, so for those the CPU time gives a lower bound. */
static double input_mib(const struct diagnosis *job, const struct lone_compressor *found)
{
	double read_mib = 0, running_s = 0;

	array_each (thread, &job->profile->threads) {
		if (thread->process != found->process)
			continue;
		read_mib += thread->counters[COUNTER_READ_BYTES] / MEBIBYTE;
		running_s += job->attribution->threads[thread->id].running_s;
	}
	return read_mib >= 1 ? read_mib : running_s * block_of(job, found).mib_per_s;
}

/* The threads that its input can keep busy, if need be in blocks of only 1 MiB. */
static double count_blocks(const struct diagnosis *job, const struct lone_compressor *found)
{
	if (!found->tool->block)
		return INFINITY;
	return floor(input_mib(job, found) /
		     (found->tool->block_option ? 1 : block_of(job, found).size_mib));
}

/* By path. */
static bool *find_compression(const struct code_paths *tree)
{
	bool *compresses = alloc_zeroed(tree->paths.count, sizeof(*compresses));

	for (size_t path = 1; path < tree->paths.count; path++)
		compresses[path] = compresses[tree->paths.items[path].parent] ||
				   text_is_in(path_function(tree, path)->name, HTSLIB_COMPRESSION);
	return compresses;
}

/* Fills `by_bin_s`, and returns the run that compresses the longest. */
static int64_t time_compression(const struct diagnosis *job, const struct compressing_tool *tool,
				const bool *is_run, double *by_bin_s)
{
	AUTO_FREE bool *compresses = tool->commands ? find_compression(&job->code->tree) : NULL;
	AUTO_FREE double *by_process_s =
		alloc_zeroed(job->profile->processes.count + 1, sizeof(*by_process_s));
	int64_t longest = 0;

	array_each (time, &job->code->times) {
		int64_t process = process_of(job->profile, time->thread)->id;

		if (!is_run[process] || !time_is_useful(time) ||
		    (compresses && !compresses[time->path]))
			continue;
		by_bin_s[time->bin] += time->seconds;
		by_process_s[process] += time->seconds;
		longest = by_process_s[process] > by_process_s[longest] ? process : longest;
	}
	return longest;
}

/* Its threads compress while the rest goes on, so the busiest thread's other work is a limit. */
static void price(const struct diagnosis *job, const bool *is_run, const double *compressing_s,
		  struct lone_compressor *found)
{
	const struct profile *profile = job->profile;
	const struct fingerprint_cpu *cpu = &job->fingerprint->cpu;
	double behind_others = 1 - fmax(cpu->self_queued_s / cpu->run_queue_wait_s, 0);
	AUTO_FREE double *thread_s = alloc_zeroed(profile->threads.count + 1, sizeof(*thread_s));
	bool is_alone[PROFILE_MAX_BINS] = {0};
	double work_s = 0, shared_s = 0, wanted_s = 0, next_s = 0;

	for (int bin = 0; bin < profile->bins; bin++) {
		double width_s = bin_width_s(profile, bin);

		if (compressing_s[bin] >= SEVERAL_COMPRESSING * width_s) {
			shared_s += width_s;
		} else if (compressing_s[bin] >= LEAST_COMPRESSING * width_s) {
			is_alone[bin] = true;
			found->alone_s += width_s;
			work_s += compressing_s[bin];
		}
	}
	/* The job runs copies side by side, and threads would crowd those. */
	if (shared_s > NOTABLE_SHARE * found->alone_s)
		return;
	array_each (time, &profile->times) {
		bool runs = time->key.state == TIME_RUNNING;

		if (!row_is_active(time) || !is_alone[time->key.bin])
			continue;
		wanted_s += seconds(time->ns) * (runs ? 1 : behind_others);
		if (runs && !is_run[process_of(profile, time->key.thread)->id]) {
			thread_s[time->key.thread] += seconds(time->ns);
			next_s = fmax(next_s, thread_s[time->key.thread]);
		}
	}
	next_s = fmax(next_s, found->alone_s - work_s);
	found->needed = fmin(found->needed, ceil(work_s / next_s));

	double shortest_s =
		fmax(fmax(work_s / found->needed, next_s), wanted_s / usable_cores(job));

	if (found->needed >= 2 && found->alone_s >= LEAST_SPEEDUP * shortest_s)
		found->saving_s = found->alone_s - shortest_s;
}

/* A parent that feeds it or collects its output is no stage of a pipeline. */
static int64_t find_neighbour(const struct profile *profile, int64_t process)
{
	const struct profile_process *row = &profile->processes.items[process - 1];
	int64_t end_ns = row->end_ns == STILL_RUNNING ? profile->wall_ns : row->end_ns;

	array_each (waker, &profile->wakers) {
		int64_t waiter = process_of(profile, waker->key.thread)->id;

		if ((waker->key.wake == WAKE_BY_WRITE || waker->key.wake == WAKE_BY_READ) &&
		    waker->ns >= LEAST_WAITING * (end_ns - row->start_ns) && waker->key.waker &&
		    process_of(profile, waker->key.waker) == row &&
		    !process_is_within(profile, process, waiter))
			return waiter;
	}
	return 0;
}

/* It goes by threads, since a short step may end before it has filled the cores. */
static bool has_parallel_step(const struct diagnosis *job, const bool *is_run)
{
	const struct profile *profile = job->profile;
	double least_s = LEAST_STEP * fingerprint_application_s(job->fingerprint);
	AUTO_FREE double *busiest_s = alloc_zeroed(profile->processes.count + 1, sizeof(double));

	array_each (thread, &profile->threads) {
		double running_s = job->attribution->threads[thread->id].running_s;
		double *most_s = &busiest_s[thread->process];

		if (is_run[thread->process] || thread_serves_runtime(thread))
			continue;
		if (fmin(running_s, *most_s) >=
		    fmax(least_s / 2, LEAST_SECOND_THREAD * fmax(running_s, *most_s)))
			return true;
		*most_s = fmax(*most_s, running_s);
	}
	array_each (phase, &job->fingerprint->phases)
		if (phase->cores_working >= PARALLEL_CORES &&
		    phase->end_s - phase->start_s >= least_s)
			return true;
	return false;
}

static struct lone_compressor examine(const struct diagnosis *job,
				      const struct compressing_tool *tool, const char *command)
{
	const struct profile *profile = job->profile;
	struct lone_compressor found = {.tool = tool, .command = command};
	AUTO_FREE bool *is_run = alloc_zeroed(profile->processes.count + 1, sizeof(*is_run));
	double compressing_s[PROFILE_MAX_BINS] = {0};
	bool has_runs = false;

	array_each (process, &profile->processes)
		has_runs |= is_run[process->id] = is_run_of(job, &found, process->id);
	found.process = has_runs ? time_compression(job, tool, is_run, compressing_s) : 0;
	if (!found.process)
		return found;
	found.needed =
		fmin(fmin(floor(usable_cores(job)), MOST_THREADS), count_blocks(job, &found));
	price(job, is_run, compressing_s, &found);
	found.neighbour = find_neighbour(profile, found.process);
	found.is_parallel_job = has_parallel_step(job, is_run);
	return found;
}

struct lone_compressor lone_compressor_find(const struct diagnosis *job)
{
	const char *const *no_commands = NAME_LIST("");
	struct lone_compressor worst = {0};

	for (size_t i = 0; i < COUNT_OF(tools); i++) {
		for (const char *const *command = tools[i].commands ?: no_commands; *command;
		     command++) {
			struct lone_compressor found = examine(job, &tools[i], *command);

			worst = found.saving_s > worst.saving_s ? found : worst;
		}
	}
	return worst;
}

static char *describe_caveat(const struct diagnosis *job, const struct lone_compressor *found)
{
	if (!strcmp(found->command, "sort"))
		return alloc_string(" Its -m is the memory of each thread.");
	if (!found->tool->block_option ||
	    input_mib(job, found) >= found->needed * block_of(job, found).size_mib)
		return alloc_string("");
	words_each (word, command_line_of(job->profile, found->process))
		if (text_starts_with(word, found->tool->block_option))
			return alloc_string("");
	return alloc_printf(" Its input may have too few blocks for that, so add %s=%.0fKiB too, "
			    "which compresses "
			    "a little less.",
			    found->tool->block_option,
			    ceil(1024 * input_mib(job, found) / found->needed));
}

void lone_compressor_describe(const struct diagnosis *job, const struct lone_compressor *found,
			      struct fingerprint_finding *out)
{
	AUTO_FREE char *program = finding_name(out, NAMED_PROGRAM, found->tool->program);
	AUTO_FREE char *name =
		alloc_printf("%s%s%s", program, *found->command ? " " : "", found->command);
	AUTO_FREE char *neighbour =
		found->neighbour
			? finding_name(out, NAMED_PROGRAM, job->files->programs[found->neighbour])
			: NULL;
	AUTO_FREE char *change = option_change(
		found->tool, command_line_of(job->profile, found->process), found->needed);
	AUTO_FREE char *caveat = describe_caveat(job, found);

	out->cost_s = found->saving_s;
	out->program = text_reversible(found->tool->program);
	out->summary = alloc_printf(
		"%s compressed on one core for %s of the run, while other cores were free%s%s%s.",
		name,
		SHARE_TEXT(fmin(found->alone_s / fingerprint_application_s(job->fingerprint), 1)),
		neighbour ? " and " : "", neighbour ?: "", neighbour ? " waited for it" : "");
	out->advice = alloc_printf("%s for %s.%s", change, name, caveat);
}
