#include "deploy/files/modak.h"

#include <string.h>

#include "base/log.h"
#include "base/quantity.h"
#include "base/text.h"

#define OPTIONS "job.job_options."
#define HPC "job.optimisation.app_type-hpc."
#define TRAINING "job.optimisation.app_type-ai_training."
#define PARALLELISM "{{BUILD_PARALLELISM}}"
#define FRAMEWORK(name)                                                                            \
	{TRAINING "ai_framework-" name, VALUE_SECTION, NULL},                                      \
		{TRAINING "ai_framework-" name ".version", VALUE_LINE, NULL},                      \
		{TRAINING "ai_framework-" name ".xla", VALUE_FLAG, NULL},                          \
		{TRAINING "ai_framework-" name ".ngraph", VALUE_FLAG, NULL},                       \
	{                                                                                          \
		TRAINING "ai_framework-" name ".glow", VALUE_FLAG, NULL                            \
	}

static const struct value_rule rules[] = {
	{"", VALUE_SECTION, NULL},
	{"job", VALUE_SECTION, NULL},
	{"job.job_options", VALUE_SECTION, NULL},
	{OPTIONS "job_name", VALUE_LINE, NULL},
	{OPTIONS "account", VALUE_TOKEN, NULL},
	{OPTIONS "queue", VALUE_TOKEN, NULL},
	{OPTIONS "wall_time_limit", VALUE_DURATION, NULL},
	{OPTIONS "node_count", VALUE_COUNT, NULL},
	{OPTIONS "core_count", VALUE_COUNT, NULL},
	{OPTIONS "process_count_per_node", VALUE_COUNT, NULL},
	{OPTIONS "core_count_per_process", VALUE_COUNT, NULL},
	{OPTIONS "memory_limit", VALUE_BYTES, NULL},
	{OPTIONS "request_gpus", VALUE_NUMBER, NULL},
	{OPTIONS "request_specific_nodes", VALUE_TOKEN, NULL},
	{OPTIONS "standard_output_file", VALUE_TOKEN, NULL},
	{OPTIONS "standard_error_file", VALUE_TOKEN, NULL},
	{OPTIONS "combine_stdout_stderr", VALUE_FLAG, NULL},
	{OPTIONS "request_event_notification", VALUE_TOKEN, NULL},
	{OPTIONS "email_address", VALUE_TOKEN, NULL},
	/* A job always gets the environment. */
	{OPTIONS "copy_environment", VALUE_UNREAD, NULL},
	{OPTIONS "copy_environment_variable", VALUE_UNREAD, NULL},
	{"job.target", VALUE_SECTION, NULL},
	{"job.target.name", VALUE_LINE, NULL},
	{"job.target.job_scheduler_type", VALUE_CHOICE, "slurm torque pbs lsf"},
	{"job.application", VALUE_SECTION, NULL},
	{"job.application.app_tag", VALUE_LINE, NULL},
	{"job.application.app_type", VALUE_CHOICE, "hpc mpi python"},
	{"job.application.executable", VALUE_WORDS, NULL},
	{"job.application.arguments", VALUE_WORDS, NULL},
	{"job.application.container_runtime", VALUE_LINE, NULL},
	{"job.application.mpi_ranks", VALUE_COUNT, NULL},
	{"job.application.threads", VALUE_COUNT, NULL},
	{"job.application.build", VALUE_SECTION, NULL},
	{"job.application.build.src", VALUE_LINE, NULL},
	{"job.application.build.build_command", VALUE_TEXT, NULL},
	{"job.application.build.build_parallelism", VALUE_COUNT, NULL},
	{"job.optimisation", VALUE_SECTION, NULL},
	{"job.optimisation.enable_opt_build", VALUE_FLAG, NULL},
	{"job.optimisation.enable_autotuning", VALUE_FLAG, NULL},
	{"job.optimisation.autotuning", VALUE_UNREAD, NULL},
	{"job.optimisation.app_type", VALUE_CHOICE, "hpc ai_training"},
	{"job.optimisation.opt_build", VALUE_SECTION, NULL},
	{"job.optimisation.opt_build.cpu_type", VALUE_CHOICE, "x86 amd arm power"},
	{"job.optimisation.opt_build.acc_type", VALUE_LINE, NULL},
	{"job.optimisation.app_type-hpc", VALUE_SECTION, NULL},
	{HPC "config", VALUE_SECTION, NULL},
	{HPC "config.parallelisation", VALUE_LINE, NULL},
	{HPC "data", VALUE_UNREAD, NULL},
	{HPC "parallelisation-mpi", VALUE_SECTION, NULL},
	{HPC "parallelisation-mpi.library", VALUE_LINE, NULL},
	{HPC "parallelisation-mpi.version", VALUE_LINE, NULL},
	{"job.optimisation.app_type-ai_training", VALUE_SECTION, NULL},
	{TRAINING "config", VALUE_SECTION, NULL},
	{TRAINING "config.ai_framework", VALUE_CHOICE, "tensorflow pytorch keras cntk mxnet"},
	{TRAINING "data", VALUE_UNREAD, NULL},
	FRAMEWORK("tensorflow"),
	FRAMEWORK("pytorch"),
	FRAMEWORK("keras"),
	FRAMEWORK("cntk"),
	FRAMEWORK("mxnet"),
	/* MODAK's answer is its request with these added. */
	{"job.job_script", VALUE_UNREAD, NULL},
	{"job.job_content", VALUE_UNREAD, NULL},
	{"job.build_script", VALUE_UNREAD, NULL},
	{"job.build_content", VALUE_UNREAD, NULL},
	{0},
};

