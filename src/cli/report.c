#include <string.h>

#include "analysis/analysis.h"
#include "cli/job_choice.h"
#include "cli/planning.h"
#include "cli/watch.h"
#include "plan/place.h"
#include "plan/target_advice.h"
#include "report/commands.h"
#include "report/efficiency.h"
#include "report/html/html.h"
#include "report/job_scope.h"
#include "report/text.h"

struct report_request {
	struct planning planning; /* has the format and the output too */
	struct job_choice choice;
	struct libraries libraries;
	bool redacts, summarises, lists_steps, plans, watches;
	struct profile *profile;
	struct fingerprint *fingerprint;
	struct analysis_details details;
	struct target_ranking placement;
	struct size_advice advice;
	struct redactor redactor;
};

static void unload(struct report_request *report)
{
	profile_free(&report->profile);
	fingerprint_free(&report->fingerprint);
	analysis_details_free(&report->details);
	report->details = (struct analysis_details){0};
	libraries_free(&report->libraries);
	report->libraries = (struct libraries){0};
}

static void report_free(struct report_request *report)
{
	planning_free(&report->planning);
	job_choice_free(&report->choice);
	unload(report);
	target_ranking_free(&report->placement);
	size_advice_free(&report->advice);
	redactor_free(&report->redactor);
}

static bool load(struct report_request *report, const char *path, struct error *error)
{
	if (!libraries_load(&report->libraries, error))
		return false;
	report->fingerprint = report->planning.format == FORMAT_HTML
				      ? html_load(path, &report->libraries, &report->profile,
						  &report->details, error)
				      : analysis_load(path, &report->libraries, error);
	return report->fingerprint;
}

static bool place(struct report_request *report, struct error *error)
{
	struct goal goal = {.weights[MEASURE_TIME] = 1, .deadline_s = NAN, .cost_limit = NAN};

	if (!planning_load_one(&report->planning, report->fingerprint, error))
		return false;
	report->placement = place_one(&report->planning.predictor, &goal);
	report->advice = advice_for_target(&report->planning.predictor, &report->placement,
					   report->fingerprint);
	return true;
}

static bool write_report(struct report_request *report, struct error *error)
{
	const char *path = report->planning.output;

	if (report->redacts)
		command_reveals_nothing();

	CLEANUP(command_close) FILE *stream = command_open(path);

	if (report->redacts) {
		redact_fingerprint(&report->redactor, report->fingerprint);
		redact_code_paths(&report->redactor, &report->details.code.tree);
		redact_placement(&report->placement);
	}

	AUTO_JSON json_t *json = report->planning.format == FORMAT_JSON
					 ? fingerprint_to_json(report->fingerprint)
					 : NULL;

	if (stream && report->choice.explains_scope)
		report_job_scope(&report->choice.whole.scope, &report->libraries, stream);
	if (stream && json)
		json_print(json, stream);
	else if (stream && report->planning.format == FORMAT_HTML)
		html_report(&(struct html_run){report->fingerprint, report->profile,
					       report->profile ? &report->details : NULL,
					       report->plans ? &report->placement : NULL,
					       report->advice.target ? &report->advice : NULL,
					       report->redacts ? &report->redactor : NULL,
					       .site = NULL},
			    stream);
	else if (stream && report->summarises)
		report_efficiency(report->fingerprint, stream);
	else if (stream && report->lists_steps)
		report_commands(report->fingerprint, stream);
	else if (stream)
		report_text(report->fingerprint, NULL, stream);
	return command_wrote(stream, path, error);
}

static bool show(const char *path, void *context, struct error *error)
{
	struct report_request *report = context;

	unload(report);
	return load(report, path, error) && (!report->plans || place(report, error)) &&
	       write_report(report, error);
}

static bool keep_showing(struct report_request *report, int count, char **arguments,
			 struct error *error)
{
	const struct planning *planning = &report->planning;

