#include "control/colocate/queue_terms.h"

#include <ctype.h>
#include <string.h>

#include "host/cgroup.h"

#define USUAL_TRIAL_S 5
#define LONGEST_NAME 100
#define DIGITS "0123456789"
#define NAME_SIGNS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.-" DIGITS
#define LONGEST_CPU_DIGITS 5

static json_t *words_of(const json_t *section)
{
	json_t *run = json_at(section, "run"), *shell = json_at(section, "shell");

	if (!json_array_size(run) == !shell)
		return NULL;
	return shell ? json_pack("[s, s, O]", "/bin/sh", "-c", shell) : json_incref(run);
}

static bool add_job(struct queue_terms *terms, const struct document *document,
		    const json_t *section, json_t *names, struct error *error)
{
	struct job_terms *job = array_push(
		&terms->jobs, {json_text_at(section, "name") ?: "", .words = words_of(section)});

	if (!isalnum((unsigned char)*job->name) || job->name[strspn(job->name, NAME_SIGNS)] ||
	    strlen(job->name) > LONGEST_NAME || json_object_get(names, job->name)) {
		document_refuse(document, section, error, "a job needs a `name` of its own");
		return error_remedy(error, "Make it of up to %d letters, digits and _.-",
				    LONGEST_NAME);
	}
	json_object_set_new(names, job->name, json_true());
	if (!job->words) {
		document_refuse(document, section, error, "a job has either `run` or `shell`");
		return error_remedy(error, "Give one of the two.");
	}
	return appetite_of_section(&job->appetite, document, section, error);
}

/* hwloc would make room for any number. */
static bool is_plain_list(const char *text)
{
	for (size_t digits; (digits = strspn(text, DIGITS)) && digits <= LONGEST_CPU_DIGITS;
	     text++) {
		text += digits;
		if (*text != ',' && *text != '-')
			return !*text;
	}
	return false;
}

static bool read_place(struct queue_terms *terms, const struct document *document,
		       const json_t *section, struct error *error)
{
	const char *cpus = json_text_at(section, "cpus");
	struct error failure;
	AUTO_FREE char *directory =
		cgroup_resolve("", json_text_at(section, "cgroup") ?: "", &failure);

	terms->parent = !json_at(section, "cgroup") ? alloc_string("/")
			: directory		    ? cgroup_path_of("", directory)
						    : NULL;
	if (!terms->parent) {
		document_refuse(document, json_at(section, "cgroup"), error,
				"there is no such cgroup");
		return error_remedy(error, "Name one that exists; each job gets its own below it.");
	}
	if (cpus &&
	    (!is_plain_list(cpus) ||
	     hwloc_bitmap_list_sscanf(terms->cpus = alloc_checked(hwloc_bitmap_alloc()), cpus) ||
	     hwloc_bitmap_weight(terms->cpus) < 1)) {
		document_refuse(document, json_at(section, "cpus"), error,
				"that is no list of CPUs");
		return error_remedy(error, "Write it like 4-7,12.");
	}
	if (user_resolve(&terms->user, json_text_at(section, "user"), &failure))
		return true;
	document_refuse(document, json_at(section, "user"), error, "%s", failure.cause);
	return error_remedy(error, "Name an account of this machine, and run whorl with sudo.");
}

bool queue_terms_read(struct queue_terms *terms, const struct document *document,
		      struct error *error)
{
	const json_t *section = json_at(document->root, "best_effort");
	AUTO_JSON json_t *names = json_object();

	terms->folder = document->folder;
	terms->trial_s = either(json_number_at(section, "trial"), USUAL_TRIAL_S);
	each_item (job, json_at(section, "jobs"))
		if (!add_job(terms, document, job, names, error))
			return false;
	return !section || read_place(terms, document, section, error);
}

void queue_terms_free(struct queue_terms *terms)
{
	array_each (job, &terms->jobs)
		json_decref(job->words);
	array_free(&terms->jobs);
	hwloc_bitmap_free(terms->cpus);
	user_free(&terms->user);
	free(terms->parent);
}
