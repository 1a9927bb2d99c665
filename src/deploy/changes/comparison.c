#include "deploy/changes/comparison.h"

#include "base/file.h"
#include "base/text.h"

#define MOST_SPANS 200
/* The script counts whole seconds. */
#define SPAN_SLACK_S 1

double run_file_written_s(const struct run_folder *run, const char *name)
{
	AUTO_FREE char *path = alloc_printf("%s/%s", run->path, name);
	struct stat status;

	return stat(path, &status) ? NAN : status.st_mtim.tv_sec + status.st_mtim.tv_nsec / 1e9;
}

run_span_list run_list_spans(const char *stem)
{
	AUTO_TEXT_LIST text_list folders = run_list_folders(stem);
	run_span_list spans = {0};

	for (size_t i = 0; i < folders.count && i < MOST_SPANS; i++) {
		struct run_folder run = {.path = folders.items[i]};

		run_refresh(&run);

		double end_s = run_file_written_s(&run, RUN_STATUS);

		if (run.has_ended)
			array_push(&spans, {fmax(end_s - run.elapsed_s - SPAN_SLACK_S,
						 run_file_written_s(&run, RUN_SCRIPT)),
					    end_s});
	}
	return spans;
}

bool changed_during_a_run(const struct run_comparison *with, const struct stat *status)
{
	array_each (span, with->spans)
		if (tree_changed_s(status) >= span->from_s && tree_changed_s(status) <= span->to_s)
			return true;
	return false;
}

bool changed_outside_runs(const struct run_comparison *with, const struct stat *status)
{
	return tree_changed_s(status) > with->since_s && !changed_during_a_run(with, status);
}

bool comparison_is_new_data(const struct run_comparison *with, const char *path,
			    const struct stat *status)
{
	return S_ISREG(status->st_mode) && status->st_size && changed_outside_runs(with, status) &&
	       !file_is_same(path, job_path(with->workload->job)) &&
	       !file_is_same(path, with->workload->site_path ?: "");
}

bool comparison_is_dependency(const struct run_comparison *with, const char *path)
{
	array_each (dependency, &with->workload->dependencies.files) {
		AUTO_FREE char *real = realpath(dependency->path, NULL);

		if (real && text_path_is_within(path, real))
			return true;
	}
	return false;
}
