#include "deploy/config/job_loader.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "deploy/config/location.h"
#include "deploy/config/modak.h"
#include "deploy/config/overrides.h"
#include "deploy/config/slips.h"
#include "model/command_line.h"
#include "plan/goal.h"

#define SHA256_DIGITS 64
#define SMALLEST_LIKELY_JOB_BYTES (100.0 * MIB)
/* These are refused in a remote path, which older releases of scp pass to a shell. */
#define UNSAFE_FOR_SCP " \"'`$\\;&|<>()*?[]{}!#"

#define LINE_OF(member) document_line(&job->source->document, member)

static void warn_of_unknown_variable(const struct job_file *job, const struct job_step *step)
{
	array_each (word, &step->run)
		for (const char *at = *word; at && (at = strchr(at, '$')); at++) {
			AUTO_FREE char *name = variable_reference_at(at).name;

			if (!command_line_reference_length(at) ||
			    variables_get(&job->parameters, name) ||
			    variables_get(&job->environment, name))
				continue;
			slips_warn(
				&job->source->document, LINE_OF(step),
				"${%s} is not expanded, because it is in neither `parameters` nor "
				"`environment`",
				name);
			return;
		}
}

static bool check_step(const struct job_file *job, struct job_step *step, struct error *error)
{
	const char *program = step->run.count ? *step->run.items : NULL;

	if (!program == !step->shell) {
		job_fail(job, LINE_OF(step), error, "a step needs either `run` or `shell`");
		return error_remedy(error, "Write it like `- run: ./solver input.dat`.");
	}
	if (program && (!*program || *program == '-' || strchr(program, '='))) {
		job_fail(job, LINE_OF(step), error, "'%s' cannot be a program", program);
		return error_remedy(
			error, "Start with the program, and set variables under `environment`.");
	}
	if (step->ranks > 0 && flag_is_false(step->mpi)) {
		job_fail(job, LINE_OF(step), error, "a step with `mpi: false` cannot have `ranks`");
		return error_remedy(error, "Remove one of the two keys.");
	}
	if (step->ranks > 0)
		step->mpi = flag_of(true);
	warn_of_unknown_variable(job, step);
	return true;
}

static bool check_location(const struct job_file *job, char *const *location, bool has_checksum,
			   struct error *error)
{
	enum location_kind kind = location_kind(*location);

	if (kind == LOCATION_HTTP && !has_checksum) {
		job_fail(job, LINE_OF(location), error,
			 "data sent over http:// could be tampered with");
		return error_remedy(error, "Use https://, or give an input its `sha256`.");
	}
	if (kind == LOCATION_SCP && strpbrk(*location, UNSAFE_FOR_SCP)) {
		job_fail(job, LINE_OF(location), error, "scp may pass '%s' to a shell", *location);
		return error_remedy(error, "Write it as HOST:PATH, so that rsync copies it.");
	}
	if (kind != LOCATION_UNKNOWN)
		return true;
	job_fail(job, LINE_OF(location), error, "cannot copy from or to '%s'", *location);
	return error_remedy(error, "Use a path, https://, scp://, rsync:// or HOST:PATH.");
}

static bool check_inside(const struct job_file *job, int line, const char *path,
			 struct error *error)
{
	if (location_is_inside(path))
		return true;
	job_fail(job, line, error, "'%s' is not a path inside the working folder", path);
	return error_remedy(
		error, "An input's `to` and an output's `from` must be relative, without '..'.");
}

/* A relative path is kept, so that a step finds the file where it would when run by hand. */
static char *default_destination(const struct job_input *input)
{
	if (input->unpack.is_true)
		return alloc_string(".");
	return location_kind(input->from) == LOCATION_LOCAL && *input->from != '~' &&
			       location_is_inside(input->from)
		       ? alloc_string(input->from)
		       : location_name(input->from);
}

static bool check_input(const struct job_file *job, struct job_input *input, struct error *error)
{
	const char *sum = input->sha256;

	if (sum && (strlen(sum) != SHA256_DIGITS || sum[strspn(sum, "0123456789abcdefABCDEF")])) {
		job_fail(job, LINE_OF(&input->sha256), error,
			 "sha256 must be 64 hexadecimal digits");
		return error_remedy(error, "`sha256sum FILE` prints them.");
	}
	input->to = input->to ?: default_destination(input);
	return check_location(job, &input->from, sum, error) &&
	       check_inside(job, LINE_OF(input), input->to, error);
}

