#include "deploy/run_folder.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/output.h"
#include "deploy/files/job_file.h"
#include "plan/demand.h"

#define MOST_DIGITS 9
/* The script counts whole seconds, from a little after the scheduler does. */
#define LIMIT_SLACK_S 1

/* The slug's bytes stand for the name's one by one, so the letters of any script can be put back.
 */
char *run_stem(const struct document *job)
{
	const char *name = json_text_at(job->root, "name");
	AUTO_FREE char *part = output_name_part(name);
	size_t length = strlen(part);

	while (length && (name[length] & 0xc0) == 0x80)
		length--;
	for (size_t i = 0; i < length; i++)
		part[i] = name[i] & 0x80 ? name[i] : part[i];
	return alloc_printf("%s/whorl-runs/%s%.*s", job->folder,
			    isalpha((unsigned char)*part) || *part & 0x80 ? "" : "job", (int)length,
			    part);
}

char *run_job_file(const struct document *job)
{
	char *path = realpath(job->path, NULL);
	AUTO_FREE char *base = realpath(job->folder, NULL);

	if (path && base && text_path_is_within(path, base))
		memmove(path, path + strlen(base) + 1, strlen(path) - strlen(base));
	return path;
}

static int compare_newest_first(const void *a, const void *b)
{
	return ORDER(*(const unsigned *)b, *(const unsigned *)a);
}

run_numbers run_list_numbers(const char *stem)
{
	AUTO_FREE char *folder = file_folder_of(stem),
		       *prefix = alloc_printf("%s.", basename(stem));
	DIR *entries = opendir(folder);
	run_numbers numbers = {0};

	for (const struct dirent *entry; entries && (entry = readdir(entries));) {
		const char *digits = text_starts_with(entry->d_name, prefix)
					     ? entry->d_name + strlen(prefix)
					     : "";

		if (*digits && strlen(digits) <= MOST_DIGITS &&
		    !digits[strspn(digits, "0123456789")])
			array_push(&numbers, {strtoul(digits, NULL, 10)});
	}
	if (entries)
		closedir(entries);
	array_sort(&numbers, compare_newest_first);
	return numbers;
}

char *run_next_path(const char *stem, bool makes, struct error *error)
{
	AUTO_FREE char *folder = file_folder_of(stem);
	run_numbers used = run_list_numbers(stem);
	unsigned number = used.count ? *used.items : 0;

	array_free(&used);
	do {
		AUTO_FREE char *path = alloc_printf("%s.%u", stem, ++number);

		if (!makes || (file_make_folders(folder) && !mkdir(path, S_IRWXU)))
			return TAKE(path);
	} while (errno == EEXIST && !access(folder, W_OK));
	error_system(error, "cannot make a folder for the run in '%s'", folder);
	error_remedy(error,
		     "Put the job file where you may write, or name such a folder as its base.");
	return NULL;
}

void run_refresh(struct run_folder *run)
{
	AUTO_FREE char *status = file_text("%s/" RUN_STATUS, run->path),
		       *mark = file_text("%s/" RUN_CANCELLED, run->path);
	char *end = status;

	AUTO_FREE char *moved = file_text("%s/" RUN_MOVED, run->path);

	run->has_moved = moved;
	run->is_cancelled = mark;
	run->has_ended = status && *status;
	if (!run->has_ended)
		return;
	run->exit_code = strtol(end, &end, 10);
	run->step = strtol(end, &end, 10);
	run->elapsed_s = strtod(end, NULL);
}

bool run_open(struct run_folder *run, const char *path, struct error *error)
{
	AUTO_FREE char *record = alloc_printf("%s/" RUN_RECORD, path);
	json_error_t flaw;

	*run = (struct run_folder){.path = alloc_string(path),
				   .record = json_load_file(record, 0, &flaw)};
	if (!run->record) {
		error_set(error, "'%s' is no run: %s", path, flaw.text);
		return error_remedy(error,
				    "Name a job file, or a folder in the whorl-runs beside it.");
	}
	if (json_number_at(run->record, "schema") != RUN_SCHEMA) {
		error_set(error, "'%s' is of another format", record);
		return error_remedy(error, "Use the whorl that made it.");
	}
	run_refresh(run);
	return true;
}

