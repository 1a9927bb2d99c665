#include "survey/survey.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/command.h"
#include "report/machines.h"
#include "survey/peer.h"

struct survey_options {
	struct survey_settings settings;
	const char *output;
	bool is_quiet, answers;
};

static void show_progress(const char *subject, double share_done)
{
	log_progress("%3.0f%%  %s", 100 * fmin(share_done, 1), subject);
}

static void hide_progress(const char *subject, double share_done)
{
	(void)subject, (void)share_done;
}

static double positive_argument(const char *example)
{
	return command_positive(&survey_command, quantity_number(optarg), example);
}

static void take_option(struct survey_options *survey, int option)
{
	struct survey_settings *settings = &survey->settings;

	if (option == 'o')
		survey->output = optarg;
	else if (option == 'n')
		settings->name = optarg;
	else if (option == 'k')
		settings->is_quick = true;
	else if (option == 's')
		array_push(&settings->folders, {optarg});
	else if (option == 'p')
		settings->peer = optarg;
	else if (option == 'H')
		array_push(&settings->hosts, {optarg});
	else if (option == 'N')
		settings->nodes = ceil(positive_argument("40"));
	else if (option == 'P')
		settings->price_per_hour =
			quantity_number(optarg) == 0 ? 0 : positive_argument("2.50");
	else if (option == 'W')
		settings->watts = positive_argument("450");
	else if (option == 'f' && command_format(&survey_command, optarg) != FORMAT_JSON)
		command_exit_usage(&survey_command, "a target can only be written as JSON");
	survey->is_quiet |= option == 'q';
	survey->answers |= option == 'a';
}

static void read_options(struct survey_options *survey, int count, char **arguments)
{
	static const struct option options[] = {
		{"output", required_argument, NULL, 'o'},
		{"name", required_argument, NULL, 'n'},
		{"quick", no_argument, NULL, 'k'},
		{"quiet", no_argument, NULL, 'q'},
		{"storage", required_argument, NULL, 's'},
		{"peer", required_argument, NULL, 'p'},
		{"hosts", required_argument, NULL, 'H'},
		{"nodes", required_argument, NULL, 'N'},
		{"price", required_argument, NULL, 'P'},
		{"watts", required_argument, NULL, 'W'},
		{"answer", no_argument, NULL, 'a'},
		{"format", required_argument, NULL, 'f'},
		{0},
	};
	const struct command *command = &survey_command;

	for (int option;
	     (option = command_option(command, count, arguments, "o:q", options)) != -1;)
		take_option(survey, option);
	if (optind < count)
		command_exit_usage(command, "cannot use '%s'; a folder goes after --storage",
				   arguments[optind]);
	if (survey->settings.name && !*survey->settings.name)
		command_exit_usage(command, "--name must not be empty");
	if (!survey->output && !survey->answers)
		command_exit_usage(command, "give the output file with -o");
	if (survey->settings.folders.count > SURVEY_MOST_FOLDERS)
		command_exit_usage(command, "a survey can measure at most %d folders",
				   SURVEY_MOST_FOLDERS);
	survey->output = command_output(command, survey->output, "");
	survey->settings.progress = survey->is_quiet ? hide_progress : show_progress;
}

/* The folders where jobs usually keep their files, one for each file system. */
static void choose_folders(struct survey_settings *settings)
{
	const char *const usual[] = {getenv("SCRATCH"), ".", getenv("TMPDIR") ?: "/tmp"};
	dev_t devices[COUNT_OF(usual)];

	for (size_t i = 0; i < COUNT_OF(usual); i++) {
		struct stat status;
		bool is_new = usual[i] && !stat(usual[i], &status) && !access(usual[i], W_OK);

		for (size_t j = 0; is_new && j < settings->folders.count; j++)
			is_new = devices[j] != status.st_dev;
		if (is_new) {
			devices[settings->folders.count] = status.st_dev;
			array_push(&settings->folders, {usual[i]});
		}
	}
}

/* The launcher of a peer on another node of the same Slurm job, or NULL. */
static char *slurm_peer(void)
{
	const char *node = getenv("SLURMD_NODENAME");
	AUTO_FREE char *word = text_shell_word(node ?: "");

	if (quantity_count(getenv("SLURM_STEP_NUM_TASKS") ?: "") > 1)
		command_exit_usage(&survey_command,
				   "simultaneous surveys would disturb each other; "
				   "start only one, directly from the batch script");
	if (getenv("SLURM_JOB_ID") && !node)
		log_warning(
			"this shell is not on a node of its Slurm job; start the survey with srun");
	if (!node || !(quantity_count(getenv("SLURM_JOB_NUM_NODES") ?: "") > 1))
		return NULL;
	return alloc_printf("env -u SLURM_NTASKS_PER_NODE srun --quiet --overlap --mpi=none "
			    "--nodes=1 --ntasks=1 --exclude=%s",
			    word);
}

static bool write_target(const struct survey_options *survey, struct error *error)
{
	CLEANUP(target_free) struct target target;

	target_init(&target);
	if (!survey_run(&survey->settings, &target, error))
		return false;
	command_reveals_nothing();

	AUTO_JSON json_t *json = target_to_json(&target);
	CLEANUP(command_close) FILE *stream = command_open(survey->output);

	if (!survey->is_quiet)
		report_machine(&target, stderr);
	if (stream)
		json_print(json, stream);
	return command_wrote(stream, survey->output, error);
}

static int survey_machine(int count, char **arguments)
{
	struct survey_options survey = {
		.settings = {.nodes = NAN, .price_per_hour = NAN, .watts = NAN}};
	struct error error;

	read_options(&survey, count, arguments);

	AUTO_FREE char *launcher = survey.answers ? NULL : slurm_peer();

	survey.settings.peer = survey.settings.peer ?: launcher;
	if (!survey.settings.folders.count)
		choose_folders(&survey.settings);

	bool is_done = survey.answers ? peer_answer(&error)
				      : command_can_write(survey.output, &error) &&
						write_target(&survey, &error);

	array_free(&survey.settings.folders);
	array_free(&survey.settings.hosts);
	return is_done ? 0 : command_failed(&survey_command, &error);
}

const struct command survey_command = {
	.name = "survey",
	.group = "Observe",
	.summary = "benchmark this machine and write a target for predict and place",
	.help = "Usage: whorl survey -o TARGET [--name NAME] [--quick] [OPTION...]\n\n"
		"Benchmarks the cores, memory, storage and network that it is allowed to use, in\n"
		"under a minute. Start it as you would a job, on an otherwise idle node.\n"
		"\n"
		"  -o, --output TARGET   the JSON file to write; - is standard output\n"
		"      --name NAME       the target's name, ideally the partition's\n"
		"                        (default: the host name)\n"
		"      --quick           finish within 10 s\n"
		"      --storage FOLDER  a folder where jobs keep their files; may be repeated\n"
		"      --peer COMMAND    a launcher for a second node, as in 'ssh node2';\n"
		"                        not needed in a Slurm job with two nodes\n"
		"      --hosts PATTERN   the names of nodes like this one, as in 'cpu*'\n"
		"      --nodes COUNT     how many such nodes there are\n"
		"      --price AMOUNT    the price of one node for an hour\n"
		"      --watts POWER     the power that one busy node draws\n"
		"  -q, --quiet           print no progress and no summary\n"
		"\n"
		"Example:\n"
		"  whorl survey --quick -o here.json\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.run = survey_machine,
};
