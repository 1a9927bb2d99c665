#include "deploy/files/job_file.h"

#include <ctype.h>
#include <string.h>

#include "base/hash.h"
#include "base/log.h"
#include "capture/output.h"
#include "deploy/files/modak.h"
#include "deploy/files/overrides.h"
#include "deploy/files/place.h"
#include "model/command_line.h"
#include "plan/goal.h"

#define BINDINGS "none cores spread"
#define SHA256_DIGITS 64
/* Older releases of scp give a remote path to a shell. */
#define UNFIT_FOR_SCP " \"'`$\\;&|<>()*?[]{}!#"

const struct value_rule job_file_rules[] = {
	{"", VALUE_SECTION, NULL},
	{"name", VALUE_LINE, NULL},
	{"base", VALUE_LINE, NULL},
	{"directory", VALUE_LINE, NULL},
	{"image", VALUE_LINE, NULL},
	{"dockerfile", VALUE_LINE, NULL},
	{"application", VALUE_SECTION, "name"},
	{"application.name", VALUE_LINE, NULL},
	{"application.version", VALUE_LINE, NULL},
	{"application.mpi", VALUE_LINE, NULL},
	{"application.gpu", VALUE_LINE, NULL},
	{"application.architecture", VALUE_LINE, NULL},
	{"application.options", VALUE_LIST, NULL},
	{"application.options[]", VALUE_LINE, NULL},
	{"steps", VALUE_LIST, NULL},
	{"steps[]", VALUE_SECTION, "run"},
	{"steps[].name", VALUE_LINE, NULL},
	{"steps[].run", VALUE_WORDS, NULL},
	{"steps[].shell", VALUE_TEXT, NULL},
	{"steps[].mpi", VALUE_FLAG, NULL},
	{"steps[].ranks", VALUE_COUNT, NULL},
	{"steps[].threads", VALUE_COUNT, NULL},
	{"inputs", VALUE_LIST, NULL},
	{"inputs[]", VALUE_SECTION, "from"},
	{"inputs[].from", VALUE_LINE, NULL},
	{"inputs[].to", VALUE_LINE, NULL},
	{"inputs[].sha256", VALUE_LINE, NULL},
	{"inputs[].unpack", VALUE_FLAG, NULL},
	{"outputs", VALUE_LIST, NULL},
	{"outputs[]", VALUE_SECTION, "from"},
	{"outputs[].from", VALUE_LINE, NULL},
	{"outputs[].to", VALUE_LINE, NULL},
	{"shared", VALUE_LIST, NULL},
	{"shared[]", VALUE_SECTION, "path"},
	{"shared[].path", VALUE_LINE, NULL},
	{"shared[].writable", VALUE_FLAG, NULL},
	{"environment", VALUE_TABLE, NULL},
	{"environment.*", VALUE_TEXT, NULL},
	{"parameters", VALUE_TABLE, NULL},
	{"parameters.*", VALUE_TEXT, NULL},
	{"resources", VALUE_SECTION, NULL},
	{"resources.site", VALUE_LINE, NULL},
	{"resources.scheduler", VALUE_CHOICE, "slurm pbs torque lsf local"},
	{"resources.partition", VALUE_TOKEN, NULL},
	{"resources.account", VALUE_TOKEN, NULL},
	{"resources.hosts", VALUE_TOKEN, NULL},
	{"resources.nodes", VALUE_COUNT, NULL},
	{"resources.ranks", VALUE_COUNT, NULL},
	{"resources.ranks_per_node", VALUE_COUNT, NULL},
	{"resources.cpus_per_rank", VALUE_COUNT, NULL},
	{"resources.threads", VALUE_COUNT, NULL},
	{"resources.gpus", VALUE_NUMBER, NULL},
	{"resources.memory", VALUE_BYTES, NULL},
	{"resources.time", VALUE_DURATION, NULL},
	{"resources.binding", VALUE_CHOICE, BINDINGS},
	{"resources.storage", VALUE_TOKEN, NULL},
	{"objective", VALUE_LINE, NULL},
	{"deadline", VALUE_DURATION, NULL},
	{"budget", VALUE_NUMBER, NULL},
	{"log", VALUE_SECTION, "output"},
	{"log.output", VALUE_TOKEN, NULL},
	{"log.errors", VALUE_TOKEN, NULL},
	{"mail", VALUE_SECTION, "to"},
	{"mail.to", VALUE_TOKEN, NULL},
	{"mail.events", VALUE_LIST, NULL},
	{"mail.events[]", VALUE_CHOICE, "begin end fail"},
	{"pilot", VALUE_SECTION, "time"},
	{"pilot.time", VALUE_DURATION, NULL},
	{"pilot.parameters", VALUE_TABLE, NULL},
	{"pilot.parameters.*", VALUE_TEXT, NULL},
	{"two_stage", VALUE_SECTION, "enabled"},
	{"two_stage.enabled", VALUE_FLAG, NULL},
	{"two_stage.partition", VALUE_TOKEN, NULL},
	{"two_stage.window", VALUE_DURATION, NULL},
	{"two_stage.patience", VALUE_DURATION, NULL},
	{"two_stage.restartable", VALUE_FLAG, NULL},
	{"two_stage.retries", VALUE_NUMBER, NULL},
	{"tune", VALUE_SECTION, NULL},
	{"tune.ranks", VALUE_LIST, NULL},
	{"tune.ranks[]", VALUE_COUNT, NULL},
	{"tune.threads", VALUE_LIST, NULL},
	{"tune.threads[]", VALUE_COUNT, NULL},
	{"tune.binding", VALUE_LIST, NULL},
	{"tune.binding[]", VALUE_CHOICE, BINDINGS},
	{"tune.partition", VALUE_LIST, NULL},
	{"tune.partition[]", VALUE_TOKEN, NULL},
	{"tune.storage", VALUE_LIST, NULL},
	{"tune.storage[]", VALUE_TOKEN, NULL},
	{"tune.image", VALUE_LIST, NULL},
	{"tune.image[]", VALUE_LINE, NULL},
	{"tune.environment", VALUE_TABLE, NULL},
	{"tune.environment.*", VALUE_LIST, NULL},
	{"tune.environment.*[]", VALUE_TEXT, NULL},
	{"tune.parameters", VALUE_TABLE, NULL},
	{"tune.parameters.*", VALUE_LIST, NULL},
	{"tune.parameters.*[]", VALUE_TEXT, NULL},
	{"tune.constraints", VALUE_LIST, NULL},
	{"tune.constraints[]", VALUE_LINE, NULL},
	{"tune.runs", VALUE_COUNT, NULL},
	{"tune.time", VALUE_DURATION, NULL},
	{"tune.loads", VALUE_SECTION, NULL},
	{"tune.loads.parameter", VALUE_LINE, NULL},
	{"tune.loads.sizes", VALUE_LIST, NULL},
	{"tune.loads.sizes[]", VALUE_LINE, NULL},
	{"tune.loads.response_time", VALUE_DURATION, NULL},
	{0},
};

