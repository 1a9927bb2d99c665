#include <sys/param.h>

#include "analysis/code/user_code.h"
#include "analysis/findings/finding.h"
#include "analysis/waits/standstill.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#define SHOWN_STACKS 4
#define SHOWN_CALLERS 3

#define THREAD_STARTS NAME_LIST("*_bootstrap*", "run", "Thread.run", "BaseProcess.run")
#define PYTHON_EXITS NAME_LIST("_exit_function", "_shutdown")

/* Threads of one program with the same stack. */
struct stuck_group {
	struct stuck_thread first;
	const char *program;
	int32_t caller, callee; /* paths, or 0 */
	int32_t mpi_call;
	int32_t entry;	    /* the function that stands for a stack in Python's own library, or 0 */
	int32_t started_at; /* a frame of the parent, or 0 */
	int count, lowest_rank, highest_rank;
	bool is_in_user_code;
	bool is_child; /* of multiprocessing, and outside the user's code */
};

typedef ARRAY(struct stuck_group) stuck_group_list;

static int compare_stacks(const void *first, const void *second)
{
	const struct stuck_group *a = first, *b = second;

	return ORDER(b->is_in_user_code, a->is_in_user_code) ?: ORDER(a->first.at, b->first.at) ?: ORDER(a->caller, b->caller)
		       ?: ORDER(b->is_child, a->is_child) ?: ORDER(a->entry, b->entry) ?: ORDER(a->mpi_call, b->mpi_call) ?: strcmp(a->program, b->program);
}

static bool is_in_file(const struct code_function *function, const char *pattern)
{
	return function->language == LANGUAGE_PYTHON &&
	       text_matches_any(function->file, NAME_LIST(pattern));
}

/* Further out, a forked child still has the frames of its parent. */
static bool starts_child(const struct code_function *function)
{
	return is_in_file(function, "*/multiprocessing/process.py") &&
	       strstr(function->name, "_bootstrap");
}

/* Of a stack with none of the user's Python, only the function that the thread runs is shown. */
static void place_in_python(const struct code_paths *tree, struct stuck_group *group)
{
	group->caller = group->callee = 0;
	for (int32_t path = group->first.path; path; path = tree->paths.items[path].parent) {
		const struct code_function *function = path_function(tree, path);

		if (starts_child(function)) {
			group->is_child = true;
			group->started_at = user_frame_of(tree, path);
			break;
		}
		if (function->language == LANGUAGE_PYTHON &&
		    !text_matches_any(function->name, THREAD_STARTS))
			group->callee = path;
	}
	/* Those that run one function are one group, whatever they wait for. */
	group->entry = path_frame(tree, group->callee)->function;
	group->first.at = MAX(group->first.at, STUCK_FOR_CHILD);
}

static void place_group(const struct call_sites *sites, struct stuck_group *group)
{
	const struct code_paths *tree = sites->tree;
	const struct call_site *site = &sites->by_path[group->first.path];
	int32_t path = group->first.path, frame = user_frame_of(tree, path), callee = 0;

	for (; frame && path && tree->paths.items[path].frame != frame;
	     path = tree->paths.items[path].parent) {
		frame = starts_child(path_function(tree, path)) ? 0 : frame;
		callee = path_function(tree, path)->is_named ? path : callee;
	}
	/* Java's launcher only waits for the real main thread. */
	if (text_starts_with_any(path_function(tree, path)->object, NAME_LIST("libjli.")))
		group->first.at = STUCK_IN_POOL;
	group->is_in_user_code = frame && group->first.at != STUCK_IN_POOL;
	group->mpi_call = site->mpi_call;
	group->caller = frame && !site->mpi_call ? path : site->caller;
	group->callee = frame ? callee : site->callee ?: site->caller ? 0 : group->first.path;
	if (site->mpi_call || path_function(tree, group->caller)->language != LANGUAGE_PYTHON)
		return;
	if (!frame)
		place_in_python(tree, group);
	else if (path_function(tree, callee)->language != LANGUAGE_PYTHON)
		group->callee = 0;
}

