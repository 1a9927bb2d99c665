#include "analysis/code/user_code.h"
#include "analysis/findings/finding.h"
#include "analysis/waits/standstill.h"
#include "base/clock.h"
#include "base/units.h"

#define SHOWN_STACKS 4
#define SHOWN_CALLERS 3

/* Threads of one program with the same stack. */
struct stuck_group {
	struct stuck_thread first;
	const char *program;
	int32_t caller, mpi_call;
	int count, lowest_rank, highest_rank;
	bool is_in_user_code;
};

typedef ARRAY(struct stuck_group) stuck_group_list;

static int compare_stacks(const void *first, const void *second)
{
	const struct stuck_group *a = first, *b = second;

	return ORDER(b->is_in_user_code, a->is_in_user_code) ?: ORDER(a->first.at, b->first.at) ?: ORDER(a->caller, b->caller)
		       ?: ORDER(a->mpi_call, b->mpi_call) ?: strcmp(a->program, b->program);
}

static stuck_group_list group_threads(const struct diagnosis *job, const struct standstill *hang)
{
	stuck_group_list groups = {0};
	size_t kept = 0;

	array_each (stuck, &hang->threads) {
		int64_t process = process_of(job->profile, stuck->thread)->id;
		const struct call_site *site = &hang->sites.by_path[stuck->path];
		int rank = job->processes[process].rank;

		array_push(&groups, {*stuck, job->files->programs[process], site->caller,
				     site->mpi_call, 1, rank, rank,
				     stuck->at != STUCK_IN_POOL &&
					     user_frame_of(&job->code->tree, stuck->path)});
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

		fprintf(stream, " %d thread%s of %s", group->count, PLURAL(group->count), program);
	} else if (ranks == 1) {
		fprintf(stream, " Rank %d", group->lowest_rank);
	} else if (ranks <= group->count) {
		fprintf(stream, " Ranks %d-%d", group->lowest_rank, group->highest_rank);
	} else {
		fprintf(stream, " %d ranks between %d and %d", group->count, group->lowest_rank,
			group->highest_rank);
	}
}

/* From the call that the user's code made, outwards. */
static void print_stack(const struct standstill *hang, const struct stuck_group *group,
			struct fingerprint_finding *out, FILE *stream)
{
	const struct code_paths *tree = hang->sites.tree;
	int32_t frame = user_frame_of(tree, group->first.path), path = group->first.path,
		callee = 0;

	if (!path) {
		fputs(group->first.at == STUCK_AT_MONITOR  ? ": entering a synchronized block."
		      : group->first.at == STUCK_FOR_CHILD ? ": waiting for a child or a thread."
							   : ": no stack.",
		      stream);
		return;
	}
	for (; frame && path && tree->paths.items[path].frame != frame;
	     path = tree->paths.items[path].parent)
		callee = path_function(tree, path)->is_named ? path : callee;
	if (!frame || group->mpi_call) {
		callee = hang->sites.by_path[group->first.path].callee ?: group->first.path;
		path = group->caller;
	}

	AUTO_FREE char *call =
		finding_name(out, NAMED_FUNCTION,
			     group->mpi_call ? hang->sites.mpi_names.items[group->mpi_call]
					     : path_function(tree, callee)->name);
	const char *joint = ": ";

	bool is_inside_python = path_function(tree, path)->language == LANGUAGE_PYTHON &&
				path_function(tree, callee)->language != LANGUAGE_PYTHON;

	if ((callee && !is_inside_python) || group->mpi_call) {
		fprintf(stream, ": %s", call);
		joint = " < ";
	}
	for (int shown = 0; path && shown < SHOWN_CALLERS; shown++) {
		AUTO_FREE char *caller = finding_frame(out, tree, tree->paths.items[path].frame);

		fprintf(stream, "%s%s", joint, caller);
		joint = " < ";
		if (!strcmp(path_function(tree, path)->name, "main"))
			break;
		path = hang->sites.by_path[tree->paths.items[path].parent].caller;
		if (frame && path && user_frame_of(tree, path) != tree->paths.items[path].frame)
			break;
	}
	fputc('.', stream);
}

static const char *advice_for(const struct standstill *hang)
{
	bool is_at[STUCK_IN_POOL + 1] = {0};

	array_each (stuck, &hang->threads)
		is_at[stuck->at] = true;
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
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&out->summary, &size));

	fprintf(stream, "The job %s%s: for %s, all of it waited and nothing moved",
		hang.is_inferred ? "probably " : "",
		hang.to_ns == job->profile->wall_ns ? "hangs" : "hung until it was killed",
		SECONDS_TEXT(seconds(hang.to_ns - hang.from_ns)));
	if (hang.awake)
		fprintf(stream, ", apart from %d nearly idle thread%s", hang.awake,
			PLURAL(hang.awake));
	fputc('.', stream);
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
