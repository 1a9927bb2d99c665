/*
 * A job hangs if, at one moment, each thread has long been in a wait that only another of them
 * could end. A thread that could still act is tolerated only if it is quiet and cannot help: a
 * runtime's timer, or a parent that watches processes which wait only for their own threads or for
 * MPI. Any other takes evidence from the waits themselves, which tickers.c weighs.
 */
#include "analysis/waits/standstill.h"

#include <sys/param.h>

#include "analysis/waits/peers.h"
#include "analysis/waits/tickers.h"
#include "analysis/waits/wait_marks.h"
#include "base/clock.h"
#include "base/text.h"

#define SHORTEST_BLOCKED_NS SECOND_NS
/* Spinning is weaker evidence, so it must also last a share of the run, up to a limit. */
#define SHORTEST_SPINNING_NS (2 * SECOND_NS)
#define SPINNING_SHARE 0.2
#define SURE_SPINNING_NS (300 * SECOND_NS)
/* The same for threads that only wait longer than they used to, while a ticker runs. */
#define SHORTEST_UNUSUAL_NS (10 * SECOND_NS)
#define UNUSUAL_SHARE 0.5
/* Slurm's SIGKILL follows its SIGTERM by 30 s. */
#define LONGEST_SHUTDOWN_NS (35 * SECOND_NS)
#define SHORTEST_OWN_SAMPLE_NS (300 * MILLISECOND_NS)
#define QUIET_SHARE 0.05
#define MOST_COPYING_SHARE 0.02
#define LOWEST_EXIT_CODE_OF_KILL 124

enum verdict {
	IS_STUCK,
	IS_IRRELEVANT, /* provided that it is quiet */
	MAY_ACT,
};

struct process_ties {
	bool has_children, has_inner_links, has_outer_links;
};

struct search {
	const struct profile *profile;
	const struct code_paths *tree;
	const struct attribution *attribution;
	const struct process_class *processes;
	const struct call_sites *sites;
	struct wait_marks marks;
	size_t *first_sample;			/* by thread, and one more */
	const struct profile_long_wait **waits; /* by thread, or NULL */
	struct process_ties *ties;		/* by process */
	bool has_all_ranks;
};

/* What is learnt of the job at one moment. */
struct moment {
	int64_t ns, since_ns;
	int64_t last_tick_ns;	   /* the last end of a quiet thread, as a chain of timers has */
	ARRAY(int64_t) bystanders; /* threads that must have been quiet */
	awake_thread_list awake;   /* those of them that may act */
	bool has_watcher, awaits_process, has_spinner, has_mpi, has_victim;
};

#define each_sample_of(sample, search, thread)                                                     \
	for (const struct profile_stack_sample *(sample) =                                         \
		     (search)->profile->call_tree.samples.items + (search)->first_sample[thread];  \
	     (sample) <                                                                            \
	     (search)->profile->call_tree.samples.items + (search)->first_sample[(thread) + 1];    \
	     (sample)++)

static int32_t path_of(const struct search *search, const struct profile_stack_sample *sample)
{
	return sample ? search->tree->path_of_node[sample->node] : 0;
}

static enum role role_of(const struct search *search, const struct profile_stack_sample *sample)
{
	int32_t path = path_of(search, sample);
	enum role role = search->attribution->stacks->by_id[sample ? sample->stack : 0].role;

	/* A stack that was read from outside has only its path. */
	return role < ROLE_GPU && search->sites->by_path[path].mpi_call ? ROLE_MPI : role;
}

static bool is_in_mpi(enum role role)
{
	return role >= ROLE_COMMUNICATION && role != ROLE_MPI_IO;
}

static const struct profile_stack_sample *last_sample(const struct search *search, int64_t thread,
						      int64_t ns)
{
	const struct profile_stack_sample *last = NULL;

	each_sample_of (sample, search, thread)
		if (sample->node && sample->from_ns <= ns &&
		    (!last || (ORDER(MIN(sample->to_ns, ns), MIN(last->to_ns, ns))
				       ?: ORDER(sample->ns, last->ns)) > 0))
			last = sample;
	return last;
}