	if (!report->choice.id)
		command_exit_usage(planning->command,
				   "--watch needs a batch job; name it with --job");
	if (report->plans)
		command_exit_usage(planning->command, "--watch makes no predictions");
	if (planning->format == FORMAT_HTML && !planning->output)
		command_exit_usage(planning->command,
				   "--watch rewrites a page only in a file; name it with -o");
	job_choice_take_operands(&report->choice, planning->command, count, arguments);
	return watch_job(&(struct watch){&report->choice,
					 planning->format == FORMAT_TEXT && !planning->output, show,
					 report},
			 planning->command, error);
}

static int report_run(int count, char **arguments)
{
	static const struct option options[] = {PLANNING_OPTIONS,
						JOB_OPTION,
						{"redact", no_argument, NULL, 'x'},
						{"summary", no_argument, NULL, 's'},
						{"steps", no_argument, NULL, 'S'},
						{"watch", no_argument, NULL, 'w'},
						{0}};
	const struct command *command = &report_command;
	CLEANUP(report_free) struct report_request report = {.planning.command = command};
	struct planning *planning = &report.planning;
	struct error error;

	for (int option;
	     (option = command_option(command, count, arguments, "o:", options)) != -1;) {
		report.plans |= planning_option(planning, option) && option != 'f' && option != 'o';
		report.redacts |= option == 'x';
		report.summarises |= option == 's';
		report.watches |= option == 'w';
		report.lists_steps |= option == 'S';
		report.choice.id = option == 'j' ? optarg : report.choice.id;
	}
	if (report.plans && planning->format != FORMAT_HTML)
		command_exit_usage(
			command,
			"predictions need --format html; use `whorl place` for text or JSON");
	if (report.summarises && planning->format != FORMAT_TEXT)
		command_exit_usage(command, "--summary prints only text; use `whorl size` for the "
					    "same figures as JSON");
	if (report.lists_steps && (report.summarises || planning->format != FORMAT_TEXT))
		command_exit_usage(command, "--steps prints only its own table, as text; the JSON "
					    "report has the steps under `commands`");
	planning->output = command_output(command, planning->output, arguments[optind] ?: "");
	report.choice.explains_scope = planning->format == FORMAT_TEXT && !report.redacts &&
				       report.choice.id && !strchr(report.choice.id, '.');
	if (report.watches)
		return keep_showing(&report, count, arguments, &error)
			       ? 0
			       : command_failed(command, &error);

	const char *path = job_choice_resolve(&report.choice, command, count, arguments, &error);

	if (!path || !show(path, &report, &error))
		return command_failed(command, &error);
	return 0;
}

const struct command report_command = {
	.name = "report",
	.group = "Understand",
	.summary = "show a saved profile as text, as JSON, or as an HTML page",
	.help = "Usage: whorl report PROFILE [--format text|json|html] [--redact] [-o FILE]\n\n"
		"PROFILE may also be a fingerprint that this command wrote, or a folder with the\n"
		"profiles of a job's nodes and steps. With --job, a running job's nodes are asked\n"
		"for their figures and current stacks, which takes a few seconds.\n\n" JOB_HELP
		"      --watch         refresh a running job's report until the job has ended\n"
		"      --summary       only compare what the job requested with what it used\n"
		"      --steps         only list the steps of the job's script, pipe or workflow\n"
		"      --format json   every figure, and a reason for each missing one\n"
		"      --format html   a self-contained page; -o FILE.html implies it\n"
		"      --redact        leave out arguments, paths, user names and host names\n"
		"      --to TARGET     add predictions to the page, with --from, --observed,\n"
		"                      --fill, --storage and --rebuilt as for `whorl predict`\n"
		"  -o, --output FILE   write to FILE instead of standard output\n\n"
		"Example:\n  whorl run -q -o job.whorl -- sleep 1; whorl report job.whorl -o "
		"job.html\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.has_html = true,
	.run = report_run,
};
