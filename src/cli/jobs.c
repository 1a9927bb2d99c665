#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "cli/digesting.h"
#include "cli/jobs_site.h"
#include "cli/view_choice.h"
#include "report/job_table.h"
#include "report/views.h"
#include "store/jobs/job_filter.h"
#include "store/jobs/job_query.h"

#define ROWS_SHOWN 40
#define RECENT "30d"

struct jobs_request {
	struct job_query query;
	struct libraries libraries;
	char *default_folder;
	const struct schema_key *order, *group_by;
	struct view_choice view;
	bool is_reversed;
	double limit;	/* on the rows shown; INFINITY for none, and NAN until it is chosen */
	double reports; /* for each user of a site; NAN if not given */
	enum format format;
	const char *output;
	struct digest_options digest;
};

static void request_free(struct jobs_request *request)
{
	text_list_free(&request->query.conditions);
	libraries_free(&request->libraries);
	free(request->default_folder);
}

static const struct schema_key *column_named(const char *name)
{
	struct error error;
	const struct schema_key *column = column_find(&job_columns, name, &error);

	if (!column)
		command_exit_invalid(&jobs_command, &error);
	return column;
}

static void check_conditions(const text_list *conditions)
{
	CLEANUP(job_filters_free) job_filter_list filters = {0};
	struct error error;

	if (!job_filters_parse(&filters, conditions, &error))
		command_exit_invalid(&jobs_command, &error);
}

static void check_view(struct jobs_request *request)
{
	if (request->group_by && !request->view.kind)
		request->view = (struct view_choice){VIEW_TOTALS, "by"};
	if (request->group_by && request->view.kind == VIEW_CONGESTION)
		command_exit_usage(&jobs_command, "--congestion cannot be combined with --by");
	if (request->view.kind && (request->order || request->is_reversed))
		command_exit_usage(&jobs_command,
				   "--%s cannot be combined with --sort or --reverse",
				   request->view.option);
}

static void check_site(const struct jobs_request *request)
{
	if (request->format != FORMAT_HTML && !isnan(request->reports))
		command_exit_usage(&jobs_command, "--reports needs --format html");
	if (request->format != FORMAT_HTML)
		return;
	if (!request->output)
		command_exit_usage(&jobs_command,
				   "--format html writes a site; name its folder with -o");
	if (request->view.kind || request->order || request->is_reversed || !isnan(request->limit))
		command_exit_usage(&jobs_command, "a site has every view and order; with --format "
						  "html, choose its jobs with --where only");
}

static double default_limit(const struct jobs_request *request)
{
	if (request->format != FORMAT_TEXT)
		return INFINITY;
	return request->view.kind ? VIEW_ROWS_SHOWN : ROWS_SHOWN;
}

static void read_options(struct jobs_request *request, int count, char **arguments)
{
	static const struct option options[] = {
		{"where", required_argument, NULL, 'w'},
		{"sort", required_argument, NULL, 's'},
		{"reverse", no_argument, NULL, 'r'},
		{"limit", required_argument, NULL, 'n'},
		{"by", required_argument, NULL, 'b'},
		VIEW_OPTIONS,
		{"reports", required_argument, NULL, 'R'},
		{"format", required_argument, NULL, 'f'},
		{"output", required_argument, NULL, 'o'},
		DIGEST_OPTIONS,
		{0},
	};
	const char *format = NULL;

	for (int option;
	     (option = command_option(&jobs_command, count, arguments, "o:", options)) != -1;) {
		if (digesting_option(&request->digest, option))
			continue;
		if (option == 'w')
			text_list_add(&request->query.conditions, optarg);
		else if (option == 's')
			request->order = column_named(optarg);
		else if (option == 'r')
			request->is_reversed = true;
		else if (option == 'n')
			request->limit = (double)command_count(&jobs_command) ?: INFINITY;
		else if (option == 'R')
			request->reports = (double)command_count(&jobs_command);
		else if (option == 'f')
			format = optarg;
		else if (option == 'o')
			request->output = command_output(&jobs_command, optarg, "");
		else if (option == 'b')
			request->group_by = column_named(optarg);
		else
			view_choice_take(&request->view, &jobs_command, option);
	}
	check_view(request);
	check_conditions(&request->query.conditions);
	digesting_check(&request->digest, format || request->view.kind || request->order ||
						  request->is_reversed || !isnan(request->limit));
	request->format = command_choose_format(&jobs_command, format, request->output);
	check_site(request);
	request->limit = either(request->limit, default_limit(request));
}

static bool is_job_id(const char *operand)
{
	return *operand && !operand[strspn(operand, "0123456789_+")] && access(operand, F_OK) != 0;
}

static void choose_folder(struct jobs_request *request, int count, char **arguments)
{
	if (count - optind > 1)
		command_exit_usage(&jobs_command, "name only one folder");
	if (optind < count && is_job_id(arguments[optind]))
		command_exit_usage(&jobs_command,
				   "there is no folder '%s'; for that job, write --where id=%s",
				   arguments[optind], arguments[optind]);
	request->default_folder = optind == count ? command_profiles_folder() : NULL;
	request->query.folder = request->default_folder ?: arguments[optind];
}

