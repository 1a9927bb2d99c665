#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "compare/comparison.h"
#include "report/changes.h"
#include "report/html/html.h"
#include "report/redact.h"
#include "report/slowdowns.h"
#include "store/job_profiles.h"
#include "store/jobs/job_filter.h"
#include "store/jobs/job_set.h"

#define STATUS_REGRESSION 3
#define OPERAND 1

enum operand_kind {
	OPERAND_PATH,
	OPERAND_JOB,
	OPERAND_CONDITION,
	OPERAND_WHERE,
	OPERAND_VS,
};

struct compare_operand {
	enum operand_kind kind;
	const char *text;
};

struct compare_request {
	ARRAY(struct compare_operand) operands;
	bool has_groups, redacts, scans;
	char *store;
	text_list common_conditions;
	struct slowdown_split split;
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
	free(request->store);
	text_list_free(&request->common_conditions);
	array_free(&request->gates);
	measures_free(&request->measures);
	libraries_free(&request->libraries);
	redactor_free(&request->redactor);
}

static struct column_filter parse_condition(const char *text)
{
	CLEANUP(job_filters_free) job_filter_list filters = {0};
	struct error error;

	if (!job_filters_parse(&filters, &(text_list){(char **)&text, 1, 1}, &error))
		command_exit_invalid(&compare_command, &error);
	return *filters.items;
}

static uint32_t parse_date(const char *text)
{
	AUTO_FREE char *condition = alloc_printf("started>=%s", text);
	struct column_filter filter = parse_condition(condition);
	AUTO_FREE char *date =
		alloc_printf("%s%s", filter.date, &"0000-01-01T00:00:00Z"[strlen(filter.date)]);

	return fmin(fmax(job_start_s(&(struct job_row){.started_at = date}), 1), UINT32_MAX);
}

/* Whatever exists is a path, so that a folder may still be called 12 or n=4. */
static enum operand_kind kind_of(const char *text)
{
	struct condition condition;
	struct error error;

	if (!access(command_input(text), F_OK))
		return OPERAND_PATH;
	if (isdigit((unsigned char)*text) && !strchr(text, '/') &&
	    !text_has_any(text, NAME_LIST(".whorl", ".json")))
		return OPERAND_JOB;
	return condition_parse(&condition, text, "", &error) &&
			       (strpbrk(text, "<>") ||
				column_find(&job_columns, condition.key, &error))
		       ? OPERAND_CONDITION
		       : OPERAND_PATH;
}

static void add_operand(struct compare_request *request, enum operand_kind kind, const char *text)
{
	if (kind == OPERAND_CONDITION || kind == OPERAND_WHERE)
		parse_condition(text);
	array_push(&request->operands, {kind, text});
	request->has_groups |= kind == OPERAND_VS;
}

static void read_options(struct compare_request *request, int count, char **arguments)
{
	static const struct option options[] = {
		{"format", required_argument, NULL, 'f'},
		{"output", required_argument, NULL, 'o'},
		{"fail-if", required_argument, NULL, 'g'},
		{"vs", no_argument, NULL, 'v'},
		{"redact", no_argument, NULL, 'x'},
		{"where", required_argument, NULL, 'w'},
		{"job", required_argument, NULL, 'j'},
		{"scan", no_argument, NULL, 's'},
		{"after", required_argument, NULL, 'a'},
		{"by", required_argument, NULL, 'b'},
		{0},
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
		else if (option == 's')
			request->scans = true;
		else if (option == 'a')
			request->split.after_s = parse_date(optarg);
		else if (option == 'b' && strcmp(optarg, "image") != 0)
			command_exit_usage(&compare_command, "--by can only be image");
		else if (option == 'b')
			request->split.is_by_image = true;
		else if (option == OPERAND)
			add_operand(request, kind_of(optarg), optarg);
		else if (option != 'g')
			add_operand(request,
				    option == 'v'   ? OPERAND_VS
				    : option == 'j' ? OPERAND_JOB
						    : OPERAND_WHERE,
				    optarg);
		else if (!gate_parse(array_push(&request->gates, {0}), optarg, &request->measures,
				     &error))
			command_exit_invalid(&compare_command, &error);
	}
	for (; optind < count; optind++)
		add_operand(request, kind_of(arguments[optind]), arguments[optind]);
	request->scans |= request->split.after_s || request->split.is_by_image;
	request->format = command_choose_format(&compare_command, format, request->output);
}

/*
 * All runs share the aliases, so their functions can still be matched. Those are matched by their
 * file's name without its folder, so that is what gets an alias.
 */
static void add_redacted_run(const struct fingerprint *fingerprint, struct compare_request *request)
{
	AUTO_FINGERPRINT struct fingerprint *copy = fingerprint_copy(fingerprint);

	array_each (function, &copy->functions)
		if (function->file)
			memmove(function->file, basename(function->file),
				strlen(basename(function->file)) + 1);
	redact_fingerprint(&request->redactor, copy);
	copy->redacted = fingerprint->redacted;
	variant_add(copy, &request->variants.items[request->variants.count - 1]);
}

