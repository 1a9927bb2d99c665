/* A job file. Its members are the rows of job.def. Loading makes `base` an absolute path. */
#pragma once

#include "deploy/config/variables.h"
#include "host/schedulers/table.h"
#include "model/schema/document.h"

enum cpu_binding {
	BINDING_NONE,
	BINDING_CORES,
	BINDING_SPREAD,
	BINDING_COUNT,
	BINDING_UNSET = BINDING_COUNT,
};

extern const char *const cpu_binding_names[BINDING_COUNT];

enum mail_event {
	MAIL_BEGIN,
	MAIL_END,
	MAIL_FAIL,
	MAIL_EVENT_COUNT,
};

extern const char *const mail_event_names[MAIL_EVENT_COUNT];

/* Where a job came from. Its copies share this, so the original must outlive them. */
struct job_source {
	struct document document;
	const struct job_file *original;
	text_list set_variables; /* the variables of `environment` that --set changed */
};

#include "model/schema/declare.h"

#include "deploy/config/job.def"

#define AUTO_JOB CLEANUP(job_file_free)

struct job_file *job_file_copy(const struct job_file *job);
void job_file_free(struct job_file **job);

/* The job file's own path. */
const char *job_path(const struct job_file *job);
/* The line of a key, named as in job_line(job, resources.partition), or 0. */
#define job_line(job, key) document_line(&(job)->source->document, &(job)->source->original->key)
/* As document_fail. */
#define job_fail(job, ...) document_fail(&(job)->source->document, __VA_ARGS__)
/* Makes a path in the job file absolute. */
char *job_resolve(const struct job_file *job, const char *path);

bool job_has_mpi(const struct job_file *job);
/* Whether each run works in a new folder that holds only the inputs. */
bool job_has_own_folder(const struct job_file *job);
/* The working folder of any other job, or NULL. */
char *job_working_folder(const struct job_file *job);
/* The job's name in ASCII, safe for a file name and a scheduler. */
char *job_slug(const struct job_file *job);
/* A hash of the steps, parameters and inputs. Resources and image do not change it. */
char *job_workload_key(const struct job_file *job);

/* A step's script, or each word of its command. The list borrows them from the step. */
text_list job_step_texts(const struct job_step *step);
/* Whether the list has that text, in any letter case. */
bool names_include(const text_list *names, const char *name);