json_t *job_file_variables(const json_t *job)
{
	json_t *variables = json_object();

	json_object_update(variables, json_at(job, "environment"));
	json_object_update(variables, json_at(job, "parameters"));
	return variables;
}

bool job_file_has_mpi(const json_t *job)
{
	each_item (step, json_at(job, "steps"))
		if (document_flag(step, "mpi"))
			return true;
	return false;
}

bool job_file_has_own_folder(const json_t *job)
{
	return !json_at(job, "directory") && json_array_size(json_at(job, "inputs"));
}

char *job_file_folder(const struct document *job)
{
	return job_file_has_own_folder(job->root)
		       ? NULL
		       : document_path(job, json_text_at(job->root, "directory") ?: ".");
}

char *job_file_slug(const json_t *job)
{
	AUTO_FREE char *part = output_name_part(json_text_at(job, "name"));

	return alloc_printf("%s%s", isalpha((unsigned char)*part) ? "" : "job", part);
}

char *job_file_work_key(const json_t *job)
{
	AUTO_JSON json_t *work = json_array();

	json_array_append(work, json_at(job, "parameters"));
	json_array_append(work, json_at(job, "inputs"));
	each_item (step, json_at(job, "steps")) {
		json_array_append(work, json_at(step, "shell"));
		json_array_append(work, json_boolean(document_flag(step, "mpi")));
		each_item (word, json_at(step, "run")) {
			AUTO_FREE char *filled = command_line_fill(
				json_string_value(word), json_at(job, "parameters"), NULL);

			json_array_append_new(work, json_text(filled));
		}
	}

	AUTO_FREE char *text = alloc_checked(json_dumps(work, JSON_SORT_KEYS));

	return alloc_printf("%016llx", (unsigned long long)hash_name(0, text, strlen(text)));
}