static stuck_group_list group_threads(const struct diagnosis *job, const struct standstill *hang)
{
	stuck_group_list groups = {0};
	size_t kept = 0;

	array_each (stuck, &hang->threads) {
		int64_t process = process_of(job->profile, stuck->thread)->id;
		int rank = job->processes[process].rank;

		place_group(&hang->sites,
			    array_push(&groups, {*stuck, job->files->programs[process], .count = 1,
						 .lowest_rank = rank, .highest_rank = rank}));
	}
	array_sort(&groups, compare_stacks);
	array_each (group, &groups) {
		if (kept && group->first.at == STUCK_IN_POOL)
			break;
		if (!kept || compare_stacks(&groups.items[kept - 1], group)) {
			groups.items[kept++] = *group;
			continue;
		}

		struct stuck_group *sum = &groups.items[kept - 1];

		sum->count++;
		sum->lowest_rank = fmin(sum->lowest_rank, group->lowest_rank);
		sum->highest_rank = fmax(sum->highest_rank, group->highest_rank);
	}
	groups.count = kept;
	return groups;
}

static void print_threads(const struct stuck_group *group, struct fingerprint_finding *out,
			  FILE *stream)
{
	int ranks = group->highest_rank - group->lowest_rank + 1;

	if (group->lowest_rank == NO_RANK) {
		AUTO_FREE char *program = finding_name(out, NAMED_PROGRAM, group->program);

		if (group->is_child)
			fprintf(stream, " %d child process%s of %s", group->count,
				group->count == 1 ? "" : "es", program);
		else
			fprintf(stream, " %d thread%s of %s", group->count, PLURAL(group->count),
				program);
	} else if (ranks == 1) {
		fprintf(stream, " Rank %d", group->lowest_rank);
	} else if (ranks <= group->count) {
		fprintf(stream, " Ranks %d-%d", group->lowest_rank, group->highest_rank);
	} else {
		fprintf(stream, " %d ranks between %d and %d", group->count, group->lowest_rank,
			group->highest_rank);
	}
}

static void print_callers(const struct standstill *hang, const struct stuck_group *group,
			  struct fingerprint_finding *out, FILE *stream)
{
	const struct code_paths *tree = hang->sites.tree;
	int32_t path = group->caller;

	for (int shown = 0; path && shown < SHOWN_CALLERS; shown++) {
		AUTO_FREE char *caller = finding_frame(out, tree, tree->paths.items[path].frame);

		fprintf(stream, "%s%s", shown ? " < " : " ", caller);
		if (!strcmp(path_function(tree, path)->name, "main"))
			break;
		path = hang->sites.by_path[tree->paths.items[path].parent].caller;
		if (group->is_in_user_code && path &&
		    user_frame_of(tree, path) != tree->paths.items[path].frame)
			break;
	}
}

/* The user's frames from the inside out, and then the call that they made. */
static void print_stack(const struct standstill *hang, const struct stuck_group *group,
			struct fingerprint_finding *out, FILE *stream)
{
	const struct code_paths *tree = hang->sites.tree;

	if (!group->first.path) {
		fputs(group->first.at == STUCK_AT_MONITOR  ? ": entering a synchronized block."
		      : group->first.at == STUCK_FOR_CHILD ? ": waiting for a child or a thread."
							   : ": no stack.",
		      stream);
		return;
	}
	if (group->started_at) {
		AUTO_FREE char *start = finding_frame(out, tree, group->started_at);

		fprintf(stream, " started by %s", start);
	}
	fputc(':', stream);
	print_callers(hang, group, out, stream);

	const char *call = group->mpi_call ? hang->sites.mpi_names.items[group->mpi_call]
					   : path_function(tree, group->callee)->name;

	if (!group->caller && text_is_in(call, PYTHON_EXITS)) {
		fputs(" exiting", stream);
	} else if (group->mpi_call || group->callee) {
		AUTO_FREE char *name = finding_name(out, NAMED_FUNCTION, call);

		fprintf(stream, "%s in %s", group->caller ? "," : "", name);
	}
	fputc('.', stream);
}

/* A process of multiprocessing sends what it put on a queue before it exits. */
static bool flushes_queue(const struct code_paths *tree, int32_t path)
{
	for (; path; path = tree->paths.items[path].parent)
		if (text_is_in(path_function(tree, path)->name,
			       NAME_LIST("Queue._finalize_join", "_finalize_join")))
			return true;
	return false;
}

