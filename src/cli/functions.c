#include "report/functions.h"

#include <limits.h>

#include "analysis/analysis.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/job_choice.h"
#include "report/redact.h"

/* With the heading and the notes, this many rows fill a screen. */
#define TEXT_ROWS 18
#define MOST_PHASES_NAMED 8

struct functions_request {
	struct function_query query;
	struct job_choice choice;
	enum format format;
	const char *output, *format_name, *phase;
	bool has_limit, has_order, has_all_waits, redacts;
	struct profile *profile;
	struct fingerprint *fingerprint;
	struct analysis_details details;
};

static void request_free(struct functions_request *request)
{
	analysis_details_free(&request->details);
	fingerprint_free(&request->fingerprint);
	profile_free(&request->profile);
	job_choice_free(&request->choice);
}

/* Whether the current option's value is the second of two words. Exits if it is neither. */
static bool is_second(const char *option, const char *first, const char *second)
{
	if (!text_is_in(optarg, NAME_LIST(first, second)))
		command_exit_usage(&functions_command, "%s takes %s or %s, not '%s'", option, first,
				   second, optarg);
	return !strcmp(optarg, second);
}

static enum part parse_part(const char *name)
{
	if (part_named(name) == PART_COUNT)
		command_exit_usage(
			&functions_command,
			"--part takes compute, memory, communication, synchronization, io, gpu, "
			"system, cpu_wait, idle or unknown, not '%s'",
			name);
	return part_named(name);
}

static void take_option(struct functions_request *request, int option)
{
	struct function_query *query = &request->query;

	switch (option) {
	case 'f':
		request->format_name = optarg;
		break;
	case 'o':
		request->output = optarg;
		break;
	case 'j':
		request->choice.id = optarg;
		break;
	case 'b':
		query->is_by_line = is_second("--by", "function", "line");
		break;
	case 's':
		query->order = is_second("--sort", "self", "total") ? BY_TOTAL_TIME : BY_SELF_TIME;
		request->has_order = true;
		break;
	case 'p':
		query->part = parse_part(optarg);
		break;
	case 'r':
		query->rank = fmin(command_count(&functions_command), INT_MAX);
		break;
	case 'P':
		request->phase = optarg;
		break;
	case 'c':
		query->callers_of = optarg;
		break;
	case 'l':
		query->limit = command_count(&functions_command) ?: SIZE_MAX;
		request->has_limit = true;
		break;
	case 'w':
		request->has_all_waits = true;
		break;
	default:
		request->redacts = true;
	}
}

static bool analyse(struct functions_request *request, const char *path, struct error *error)
{
	CLEANUP(libraries_free) struct libraries libraries = {0};

	if (!analysis_need_profile(path, error) || !libraries_load(&libraries, error) ||
	    !(request->profile = profile_read(path, error)))
		return false;
	request->fingerprint =
		analysis_with_details(request->profile, &libraries, &request->details);
	return true;
}

static bool has_functions(const struct functions_request *request, struct error *error)
{
	const struct profile *profile = request->profile;
	const struct fingerprint *fingerprint = request->fingerprint;

	if (fingerprint->functions.items)
		return true;
	error_set(error, "'%s' has no functions: %s", *request->choice.operands,
		  fingerprint_reason(fingerprint, functions));
	if (!request->details.code.absence && fingerprint->gaps.count)
		return error_remedy(error, "%s", fingerprint->gaps.items->advice ?: "");
	if (profile_absence(profile, "probes"))
		return error_remedy(error, "Record the job again with the probes. %s",
				    profile_text(profile, "probes_remedy")
					    ?: "See `whorl doctor`.");
	if (text_is_in(fingerprint->level, NAME_LIST("light")) &&
	    profile_absence(profile, "call_tree"))
		return error_remedy(error, "Record the job again without --light.");
	if (profile_absence(profile, "call_tree") || profile_absence(profile, "samples"))
		return error_remedy(error, "Record the job again with this whorl, on a node where "
					   "`whorl doctor` finds no fault.");
	return error_remedy(error, "Record a run of a second or more.");
}

