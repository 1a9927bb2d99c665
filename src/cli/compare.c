#include <string.h>

#include "base/log.h"
#include "cli/command.h"
#include "compare/comparison.h"
#include "report/changes.h"
#include "report/html/html.h"
#include "report/redact.h"
#include "store/job_profiles.h"

#define STATUS_REGRESSION 3
#define OPERAND 1

struct compare_request {
	ARRAY(const char *) operands; /* with NULL for each --vs */
	bool has_groups, redacts;
	struct redactor redactor;
	enum format format;
	const char *output;
	measure_list measures;
	gate_list gates;
	ARRAY(struct variant) variants;
	comparison_list comparisons;
	struct libraries libraries;
};

static void request_free(struct compare_request *request)
{
	comparisons_free(&request->comparisons);
	array_each (variant, &request->variants)
		variant_free(variant);
	array_free(&request->variants);
	array_free(&request->operands);
	array_free(&request->gates);
	measures_free(&request->measures);
	libraries_free(&request->libraries);
	redactor_free(&request->redactor);
}

static void read_options(struct compare_request *request, int count, char **arguments)
{
	static const struct option options[] = {
		{"format", required_argument, NULL, 'f'},  {"output", required_argument, NULL, 'o'},
		{"fail-if", required_argument, NULL, 'g'}, {"vs", no_argument, NULL, 'v'},
		{"redact", no_argument, NULL, 'x'},	   {0},
	};
	const char *format = NULL;
	struct error error;

	for (int option;
	     (option = command_option(&compare_command, count, arguments, "-o:", options)) != -1;) {
		if (option == 'f')
			format = optarg;
		else if (option == 'o')
			request->output = optarg;
		else if (option == 'x')
			request->redacts = true;
		else if (option != 'g')
			array_push(&request->operands, {option == OPERAND ? optarg : NULL});
		else if (!gate_parse(array_push(&request->gates, {0}), optarg, &request->measures,
				     &error))
			command_exit_invalid(&compare_command, &error);
		request->has_groups |= option == 'v';
	}
	for (; optind < count; optind++)
		array_push(&request->operands, {arguments[optind]});
	request->format = command_choose_format(&compare_command, format, request->output);
}

/*
 * All runs share the aliases, so their functions can still be matched. Those are matched by their
 * file's name without its folder, so that is what gets an alias.
 */
static void add_redacted_run(const struct fingerprint *fingerprint, void *context)
{
	struct compare_request *request = context;
	AUTO_FINGERPRINT struct fingerprint *copy = fingerprint_copy(fingerprint);

	array_each (function, &copy->functions)
		if (function->file)
			memmove(function->file, basename(function->file),
				strlen(basename(function->file)) + 1);
	redact_fingerprint(&request->redactor, copy);
	copy->redacted = fingerprint->redacted;
	variant_add(copy, &request->variants.items[request->variants.count - 1]);
}

static bool add_runs(struct compare_request *request, struct variant *variant, const char *operand,
		     struct error *error)
{
	AUTO_TEXT_LIST text_list paths = {0};
	size_t before = variant->runs;

	if (!folder_find_runs(command_input(operand), &paths, error))
		return false;
	array_each (path, &paths)
		request->output = command_output(&compare_command, request->output, *path);
	if (!job_profiles_each_run(&paths, &request->libraries,
				   request->redacts ? add_redacted_run : variant_add,
				   request->redacts ? (void *)request : variant, error))
		return false;
	if (variant->runs > before || (before && paths.count))
		return true;
	error_set(error, "there is no run in '%s'", operand);
	return error_remedy(
		error,
		"Name a profile, a fingerprint, or a folder that has *.whorl or *.json files.");
}

static bool read_variants(struct compare_request *request, struct error *error)
{
	const char **operands = request->operands.items;
	size_t count = request->operands.count;

	if (count < 2 || !operands[0] || !operands[count - 1])
		command_exit_usage(&compare_command,
				   "name at least two runs, or runs on both sides of --vs");
	for (size_t first = 0, end; first < count; first = end) {
		for (end = first + 1;
		     operands[first] && request->has_groups && end < count && operands[end];)
			end++;
		if (!operands[first])
			continue;

		AUTO_FREE char *name =
			request->redacts ? alloc_printf("variant %zu", request->variants.count + 1)
			: end - first > 1
				? alloc_printf("%s (+%zu)", operands[first], end - first - 1)
				: alloc_string(operands[first]);
		struct variant *variant = array_push(&request->variants, {0});

		variant_init(variant, name, &request->measures);
		for (size_t i = first; i < end; i++)
			if (!add_runs(request, variant, operands[i], error))
				return false;
	}
	return true;
}

/* A CI job's log should say why it failed, even if the comparison was written to a file. */
static void log_failures(const comparison_list *comparisons)
{
	array_each (comparison, comparisons) {
		array_each (result, &comparison->gates) {
			struct error failure = {0};

			error_set(&failure, "%s fails on %s: %s", comparison->after->name,
				  result->gate->text, result->reason);
			if (result->has_failed)
				log_error(&failure);
		}
	}
}

static bool write_comparisons(const struct compare_request *request, struct error *error)
{
	if (request->redacts)
		command_reveals_nothing();

	CLEANUP(command_close) FILE *stream = command_open(request->output);

	if (stream && request->format == FORMAT_JSON) {
		AUTO_JSON json_t *json = comparisons_to_json(&request->comparisons);

		json_print(json, stream);
	} else if (stream && request->format == FORMAT_HTML) {
		html_comparison(&request->comparisons, stream);
	} else if (stream) {
		changes_print(&request->comparisons, stream);
	}
	return command_wrote(stream, request->output, error);
}

static int compare(int count, char **arguments)
{
	CLEANUP(request_free) struct compare_request request = {0};
	struct error error;

	measures_init(&request.measures);
	read_options(&request, count, arguments);
	if (!libraries_load(&request.libraries, &error) || !read_variants(&request, &error))
		return command_failed(&compare_command, &error);
	request.comparisons =
		comparisons_make(request.variants.items, request.variants.count, &request.gates);
	if (!write_comparisons(&request, &error))
		return command_failed(&compare_command, &error);
	if (request.output || request.format != FORMAT_TEXT)
		log_failures(&request.comparisons);
	return comparisons_have_failed(&request.comparisons) ? STATUS_REGRESSION : 0;
}

const struct command compare_command = {
	.name = "compare",
	.group = "Understand",
	.summary = "show what changed between runs, and fail a CI job on a regression",
	.help = "Usage: whorl compare A B... [--fail-if CONDITION]... [--format text|json|html]\n\n"
		"Compares each B with the baseline A. Each is a profile, a fingerprint, or a\n"
		"folder of repeated runs. With repeats, whorl tests whether a change is noise.\n\n"
		"      --vs                  separates two lists of repeats, as in\n"
		"                            old-*.whorl --vs new-*.whorl\n"
		"      --fail-if CONDITION   exit with 3 if the condition holds. It can be a\n"
		"                            change ('wall_s>10%', 'memory.peak_bytes>+1G'), a\n"
		"                            limit ('wall_s>1h', 'distance>0.25') or new-finding\n"
		"      --redact              leave out arguments, paths and names\n"
		"  -o, --output FILE         write to FILE; FILE.html implies --format html\n\n"
		"Example:\n"
		"  whorl run -q -o a.whorl -- sleep 0.4; whorl run -q -o b.whorl -- sleep 0.1\n"
		"  whorl compare a.whorl b.whorl --fail-if 'wall_s>10%'\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.has_html = true,
	.run = compare,
};