/* The JVM's wait for a monitor has a timeout, after which it only tries again. */
static bool only_retries(struct search *search, const struct profile_stack_sample *sample)
{
	if (is_in_mpi(role_of(search, sample)) ||
	    wait_marks_of(&search->marks, path_of(search, sample)) & MARK_MONITOR)
		return true;
	return sample->state == TIME_SAMPLED && role_of(search, sample) < ROLE_GPU &&
	       (sample->work == WORK_SPIN || sample->call == CALL_YIELD ||
		role_of(search, sample) == ROLE_THREADING);
}

static bool is_same_site(const struct search *search, int32_t a, int32_t b)
{
	const struct call_site *sites = search->sites->by_path;

	return search->tree->paths.items[a].is_cut || search->tree->paths.items[b].is_cut ||
	       (sites[a].caller == sites[b].caller && sites[a].mpi_call == sites[b].mpi_call);
}

static bool moves_data(const struct search *search, const struct profile_stack_sample *sample)
{
	return sample->work >= WORK_VECTOR_128 || sample->call == CALL_PEER_MEMORY ||
	       sample->call == CALL_FILE || sample->call == CALL_FAULT ||
	       text_has_any(path_function(search->tree, path_of(search, sample))->name,
			    NAME_LIST("memcpy", "memmove", "ompi_op_", "MPIR_SUM"));
}

/* Since when the thread has done nothing but retry where `last` is; `ns` if it has not. */
static int64_t retrying_since(struct search *search, const struct profile_stack_sample *last,
			      int64_t ns)
{
	int64_t elsewhere_ns = -1, since_ns = ns;
	double all_s = 0, moving_s = 0;

	each_sample_of (sample, search, last->thread)
		if (sample->node && sample->to_ns <= ns &&
		    !(only_retries(search, sample) &&
		      is_same_site(search, path_of(search, sample), path_of(search, last))))
			elsewhere_ns = MAX(elsewhere_ns, sample->to_ns);
	each_sample_of (sample, search, last->thread) {
		if (!sample->node || sample->to_ns <= elsewhere_ns || sample->from_ns > ns)
			continue;
		since_ns = MIN(since_ns, MAX(sample->from_ns, elsewhere_ns));
		all_s += seconds(sample->ns);
		moving_s += moves_data(search, sample) ? seconds(sample->ns) : 0;
	}
	return moving_s > MOST_COPYING_SHARE * all_s ||
			       ns - last->to_ns > MAX(last->to_ns - since_ns, 0) / 2
		       ? ns
		       : since_ns;
}

static enum verdict judge_wait(const struct search *search, const struct profile_thread *thread,
			       enum awaited awaited)
{
	const struct process_ties *ties = &search->ties[thread->process];

	if (awaited == AWAITS_SIGNAL)
		return ties->has_children || !is_main_thread(search->profile, thread)
			       ? IS_IRRELEVANT
			       : MAY_ACT;
	if (awaited == AWAITS_CONNECTION)
		return ties->has_inner_links && !ties->has_outer_links ? IS_STUCK : MAY_ACT;
	return awaited >= AWAITS_PROCESS ? IS_STUCK : MAY_ACT;
}

static enum verdict judge_thread(struct search *search, const struct profile_thread *thread,
				 struct moment *moment, struct stuck_thread *out)
{
	const struct profile_long_wait *wait = search->waits[thread->id];
	const struct profile_stack_sample *last = last_sample(search, thread->id, moment->ns);
	unsigned marks = wait_marks_of(&search->marks, path_of(search, last));
	enum role role = role_of(search, last);
	bool is_main = is_main_thread(search->profile, thread);
	bool is_waiting = wait && wait->from_ns <= moment->ns &&
			  (wait->to_ns == STILL_RUNNING || wait->to_ns >= moment->ns);
	enum verdict verdict = is_waiting ? judge_wait(search, thread, wait->awaited) : MAY_ACT;
	/* A wait for a child leaves no sample, so the last one may be of something earlier. */
	bool has_stack = last && (verdict != IS_STUCK ||
				  (last->state == TIME_BLOCKED && last->to_ns > wait->from_ns &&
				   last->ns >= SHORTEST_OWN_SAMPLE_NS));