static bool check_rank(const struct functions_request *request, struct error *error)
{
	const struct fingerprint_rank_list *ranks = &request->fingerprint->mpi.per_rank;
	int rank = request->query.rank;

	array_each (row, ranks)
		if (row->rank == rank)
			return true;
	if (rank == NO_RANK)
		return true;
	error_set(error, "'%s' has no rank %d", *request->choice.operands, rank);
	if (!ranks->count)
		return error_remedy(error, "The job has no MPI ranks, so leave out --rank.");
	return error_remedy(error, "Its ranks run from %.0f to %.0f.", ranks->items[0].rank,
			    ranks->items[ranks->count - 1].rank);
}

static bool check_part(const struct functions_request *request, struct error *error)
{
	enum part part = request->query.part;

	if (!(request->details.code.ambiguous & PART_BIT(part)))
		return true;
	error_set(error, "'%s' cannot tell %s time from other time: %s", *request->choice.operands,
		  part_names[part],
		  fingerprint_reason(request->fingerprint, bound) ?: "it was not measured");
	return error_remedy(error, "That time is under --part unknown.");
}

static bool fail_for_phase(const struct functions_request *request, struct error *error)
{
	const struct fingerprint_phase_list *phases = &request->fingerprint->phases;
	AUTO_FREE char *list = NULL;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&list, &size));

	for (size_t i = 0; i < phases->count && i < MOST_PHASES_NAMED; i++)
		fprintf(stream, "%s%zu %s (from %s)", i ? ", " : "", i + 1, phases->items[i].name,
			SECONDS_TEXT(phases->items[i].start_s));
	if (phases->count > MOST_PHASES_NAMED)
		fprintf(stream, " and %zu more", phases->count - MOST_PHASES_NAMED);
	fclose(stream);
	error_set(error, "'%s' has no phase '%s'", *request->choice.operands, request->phase);
	if (!phases->count)
		return error_remedy(error, "It has no phases, so leave out --phase.");
	return error_remedy(error, "Give a phase's number or name: %s.", list);
}

static bool select_phase(struct functions_request *request, struct error *error)
{
	const struct fingerprint_phase_list *phases = &request->fingerprint->phases;
	const struct profile *profile = request->profile;
	bool is_found = false;

	if (!request->phase)
		return true;
	memset(request->query.skips_bin, true, sizeof(request->query.skips_bin));
	array_each (phase, phases) {
		AUTO_FREE char *number = alloc_printf("%td", phase - phases->items + 1);

		if (!text_is_in(request->phase, NAME_LIST(number, phase->name)))
			continue;
		is_found = true;
		for (int bin = 0; bin < profile->bins; bin++) {
			double start_s = schema_rounded(bin_start_s(profile, bin));

			if (start_s >= phase->start_s && start_s < phase->end_s)
				request->query.skips_bin[bin] = false;
		}
	}
	return is_found || fail_for_phase(request, error);
}

static bool check_callee(const struct functions_request *request, struct error *error)
{
	const char *name = request->query.callers_of;

	if (!name)
		return true;
	array_each (function, &request->details.code.tree.functions)
		if (function_has_name(function, name))
			return true;
	error_set(error, "no stack in '%s' has a function '%s'", *request->choice.operands, name);
	return error_remedy(error, "Run `whorl functions --limit 0` for the names.");
}

static void warn_of_gaps(const struct functions_request *request)
{
	const char *python = profile_absence(request->profile, "python");

	if (python)
		log_warning("Python frames are missing: %s", python);
	if (!(profile_number(request->profile, "finished") > 0))
		log_warning("the recording is still running, or was cut short");
}

static struct function_table build_table(struct functions_request *request)
{
	struct code_profile *code = &request->details.code;
	const struct function_query *query = &request->query;