static const struct {
	const char *theirs, *section, *key;
} namesakes[] = {
	{OPTIONS "job_name", NULL, "name"},
	{"job.application.container_runtime", NULL, "image"},
	{"job.target.name", "resources", "site"},
	{"job.target.job_scheduler_type", "resources", "scheduler"},
	{OPTIONS "queue", "resources", "partition"},
	{OPTIONS "account", "resources", "account"},
	{OPTIONS "request_specific_nodes", "resources", "hosts"},
	{OPTIONS "node_count", "resources", "nodes"},
	{OPTIONS "process_count_per_node", "resources", "ranks_per_node"},
	{OPTIONS "core_count_per_process", "resources", "cpus_per_rank"},
	{OPTIONS "request_gpus", "resources", "gpus"},
	{OPTIONS "memory_limit", "resources", "memory"},
	{"job.application.threads", "resources", "threads"},
	{OPTIONS "standard_output_file", "log", "output"},
	{OPTIONS "email_address", "mail", "to"},
};

bool modak_is_request(const struct document *document)
{
	return json_is_object(json_object_get(document->written, "job")) &&
	       !json_object_get(document->written, "steps");
}

/* MODAK's own examples write "" for what they leave open. */
static void drop_empty_texts(json_t *object)
{
	const char *key;
	json_t *value;
	void *next;

	json_object_foreach_safe (object, next, key, value)
		if (json_is_string(value) && !json_string_length(value))
			json_object_del(object, key);
}

static void set_in(json_t *job, const char *section, const char *key, json_t *value)
{
	if (value && section && !json_object_get(job, section))
		json_object_set_new(job, section, json_object());
	if (value)
		json_object_set_new(section ? json_object_get(job, section) : job, key, value);
}

/* As Torque's letters, or as Slurm's words. */
static json_t *events_of(const char *text)
{
	static const char *const events[][3] = {
		{"begin", "BEGIN", "b"}, {"end", "END", "e"}, {"fail", "FAIL", "af"}};
	bool has_letters = !text[strspn(text, "abefnp")];
	json_t *list = json_array();

	for (size_t i = 0; i < COUNT_OF(events); i++)
		if (has_letters ? strpbrk(text, events[i][2]) != NULL
				: strcasestr(text, events[i][1]) || !strcasecmp(text, "all"))
			json_array_append_new(list, json_string(events[i][0]));
	return list;
}

static void translate_options(const struct document *request, json_t *job)
{
	const json_t *root = request->root;
	const char *time = json_text_at(root, OPTIONS "wall_time_limit"),
		   *events = json_text_at(root, OPTIONS "request_event_notification");
	double nodes = json_number_at(root, OPTIONS "node_count"),
	       cores = json_number_at(root, OPTIONS "core_count");
	double each = json_number_at(root, OPTIONS "process_count_per_node"),
	       width = either(json_number_at(root, OPTIONS "core_count_per_process"), 1);

	for (size_t i = 0; i < COUNT_OF(namesakes); i++)
		set_in(job, namesakes[i].section, namesakes[i].key,
		       json_incref(json_at(root, namesakes[i].theirs)));
	/* Its bare numbers are seconds. */
	if (time)
		set_in(job, "resources", "time",
		       json_sprintf("%.0fs", ceil(quantity_seconds(time, 1))));
	set_in(job, "mail", "events", json_at(job, "mail") ? events_of(events ?: "") : NULL);
	if (json_is_false(json_at(root, OPTIONS "combine_stdout_stderr")))
		set_in(job, "log", "errors",
		       json_incref(json_at(root, OPTIONS "standard_error_file")));
	else if (json_at(root, OPTIONS "standard_error_file"))
		log_warning("%s: standard_error_file is not written, since combine_stdout_stderr "
			    "puts the errors into the output",
			    request->path);
	/* Threads ask for no CPUs of their own there. */
	if (each > 0 || cores > 0)
		set_in(job, "resources", "cpus_per_rank", json_count(width));
	if (cores > 0 && !(each > 0))
		set_in(job, "resources", "ranks_per_node",
		       json_count(ceil(cores / width / either(nodes, 1))));
	else if (cores > 0 && !(nodes > 0))
		set_in(job, "resources", "nodes", json_count(ceil(cores / width / each)));
	else if (cores > 0 && cores != nodes * each * width)
		log_warning("%s: core_count is %.0f, but node_count and process_count_per_node ask "
			    "for %.0f cores; those count",
			    request->path, cores, nodes * each * width);
}

