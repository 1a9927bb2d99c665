/* The processes that a signal ended, and those of them that the OOM killer chose. */
#include <signal.h>
#include <string.h>

#include "analysis/study.h"
#include "base/clock.h"
#include "base/text.h"

#define MOST_LISTED 20
/* The cgroup may hold others' processes too. A job that had this much of the limit is the cause. */
#define SUSPECT_SHARE 0.5

/* A pipeline that ends early kills many writers, which must not crowd out a crash. */
static int gravity(const struct profile_process *process)
{
	return process->is_oom_victim ? 2
				      : process->signal != SIGPIPE && process->signal != SIGTERM;
}

static int compare_deaths(const void *first, const void *second)
{
	const struct profile_process *a = *(void *const *)first, *b = *(void *const *)second;

	return ORDER(gravity(b), gravity(a)) ?: ORDER(a->end_ns, b->end_ns) ?: ORDER(a->id, b->id);
}

static json_t *row_of(const struct profile *profile, const struct profile_process *process)
{
	return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:b, s:o}", "program",
			 json_text(process->program), "pid", json_count(process->pid), "node",
			 json_text(profile_node_name(profile, process)), "end_s",
			 json_figure(seconds(process->end_ns)), "signal",
			 json_text(strsignal(process->signal)), "exit_code",
			 json_count(128 + process->signal), "is_oom_kill", process->is_oom_victim,
			 "resident_bytes", json_count(process->resident_bytes));
}

static void set_oom_kills(json_t *fingerprint, double kills, double limit_bytes)
{
	legacy_set(fingerprint, "memory.oom_kills", json_count(kills));
	legacy_explain(fingerprint, "memory.oom_limit_bytes",
		       kills ? "the node ran out of memory, and no cgroup"
			     : "the job did not run out of memory");
	if (!kills)
		return;
	legacy_set(fingerprint, "memory.oom_limit_bytes", json_count(limit_bytes));
	legacy_set(fingerprint, "job.state", json_string(job_state_names[JOB_OUT_OF_MEMORY]));
}

static void list_deaths(const struct profile *profile, json_t *fingerprint)
{
	ARRAY(const struct profile_process *) killed = {0};
	json_t *rows = json_array();
	double kills = 0, limit_bytes = 0;

	array_each (process, &profile->processes) {
		if (!process->signal || (process->runtime && !process->is_oom_victim))
			continue;
		array_push(&killed, {process});
		kills += process->is_oom_victim;
		limit_bytes = fmax(limit_bytes, process->oom_limit_bytes);
	}
	array_sort(&killed, compare_deaths);
	for (size_t i = 0; i < killed.count && i < MOST_LISTED; i++)
		json_array_append_new(rows, row_of(profile, killed.items[i]));
	legacy_set(fingerprint, "killed", rows);
	legacy_set(fingerprint, "killed_processes", json_count(killed.count));
	/* After the recorder's end, not every victim is known by name. */
	if (kills)
		set_oom_kills(fingerprint,
			      fmax(kills, profile_reading(profile, "oom", "", "kills")),
			      limit_bytes ?: NAN);
	else if (!profile_text(profile, "cut_short") && profile_number(profile, "finished") > 0)
		set_oom_kills(fingerprint, 0, NAN);
	array_free(&killed);
}

static void infer_from_cgroup(const struct profile *profile, json_t *fingerprint)
{
	double kills = profile_reading(profile, "oom", "", "kills");
	double limit_bytes = profile_reading(profile, "oom", "", "limit_bytes");
	double node_bytes = profile_number(profile, "memory_bytes");
	double held_bytes = fmax(fmax(json_number_at(fingerprint, "memory.charged_peak_bytes"),
				      json_number_at(fingerprint, "memory.upper_bound_bytes")),
				 profile_reading(profile, "rusage", "", "resident_bytes"));

	if (kills > 0 && (profile_number(profile, "exit_code") == 128 + SIGKILL ||
			  held_bytes >= SUSPECT_SHARE * fmin(limit_bytes, node_bytes)))
		set_oom_kills(fingerprint, kills, limit_bytes >= node_bytes ? NAN : limit_bytes);
}

void describe_deaths(struct study *study)
{
	const struct profile *profile = study->profile;
	json_t *fingerprint = study->fingerprint;
	const char *unseen =
		profile_absence(profile, "probes") ?: profile_absence(profile, "deaths");

	if (!unseen)
		list_deaths(profile, fingerprint);
	if (!json_at(fingerprint, "memory.oom_kills"))
		infer_from_cgroup(profile, fingerprint);
	for (const char *const *key = NAME_LIST("killed", "killed_processes", "memory.oom_kills",
						"memory.oom_limit_bytes");
	     *key; key++)
		legacy_explain(fingerprint, *key,
			       unseen ?: "the recording did not see the job out");
	legacy_explain(fingerprint, "job.state",
		       "only an import has it, or a run that ran out of memory");
}