	if (!request->has_all_waits) {
		struct function_table table = function_table_build(code, query);

		if (table.count || !table.left_out.total_s ||
		    (!query->callers_of && query->rank == NO_RANK))
			return table;
		function_table_free(&table);
		log_warning("all of this time is waiting that the budget leaves out");
	}
	code_profile_count_all_waits(code);
	return function_table_build(code, query);
}

static bool list(struct functions_request *request, struct error *error)
{
	CLEANUP(function_table_free)
	struct function_table table = build_table(request);
	CLEANUP(redactor_free) struct redactor redactor = {0};

	warn_of_gaps(request);
	if (request->redacts) {
		/* The aliases are then those of the report, whichever rows were chosen. */
		redact_fingerprint(&redactor, request->fingerprint);
		redact_code_paths(&redactor, &request->details.code.tree);
		redact_function_rows(&redactor, &table.rows);
		command_reveals_nothing();
	}

	CLEANUP(command_close) FILE *stream = command_open(request->output);

	if (stream)
		functions_print(&table, &request->query, request->format, stream);
	return command_wrote(stream, request->output, error);
}

static int functions(int count, char **arguments)
{
	static const struct option options[] = {
		{"format", required_argument, NULL, 'f'},
		{"output", required_argument, NULL, 'o'},
		{"by", required_argument, NULL, 'b'},
		{"sort", required_argument, NULL, 's'},
		{"part", required_argument, NULL, 'p'},
		{"rank", required_argument, NULL, 'r'},
		{"phase", required_argument, NULL, 'P'},
		{"callers", required_argument, NULL, 'c'},
		{"limit", required_argument, NULL, 'l'},
		{"all-waits", no_argument, NULL, 'w'},
		{"redact", no_argument, NULL, 'x'},
		JOB_OPTION,
		{0},
	};
	const struct command *command = &functions_command;
	CLEANUP(request_free) struct functions_request request = {.query = ALL_FUNCTIONS};
	struct error error;

	for (int option; (option = command_option(command, count, arguments, "o:", options)) != -1;)
		take_option(&request, option);
	request.format = command_choose_format(command, request.format_name, request.output);
	if (request.format == FORMAT_TEXT && !request.has_limit)
		request.query.limit = TEXT_ROWS;
	if (request.format == FORMAT_TEXT && !request.has_order)
		request.query.order = BY_SELF_OR_OWN_TIME;
	request.output = command_output(command, request.output, arguments[optind] ?: "");

	const char *path = job_choice_resolve(&request.choice, command, count, arguments, &error);

	if (!path || !analyse(&request, path, &error) || !has_functions(&request, &error) ||
	    !check_rank(&request, &error) || !check_part(&request, &error) ||
	    !check_callee(&request, &error) || !select_phase(&request, &error) ||
	    !list(&request, &error))
		return command_failed(command, &error);
	return 0;
}

/* clang-format off */
const struct command functions_command = {
	.name = "functions",
	.group = "Understand",
	.summary = "list the functions or lines that took a job's time",
	.help = "Usage: whorl functions PROFILE [--format text|json|csv] [-o FILE] [OPTION...]\n\n"
		"Lists a job's functions by self time. Times are summed over threads, and include\n"
		"waiting. A Python function's self time includes the native code that it calls.\n\n"
		JOB_HELP
		"      --by WHAT       one row for each function, or for each line\n"
		"      --part PART     only this part of the time budget, such as memory or io\n"
		"      --rank N        only this MPI rank\n"
		"      --phase PHASE   only the phases of this name, or the Nth phase from 1\n"
		"      --callers NAME  list the callers of this function or MPI call instead\n"
		"      --all-waits     add the waiting that the time budget leaves out\n"
		"      --sort KEY      sort by self or total time\n"
		"      --limit N       show at most N rows; 0 shows all\n"
		"      --redact        replace the names of functions and source files\n"
		"      --format json   print every row and whole names, as csv also does\n"
		"  -o, --output FILE   write to FILE instead of standard output\n\n"
		"Example:\n"
		"  sudo whorl run -q -o job.whorl -- sleep 1; whorl functions job.whorl\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.has_csv = true,
	.run = functions,
};
/* clang-format on */