	*out = (struct stuck_thread){thread->id, STUCK_AT_LOCK,
				     has_stack ? path_of(search, last) : 0, wait, 0};
	if (search->processes[thread->process].is_launcher || (has_stack && role == ROLE_GPU))
		return MAY_ACT;
	if (!is_main && marks & MARK_HOUSEKEEPING && !search->sites->by_path[out->path].mpi_call)
		return IS_IRRELEVANT;
	if (has_stack && is_in_mpi(role))
		out->at = STUCK_IN_MPI;
	else if (has_stack && marks & MARK_MONITOR)
		*out = (struct stuck_thread){thread->id, STUCK_AT_MONITOR, 0, wait, 0};
	else if (!is_main && has_stack &&
		 (marks & MARK_POOL ||
		  (marks & MARK_OPENMP && !search->sites->by_path[out->path].caller)))
		out->at = STUCK_IN_POOL;
	else if (verdict == IS_STUCK &&
		 (!has_stack || wait->awaited == AWAITS_CHILD || last->call == CALL_CHILD))
		out->at = STUCK_FOR_CHILD;
	else if (verdict == IS_STUCK && last->call != CALL_LOCK && last->call != CALL_FILE)
		out->at = STUCK_AT_CHANNEL;
	if (out->at == STUCK_AT_CHANNEL && last->call == CALL_PIPE)
		out->fifo = last->path;

	if (verdict == IS_STUCK && out->at != STUCK_IN_MPI) {
		moment->since_ns = MAX(moment->since_ns, wait->from_ns);
		moment->awaits_process |= wait->awaited < AWAITS_CHILD;
		moment->has_victim |= wait->awaited != AWAITS_CHILD && out->at != STUCK_IN_POOL;
		return IS_STUCK;
	}
	if (out->at == STUCK_IN_MPI && !is_main && !search->sites->by_path[out->path].caller)
		return IS_IRRELEVANT;
	out->wait = out->at == STUCK_AT_MONITOR ? wait : NULL;
	if (verdict == IS_IRRELEVANT || !has_stack || !only_retries(search, last))
		return verdict == IS_IRRELEVANT ? verdict : MAY_ACT;
	moment->since_ns = MAX(moment->since_ns, retrying_since(search, last, moment->ns));
	moment->has_spinner |= !(marks & MARK_MONITOR);
	moment->has_mpi |= out->at == STUCK_IN_MPI;
	moment->has_victim |= role != ROLE_MPI_SETUP && out->at != STUCK_IN_POOL;
	return IS_STUCK;
}

static bool is_within(const struct profile *profile, const struct moment *moment, int bin)
{
	return bin * profile->bin_ns >= moment->since_ns &&
	       (bin + 1) * profile->bin_ns <= moment->ns;
}

static bool was_quiet(const struct search *search, const struct moment *moment, int64_t thread)
{
	double busy_s = 0;

	each_row_of (row, &search->attribution->threads[thread]) {
		const struct profile_time *time = &search->profile->times.items[row];

		if (time->key.state == TIME_RUNNING &&
		    is_within(search->profile, moment, time->key.bin))
			busy_s += seconds(time->ns);
	}
	return busy_s <= QUIET_SHARE * seconds(moment->ns - moment->since_ns);
}

static bool bytes_kept_moving(const struct profile *profile, const struct moment *moment)
{
	int bins = 0, busy = 0;

	for (int bin = 0; bin < profile->bins; bin++) {
		if (!is_within(profile, moment, bin))
			continue;
		bins++;
		busy += profile->series[SERIES_SENT][bin] > 0 ||
			profile->series[SERIES_RECEIVED][bin] > 0;
	}
	return 4 * busy > bins;
}