static bool check_top_level(const struct job_file *job, struct error *error)
{
	if (!job->steps.count) {
		job_fail(job, 0, error, "there are no steps");
		return error_remedy(error, "Add one, as in `steps: [./solver input.dat]`.");
	}
	if (job->image && job->dockerfile) {
		job_fail(job, job_line(job, dockerfile), error,
			 "the job has both `image` and `dockerfile`");
		return error_remedy(error, "Keep one of them.");
	}
	if (!job->application.name &&
	    (job_line(job, application) ||
	     !schema_is_blank(job_application_schema(), &job->application))) {
		job_fail(job, job_line(job, application), error, "the application has no name");
		return error_remedy(error, "Give it the name that it has in the site's catalog.");
	}
	if (goal_parse_weights(&(struct goal){0}, job->objective ?: "time"))
		return true;
	job_fail(job, job_line(job, objective), error, "there is no such objective");
	return error_remedy(error, "Write time, energy, cost, or weights as in time=2,cost=1.");
}

static bool check_job(struct job_file *job, struct error *error)
{
	if (!check_top_level(job, error))
		return false;
	slips_check_gpu(&job->source->document, &job->application.gpu);
	slips_check_memory(&job->source->document, &job->resources.memory,
			   SMALLEST_LIKELY_JOB_BYTES);
	array_each (step, &job->steps)
		if (!check_step(job, step, error))
			return false;
	array_each (input, &job->inputs)
		if (!check_input(job, input, error))
			return false;
	array_each (output, &job->outputs)
		if (!check_inside(job, LINE_OF(output), output->from, error) ||
		    (output->to && !check_location(job, &output->to, false, error)))
			return false;
	return true;
}

static void fill_defaults(struct job_file *job)
{
	const char *file = basename(job_path(job));
	AUTO_FREE char *stem = alloc_copy(file, strcspn(file, ".")),
		       *base = document_path(&job->source->document, job->base ?: ".");

	job->name = job->name ?: text_valid(*stem ? stem : "job");
	text_set(&job->base, base);
	if (job->steps.count == 1 && !job->steps.items->mpi.is_known &&
	    (job->resources.ranks > 1 || job->tune.ranks.items))
		job->steps.items->mpi = flag_of(true);
}

static bool is_varied(const struct job_file *job, const char *parameter)
{
	array_each (tuned, &job->tune.parameters)
		if (!strcmp(tuned->name, parameter))
			return true;
	return variables_get(&job->pilot.parameters, parameter) ||
	       !strcmp(job->tune.loads.parameter ?: "", parameter);
}

static void expand_path(const struct job_file *job, char **path)
{
	AUTO_FREE char *expanded = *path ? variables_expand(&job->parameters, *path) : NULL;

	if (expanded && *expanded)
		text_set(path, expanded);
}

static bool expand_paths(struct job_file *job, struct error *error)
{
	array_each (input, &job->inputs) {
		array_each (parameter, &job->parameters) {
			if (!is_varied(job, parameter->name) ||
			    !overrides_refers_to(job_input_schema(), input, parameter->name))
				continue;
			job_fail(job, job_line(job, inputs), error,
				 "the inputs depend on '%s', which a pilot or a trial changes",
				 parameter->name);
			return error_remedy(error, "List the input once for each of its values.");
		}
		expand_path(job, &input->from);
		expand_path(job, &input->to);
	}
	array_each (output, &job->outputs) {
		expand_path(job, &output->from);
		expand_path(job, &output->to);
	}
	return true;
}

struct job_file *job_file_load(const char *path, const struct words *overrides, struct error *error)
{
	AUTO_JOB struct job_file *job = alloc_zeroed(1, sizeof(*job));
	struct job_source *source = alloc_zeroed(1, sizeof(*source));
	struct document *document = &source->document;
	bool is_read = document_read(document, path, error) &&
		       (modak_is_request(document)
				? modak_translate(document, job, error)
				: document_decode(document, job_file_schema(), job, error));

	source->original = job;
	job->source = source;
	if (!is_read || !overrides_apply(job, overrides, error))
		return NULL;
	fill_defaults(job);
	return expand_paths(job, error) && check_job(job, error) ? TAKE(job) : NULL;
}