/* Adds it to the last variant. */
static void add_run(const struct fingerprint *fingerprint, void *context)
{
	struct compare_request *request = context;

	if (request->redacts)
		add_redacted_run(fingerprint, request);
	else
		variant_add(fingerprint, &request->variants.items[request->variants.count - 1]);
}

static void note_inputs(struct compare_request *request, const text_list *paths)
{
	array_each (path, paths)
		request->output = command_output(&compare_command, request->output, *path);
}

static bool add_files(struct compare_request *request, const text_list *paths, struct error *error)
{
	note_inputs(request, paths);
	return job_profiles_each_run(paths, &request->libraries, add_run, request, error);
}

static bool add_runs(struct compare_request *request, struct variant *variant, const char *operand,
		     struct error *error)
{
	AUTO_TEXT_LIST text_list paths = {0};
	size_t before = variant->runs;

	if (!folder_find_runs(command_input(operand), &paths, error) ||
	    !add_files(request, &paths, error))
		return false;
	if (variant->runs > before || (before && paths.count))
		return true;
	error_set(error, "there is no run in '%s'", operand);
	return error_remedy(
		error,
		"Name a profile, a fingerprint, or a folder that has *.whorl or *.json files.");
}

static void note_left_out(const struct variant *variant, size_t count, const char *why)
{
	if (count)
		log_note("%s: left out %zu job%s that %s", variant->name, count, PLURAL(count),
			 why);
}

static bool add_job_set(struct compare_request *request, struct variant *variant,
			const struct job_set *set, struct error *error)
{
	note_left_out(variant, set->running, "had not ended");
	note_left_out(variant, set->unsuccessful, "did not complete");
	note_left_out(variant, set->unrecorded, "left no profile");
	note_left_out(variant, set->beyond_limit, "started before the latest ones");
	array_each (job, &set->jobs) {
		note_inputs(request, &job->paths);
		if (!job_each_run(job, &request->libraries, add_run, request, error))
			return false;
	}
	if (variant->runs && set->jobs.count)
		return true;
	error_set(error, "'%s' has no finished job with a profile for %s", request->store,
		  variant->name);
	return error_remedy(error, "`whorl jobs` lists the jobs. Name their folder first, or set "
				   "WHORL_PROFILES.");
}

static bool add_matching(struct compare_request *request, struct variant *variant,
			 text_list *conditions, struct error *error)
{
	CLEANUP(job_set_free) struct job_set set = {0};

	array_each (condition, &request->common_conditions)
		text_list_add(conditions, *condition);
	return job_set_find(&set,
			    &(struct job_query){request->store, *conditions,
						.libraries = &request->libraries},
			    error) &&
	       add_job_set(request, variant, &set, error);
}

/* An array's tasks are its repeats. What has no row, such as a step, is found as by `report`. */
static bool add_job(struct compare_request *request, struct variant *variant, const char *id,
		    struct error *error)
{
	CLEANUP(job_set_free) struct job_set set = {0};
	CLEANUP(merged_profile_free) struct merged_profile merged = {0};
	AUTO_TEXT_LIST text_list conditions = {0};

	text_list_printf(&conditions, "id=%s", id);
	if (!job_set_find(&set,
			  &(struct job_query){request->store, conditions,
					      .libraries = &request->libraries},
			  error))
		return false;
	if (set.jobs.count || set.running || set.unrecorded)
		return add_job_set(request, variant, &set, error);
	return job_profiles_resolve(&request->store, 1, id, &merged, error) &&
	       add_files(request, &(text_list){&merged.path, 1, 1}, error);
}

static bool is_condition(const struct compare_operand *operand)
{
	return operand->kind == OPERAND_CONDITION || operand->kind == OPERAND_WHERE;
}

static char *variant_name(const struct compare_operand *operands, size_t count)
{
	char *name =
		alloc_printf("%s%s", operands->kind == OPERAND_JOB ? "job " : "", operands->text);
	size_t others = 0;

	for (size_t i = 1; i < count; i++) {
		if (!is_condition(operands) || !is_condition(&operands[i])) {
			others++;
			continue;
		}

		AUTO_FREE char *start = name;

		name = alloc_printf("%s %s", start, operands[i].text);
	}

	AUTO_FREE char *start = name;

	return others ? alloc_printf("%s (+%zu)", start, others) : TAKE(start);
}

static bool read_variant(struct compare_request *request, const struct compare_operand *operands,
			 size_t count, struct error *error)
{
	AUTO_FREE char *name = request->redacts
				       ? alloc_printf("variant %zu", request->variants.count + 1)
				       : variant_name(operands, count);
	AUTO_TEXT_LIST text_list conditions = {0};
	struct variant *variant = array_push(&request->variants, {0});

	variant_init(variant, name, &request->measures);
	for (const struct compare_operand *operand = operands; operand < operands + count;
	     operand++) {
		if (is_condition(operand))
			text_list_add(&conditions, operand->text);
		else if (!(operand->kind == OPERAND_JOB ? add_job : add_runs)(request, variant,
									      operand->text, error))
			return false;
	}
	return !conditions.count || add_matching(request, variant, &conditions, error);
}

