#include "deploy/runs/output_conflict.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "deploy/runs/run_control.h"

#define MOST_OPENED 1000

text_list outputs_in_place(const struct job_file *job)
{
	AUTO_FREE char *folder = job_working_folder(job);
	text_list paths = {0};

	for (size_t i = 0; folder && i < job->outputs.count; i++) {
		AUTO_FREE char *path = alloc_printf("%s/%s", folder, job->outputs.items[i].from);

		/* It is compared with paths that were stored as UTF-8. */
		array_push(&paths, {text_valid(path)});
	}
	return paths;
}

static bool covers(const char *pattern, const char *path)
{
	return !fnmatch(pattern, path, FNM_PATHNAME | FNM_LEADING_DIR);
}

static const char *common_output(const text_list *outputs, const struct run_folder *run)
{
	array_each (own, outputs)
		array_each (other, &run->record.outputs_in_place)
			if (!strcmp(*own, *other) || covers(*other, *own) || covers(*own, *other))
				return *own;
	return NULL;
}

bool output_conflict_check(const text_list *outputs, const char *stem, struct error *error)
{
	AUTO_TEXT_LIST text_list folders = outputs->count ? run_list_folders(stem) : (text_list){0};

	for (size_t i = 0; i < folders.count && i < MOST_OPENED; i++) {
		CLEANUP(run_close) struct run_folder run;
		bool may_run = run_open(&run, folders.items[i], &(struct error){0}) &&
			       !run.has_ended && !run.is_cancelled;
		const char *output = may_run ? common_output(outputs, &run) : NULL;

		if (!output || run_queue_state(&run) == QUEUE_GONE)
			continue;
		error_set(error, "%s has not ended, and also writes '%s'", basename(run.path),
			  output);
		return error_remedy(error,
				    "Wait for that run. Or list the job's `inputs` and set no "
				    "`directory`, so that each run gets its own folder.");
	}
	return true;
}
