#include "report/site/job_reports.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "report/html/html.h"
#include "report/html/template.h"
#include "store/isolated_analysis.h"
#include "store/job_profiles.h"
#include "store/worker.h"

#define MOST_OF_ONE_NAME 5
#define ANALYSIS_CPU_S 120
#define ANALYSIS_BYTES (4LL << 30)

struct report_task {
	const struct job_reports *reports;
	const struct listed_job *job;
	const char *name, *assets;
	uint64_t stamp;
};

struct report_outcome {
	bool is_unwritable; /* the fault is the folder's, not the profiles' */
};

static int compare_waste(const void *first, const void *second)
{
	const struct listed_job *a = *(struct listed_job *const *)first,
				*b = *(struct listed_job *const *)second;

	return ORDER(b->waste, a->waste) ?: ORDER(a, b);
}

/* Returns how many it chose. */
static size_t choose_wasteful(struct job_listing *listing, size_t places)
{
	AUTO_TEXT_INDEX struct text_index names = {0};
	AUTO_FREE size_t *of_name = alloc_zeroed(listing->jobs.count + 1, sizeof(*of_name));
	ARRAY(struct listed_job *) ranking = {0};
	size_t chosen = 0;

	array_each (job, &listing->jobs)
		if (*job->paths && job->waste > 0)
			array_push(&ranking, {job});
	array_sort(&ranking, compare_waste);
	for (size_t i = 0; i < ranking.count && chosen < places; i++) {
		struct listed_job *job = ranking.items[i];

		job->is_chosen = of_name[text_index_add(&names, job->name)]++ < MOST_OF_ONE_NAME;
		chosen += job->is_chosen;
	}
	array_free(&ranking);
	return chosen;
}

/* A list from `whorl import` holds many jobs, and gives a report of none. */
static void drop_shared_files(struct job_listing *listing)
{
	AUTO_TEXT_INDEX struct text_index paths = {0};
	AUTO_FREE size_t *jobs_of_path = alloc_zeroed(listing->jobs.count + 1, sizeof(size_t));

	array_each (job, &listing->jobs)
		jobs_of_path[text_index_add(&paths, job->paths)]++;
	array_each (job, &listing->jobs)
		if (jobs_of_path[text_index_add(&paths, job->paths)] > 1)
			job->paths = "";
}

void job_reports_choose(struct job_listing *listing, size_t places)
{
	drop_shared_files(listing);

	size_t chosen = choose_wasteful(listing, places / 2);

	array_each (job, &listing->jobs) {
		if (chosen < places && *job->paths && !job->is_chosen) {
			job->is_chosen = true;
			chosen++;
		}
	}
}

/* 0 if a profile cannot be read. Root analyses no file of another user. */
static uint64_t stamp_of(const struct listed_job *job, uint64_t stamp)
{
	listing_each_path (path, job) {
		struct stat status;

		if (stat(path, &status) || !S_ISREG(status.st_mode) || access(path, R_OK) ||
		    (!geteuid() && status.st_uid))
			return 0;
		stamp = hash_number(hash_number(stamp, status.st_size), status.st_mtim.tv_sec);
		stamp = site_stamp(hash_number(stamp, status.st_mtim.tv_nsec), basename(path));
	}
	return stamp;
}

/* A page that says so takes the report's place, so that the next run does not try again. */
static uint64_t failure_stamp(uint64_t stamp)
{
	return site_stamp(stamp, "failed");
}

static void write_text(FILE *stream, const void *text)
{
	fputs(text, stream);
}

static void write_report(FILE *stream, const void *run)
{
	html_report(run, stream);
}

static bool merge(const struct listed_job *job, struct merged_profile *merged, struct error *error)
{
	ARRAY(char *) paths = {0};

	listing_each_path (path, job)
		array_push(&paths, {(char *)path});

	bool is_merged = job_profiles_resolve(paths.items, (int)paths.count, NULL, merged, error);

	array_free(&paths);
	return is_merged;
}

static bool analyse(const struct report_task *task, struct html_run *run,
		    struct analysis_details *details, struct error *error)
{
	CLEANUP(merged_profile_free) struct merged_profile merged = {0};
	struct profile *profile = NULL;

