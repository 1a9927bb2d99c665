#include "deploy/rivals.h"

#include <fnmatch.h>
#include <string.h>

#include "deploy/files/job_file.h"

#define MOST_OPENED 1000

json_t *rivals_outputs(const struct plan *plan)
{
	AUTO_FREE char *folder = plan->purpose == PURPOSE_JOB ? job_file_folder(plan->job) : NULL;
	json_t *paths = json_array();

	each_item (output, folder ? json_at(plan->job->root, "outputs") : NULL) {
		AUTO_FREE char *path = alloc_printf("%s/%s", folder, json_text_at(output, "from"));

		json_array_append_new(paths, json_text(path));
	}
	return paths;
}

static bool covers(const json_t *pattern, const json_t *path)
{
	return !fnmatch(json_string_value(pattern) ?: "", json_string_value(path) ?: "",
			FNM_PATHNAME | FNM_LEADING_DIR);
}

static const char *common_output(const json_t *outputs, const struct run_folder *run)
{
	each_item (own, (json_t *)outputs)
		each_item (other, json_at(run->record, "outputs_in_place"))
			if (json_equal(own, other) || covers(other, own) || covers(own, other))
				return json_string_value(own);
	return NULL;
}

bool rivals_check(const json_t *outputs, const char *stem,
		  bool (*is_alive)(const struct run_folder *run), struct error *error)
{
	run_numbers numbers = json_array_size(outputs) ? run_list_numbers(stem) : (run_numbers){0};
	bool is_free = true;

	for (size_t i = 0; is_free && i < numbers.count && i < MOST_OPENED; i++) {
		AUTO_FREE char *path = alloc_printf("%s.%u", stem, numbers.items[i]);
		CLEANUP(run_close) struct run_folder run;
		const char *output = run_open(&run, path, &(struct error){0}) && !run.has_ended &&
						     !run.is_cancelled
					     ? common_output(outputs, &run)
					     : NULL;

		if (!output || !is_alive(&run))
			continue;
		error_set(error, "%s has not ended, and writes '%s' too", basename(path), output);
		is_free = error_remedy(error,
				       "List the job's `inputs`, and no `directory`, so that each "
				       "run gets a folder of its own. Or wait for that run.");
	}
	array_free(&numbers);
	return is_free;
}