/* A record without a job file, as the first of its format were, is known by its name. */
static bool belongs_to(const struct run_folder *run, const struct document *job)
{
	AUTO_FREE char *path = run_job_file(job);
	AUTO_JSON json_t *file = json_text(path);

	return json_at(run->record, "job_file")
		       ? json_equal(json_at(run->record, "job_file"), file)
		       : json_equal(json_at(run->record, "name"), json_at(job->root, "name"));
}

static bool open_newest_at(struct run_folder *run, const struct document *job, const char *stem)
{
	run_numbers numbers = run_list_numbers(stem);
	bool is_found = false;

	for (size_t i = 0; i < numbers.count && !is_found; i++) {
		AUTO_FREE char *path = alloc_printf("%s.%u", stem, numbers.items[i]);

		is_found = run_open(run, path, &(struct error){0}) && belongs_to(run, job);
		if (!is_found)
			run_close(run);
	}
	array_free(&numbers);
	return is_found;
}

bool run_open_newest(struct run_folder *run, const struct document *job, struct error *error)
{
	AUTO_FREE char *stem = run_stem(job), *slug = job_file_slug(job->root),
		       *in_ascii = alloc_printf("%s/whorl-runs/%s", job->folder, slug);

	if (open_newest_at(run, job, stem) || open_newest_at(run, job, in_ascii))
		return true;
	error_set(error, "'%s' has no run yet", job->path);
	return error_remedy(error,
			    "Start one with `whorl deploy`, or name a folder in whorl-runs.");
}

bool run_write(const struct run_folder *run, const char *name, const char *text,
	       struct error *error)
{
	AUTO_FREE char *path = alloc_printf("%s/%s", run->path, name);

	if (file_replace(path, text))
		return true;
	error_system(error, "cannot write '%s'", path);
	return error_remedy(error, "Make room there.");
}

bool run_save_record(const struct run_folder *run, struct error *error)
{
	AUTO_FREE char *text = alloc_checked(
			       json_dumps(run->record, JSON_INDENT(2) | JSON_REAL_PRECISION(12))),
		       *line = alloc_printf("%s\n", text);

	return run_write(run, RUN_RECORD, line, error);
}

json_t *run_fingerprint(const struct run_folder *run)
{
	AUTO_FREE char *path = alloc_printf("%s/" RUN_PROFILE, run->path);

	return run->has_ended ? legacy_analysis_load_at_site(path, &(struct error){0}) : NULL;
}

bool run_is_owned_by(const char *first_path, const char *owner)
{
	AUTO_FREE char *path = alloc_printf("%s/" RUN_OWNER, first_path);
	char found[sizeof(OWNER_ORIGINAL)] = "";

	return readlink(path, found, sizeof(found) - 1) > 0 && !strcmp(found, owner);
}

bool run_met_limit(const struct run_folder *run, const char *key)
{
	return run->has_ended && run->exit_code && !run->is_cancelled &&
	       run->elapsed_s >= NEAR_TIME_LIMIT * json_number_at(run->record, key) - LIMIT_SLACK_S;
}

void run_close(struct run_folder *run)
{
	free(TAKE(run->path));
	json_decref(run->record);
	run->record = NULL;
}

void run_follow_moves(struct run_folder *run)
{
	const char *dot = strrchr(run->path, '.');

	if (!run->has_moved || !dot)
		return;

	AUTO_FREE char *stem = alloc_copy(run->path, dot - run->path);
	run_numbers numbers = run_list_numbers(stem);

	for (size_t i = numbers.count; i--;) {
		AUTO_FREE char *path = alloc_printf("%s.%u", stem, numbers.items[i]);
		struct run_folder next = {0};

		if (run_open(&next, path, &(struct error){0}) &&
		    !strcmp(basename(json_text_at(next.record, "follows") ?: ""),
			    basename(run->path))) {
			run_close(run);
			*run = next;
		} else {
			run_close(&next);
		}
	}
	array_free(&numbers);
}