static int64_t shortest_standstill_ns(const struct moment *moment, enum hang_evidence evidence)
{
	if (evidence == EVIDENCE_HABIT)
		return MAX(SHORTEST_UNUSUAL_NS,
			   MIN((int64_t)(UNUSUAL_SHARE * moment->ns), SURE_SPINNING_NS));
	if (evidence == EVIDENCE_LIKELY || moment->has_spinner)
		return MAX(SHORTEST_SPINNING_NS,
			   MIN((int64_t)(SPINNING_SHARE * moment->ns), SURE_SPINNING_NS));
	return SHORTEST_BLOCKED_NS;
}

static bool is_conclusive(const struct search *search, const struct moment *moment,
			  enum hang_evidence evidence)
{
	int64_t shortest_ns = shortest_standstill_ns(moment, evidence);

	if (!moment->has_victim ||
	    moment->ns - moment->since_ns <
		    MAX(shortest_ns, (search->profile->wall_ns - moment->ns) / 2))
		return false;
	if (moment->has_mpi ? !search->has_all_ranks || bytes_kept_moving(search->profile, moment)
			    : moment->has_watcher && moment->awaits_process)
		return false;
	array_each (thread, &moment->bystanders)
		if (!was_quiet(search, moment, *thread))
			return false;
	return true;
}

static void find_parents(struct search *search, int64_t ns)
{
	array_each (process, &search->profile->processes)
		search->ties[process->id].has_children = false;
	array_each (process, &search->profile->processes)
		if (process->start_ns <= ns && process_end_ns(search->profile, process) >= ns)
			search->ties[search->processes[process->id].forked_by].has_children = true;
}

static bool has_used_mpi(const struct search *search, int64_t thread)
{
	each_sample_of (sample, search, thread)
		if (is_in_mpi(role_of(search, sample)))
			return true;
	return false;
}

static void note_end(const struct search *search, const struct profile_thread *thread,
		     struct moment *moment)
{
	bool was_idle = search->attribution->threads[thread->id].running_s <=
			QUIET_SHARE * seconds(thread->end_ns - thread->start_ns);
	int64_t *latest_ns = was_idle ? &moment->last_tick_ns : &moment->since_ns;

	*latest_ns = MAX(*latest_ns, thread->end_ns);
}

static bool hangs_outright(const struct search *search, struct moment moment,
			   struct standstill *out)
{
	array_each (awake, &moment.awake)
		if (!awake->is_watcher)
			return false;
	moment.has_watcher = moment.awake.count;
	out->from_ns = moment.since_ns = MAX(moment.since_ns, moment.last_tick_ns);
	return is_conclusive(search, &moment, EVIDENCE_NONE);
}

static bool hangs_despite_tickers(struct search *search, const struct moment *moment,
				  struct standstill *out)
{
	out->from_ns = moment->since_ns;
	if (!moment->awake.count || !is_conclusive(search, moment, EVIDENCE_NONE))
		return false;

	enum hang_evidence evidence =
		evidence_despite(&moment->awake, out, search->attribution, &search->marks);

	if (!evidence || !is_conclusive(search, moment, evidence))
		return false;
	array_each (awake, &moment->awake)
		out->awake += !search->processes[process_of(search->profile, awake->thread)->id]
				       .is_launcher;
	out->is_inferred = evidence != EVIDENCE_CYCLE;
	return true;
}

/*
 * A rank's children do not make it a mere watcher of the other ranks. The tasks of a script's srun
 * are not its children, but are in the profile if the steps were merged with it.
 */
static bool is_watcher(const struct search *search, int64_t process)
{
	const struct process_class *class = &search->processes[process];

	if (search->ties[process].has_children)
		return !class->has_mpi || class->is_launcher;
	return class->is_launcher && profile_has_script(search->profile) &&
	       profile_number(search->profile, "steps") > 1;
}