static void warn_of_unknown_variables(const struct document *job, const json_t *step)
{
	AUTO_JSON json_t *variables = job_file_variables(job->root), *unknown = json_object();
	struct error place;

	each_item (word, json_at(step, "run"))
		free(command_line_fill(json_string_value(word), variables, unknown));
	if (!json_object_size(unknown))
		return;
	document_refuse(job, step, &place,
			"%s stays as it is, since neither parameters nor environment has it",
			json_object_iter_key(json_object_iter(unknown)));
	log_warning("%s", place.cause);
}

static bool check_step(const struct document *job, json_t *step, struct error *error)
{
	const char *program = json_string_value(json_array_get(json_at(step, "run"), 0));

	if (!program == !json_at(step, "shell")) {
		document_refuse(job, step, error, "a step needs either run or shell");
		return error_remedy(error, "Write it like `- run: ./solver input.dat`.");
	}
	if (program && (!*program || *program == '-' || strchr(program, '='))) {
		document_refuse(job, step, error, "'%s' cannot be a program", program);
		return error_remedy(error,
				    "Start with the program. Variables go under environment.");
	}
	if (json_at(step, "ranks") && json_is_false(json_at(step, "mpi"))) {
		document_refuse(job, step, error, "a step without MPI has no ranks");
		return error_remedy(error, "Leave out one of the two.");
	}
	if (json_at(step, "ranks"))
		json_object_set(step, "mpi", json_true());
	warn_of_unknown_variables(job, step);
	return true;
}

static bool check_place(const struct document *job, const json_t *place, bool may_be_plain,
			struct error *error)
{
	const char *text = json_string_value(place);
	enum place_kind kind = place_kind(text);

	if (kind == PLACE_HTTP && !may_be_plain) {
		document_refuse(job, place, error,
				"anyone on the way could change what goes over http://");
		return error_remedy(error, "Use https://, or give an input its sha256.");
	}
	if (kind == PLACE_SCP && strpbrk(text, UNFIT_FOR_SCP)) {
		document_refuse(job, place, error, "scp may give '%s' to a shell", text);
		return error_remedy(error, "Write it as HOST:PATH, which rsync copies.");
	}
	if (kind != PLACE_UNKNOWN)
		return true;
	document_refuse(job, place, error, "cannot reach '%s'", text);
	return error_remedy(error, "Name a path, https://, scp://, rsync:// or HOST:PATH.");
}

static bool check_inside(const struct document *job, const json_t *item, const char *path,
			 struct error *error)
{
	if (place_is_inside(path))
		return true;
	document_refuse(job, item, error, "'%s' is no name within the job's working folder", path);
	return error_remedy(error,
			    "An input's `to` and an output's `from` are relative, without '..'.");
}

