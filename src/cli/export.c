#include <unistd.h>

#include "analysis/analysis.h"
#include "base/log.h"
#include "cli/job_choice.h"
#include "formats/exporter.h"
#include "report/redact.h"

#define OUTPUT_BUFFER_BYTES (256 << 10)

struct export_request {
	const struct exporter *exporter;
	const char *profile, *output, *endpoint;
	bool with_calls, has_all_waits, sends, redacts;
};

static struct export_request read_request(struct job_choice *choice, int count, char **arguments)
{
	static const struct option options[] = {
		{"format", required_argument, NULL, 'f'},
		{"output", required_argument, NULL, 'o'},
		{"endpoint", required_argument, NULL, 'e'},
		{"calls", no_argument, NULL, 'c'},
		{"all-waits", no_argument, NULL, 'w'},
		{"redact", no_argument, NULL, 'x'},
		JOB_OPTION,
		{0},
	};
	struct export_request request = {0};
	const char *format = NULL, *output = NULL;

	for (int option;
	     (option = command_option(&export_command, count, arguments, "o:", options)) != -1;) {
		if (option == 'f')
			format = optarg;
		else if (option == 'o')
			output = optarg;
		else if (option == 'e')
			request.endpoint = optarg;
		else if (option == 'j')
			choice->id = optarg;
		else if (option == 'w')
			request.has_all_waits = true;
		else if (option == 'x')
			request.redacts = true;
		else
			request.with_calls = true;
	}
	job_choice_take_operands(choice, &export_command, count, arguments);
	if (!format)
		command_exit_usage(
			&export_command,
			"--format is required: otlp, perfetto, prometheus, folded or pprof");
	request.profile = *choice->operands;
	request.exporter = exporter_find(format);
	if (!request.exporter)
		command_exit_usage(&export_command, "there is no format '%s'", format);
	if (request.endpoint && output)
		command_exit_usage(&export_command, "give -o or --endpoint, not both");
	if (request.endpoint && !request.exporter->send)
		command_exit_usage(
			&export_command,
			"the format '%s' cannot be sent to an endpoint; write it with -o", format);
	if (request.with_calls && request.exporter->is_of_stacks)
		command_exit_usage(
			&export_command,
			"--calls adds file calls to a trace, and the format '%s' is none", format);
	if (request.redacts && !request.exporter->is_of_stacks)
		command_exit_usage(&export_command, "--redact works only with folded and pprof");
	if (request.has_all_waits && !request.exporter->is_of_stacks)
		command_exit_usage(&export_command, "--all-waits works only with folded and pprof");
	request.output = command_output(&export_command, output, request.profile);
	if (request.exporter->is_binary && !request.output && isatty(STDOUT_FILENO))
		command_exit_usage(&export_command,
				   "the format '%s' is binary; write it to a file with -o", format);
	request.sends = request.endpoint || (!output && request.exporter->send &&
					     request.exporter->environment_has_url());
	return request;
}

static bool check_profile(const struct export_request *request, const struct span_tree *tree,
			  struct error *error)
{
	double lost = profile_number(tree->profile, "lost_trace_events");

	if (request->with_calls && !tree->is_traced) {
		error_set(error, "cannot export the calls: '%s' has no trace", request->profile);
		return error_remedy(error,
				    "Record with `sudo whorl run --trace`, or leave out --calls.");
	}
	if (request->exporter->is_of_stacks && tree->details.code.absence) {
		error_set(error, "'%s' has no call stacks: %s", request->profile,
			  tree->details.code.absence);
		return error_remedy(error, "Record the job again with `sudo whorl run`.");
	}
	if (lost > 0 && !request->exporter->is_of_stacks)
		log_warning("the recording dropped %.0f events, which are missing from the export",
			    lost);
	if (!(profile_number(tree->profile, "finished") > 0))
		log_warning("the recording has not finished, so the export ends at its last save");
	return true;
}

static bool write_or_send(const struct export_request *request, struct span_tree *tree,
			  struct error *error)
{
	static char buffer[OUTPUT_BUFFER_BYTES];

	if (request->sends)
		return request->exporter->send(tree, request->with_calls, request->endpoint, error);

	CLEANUP(redactor_free) struct redactor redactor = {0};

	code_profile_count_worker_waits(&tree->details.code);
	if (request->has_all_waits)
		code_profile_count_all_waits(&tree->details.code);
	if (request->redacts) {
		command_reveals_nothing();
		redact_fingerprint(&redactor, tree->fingerprint);
		redact_code_paths(&redactor, &tree->details.code.tree);
	}

	CLEANUP(command_close) FILE *stream = command_open(request->output);

	if (stream) {
		setvbuf(stream, buffer, _IOFBF, sizeof(buffer));
		if (!request->exporter->write(tree, request->with_calls, stream, error))
			return false;
	}
	return command_wrote(stream, request->output, error);
}

static int export_profile(int count, char **arguments)
{
	CLEANUP(job_choice_free) struct job_choice choice = {0};
	struct export_request request = read_request(&choice, count, arguments);
	CLEANUP(libraries_free) struct libraries libraries = {0};
	CLEANUP(span_tree_close) struct span_tree *tree = NULL;
	struct error error;
	const char *path = job_choice_resolve(&choice, &export_command, count, arguments, &error);

	if (path && analysis_need_profile(path, &error) && libraries_load(&libraries, &error))
		tree = span_tree_open(path, &libraries, &error);
	if (!tree || !check_profile(&request, tree, &error) ||
	    !write_or_send(&request, tree, &error))
		return command_failed(&export_command, &error);
	return 0;
}

const struct command export_command = {
	.name = "export",
	.group = "Understand",
	.summary = "turn a profile into a trace, metrics or stacks for other tools",
	.help = "Usage: whorl export PROFILE --format FORMAT [-o FILE] [OPTION...]\n\n"
		"Writes the job, its processes and their files as a trace, or its call stacks.\n\n"
		"      --format otlp       OTLP/JSON, one request a line, for Grafana Tempo\n"
		"      --format perfetto   a timeline, with every call if the profile has them\n"
		"      --format prometheus the job's totals, as metrics\n"
		"      --format folded     call stacks, for flamegraph.pl and speedscope\n"
		"      --format pprof      call stacks with lines, for `go tool pprof`\n"
		"      --job ID            choose a job, if PROFILE is a folder with several\n"
		"  -o, --output FILE       write to FILE instead of standard output\n"
		"      --endpoint URL      send OTLP over HTTP; a URL with no path gets "
		"/v1/traces\n"
		"      --calls             add a span for each call; needs `whorl run --trace`\n"
		"      --all-waits         add the waiting that the time budget leaves out\n"
		"      --redact            replace names in call stacks by aliases\n\n"
		"Without -o or --endpoint, OTLP goes to OTEL_EXPORTER_OTLP_ENDPOINT if that is "
		"set.\n\n"
		"Example:\n  sudo whorl run -q -o job.whorl -- ls /usr\n"
		"  whorl export job.whorl --format perfetto -o job.json\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.run = export_profile,
};