/* Returns the first pipe that a thread is opening, or 0, and counts the threads at other ones. */
static uint32_t find_fifo(const struct standstill *hang, int *others)
{
	uint32_t first = 0;

	array_each (stuck, &hang->threads) {
		first = first ?: stuck->fifo;
		*others += stuck->fifo && stuck->fifo != first;
	}
	return first;
}

static void print_fifo(const struct diagnosis *job, uint32_t fifo, int others,
		       struct fingerprint_finding *out, FILE *stream)
{
	AUTO_FREE char *path = file_path(job->files, fifo);
	AUTO_FREE char *name = finding_name(out, NAMED_FILE, path);

	fprintf(stream, " Nothing opened the other end of the named pipe %s", name);
	if (others)
		fprintf(stream, ", and %d more thread%s waited to open another", others,
			PLURAL(others));
	fputc('.', stream);
}

static const char *advice_for(const struct standstill *hang)
{
	bool is_at[STUCK_IN_POOL + 1] = {0}, is_flushing = false, is_opening = false;

	array_each (stuck, &hang->threads) {
		is_at[stuck->at] = true;
		is_opening |= stuck->fifo;
		is_flushing |= flushes_queue(hang->sites.tree, stuck->path);
	}
	if (is_opening)
		return "Opening a named pipe blocks until its other end is opened, so start all of "
		       "its readers "
		       "and writers at once (with & in a shell), and check that none has failed.";
	if (is_flushing && is_at[STUCK_AT_CHANNEL] && !is_at[STUCK_IN_MPI])
		return "A process cannot exit until what it put on a multiprocessing.Queue has "
		       "been "
		       "read, so get the results before the join.";
	if (is_at[STUCK_IN_MPI])
		return "Check that each send there has a receive that is posted (MPI_Sendrecv, or "
		       "MPI_Irecv first), and that all ranks make the same collective calls.";
	if (is_at[STUCK_AT_MONITOR])
		return "Enter synchronized blocks in one order everywhere. `jstack PID` shows "
		       "which "
		       "thread holds each.";
	if (is_at[STUCK_AT_CHANNEL])
		return "Check who should write or read there: that it is still alive, that a "
		       "child's output is read before "
		       "the child is waited for, and that unused ends of pipes are closed.";
	return "Check who should end those waits: take locks in one order everywhere, and see that "
	       "whatever fills a queue or signals a condition is still alive.";
}

static bool hang_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	CLEANUP(standstill_free)
	struct standstill hang =
		standstill_find(job->code, job->attribution, job->processes, job->fingerprint);

	if (!hang.threads.count)
		return false;

	stuck_group_list groups = group_threads(job, &hang);
	int at_other_fifos = 0;
	uint32_t fifo = find_fifo(&hang, &at_other_fifos);
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&out->summary, &size));

	/* A program outside the job could still open the pipe. */
	hang.is_inferred |= fifo != 0;
	fprintf(stream, "The job %s%s: for %s, all of it waited and nothing moved",
		hang.is_inferred ? "probably " : "",
		hang.to_ns == job->profile->wall_ns ? "hangs" : "hung until it was killed",
		SECONDS_TEXT(seconds(hang.to_ns - hang.from_ns)));
	if (hang.awake)
		fprintf(stream, ", apart from %d nearly idle thread%s", hang.awake,
			PLURAL(hang.awake));
	fputc('.', stream);
	if (fifo)
		print_fifo(job, fifo, at_other_fifos, out, stream);
	for (size_t i = 0; i < groups.count && i < SHOWN_STACKS; i++) {
		print_threads(&groups.items[i], out, stream);
		print_stack(&hang, &groups.items[i], out, stream);
	}
	if (groups.count > SHOWN_STACKS)
		fprintf(stream, " Other stacks: %zu.", groups.count - SHOWN_STACKS);
	fclose(stream);
	out->advice =
		alloc_printf("More time %s help. %s",
			     hang.is_inferred ? "is unlikely to" : "will not", advice_for(&hang));
	array_free(&groups);
	return true;
}

const struct finding_rule hang_rule = {
	.id = "hang",
	.detect = hang_detect,
	.is_failure = true,
	.is_standstill = true,
};