static bool check_input(const struct document *job, json_t *input, struct error *error)
{
	const char *sum = json_text_at(input, "sha256");

	if (sum && (strlen(sum) != SHA256_DIGITS || sum[strspn(sum, "0123456789abcdefABCDEF")])) {
		document_refuse(job, json_at(input, "sha256"), error,
				"sha256 must be 64 hexadecimal digits");
		return error_remedy(error, "`sha256sum FILE` prints them.");
	}

	const char *from = json_text_at(input, "from");
	AUTO_FREE char *name = place_name(from);

	/* A relative path stays, so that a step finds the file where it would by hand. */
	if (!json_at(input, "to"))
		json_object_set_new(input, "to",
				    json_text(document_flag(input, "unpack") ? "."
					      : place_kind(from) == PLACE_LOCAL && *from != '~' &&
							      place_is_inside(from)
						      ? from
						      : name));
	return check_place(job, json_at(input, "from"), sum, error) &&
	       check_inside(job, input, json_text_at(input, "to"), error);
}

static bool check_data(const struct document *job, struct error *error)
{
	each_item (shared, json_at(job->root, "shared")) {
		if (json_at(shared, "path"))
			continue;
		document_refuse(job, shared, error, "it lacks path");
		return error_remedy(error, "Write it like `- {path: cache, writable: true}`.");
	}
	for (int is_output = 0; is_output < 2; is_output++) {
		each_item (item, json_at(job->root, is_output ? "outputs" : "inputs")) {
			const json_t *to = json_at(item, "to");

			if (!json_at(item, "from")) {
				document_refuse(job, item, error, "it lacks from");
				return error_remedy(error, "Write it like `- from: input.dat`.");
			}
			if (is_output
				    ? !check_inside(job, item, json_text_at(item, "from"), error) ||
					      (to && !check_place(job, to, false, error))
				    : !check_input(job, item, error))
				return false;
		}
	}
	return true;
}

static bool check_whole(const struct document *job, struct error *error)
{
	const json_t *root = job->root;
	struct goal goal;

	if (!json_array_size(json_at(root, "steps"))) {
		document_refuse(job, NULL, error, "there are no steps");
		return error_remedy(error, "Add one, as in `steps: [./solver input.dat]`.");
	}
	if (json_at(root, "image") && json_at(root, "dockerfile")) {
		document_refuse(job, json_at(root, "dockerfile"), error,
				"there is both an image and a dockerfile");
		return error_remedy(error, "Keep one of them.");
	}
	if (json_at(root, "application") && !json_at(root, "application.name")) {
		document_refuse(job, json_at(root, "application"), error,
				"the application has no name");
		return error_remedy(error, "Name it as the site's catalogue does.");
	}
	if (!goal_parse_weights(&goal, json_text_at(root, "objective") ?: "time")) {
		document_refuse(job, json_at(root, "objective"), error,
				"there is no such objective");
		return error_remedy(error,
				    "Write time, energy, cost, or weights as in time=2,cost=1.");
	}
	each_item (step, json_at(root, "steps"))
		if (!check_step(job, step, error))
			return false;
	return check_data(job, error);
}

static void fill_defaults(struct document *job)
{
	const char *file = basename(job->path), *base = json_text_at(job->root, "base");
	json_t *steps = json_at(job->root, "steps"),
	       *only = json_array_size(steps) == 1 ? json_array_get(steps, 0) : NULL;
	AUTO_FREE char *stem = alloc_copy(file, strcspn(file, "."));

	if (!json_at(job->root, "name"))
		json_object_set_new(job->root, "name", json_text(*stem ? stem : "job"));
	if (only && !json_at(only, "mpi") &&
	    (json_number_at(job->root, "resources.ranks") > 1 || json_at(job->root, "tune.ranks")))
		json_object_set(only, "mpi", json_true());
	if (base) {
		char *folder = document_path(job, base);

		free(job->folder);
		job->folder = folder;
	}
}

bool job_file_load(struct document *job, const char *path, const struct words *settings,
		   struct error *error)
{
	if (!document_read(job, path, error) ||
	    !(modak_is_request(job) ? modak_translate(job, error)
				    : document_check(job, job_file_rules, error)) ||
	    !overrides_apply(job, job_file_rules, settings, error))
		return false;
	fill_defaults(job);
	return overrides_fill_paths(job, error) && check_whole(job, error);
}