static bool hangs_at(struct search *search, int64_t ns, struct standstill *out)
{
	struct moment moment = {.ns = ns};

	find_parents(search, ns);
	array_each (thread, &search->profile->threads) {
		struct stuck_thread stuck;

		if (process_of(search->profile, thread->id)->runtime || thread->start_ns > ns)
			continue;
		if (is_housekeeping_thread(thread)) {
			array_push(&moment.bystanders, {thread->id});
			continue;
		}
		if (thread->end_ns != STILL_RUNNING && thread->end_ns < ns) {
			note_end(search, thread, &moment);
			continue;
		}

		enum verdict verdict = judge_thread(search, thread, &moment, &stuck);

		if (verdict == IS_STUCK)
			*array_push(&out->threads, {0}) = stuck;
		else
			array_push(&moment.bystanders, {thread->id});
		if (verdict == MAY_ACT)
			array_push(&moment.awake, {thread->id, is_watcher(search, thread->process),
						   has_used_mpi(search, thread->id)});
	}
	out->to_ns = ns;
	if (!hangs_outright(search, moment, out) && !hangs_despite_tickers(search, &moment, out))
		out->threads.count = 0;
	array_free(&moment.awake);
	array_free(&moment.bystanders);
	return out->threads.count;
}

static void index_profile(struct search *search)
{
	const struct profile *profile = search->profile;
	AUTO_FREE bool *is_outside = links_find_outside(profile);

	search->first_sample = alloc_zeroed(profile->threads.count + 2, sizeof(size_t));
	search->waits = alloc_zeroed(profile->threads.count + 1, sizeof(void *));
	search->ties = alloc_zeroed(profile->processes.count + 1, sizeof(*search->ties));
	array_each (sample, &profile->call_tree.samples)
		search->first_sample[sample->thread + 1]++;
	for (size_t thread = 1; thread <= profile->threads.count; thread++)
		search->first_sample[thread + 1] += search->first_sample[thread];
	array_each (wait, &profile->long_waits)
		search->waits[wait->thread] = wait;
	array_each (link, &profile->links) {
		search->ties[link->process].has_outer_links |=
			is_outside[link - profile->links.items];
		search->ties[link->process].has_inner_links |=
			!is_outside[link - profile->links.items];
	}
}

/* The moments at which to look: now, or shortly before the first and the last of the final kills.
 */
static size_t list_moments(const struct profile *profile, double exit_code, int64_t *moments)
{
	static const int64_t leads_ms[] = {20, 600, 2500};
	int64_t first_ns = INT64_MAX, last_ns = 0;
	size_t count = 0;

	if (isnan(exit_code))
		moments[count++] = profile->wall_ns;
	array_each (process, &profile->processes) {
		if (process->end_ns == STILL_RUNNING ||
		    process->end_ns < profile->wall_ns - LONGEST_SHUTDOWN_NS ||
		    (!process->signal && process->exit_code < LOWEST_EXIT_CODE_OF_KILL))
			continue;
		first_ns = MIN(first_ns, process->end_ns);
		last_ns = MAX(last_ns, process->end_ns);
	}
	for (size_t i = 0; last_ns && exit_code != 0 && i < COUNT_OF(leads_ms); i++) {
		moments[count++] = last_ns - leads_ms[i] * MILLISECOND_NS;
		moments[count++] = first_ns - leads_ms[i] * MILLISECOND_NS;
	}
	return count;
}

struct standstill standstill_find(const struct code_profile *code,
				  const struct attribution *attribution,
				  const struct process_class *processes,
				  const struct fingerprint *fingerprint)
{
	struct standstill standstill = {0};
	int64_t moments[8];
	size_t count = list_moments(code->profile, fingerprint->exit_code, moments);

	if (!count || !has_probes(code->profile))
		return standstill;
	standstill.sites = call_sites_find(&code->tree);

	struct search search = {code->profile,
				&code->tree,
				attribution,
				processes,
				&standstill.sites,
				wait_marks_new(&code->tree),
				.has_all_ranks =
					fingerprint->mpi.ranks >= fingerprint->mpi.world_size};

	index_profile(&search);
	for (size_t i = 0; i < count && !hangs_at(&search, moments[i], &standstill);)
		i++;
	wait_marks_free(&search.marks);
	free(search.first_sample);
	free(search.waits);
	free(search.ties);
	return standstill;
}

void standstill_free(struct standstill *standstill)
{
	array_free(&standstill->threads);
	call_sites_free(&standstill->sites);
}
