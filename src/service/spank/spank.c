/*
 * Adds --whorl to srun, sbatch and salloc, or records every step. It only starts `whorl recorder`
 * as the job's user and tells it of the tasks. Every hook returns success, and every wait ends.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <slurm/slurm.h>
#include <slurm/spank.h>

#include "service/shared_folder.h"
#include "service/spank/outside.h"
#include "service/step/protocol.h"

SPANK_PLUGIN(whorl, 1)

#define MAX_WORDS_OF_JOB (MAX_WORDS - 16)
#define SALVAGE_TIMEOUT_MS 5000
#define FOLDER_TIMEOUT_MS 1000

static struct {
	const char *program, *record, *level, *output, *summary, *off, *socket, *spool;
} config = {.program = WHORL_PROGRAM,
	    .record = "asked",
	    .level = "default",
	    .summary = "asked",
	    .off = DEFAULT_OFF_SWITCH};

static bool is_asked;
static const char *asked_level;
/* The tasks' end of the socket to the recorder. -1 where the step is not recorded. */
static int tasks_end = -1;
static struct job_owner account;
static uint32_t tasks_left;

static const char *level_named(const char *name)
{
	static const char *const levels[] = {"light", "default", "trace"};

	for (size_t i = 0; i < sizeof(levels) / sizeof(*levels); i++)
		if (!strcasecmp(name, levels[i]))
			return levels[i];
	return NULL;
}

static void read_settings(int count, char **arguments)
{
	const struct {
		const char *key, **value;
	} settings[] = {{"program=", &config.program}, {"record=", &config.record},
			{"level=", &config.level},     {"output=", &config.output},
			{"summary=", &config.summary}, {"off=", &config.off},
			{"socket=", &config.socket},   {"spool=", &config.spool}};

	for (int i = 0; i < count; i++) {
		size_t row = 0;

		while (row < sizeof(settings) / sizeof(*settings) &&
		       strncasecmp(arguments[i], settings[row].key, strlen(settings[row].key)) != 0)
			row++;
		if (row < sizeof(settings) / sizeof(*settings))
			*settings[row].value = arguments[i] + strlen(settings[row].key);
		else
			slurm_error("whorl: plugstack.conf has '%s', which is not a known setting",
				    arguments[i]);
	}
	if (!level_named(config.level))
		slurm_error("whorl: plugstack.conf has level=%s; write light, default or trace",
			    config.level);
	if (strcasecmp(config.record, "asked") != 0 && strcasecmp(config.record, "all") != 0)
		slurm_error("whorl: plugstack.conf has record=%s; write asked or all",
			    config.record);
	if (strcasecmp(config.summary, "asked") != 0 && strcasecmp(config.summary, "all") != 0 &&
	    strcasecmp(config.summary, "none") != 0)
		slurm_error("whorl: plugstack.conf has summary=%s; write asked, all or none",
			    config.summary);
}

/* An option without a value reaches the node as an empty one, or as "(null)". */
static int take_option(int value, const char *argument, int is_remote)
{
	(void)value;
	is_asked = true;
	asked_level = argument ? level_named(argument) : NULL;
	if (is_remote || asked_level || !argument || !*argument || !strcmp(argument, "(null)"))
		return ESPANK_SUCCESS;
	slurm_error("whorl: there is no level '%s'; write --whorl, or --whorl=light or trace",
		    argument);
	return -1;
}

int slurm_spank_init(spank_t spank, int count, char **arguments)
{
	static struct spank_option option = {
		"whorl",
		"[level]",
		"profile the job with whorl, at the level light, default or trace",
		2,
		0,
		take_option};

	spank_option_register(spank, &option);
	if (spank_remote(spank) > 0)
		read_settings(count, arguments);
	return ESPANK_SUCCESS;
}

/*
 * The folder comes from plugstack.conf, and never from a user. A hung file system must not delay
 * the job.
 */