	if (!merge(task->job, &merged, error))
		return false;
	run->fingerprint =
		html_load(merged.path, task->reports->libraries, &profile, details, error);
	run->profile = profile;
	run->details = profile ? details : NULL;
	return run->fingerprint;
}

/* It has a process of its own, whose end frees the memory. */
static bool make_report(void *context, void *result, struct error *error)
{
	const struct report_task *task = context;
	struct report_outcome *outcome = result;
	struct site_folder folder = {task->reports->folder.file, &(struct site_tally){0}};
	struct analysis_details details = {0};
	struct html_run run = {.site = &(struct html_site){task->assets, task->job->key}};

	setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
	setrlimit(RLIMIT_CPU, &(struct rlimit){ANALYSIS_CPU_S, ANALYSIS_CPU_S + 1});
	isolated_limit_heap(ANALYSIS_BYTES);
	if (!analyse(task, &run, &details, error))
		return false;
	outcome->is_unwritable =
		!site_file_update(&folder, task->name, task->stamp, write_report, &run, error);
	return !outcome->is_unwritable;
}

/* A full disk or a kill from outside says nothing about the profiles. */
static bool would_fail_again(const struct worker *worker, const struct error *error)
{
	return worker->signal ? worker->signal == SIGXCPU || worker->signal == SIGSEGV ||
					worker->signal == SIGABRT
			      : !error->number && !strstr(error->cause, "disk is full");
}

static bool run_task(struct report_task *task, struct error *error)
{
	const struct site_folder *folder = &task->reports->folder;
	struct report_outcome outcome = {0};
	struct worker worker = {make_report, task, &outcome, sizeof(outcome), .is_detached = true};

	worker_show_progress();
	if (worker_run(&worker, error)) {
		folder->tally->written++;
		return true;
	}
	if (!outcome.is_unwritable &&
	    (!would_fail_again(&worker, error) ||
	     site_file_update(folder, task->name, failure_stamp(task->stamp), write_text,
			      "<!DOCTYPE html>\n<title>No report</title>\n"
			      "whorl cannot analyse this job's profiles.\n",
			      error)))
		return true;
	return error->number == EEXIST;
}

/* Their names change with their content, so that older reports work until they are replaced. */
static bool update_assets(struct job_reports *reports, const char *assets, struct error *error)
{
	AUTO_FREE char *style = alloc_printf("%s.css", assets),
		       *script = alloc_printf("%s.js", assets);
	AUTO_FREE char *source = template_script(TEMPLATE_REPORT);

	text_index_add(&reports->kept, style);
	text_index_add(&reports->kept, script);
	return site_file_update(&reports->folder, style, 1, write_text, template_style(), error) &&
	       site_file_update(&reports->folder, script, 1, write_text, source, error);
}

static bool update_report(struct job_reports *reports, struct listed_job *job, const char *assets,
			  struct error *error)
{
	struct site_tally *tally = reports->folder.tally;
	AUTO_FREE char *name = alloc_printf("%s.html", job->key);
	struct report_task task = {reports, job, name, assets,
				   stamp_of(job, site_stamp(0, assets))};
	uint64_t found = site_file_stamp(&reports->folder, name);

	/* Two rows with one key cannot share a report. */
	if (!task.stamp || text_index_has(&reports->kept, name)) {
		tally->failed_reports++;
		return true;
	}
	if (found != task.stamp && found != failure_stamp(task.stamp)) {
		if (clock_now_s() > reports->deadline_s) {
			tally->pending_reports++;
			return true;
		}
		if (!run_task(&task, error))
			return false;
		found = site_file_stamp(&reports->folder, name);
	}
	job->has_report = found == task.stamp;
	tally->reports += job->has_report;
	tally->failed_reports += !job->has_report;
	if (job->has_report || found == failure_stamp(task.stamp))
		text_index_add(&reports->kept, name);
	return true;
}

bool job_reports_update(struct job_reports *reports, struct job_listing *listing,
			struct error *error)
{
	AUTO_FREE char *assets = alloc_printf("whorl-%016" PRIx64, template_hash(TEMPLATE_REPORT));

	if (!update_assets(reports, assets, error))
		return false;
	array_each (job, &listing->jobs)
		if (job->is_chosen && !update_report(reports, job, assets, error))
			return false;
	return true;
}