static void keep_to_own_recent_jobs(struct jobs_request *request)
{
	const struct passwd *caller = getpwuid(getuid());

	if (caller)
		text_list_printf(&request->query.conditions, "user=%s", caller->pw_name);
	text_list_add(&request->query.conditions, "started>=" RECENT);
}

static bool write_table(struct jobs_request *request, struct error *error)
{
	CLEANUP(job_table_free)
	struct job_table table = {request->order ?: column_named("started"), request->is_reversed,
				  .limit = request->limit};

	if (request->default_folder && !request->query.conditions.count) {
		keep_to_own_recent_jobs(request);
		table.if_empty =
			"No job of your own started in the last 30 days. To list all that you may "
			"see, name the folder or give a condition, such as --where 'started>=90d'.";
	}
	if (!job_query_each(&request->query, job_table_add, &table, error))
		return false;

	CLEANUP(command_close) FILE *stream = command_open(request->output);

	if (stream)
		job_table_print(&table, request->format, stream);
	return command_wrote(stream, request->output, error);
}

static bool write_view(struct jobs_request *request, struct error *error)
{
	CLEANUP(view_free)
	struct site_view view = {request->view.kind,
				 .grouping = request->group_by ?: column_named("user")};

	request->query.details = view_details(&view);
	if (!job_query_each(&request->query, view_add_job, &view, error))
		return false;

	CLEANUP(command_close) FILE *stream = command_open(request->output);

	if (stream)
		view_print(&view, request->limit, request->format, stream);
	return command_wrote(stream, request->output, error);
}

static bool write_site(const struct jobs_request *request, struct error *error)
{
	struct site_request site = {request->query, request->output, request->reports};

	return jobs_site_write(&site, error);
}

static int jobs(int count, char **arguments)
{
	CLEANUP(request_free) struct jobs_request request = {.limit = NAN, .reports = NAN};
	struct error error;

	read_options(&request, count, arguments);
	choose_folder(&request, count, arguments);
	request.query.libraries = &request.libraries;
	if (!libraries_load(&request.libraries, &error))
		return command_failed(&jobs_command, &error);
	if (request.digest.is_wanted)
		return digesting_run(&request.digest, &request.query, request.output);
	if (request.format == FORMAT_HTML)
		return write_site(&request, &error) ? 0 : command_failed(&jobs_command, &error);
	if (request.view.kind)
		return write_view(&request, &error) ? 0 : command_failed(&jobs_command, &error);
	return write_table(&request, &error) ? 0 : command_failed(&jobs_command, &error);
}

const struct command jobs_command = {
	.name = "jobs",
	.group = "Understand",
	.summary = "list batch jobs, running or finished, with their verdicts and waste",
	.help = "Usage: whorl jobs [DIR] [OPTION...]\n"
		"       whorl jobs [DIR] --waste|--load|--congestion [OPTION...]\n\n"
		"Lists the jobs whose profiles lie below DIR, newest first, joined with Slurm's\n"
		"accounting. The default for DIR is WHORL_PROFILES. With neither DIR nor --where,\n"
		"it lists your own jobs of the last 30 days.\n\n"
		"      --where CONDITION      keep matching jobs, as in 'started>=7d', id=25,\n"
		"                             state=failed or 'name=md*'; can be repeated\n"
		"      --sort COLUMN          sort by that column; numbers go largest first\n"
		"      --reverse              reverse the order\n"
		"      --limit COUNT          show at most COUNT rows; 0 shows all (default\n"
		"                             for text: 40 jobs, or 20 rows of totals)\n"
		"      --by COLUMN            show totals for each value of COLUMN\n"
		"      --waste                show who leaves core-hours and memory idle\n"
		"      --load                 show who puts the most I/O load on each file system\n"
		"      --congestion           show when several jobs waited for one file system\n"
		"      --format json|csv      print every column in that format\n"
		"      --format html          write or update a static site in the folder of -o,\n"
		"                             with a private part for each user\n"
		"      --reports COUNT        give that many of each user's jobs a full report\n"
		"                             in the site (default: up to 200)\n"
		"  -o, --output FILE          write to FILE instead of standard "
		"output\n" DIGEST_HELP "\n"
		"Columns: id, attempt, name, user, account, partition, qos, state, exit_code,\n"
		"started, time, program, image, bound, nodes, cpus, core_hours, idle_core_hours,\n"
		"gib_hours, idle_gib_hours, requested_bytes, memory, time_limit_s, finding,\n"
		"finding_s, waste_reason, raw_id, cluster, scheduler_state, node, runtime,\n"
		"profiles\n\n"
		"Example:\n"
		"  whorl run -q -o runs/ -- sleep 0.1; whorl jobs runs --where 'started>=7d'\n"
		"  whorl jobs runs --waste --by program\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.has_csv = true,
	.has_html = true,
	.run = jobs,
};
