#include "deploy/description.h"

#include "base/text.h"

/* Parameters are expanded. Variables of `environment` are not, since they may be secrets. */
static text_list words_of(const struct job_file *job, const struct job_step *step)
{
	text_list words = {0};

	array_each (word, &step->run)
		array_push(&words, {variables_expand(&job->parameters, *word)});
	return words;
}

static void write_line(const struct job_file *job, const struct job_step *step, FILE *stream)
{
	AUTO_TEXT_LIST text_list words = words_of(job, step);

	fputs(step->shell ?: "", stream);
	array_each (word, &words) {
		AUTO_FREE char *quoted = text_shell_word(*word);

		fprintf(stream, "%s%s", word > words.items ? " " : "", quoted);
	}
}

/* A profile has one command, so several steps are shown as one line for a shell. */
static text_list command_of(const struct job_file *job)
{
	if (job->steps.count == 1 && !job->steps.items->shell)
		return words_of(job, job->steps.items);

	AUTO_FREE char *line = NULL;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&line, &size));

	array_each (step, &job->steps) {
		fputs(step > job->steps.items ? "; " : "", stream);
		write_line(job, step, stream);
	}
	fclose(stream);
	return text_list_of(NAME_LIST("sh", "-ec", line));
}

char *description_text(const struct plan *plan)
{
	const struct job_file *job = plan->request.job;
	AUTO_TEXT_LIST text_list words = command_of(job);
	json_t *command = json_array();

	array_each (word, &words)
		json_array_append_new(command, json_text(*word));

	/* A batch job keeps the name that it has in the scheduler's own records. */
	AUTO_JSON json_t *json =
		json_pack("{s:o, s:o, s:o, s:o}", "name",
			  json_text(has_queue(plan->scheduler) ? NULL : job->name), "command",
			  command, "memory_bytes", json_count(plan->limits.memory_bytes),
			  "time_limit_s", json_figure(plan->limits.time_s));

	return alloc_checked(json_dumps(json, JSON_INDENT(1)));
}

struct deployed_job description_read(const char *path)
{
	AUTO_JSON json_t *json = json_load_file(path, 0, NULL);
	struct deployed_job job = {.name = alloc_string(json_text_at(json, "name")),
				   .memory_bytes = json_number_at(json, "memory_bytes"),
				   .time_limit_s = json_number_at(json, "time_limit_s")};

	each_item (word, json_at(json, "command"))
		words_add(&job.command, json_string_value(word) ?: "");
	return job;
}

void description_free(struct deployed_job *job)
{
	free(job->name);
	words_free(&job->command);
}
