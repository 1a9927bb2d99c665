#include "deploy/config/modak.h"

#include <string.h>

#include "base/log.h"
#include "base/quantity.h"

#define PARALLELISM "{{BUILD_PARALLELISM}}"
#define LONGEST_S 1e8

/* clang-format off */
enum modak_scheduler { MODAK_SLURM, MODAK_TORQUE, MODAK_PBS, MODAK_LSF, MODAK_SCHEDULER_COUNT };
enum modak_program { MODAK_HPC, MODAK_MPI, MODAK_PYTHON };
enum modak_domain { DOMAIN_HPC, DOMAIN_TRAINING };
enum modak_cpu { MODAK_X86, MODAK_AMD, MODAK_ARM, MODAK_POWER, MODAK_CPU_COUNT };
enum modak_framework { TENSORFLOW, PYTORCH, KERAS, CNTK, MXNET, FRAMEWORK_COUNT };
/* clang-format on */

static const char *const modak_scheduler_names[] = {"slurm", "torque", "pbs", "lsf"};
static const char *const modak_program_names[] = {"hpc", "mpi", "python"};
static const char *const modak_domain_names[] = {"hpc", "ai_training"};
static const char *const modak_cpu_names[] = {"x86", "amd", "arm", "power"};
static const char *const modak_framework_names[] = {"tensorflow", "pytorch", "keras", "cntk",
						    "mxnet"};
static const char *const architectures[MODAK_CPU_COUNT + 1] = {"x86_64", "x86_64", "aarch64",
							       "ppc64le"};

#include "model/schema/declare.h"

#include "deploy/config/modak.def"

#include "model/schema/define.h"

#include "deploy/config/modak.def" /* NOLINT(readability-duplicate-include) */

bool modak_is_request(const struct document *document)
{
	return json_is_object(json_object_get(document->written, "job")) &&
	       !json_object_get(document->written, "steps");
}

/* Treats "" as a key that is not set, as MODAK's own examples do. */
static void drop_empty_texts(json_t *object)
{
	const char *key;
	json_t *value;
	void *next;

	json_object_foreach_safe (object, next, key, value)
		if (json_is_string(value) && !json_string_length(value))
			json_object_del(object, key);
}

static void translate_mail(const struct modak_options *options, struct job_mail *mail)
{
	static const char *const torque_letters[MAIL_EVENT_COUNT] = {"b", "e", "af"};
	const char *text = options->request_event_notification ?: "";
	bool has_letters = !text[strspn(text, "abefnp")];

	if (!options->email_address)
		return;
	mail->to = alloc_string(options->email_address);
	schema_start_list(&mail->events);
	for (enum mail_event event = 0; event < MAIL_EVENT_COUNT; event++)
		if (has_letters
			    ? strpbrk(text, torque_letters[event]) != NULL
			    : strcasestr(text, mail_event_names[event]) || !strcasecmp(text, "all"))
			array_push(&mail->events, {event});
}

static void translate_cores(const struct modak_options *options, struct job_resources *resources,
			    const char *path)
{
	double nodes = options->node_count, cores = options->core_count,
	       per_node = options->process_count_per_node,
	       width = either(options->core_count_per_process, 1);

	resources->nodes = nodes;
	resources->ranks_per_node = per_node;
	/* In MODAK, threads request no CPUs of their own. */
	resources->cpus_per_rank =
		per_node > 0 || cores > 0 ? width : options->core_count_per_process;
	if (cores > 0 && !(per_node > 0))
		resources->ranks_per_node = ceil(cores / width / either(nodes, 1));
	else if (cores > 0 && !(nodes > 0))
		resources->nodes = ceil(cores / width / per_node);
	else if (cores > 0 && cores != nodes * per_node * width)
		log_warning("%s: core_count is %.0f, but node_count and process_count_per_node "
			    "request %.0f cores, so core_count is ignored",
			    path, cores, nodes * per_node * width);
}

static void translate_options(const struct modak_job *request, struct job_file *job,
			      const char *path)
{
	const struct modak_options *options = &request->job_options;
	struct job_resources *resources = &job->resources;
	enum modak_scheduler scheduler = request->target.job_scheduler_type;

	job->name = alloc_string(options->job_name);
	resources->site = alloc_string(request->target.name);
	if (scheduler != MODAK_SCHEDULER_COUNT)
		resources->scheduler = scheduler_kind_named(modak_scheduler_names[scheduler]);
	resources->partition = alloc_string(options->queue);
	resources->account = alloc_string(options->account);
	resources->hosts = alloc_string(options->request_specific_nodes);
	resources->gpus = options->request_gpus;
	resources->memory = options->memory_limit;
	resources->time = ceil(quantity_seconds(options->wall_time_limit ?: "", 1));
	job->log.output = alloc_string(options->standard_output_file);
	if (flag_is_false(options->combine_stdout_stderr))
		job->log.errors = alloc_string(options->standard_error_file);
	else if (options->standard_error_file)
		log_warning("%s: standard_error_file is ignored, because combine_stdout_stderr "
			    "sends errors to the output file",
			    path);
	translate_mail(options, &job->mail);
	translate_cores(options, resources, path);
}

static void translate_build(const struct modak_build *build, struct job_step *step)
{
	const char *command = build->build_command;
	size_t size;
	AUTO_FCLOSE FILE *script = alloc_checked(open_memstream(&step->shell, &size));

	step->name = alloc_string("build");
	step->threads = either(build->build_parallelism, 1);
	for (const char *at; (at = strstr(command, PARALLELISM));
	     command = at + strlen(PARALLELISM))
		fprintf(script, "%.*s%.0f", (int)(at - command), command, step->threads);
	fputs(command, script);
}