static json_t *build_step(const json_t *build)
{
	const char *command = json_text_at(build, "build_command");
	double jobs = either(json_number_at(build, "build_parallelism"), 1);
	AUTO_FREE char *script = NULL;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&script, &size));

	for (const char *at; (at = strstr(command, PARALLELISM));
	     command = at + strlen(PARALLELISM))
		fprintf(stream, "%.*s%.0f", (int)(at - command), command, jobs);
	fputs(command, stream);
	fclose(stream);
	return json_pack("{s:s, s:o, s:o}", "name", "build", "shell", json_text(script), "threads",
			 json_count(jobs));
}

static void translate_steps(const struct document *request, json_t *job)
{
	const json_t *application = json_at(request->root, "job.application");
	json_t *steps = json_array(), *words = json_array();
	bool has_mpi = text_is_in(json_text_at(application, "app_type"), NAME_LIST("hpc", "mpi"));
	double ranks = either(json_number_at(application, "mpi_ranks"), 1);

	if (json_at(application, "build.src"))
		json_object_set_new(
			job, "inputs",
			json_pack("[{s:O}]", "from", json_at(application, "build.src")));
	if (json_at(application, "build.build_command"))
		json_array_append_new(steps, build_step(json_at(application, "build")));
	json_array_extend(words, json_at(application, "executable"));
	json_array_extend(words, json_at(application, "arguments"));
	json_array_append_new(steps, json_pack("{s:o, s:b}", "run", words, "mpi", has_mpi));
	json_object_set_new(job, "steps", steps);
	if (has_mpi) {
		set_in(job, "resources", "ranks", json_count(ranks));
		set_in(job, "resources", "threads",
		       json_count(either(json_number_at(application, "threads"), 1)));
	} else if (ranks > 1) {
		log_warning(
			"%s: mpi_ranks is %.0f, but only an app_type of hpc or mpi starts ranks",
			request->path, ranks);
	}
}

static void translate_application(const struct document *request, json_t *job)
{
	const json_t *root = request->root;
	const char *framework = json_text_at(root, TRAINING "config.ai_framework"),
		   *cpu = json_text_at(root, "job.optimisation.opt_build.cpu_type");
	bool is_training =
		framework &&
		strcmp(json_text_at(root, "job.optimisation.app_type") ?: "", "hpc") != 0;
	AUTO_FREE char *section = is_training ? alloc_printf(TRAINING "ai_framework-%s", framework)
					      : alloc_string(HPC "parallelisation-mpi");
	json_t *details = json_at(root, section), *value, *options = json_array();
	json_t *name = is_training ? json_at(root, TRAINING "config.ai_framework") : json_at(details, "library") ?: json_at(root, "job.application.app_tag");
	const char *key;

	json_object_foreach (details, key, value)
		if (json_is_true(value))
			json_array_append_new(options, json_string(key));

	AUTO_JSON json_t *application = json_pack("{s:O*, s:O*, s:O*, s:s*, s:o}", "name", name,
						  "version", json_at(details, "version"), "mpi",
						  json_at(details, "library"), "architecture",
						  !cpu			  ? NULL
						  : !strcmp(cpu, "arm")	  ? "aarch64"
						  : !strcmp(cpu, "power") ? "ppc64le"
									  : "x86_64",
						  "options", options);
	json_t *accelerator = json_at(root, "job.optimisation.opt_build.acc_type");

	if (!name || !document_flag(root, "job.optimisation.enable_opt_build"))
		return;
	json_object_set(job, "application", application);
	if (!accelerator || !strcasecmp(json_string_value(accelerator), "none"))
		return;
	json_object_set(application, "gpu", accelerator);
	if (!(json_number_at(root, OPTIONS "request_gpus") > 0))
		log_warning("%s: acc_type asks for an image for %s GPUs, but request_gpus asks for "
			    "no GPU",
			    request->path, json_string_value(accelerator));
}

bool modak_translate(struct document *request, struct error *error)
{
	drop_empty_texts(json_at(request->written, "job.job_options"));
	drop_empty_texts(json_at(request->written, "job.application"));
	if (!document_check(request, rules, error))
		return false;
	if (!json_array_size(json_at(request->root, "job.application.executable"))) {
		document_refuse(request, json_at(request->root, "job.application"), error,
				"there is no executable");
		return error_remedy(error, "Name the program in job.application.executable.");
	}

	json_t *job = json_pack("{s:s}", "directory", ".");

	translate_options(request, job);
	translate_steps(request, job);
	translate_application(request, job);
	if (document_flag(request->root, "job.optimisation.enable_autotuning"))
		log_warning("%s: enable_autotuning has no effect; `whorl tune` searches the "
			    "options of a job file",
			    request->path);
	/* The lines of its values are kept by their addresses. */
	json_object_set_new(request->lines, "request", request->root);
	request->root = job;
	return true;
}
