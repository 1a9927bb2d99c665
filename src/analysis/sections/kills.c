#include "analysis/sections/kills.h"

#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

#define MOST_LISTED 20
/* The cgroup may hold other processes too. A job that used this share of the limit is the cause. */
#define SUSPECT_SHARE 0.5

/* A pipeline that ends early kills many writers, and those must not push a crash off the list. */
static int severity(const struct profile_process *process)
{
	return process->is_oom_victim ? 2
				      : process->signal != SIGPIPE && process->signal != SIGTERM;
}

static int compare_kills(const void *first, const void *second)
{
	const struct profile_process *a = *(void *const *)first, *b = *(void *const *)second;
	int order = ORDER(severity(b), severity(a)) ?: ORDER(a->end_ns, b->end_ns);

	return order ?: ORDER(a->id, b->id);
}

static void add_row(const struct profile *profile, const struct profile_process *process,
		    struct fingerprint_killed_list *rows)
{
	struct fingerprint_killed *row = schema_append(fingerprint_killed, rows);

	text_set(&row->program, process->program);
	text_set(&row->node, profile_node_name(profile, process));
	text_set(&row->signal, strsignal(process->signal));
	row->pid = process->pid;
	row->end_s = seconds(process->end_ns);
	row->exit_code = 128 + process->signal;
	row->is_oom_kill = flag_of(process->is_oom_victim);
	row->resident_bytes = process->resident_bytes;
}

static void set_oom_kills(double kills, double limit_bytes, struct fingerprint *out)
{
	out->memory.oom_kills = kills;
	fingerprint_explain(out, memory.oom_limit_bytes,
			    kills ? "the whole node ran out of memory, not a cgroup"
				  : "the job did not run out of memory");
	if (!kills)
		return;
	out->memory.oom_limit_bytes = limit_bytes;
	if (out->job.state != JOB_RUNNING)
		out->job.state = JOB_OUT_OF_MEMORY;
}

static void list_kills(const struct profile *profile, struct fingerprint *out)
{
	ARRAY(const struct profile_process *) killed = {0};
	double kills = 0, limit_bytes = 0;

	array_each (process, &profile->processes) {
		if (!process->signal || (process->runtime && !process->is_oom_victim))
			continue;
		array_push(&killed, {process});
		kills += process->is_oom_victim;
		limit_bytes = fmax(limit_bytes, process->oom_limit_bytes);
	}
	array_sort(&killed, compare_kills);
	schema_start_list(&out->killed);
	for (size_t i = 0; i < killed.count && i < MOST_LISTED; i++)
		add_row(profile, killed.items[i], &out->killed);
	out->killed_processes = killed.count;
	/* The cgroup also counts the victims that died after the recorder did. */
	if (kills)
		set_oom_kills(fmax(kills, profile_reading(profile, "oom", "", "kills")),
			      limit_bytes ?: NAN, out);
	else if (!profile_text(profile, "cut_short") && profile_number(profile, "finished") > 0)
		set_oom_kills(0, NAN, out);
	array_free(&killed);
}

static void infer_from_cgroup(const struct profile *profile, double most_bytes,
			      struct fingerprint *out)
{
	double kills = profile_reading(profile, "oom", "", "kills");
	double limit_bytes = profile_reading(profile, "oom", "", "limit_bytes");
	double node_bytes = profile_number(profile, "memory_bytes");
	double held_bytes =
		fmax(most_bytes, profile_reading(profile, "rusage", "", "resident_bytes"));

	if (kills > 0 && (profile_number(profile, "exit_code") == 128 + SIGKILL ||
			  held_bytes >= SUSPECT_SHARE * fmin(limit_bytes, node_bytes)))
		set_oom_kills(kills, limit_bytes >= node_bytes ? NAN : limit_bytes, out);
}

void describe_kills(const struct profile *profile, double most_bytes, struct fingerprint *out)
{
	const char *absence =
		profile_absence(profile, "probes") ?: profile_absence(profile, "deaths");
	const char *reason = absence ?: "the recording ended before the job did";

	if (!absence)
		list_kills(profile, out);
	if (isnan(out->memory.oom_kills))
		infer_from_cgroup(profile, most_bytes, out);
	fingerprint_explain(out, killed, reason);
	fingerprint_explain(out, killed_processes, reason);
	fingerprint_explain(out, memory.oom_kills, reason);
	fingerprint_explain(out, memory.oom_limit_bytes, reason);
}
