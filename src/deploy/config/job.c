#include "deploy/config/job.h"

#include <ctype.h>
#include <string.h>

#include "base/hash.h"
#include "capture/output.h"
#include "model/schema/define.h"
#include "model/schema/writer.h"

#include "deploy/config/job.def"

const char *const cpu_binding_names[BINDING_COUNT] = {"none", "cores", "spread"};
const char *const mail_event_names[MAIL_EVENT_COUNT] = {"begin", "end", "fail"};

struct job_file *job_file_copy(const struct job_file *job)
{
	struct job_file *copy = alloc_zeroed(1, sizeof(*copy));

	schema_copy(job_file_schema(), copy, job);
	return copy;
}

void job_file_free(struct job_file **job)
{
	struct job_source *source = *job ? (*job)->source : NULL;

	if (!source)
		return;
	if (source->original == *job) {
		document_free(&source->document);
		text_list_free(&source->set_variables);
		free(source);
	}
	schema_clear(job_file_schema(), *job);
	free(TAKE(*job));
}

const char *job_path(const struct job_file *job)
{
	return job->source->document.path;
}

char *job_resolve(const struct job_file *job, const char *path)
{
	return document_path(&(struct document){.folder = job->base}, path);
}

bool job_has_mpi(const struct job_file *job)
{
	array_each (step, &job->steps)
		if (step->mpi.is_true)
			return true;
	return false;
}

bool job_has_own_folder(const struct job_file *job)
{
	return !job->directory && job->inputs.count;
}

char *job_working_folder(const struct job_file *job)
{
	return job_has_own_folder(job) ? NULL : job_resolve(job, job->directory ?: ".");
}

char *job_slug(const struct job_file *job)
{
	AUTO_FREE char *part = output_name_part(job->name);

	return alloc_printf("%s%s", isalpha((unsigned char)*part) ? "" : "job", part);
}

/* Run folders store this hash, so the JSON that goes into it must stay the same. */
char *job_workload_key(const struct job_file *job)
{
	struct job_file part;

	schema_init(job_file_schema(), &part);
	part.parameters = job->parameters;
	part.inputs = job->inputs;

	AUTO_JSON json_t *keys = schema_to_sparse_json(job_file_schema(), &part),
			 *workload = json_array();

	json_array_append(workload, json_object_get(keys, "parameters"));
	json_array_append(workload, json_object_get(keys, "inputs"));
	array_each (step, &job->steps) {
		if (step->shell)
			json_array_append_new(workload, json_text(step->shell));
		json_array_append_new(workload, json_boolean(step->mpi.is_true));
		array_each (word, &step->run) {
			AUTO_FREE char *expanded = variables_expand(&job->parameters, *word);

			json_array_append_new(workload, json_text(expanded));
		}
	}

	AUTO_FREE char *text = alloc_checked(json_dumps(workload, JSON_SORT_KEYS));

	return alloc_printf("%016llx", (unsigned long long)hash_name(0, text, strlen(text)));
}

text_list job_step_texts(const struct job_step *step)
{
	return step->shell ? (text_list){(char **)&step->shell, 1, 1} : step->run;
}

bool names_include(const text_list *names, const char *name)
{
	array_each (each, names)
		if (!strcasecmp(*each, name))
			return true;
	return false;
}