static void make_shared_folder(void)
{
	int life[2];

	if (!config.output || *config.output != '/' || pipe2(life, O_CLOEXEC))
		return;

	pid_t child = fork();

	if (!child) {
		dup2(life[1], STDIN_FILENO);
		closefrom(STDOUT_FILENO);
		_exit(!shared_folder_make(config.output));
	}
	close(life[1]);
	if (child > 0)
		waitpid(child, NULL, descriptor_await(life[0], FOLDER_TIMEOUT_MS) ? 0 : WNOHANG);
	close(life[0]);
}

/*
 * Under contain_spank, the later hooks of slurmstepd run in processes that share its memory and not
 * its descriptors, so they can neither open nor close one for it. The recorder's end therefore
 * waits within the socket for the first task. Then nobody else has a copy, and its death is
 * noticed.
 */
int slurm_spank_init_post_opt(spank_t spank, int count, char **arguments)
{
	uint32_t step;
	int ends[2];

	(void)count;
	(void)arguments;
	if (spank_remote(spank) <= 0 || (!is_asked && strcasecmp(config.record, "all") != 0) ||
	    !access(config.off, F_OK) || spank_get_item(spank, S_JOB_STEPID, &step) ||
	    step == SLURM_EXTERN_CONT || step == SLURM_INTERACTIVE_STEP ||
	    spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &tasks_left) ||
	    spank_get_item(spank, S_JOB_UID, &account.user) ||
	    spank_get_item(spank, S_JOB_GID, &account.group) ||
	    spank_get_item(spank, S_JOB_SUPPLEMENTARY_GIDS, &account.groups,
			   &account.group_count) ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return ESPANK_SUCCESS;
	make_shared_folder();
	tasks_end = ends[0];
	message_send(ends[1], "", 1, &(struct passed){{ends[1]}, 1});
	close(ends[1]);
	outside_prepare(config.program, &account);
	return ESPANK_SUCCESS;
}

/* -1 once it has been taken. */
static int take_recorders_end(void)
{
	struct passed passed;

	message_receive(tasks_end, &(char){0}, 1, &passed);
	return passed.count ? passed.descriptors[0] : -1;
}

static void add_variable(char **environment, size_t *count, const char *name, const char *value)
{
	if (value && asprintf(&environment[*count], "%s=%s", name, value) >= 0)
		++*count;
	environment[*count] = NULL;
}

/* The job's own libraries and preloads are not for the recorder. */
static void choose_environment(spank_t spank, char **environment)
{
	static const char *const kept[] = {"SLURM", "WHORL_PROFILES=", "LANG=", "LC_",
					   "TZ=",   "ENVIRONMENT=",    "PATH=", "NO_COLOR="};
	char **job = NULL, memory[24];
	uint64_t mebibytes;
	size_t count = 0;

	spank_get_item(spank, S_JOB_ENV, &job);
	for (; job && *job && count < MAX_VARIABLES - 4; job++)
		for (size_t i = 0; i < sizeof(kept) / sizeof(*kept); i++)
			if (!strncmp(*job, kept[i], strlen(kept[i])))
				environment[count++] = *job;
	/* A step that took the cluster's default memory has no variable for it. */
	if (!spank_get_item(spank, S_JOB_ALLOC_MEM, &mebibytes) &&
	    snprintf(memory, sizeof(memory), "%llu", (unsigned long long)mebibytes) > 0)
		add_variable(environment, &count, "SLURM_MEM_PER_NODE", memory);
	add_variable(environment, &count, "WHORL_SOCKET", config.socket);
	add_variable(environment, &count, "WHORL_SPOOL", config.spool);
}

