#include "deploy/runs/run_folder.h"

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

#define MOST_DIGITS 9

/* The slug replaces the name byte for byte, so non-ASCII letters can be put back. */
char *run_stem(const struct job_file *job)
{
	const char *name = job->name;
	AUTO_FREE char *part = output_name_part(name);
	size_t length = strlen(part);

	while (length && (name[length] & 0xc0) == 0x80)
		length--;
	for (size_t i = 0; i < length; i++)
		part[i] = name[i] & 0x80 ? name[i] : part[i];
	return alloc_printf("%s/whorl-runs/%s%.*s", job->base,
			    isalpha((unsigned char)*part) || *part & 0x80 ? "" : "job", (int)length,
			    part);
}

char *run_job_file(const struct job_file *job)
{
	char *path = realpath(job_path(job), NULL);
	AUTO_FREE char *base = realpath(job->base, NULL);

	if (path && base && text_path_is_within(path, base))
		memmove(path, path + strlen(base) + 1, strlen(path) - strlen(base));
	return path;
}

static int compare_newest_first(const void *a, const void *b)
{
	return ORDER(*(const unsigned *)b, *(const unsigned *)a);
}

typedef ARRAY(unsigned) run_numbers;

static run_numbers list_numbers(const char *stem)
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

text_list run_list_folders(const char *stem)
{
	run_numbers numbers = list_numbers(stem);
	text_list folders = {0};

	array_each (number, &numbers)
		array_push(&folders, {alloc_printf("%s.%u", stem, *number)});
	array_free(&numbers);
	return folders;
}

char *run_next_path(const char *stem, bool creates, struct error *error)
{
	AUTO_FREE char *folder = file_folder_of(stem);
	run_numbers used = list_numbers(stem);
	unsigned number = used.count ? *used.items : 0;

	array_free(&used);
	do {
		AUTO_FREE char *path = alloc_printf("%s.%u", stem, ++number);

		if (!creates || (file_make_folders(folder) && !mkdir(path, S_IRWXU)))
			return TAKE(path);
	} while (errno == EEXIST && !access(folder, W_OK));
	error_system(error, "cannot create a folder for the run in '%s'", folder);
	error_remedy(error, "Move the job file to a writable folder, or set its `base` to one.");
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

	*run = (struct run_folder){.path = alloc_string(path)};
	if (!run_record_read(&run->record, record, error))
		return false;
	run_refresh(run);
	return true;
}

/* The earliest records have no job file, so those are matched by name. */
static bool belongs_to(const struct run_folder *run, const struct job_file *job)
{
	AUTO_FREE char *path = run_job_file(job), *stored = path ? text_valid(path) : NULL;

	return run->record.job_file ? stored && !strcmp(run->record.job_file, stored)
				    : !strcmp(run->record.name ?: "", job->name);
}

static bool open_newest_at(struct run_folder *run, const struct job_file *job, const char *stem)
{
	AUTO_TEXT_LIST text_list folders = run_list_folders(stem);

	array_each (path, &folders) {
		if (run_open(run, *path, &(struct error){0}) && belongs_to(run, job))
			return true;
		run_close(run);
	}
	return false;
}

bool run_open_newest(struct run_folder *run, const struct job_file *job, struct error *error)
{
	AUTO_FREE char *stem = run_stem(job), *slug = job_slug(job),
		       *in_ascii = alloc_printf("%s/whorl-runs/%s", job->base, slug);

	if (open_newest_at(run, job, stem) || open_newest_at(run, job, in_ascii))
		return true;
	error_set(error, "'%s' has no run yet", job_path(job));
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
	return error_remedy(error, "Free some space there.");
}

bool run_save_record(const struct run_folder *run, struct error *error)
{
	AUTO_JSON json_t *json = run_record_to_json(&run->record, true);
	AUTO_FREE char *text = alloc_checked(
			       json_dumps(json, JSON_INDENT(2) | JSON_REAL_PRECISION(12))),
		       *line = alloc_printf("%s\n", text);

	return run_write(run, RUN_RECORD, line, error);
}

struct fingerprint *run_fingerprint(const struct run_folder *run)
{
	AUTO_FREE char *path = alloc_printf("%s/" RUN_PROFILE, run->path);

	return run->has_ended ? analysis_load_default(path, &(struct error){0}) : NULL;
}

bool run_is_owned_by(const char *first_path, const char *owner)
{
	AUTO_FREE char *path = alloc_printf("%s/" RUN_OWNER, first_path);
	char found[sizeof(OWNER_ORIGINAL)] = "";

	return readlink(path, found, sizeof(found) - 1) > 0 && !strcmp(found, owner);
}

void run_close(struct run_folder *run)
{
	free(TAKE(run->path));
	run_record_clear(&run->record);
}

void run_follow_moves(struct run_folder *run)
{
	const char *dot = strrchr(run->path, '.');

	if (!run->has_moved || !dot)
		return;

	AUTO_FREE char *stem = alloc_copy(run->path, dot - run->path);
	AUTO_TEXT_LIST text_list folders = run_list_folders(stem);

	for (size_t i = folders.count; i--;) {
		struct run_folder next;

		if (run_open(&next, folders.items[i], &(struct error){0}) &&
		    !strcmp(basename(next.record.follows ?: ""), basename(run->path))) {
			run_close(run);
			*run = next;
		} else {
			run_close(&next);
		}
	}
}
