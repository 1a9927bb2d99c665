#include "deploy/script/queue_watch.h"

#include "base/file.h"
#include "base/text.h"
#include "deploy/changes/file_accesses.h"
#include "deploy/script/shell.h"

#define MOST_READ_FILES 30

static bool is_within_any(const text_list *paths, const char *path)
{
	array_each (other, paths)
		if (text_path_is_within(path, *other))
			return true;
	return false;
}

static text_list watched_paths(const struct plan *plan)
{
	const struct workload *workload = &plan->request.history->workload;
	const char *folder = workload->surroundings.folder;
	CLEANUP(file_accesses_free) struct file_accesses accesses = {0};
	text_list paths = {0};
	size_t read_files = 0;

	array_each (named, &workload->dependencies.files)
		if (!named->is_input && !named->is_pattern &&
		    workload_may_watch(workload, named->path) && named->digest &&
		    strcmp(named->digest, DIGEST_UNKNOWN) != 0 &&
		    !is_within_any(&paths, named->path))
			text_list_add(&paths, named->path);
	if (plan->baseline && folder)
		file_accesses_load(&accesses, &plan->baseline->run, workload->job->base);
	array_each (used, &accesses.paths)
		if (used->existed_before && !used->was_written &&
		    text_path_is_within(used->path, folder) && !file_is_folder(used->path) &&
		    !file_accesses_changed_by_run(&accesses, used->path) &&
		    workload_may_watch(workload, used->path) &&
		    !is_within_any(&paths, used->path) && read_files++ < MOST_READ_FILES)
			text_list_add(&paths, used->path);
	return paths;
}

void queue_watch_write(const struct plan *plan, FILE *script)
{
	if (plan->request.purpose != PURPOSE_JOB || !has_queue(plan->scheduler) ||
	    !plan->request.history->workload.job)
		return;

	AUTO_TEXT_LIST text_list paths = watched_paths(plan);

	if (!paths.count)
		return;
	fputs("# Record which files changed while the job was queued, for later "
	      "plans.\nwatched=(\n",
	      script);
	array_each (path, &paths)
		fprintf(script, "    %s\n", shell_word(*path));
	fputs(")\n"
	      "if [[ -e $run/" RUN_SCRIPT " ]]; then\n"
	      "    find -L \"${watched[@]}\" -type f -cnewer \"$run/" RUN_SCRIPT
	      "\" >\"$run/" RUN_CHANGED "\" 2>&1 || true\n"
	      "fi\n",
	      script);
	if (plan->baseline && (plan->notes.reasons.Memory || plan->notes.reasons.Time))
		fputs("if [[ -s $run/" RUN_CHANGED " ]]; then\n"
		      "    echo 'whorl: the limits of this job were chosen before these files "
		      "changed:'\n"
		      "    head \"$run/" RUN_CHANGED "\"\n"
		      "    echo 'If it runs out of memory or time, deploy it again.'\n"
		      "fi >&2\n",
		      script);
}