static void choose_command(spank_t spank, char **command)
{
	const char *level = asked_level ?: level_named(config.level) ?: "default";
	bool summarises = !strcasecmp(config.summary, "all") ||
			  (is_asked && strcasecmp(config.summary, "none") != 0);
	char **job = NULL;
	int count = 0;

	*command++ = "whorl";
	*command++ = "recorder";
	*command++ = "--step";
	if (strcmp(level, "default") != 0)
		*command++ = strcmp(level, "light") ? "--trace" : "--light";
	if (!is_asked)
		*command++ = "--quiet";
	if (summarises)
		*command++ = "--summary";
	if (config.output) {
		*command++ = "--output";
		*command++ = (char *)config.output;
	}
	*command++ = "--";
	spank_get_item(spank, S_JOB_ARGV, &count, &job);
	for (int i = 0; i < count && i < MAX_WORDS_OF_JOB; i++)
		*command++ = job[i];
	*command = NULL;
}

static void start_recorder(spank_t spank, int socket)
{
	struct recorder_launch launch = {.program = config.program, .reports_failure = is_asked};

	choose_environment(spank, launch.environment);
	choose_command(spank, launch.command);
	if (outside_launch(&launch, socket))
		return;

	pid_t child = fork();

	if (!child)
		launch_recorder(&launch, socket);
	if (child > 0)
		waitpid(child, NULL, 0);
}

/* In the task's own process, as its user, just before its exec. */
int slurm_spank_task_init(spank_t spank, int count, char **arguments)
{
	struct step_message message = {.event = STEP_JOIN_AS_TASK, .pid = getpid()};
	uint32_t rank = 0;
	int local = -1;

	(void)count;
	(void)arguments;
	if (tasks_end < 0)
		return ESPANK_SUCCESS;
	spank_get_item(spank, S_TASK_ID, &local);
	spank_get_item(spank, S_TASK_GLOBAL_ID, &rank);
	message.rank = rank;

	int socket = local ? -1 : take_recorders_end();

	if (socket >= 0) {
		start_recorder(spank, socket);
		close(socket);
	}
	step_send(tasks_end, &message, local ? -1 : STDERR_FILENO);
	return ESPANK_SUCCESS;
}

/* A step that was killed took its recorder with it, and left the profile in the spool. */
static void salvage(spank_t spank)
{
	struct recorder_launch launch = {.program = config.program,
					 .command = {"whorl", "recorder", "--salvage"}};
	int life[2];

	if (pipe2(life, O_CLOEXEC))
		return;
	choose_environment(spank, launch.environment);

	pid_t child = fork();

	if (!child) {
		dup2(open("/dev/null", O_RDWR), STDERR_FILENO);
		if (launch_become(&account))
			launch_recorder(&launch, life[1]);
		_exit(1);
	}
	close(life[1]);
	descriptor_await(life[0], SALVAGE_TIMEOUT_MS);
	close(life[0]);
	if (child > 0)
		waitpid(child, NULL, WNOHANG);
}

int slurm_spank_task_exit(spank_t spank, int count, char **arguments)
{
	struct step_message message = {.event = STEP_END, .wait_status = -1};
	static bool is_silent;
	int local = -1;

	(void)count;
	(void)arguments;
	if (tasks_end < 0)
		return ESPANK_SUCCESS;
	spank_get_item(spank, S_TASK_ID, &local);

	int unused = local ? -1 : take_recorders_end();

	/* The first task failed before it could start a recorder, so none is to be waited for. */
	if (unused >= 0)
		close(unused);
	spank_get_item(spank, S_TASK_PID, &message.pid);
	spank_get_item(spank, S_TASK_EXIT_STATUS, &message.wait_status);
	/* A hung recorder is waited for only once, and not for each task. */
	is_silent = is_silent || step_send(tasks_end, &message, -1) == REPLY_NONE;
	if (!--tasks_left && is_silent)
		salvage(spank);
	return ESPANK_SUCCESS;
}

int slurm_spank_exit(spank_t spank, int count, char **arguments)
{
	(void)spank;
	(void)count;
	(void)arguments;
	outside_stop();
	return ESPANK_SUCCESS;
}
