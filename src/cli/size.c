#include "plan/size.h"

#include "base/quantity.h"
#include "cli/planning.h"
#include "report/requests.h"
#include "report/sizes.h"
#include "store/job_profiles.h"

struct size_options {
	const struct request_style *style; /* NULL for JSON */
	const char *output, *name;
	struct sizing sizing;
	size_t runs;
};

static void read_options(struct size_options *size, int count, char **arguments)
{
	static const struct option options[] = {
		{"format", required_argument, NULL, 'f'},
		{"output", required_argument, NULL, 'o'},
		{"name", required_argument, NULL, 'n'},
		{"requested-cpus", required_argument, NULL, 'c'},
		{"requested-memory", required_argument, NULL, 'm'},
		{"requested-time", required_argument, NULL, 't'},
		{0},
	};
	const char *format = NULL;
	double *requested = size->sizing.requested;

	for (int option;
	     (option = command_option(&size_command, count, arguments, "o:", options)) != -1;) {
		if (option == 'f')
			format = optarg;
		else if (option == 'o')
			size->output = optarg;
		else if (option == 'n')
			size->name = optarg;
		else if (option == 'c')
			requested[RESOURCE_CPUS] =
				command_positive(&size_command, quantity_count(optarg), "16");
		else if (option == 'm')
			requested[RESOURCE_MEMORY] = command_positive(
				&size_command, quantity_bytes(optarg, 1 << 20), "32G");
		else
			requested[RESOURCE_TIME] = command_positive(
				&size_command, quantity_seconds(optarg, 60), "4:00:00 or 4h");
	}
	size->style = request_style_find(format ?: "");
	if (!size->style &&
	    command_choose_format(&size_command, format, size->output) == FORMAT_TEXT)
		size->style = request_style_find("slurm");
	if (optind == count)
		command_exit_usage(&size_command,
				   "give the profiles or fingerprints of earlier runs");
	size->output = command_output(&size_command, size->output, "");
}

static void take_run(const struct fingerprint *fingerprint, void *context)
{
	struct size_options *size = context;

	size->runs++;
	if (planning_is_named(size->name, fingerprint))
		sizing_add(&size->sizing, fingerprint);
}

static void print_json(const struct size_advice_list *jobs, FILE *stream)
{
	AUTO_JSON json_t *list = json_array();

	array_each (job, jobs)
		json_array_append_new(list, size_advice_to_json(job));
	json_print(list, stream);
}

static bool write_advice(struct size_options *size, struct error *error)
{
	if (!size->sizing.jobs.count && size->runs) {
		error_set(error, "none of the %zu runs has a name that matches '%s'", size->runs,
			  size->name);
		return error_remedy(
			error, "Leave out --name to see all jobs, or use * to match any text.");
	}
	if (!size->sizing.jobs.count) {
		error_set(error, "there are no runs to size from");
		return error_remedy(error,
				    "Import accounting records that include a job which started.");
	}

	CLEANUP(size_advice_list_free) struct size_advice_list jobs = sizing_advice(&size->sizing);
	CLEANUP(command_close) FILE *stream = command_open(size->output);

	if (stream && size->style)
		report_requests(&jobs, size->style, stream);
	else if (stream)
		print_json(&jobs, stream);
	return command_wrote(stream, size->output, error);
}

static int size_jobs(int count, char **arguments)
{
	CLEANUP(libraries_free) struct libraries libraries = {0};
	AUTO_TEXT_LIST text_list paths = {0};
	struct size_options size = {0};
	struct error error;

	sizing_init(&size.sizing);
	read_options(&size, count, arguments);

	bool is_done = libraries_load(&libraries, &error);

	for (int i = optind; is_done && i < count; i++)
		is_done = folder_find_runs(command_input(arguments[i]), &paths, &error);
	array_each (path, &paths)
		command_output(&size_command, size.output, *path);
	is_done = is_done && job_profiles_each_run(&paths, &libraries, take_run, &size, &error) &&
		  write_advice(&size, &error);
	sizing_free(&size.sizing);
	return is_done ? 0 : command_failed(&size_command, &error);
}

const struct command size_command = {
	.name = "size",
	.group = "Decide",
	.summary = "advise how many CPUs and how much memory and time to request",
	.help = "Usage: whorl size RUN... [--format slurm|pbs|nextflow|snakemake|json] "
		"[OPTION...]\n\n"
		"Advises what a job should request, from its earlier runs. A RUN is a profile, a\n"
		"fingerprint, a folder of them, or a list from `whorl import`; - is standard\n"
		"input. Runs are grouped by job, rule or process name, or else by program.\n"
		"\n"
		"      --format KIND             the syntax of the advice (default slurm)\n"
		"      --name PATTERN            only jobs whose name or id matches, with * and ?\n"
		"      --requested-cpus COUNT    what the runs requested, to show the saving\n"
		"      --requested-memory SIZE   the same for memory per node, as in 32G\n"
		"      --requested-time TIME     the same for time, as in 4:00:00, 4h or 240\n"
		"  -o, --output FILE             write to FILE instead of standard output\n"
		"\n"
		"Example:\n"
		"  whorl run -q -o nap.whorl -- sleep 1; whorl size nap.whorl --requested-time "
		"1h\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.run = size_jobs,
};