static void translate_steps(const struct modak_application *application, struct job_file *job,
			    const char *path)
{
	bool has_mpi = application->app_type == MODAK_HPC || application->app_type == MODAK_MPI;

	job->image = alloc_string(application->container_runtime);
	if (application->build.src)
		schema_append(job_input, &job->inputs)->from = alloc_string(application->build.src);
	if (application->build.build_command)
		translate_build(&application->build, schema_append(job_step, &job->steps));

	struct job_step *step = schema_append(job_step, &job->steps);

	step->mpi = flag_of(has_mpi);
	array_each (word, &application->executable)
		text_list_add(&step->run, *word);
	array_each (word, &application->arguments)
		text_list_add(&step->run, *word);
	job->resources.threads = either(application->threads, has_mpi ? 1 : NAN);
	if (has_mpi)
		job->resources.ranks = either(application->mpi_ranks, 1);
	else if (application->mpi_ranks > 1)
		log_warning(
			"%s: mpi_ranks is %.0f, but only an app_type of hpc or mpi starts ranks",
			path, application->mpi_ranks);
}

static void translate_framework(const struct modak_training *training,
				struct job_application *application)
{
	const struct modak_framework_options *all[FRAMEWORK_COUNT] = {
		&training->ai_framework_tensorflow, &training->ai_framework_pytorch,
		&training->ai_framework_keras, &training->ai_framework_cntk,
		&training->ai_framework_mxnet};
	const struct modak_framework_options *options = all[training->config.ai_framework];

	application->name = alloc_string(modak_framework_names[training->config.ai_framework]);
	application->version = alloc_string(options->version);
	if (options->xla.is_true)
		text_list_add(&application->options, "xla");
	if (options->ngraph.is_true)
		text_list_add(&application->options, "ngraph");
	if (options->glow.is_true)
		text_list_add(&application->options, "glow");
}

static void translate_application(const struct modak_job *request,
				  struct job_application *application, const char *path)
{
	const struct modak_optimisation *wanted = &request->optimisation;
	const struct modak_mpi *mpi = &wanted->app_type_hpc.parallelisation_mpi;
	const char *accelerator = wanted->opt_build.acc_type;

	if (wanted->app_type != DOMAIN_HPC &&
	    wanted->app_type_ai_training.config.ai_framework != FRAMEWORK_COUNT) {
		translate_framework(&wanted->app_type_ai_training, application);
	} else if (mpi->library || request->application.app_tag) {
		application->name = alloc_string(mpi->library ?: request->application.app_tag);
		application->version = alloc_string(mpi->version);
		application->mpi = alloc_string(mpi->library);
	} else {
		return;
	}
	schema_start_list(&application->options);
	application->architecture = alloc_string(architectures[wanted->opt_build.cpu_type]);
	if (!accelerator || !strcasecmp(accelerator, "none"))
		return;
	application->gpu = alloc_string(accelerator);
	if (!(request->job_options.request_gpus > 0))
		log_warning("%s: acc_type asks for an image for %s GPUs, but request_gpus asks for "
			    "no GPU",
			    path, accelerator);
}

static bool check_request(const struct document *document, const struct modak_job *request,
			  struct error *error)
{
	char *const *limit = &request->job_options.wall_time_limit;
	double limit_s = quantity_seconds(*limit ?: "1", 1);

	if (!(limit_s > 0 && limit_s < LONGEST_S)) {
		document_fail(document, document_line(document, limit), error,
			      "job.job_options.wall_time_limit must be a time");
		return error_remedy(error, "Write it like 90s, 30m, 4h or 1-12:00:00.");
	}
	if (request->application.executable.count)
		return true;
	document_fail(document, document_line(document, &request->application), error,
		      "there is no executable");
	return error_remedy(error, "Name the program in job.application.executable.");
}

/* Lets later errors about the job point at the lines of the request. */
static void translate_lines(struct document *document, const struct modak_job *request,
			    const struct job_file *job)
{
	member_line_list lines = {0};

	array_push(&lines,
		   {&job->image, sizeof(job->image),
		    .line = document_line(document, &request->application.container_runtime)});
	array_push(&lines, {&job->resources.partition, sizeof(job->resources.partition),
			    .line = document_line(document, &request->job_options.queue)});
	array_each (input, &job->inputs)
		array_push(&lines,
			   {&input->from, sizeof(input->from),
			    .line = document_line(document, &request->application.build.src)});
	document_set_lines(document, &lines);
}

bool modak_translate(struct document *document, struct job_file *job, struct error *error)
{
	json_t *written = json_object_get(document->written, "job");
	struct modak_request request;

	drop_empty_texts(json_object_get(written, "job_options"));
	drop_empty_texts(json_object_get(written, "application"));

	bool is_valid = document_decode(document, modak_request_schema(), &request, error) &&
			check_request(document, &request.job, error);

	if (is_valid) {
		schema_init(job_file_schema(), job);
		job->directory = alloc_string(".");
		translate_options(&request.job, job, document->path);
		translate_steps(&request.job.application, job, document->path);
		if (request.job.optimisation.enable_opt_build.is_true)
			translate_application(&request.job, &job->application, document->path);
		if (request.job.optimisation.enable_autotuning.is_true)
			log_warning("%s: enable_autotuning has no effect; use `whorl tune` with a "
				    "job file instead",
				    document->path);
		translate_lines(document, &request.job, job);
	}
	schema_clear(modak_request_schema(), &request);
	return is_valid;
}