static void remove_operand(struct compare_request *request, size_t index)
{
	struct compare_operand *operand = &request->operands.items[index];

	memmove(operand, operand + 1, (--request->operands.count - index) * sizeof(*operand));
}

/* Without --vs, a --where is no variant, and applies to all that are conditions. */
static void take_common_conditions(struct compare_request *request)
{
	for (size_t i = request->operands.count; !request->has_groups && i--;) {
		if (request->operands.items[i].kind != OPERAND_WHERE)
			continue;
		text_list_add(&request->common_conditions, request->operands.items[i].text);
		remove_operand(request, i);
	}
}

/* A folder in front of jobs or conditions says where they are, if two variants remain. */
static void take_store(struct compare_request *request)
{
	const struct compare_operand *operands = request->operands.items;

	if (request->operands.count < 3 || operands->kind != OPERAND_PATH ||
	    operands[1].kind == OPERAND_PATH || operands[1].kind == OPERAND_VS ||
	    !file_is_folder(operands->text)) {
		request->store = command_profiles_folder();
		return;
	}
	request->store = alloc_string(operands->text);
	remove_operand(request, 0);
}

static bool read_variants(struct compare_request *request, struct error *error)
{
	take_common_conditions(request);
	take_store(request);

	const struct compare_operand *operands = request->operands.items;
	size_t count = request->operands.count;
	bool has_condition = false;

	array_each (operand, &request->operands)
		has_condition |= is_condition(operand);
	if (request->common_conditions.count && !has_condition)
		command_exit_usage(&compare_command,
				   "put --vs between the two sets of --where, or add --scan");
	if (count < 2 || operands->kind == OPERAND_VS || operands[count - 1].kind == OPERAND_VS)
		command_exit_usage(&compare_command,
				   "name at least two runs, or runs on both sides of --vs");
	for (size_t first = 0, end; first < count; first = end) {
		end = first + 1;
		if (operands[first].kind == OPERAND_VS)
			continue;
		while (request->has_groups && end < count && operands[end].kind != OPERAND_VS)
			end++;
		if (!read_variant(request, operands + first, end - first, error))
			return false;
	}
	return true;
}

static void check_scan(struct compare_request *request)
{
	if (request->has_groups || request->gates.count || request->redacts ||
	    request->format == FORMAT_HTML)
		command_exit_usage(&compare_command,
				   "--scan takes no --vs, --fail-if, --redact or --format html");
	if (request->split.after_s && request->split.is_by_image)
		command_exit_usage(&compare_command, "give either --after or --by image");
	array_each (operand, &request->operands) {
		if (is_condition(operand))
			text_list_add(&request->common_conditions, operand->text);
		else if (request->store)
			command_exit_usage(&compare_command, "name only one folder to scan");
		else
			request->store = alloc_string(operand->text);
	}
	request->store = request->store ?: command_profiles_folder();
	request->output = command_output(&compare_command, request->output, request->store);
}

static bool scan_jobs(struct compare_request *request, struct error *error)
{
	CLEANUP(regression_scan_free) struct regression_scan scan = {.split = request->split};

	check_scan(request);
	if (!job_query_each(&(struct job_query){request->store, request->common_conditions,
						.libraries = &request->libraries},
			    regression_scan_add, &scan, error))
		return false;

	CLEANUP(regression_report_free)
	struct regression_report report = regression_scan_end(&scan);
	CLEANUP(command_close) FILE *stream = command_open(request->output);

	if (stream)
		slowdowns_print(&report, request->store, request->format, stream);
	return command_wrote(stream, request->output, error);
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
	if (!libraries_load(&request.libraries, &error))
		return command_failed(&compare_command, &error);
	if (request.scans)
		return scan_jobs(&request, &error) ? 0 : command_failed(&compare_command, &error);
	if (!read_variants(&request, &error))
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
	.help = "Usage: whorl compare A B... [--fail-if CONDITION]... [--format text|json|html]\n"
		"       whorl compare [DIR] --scan [--after DATE | --by image] [OPTION...]\n\n"
		"Compares each B with the baseline A. Each is a profile, a fingerprint, a folder\n"
		"of repeated runs, a job id, or a condition as for `whorl jobs --where`. Jobs are\n"
		"looked up in a folder that you name before them, or else in WHORL_PROFILES. With\n"
		"repeats, whorl tests whether a change is noise.\n\n"
		"      --vs                  separates two lists of repeats, as in\n"
		"                            old-*.whorl --vs new-*.whorl\n"
		"      --job ID              a job, even if a file has that name\n"
		"      --where CONDITION     keep only matching jobs; with --vs, on its own side\n"
		"      --scan                list the job names that got slower\n"
		"      --after DATE          scan for those that are slower since DATE\n"
		"      --by image            scan for those that are slower with their new image\n"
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
