/* A job reads what is not among its `inputs` when it starts, which may be days after its plan. */
#include "base/file.h"
#include "base/text.h"
#include "deploy/schedulers/scheduler.h"
#include "deploy/script/parts.h"
#include "deploy/work/observed.h"

#define MOST_READ_FILES 30

static bool is_within_any(json_t *paths, const char *path)
{
	each_item (other, paths)
		if (text_path_is_within(path, json_string_value(other)))
			return true;
	return false;
}

static json_t *watched_paths(const struct plan *plan)
{
	const struct work *work = &plan->history->work;
	CLEANUP(observed_free) struct observed observed = {0};
	json_t *paths = json_array(), *row;
	const char *path;
	size_t read_files = 0;

	array_each (source, &work->sources.files)
		if (!source->is_input && !source->is_pattern &&
		    work_may_watch(work, source->path) &&
		    json_is_string(json_object_get(work->digests, source->label)) &&
		    !is_within_any(paths, source->path))
			json_array_append_new(paths, json_string_nocheck(source->path));
	if (plan->base && work->nearby.folder)
		observed_load(&observed, &plan->base->run, work->job->folder);
	json_object_foreach (observed.found, path, row)
		if (text_path_is_within(path, work->nearby.folder) && !file_is_folder(path) &&
		    !observed_file(&observed, path).was_written &&
		    !observed_made(&observed, path) && work_may_watch(work, path) &&
		    !is_within_any(paths, path) && read_files++ < MOST_READ_FILES)
			json_array_append_new(paths, json_string_nocheck(path));
	return paths;
}

void queued_write_check(const struct plan *plan, FILE *script)
{
	if (plan->purpose != PURPOSE_JOB || !plan->scheduler->write_directives ||
	    !plan->history->work.job)
		return;

	AUTO_JSON json_t *paths = watched_paths(plan);

	if (!json_array_size(paths))
		return;
	fputs("# Later plans must know which files changed while the job was queued.\nwatched=(\n",
	      script);
	each_item (each, paths)
		fprintf(script, "    %s\n", shell_word(json_string_value(each)));
	fputs(")\n"
	      "if [[ -e $run/" RUN_SCRIPT " ]]; then\n"
	      "    find -L \"${watched[@]}\" -type f -cnewer \"$run/" RUN_SCRIPT
	      "\" >\"$run/" RUN_CHANGED "\" 2>&1 || true\n"
	      "fi\n",
	      script);
	if (plan->base &&
	    (json_object_get(plan->reasons, "Memory") || json_object_get(plan->reasons, "Time")))
		fputs("if [[ -s $run/" RUN_CHANGED " ]]; then\n"
		      "    echo 'whorl: the limits of this job were chosen before these files "
		      "changed:'\n"
		      "    head \"$run/" RUN_CHANGED "\"\n"
		      "    echo 'If it runs out of memory or time, deploy it again.'\n"
		      "fi >&2\n",
		      script);
}
