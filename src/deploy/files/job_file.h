/* What a user wants run. The keys are those of the table in job_file.c. */
#pragma once

#include "base/words.h"
#include "model/schema/document.h"

extern const struct value_rule job_file_rules[];

/* A request in MODAK's format gives the job that means the same. `settings` are NAME=VALUE. */
bool job_file_load(struct document *job, const char *path, const struct words *settings,
		   struct error *error);
/* What ${NAME} may name: the environment, and over it the parameters. */
json_t *job_file_variables(const json_t *job);
bool job_file_has_mpi(const json_t *job);
/* Whether it runs in a new folder that has only its inputs. */
bool job_file_has_own_folder(const json_t *job);
/* The folder that it runs in otherwise, or NULL. */
char *job_file_folder(const struct document *job);
/* Its name, made fit for a file and a scheduler. */
char *job_file_slug(const json_t *job);
/* The same for jobs that do the same work, whatever their resources and image. */
char *job_file_work_key(const json_t *job);
