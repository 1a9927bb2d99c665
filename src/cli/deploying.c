#include "cli/deploying.h"

#include <string.h>

#include "base/user.h"
#include "deploy/config/job_loader.h"

struct deploying deploying_start(const struct command *command)
{
	return (struct deploying){command, .scheduler = SCHEDULER_COUNT};
}

bool deploying_option(struct deploying *deploying, int option)
{
	if (option == 'S' && scheduler_kind_named(optarg) == SCHEDULER_COUNT)
		command_exit_usage(
			deploying->command,
			"there is no scheduler '%s'; choose slurm, pbs, torque, lsf or local",
			optarg);
	if (option == 'S')
		deploying->scheduler = scheduler_kind_named(optarg);
	else if (option == 's')
		deploying->site_path = optarg;
	else if (option == '=')
		words_add(&deploying->overrides, optarg);
	else if (option == 'f')
		deploying->format = command_format(deploying->command, optarg);
	else if (option == 'q')
		deploying->is_quiet = true;
	return strchr("Ss=fq", option);
}

const char *deploying_operand(const struct deploying *deploying, int count, char **arguments)
{
	if (optind != count - 1)
		command_exit_usage(deploying->command, "name one job file");
	return command_input(arguments[optind]);
}

bool deploying_leave_sudo(struct error *error)
{
	CLEANUP(user_free) struct user user = {0};

	return user_resolve(&user, NULL, error) && user_join_groups(&user, error) &&
	       (user_become(&user) || error_system(error, "cannot continue as %s", user.name));
}

bool deploying_load(struct deploying *deploying, const char *path, struct error *error)
{
	deploying->job = job_file_load(path, &deploying->overrides, error);
	return deploying->job && site_load(&deploying->site, deploying->site_path,
					   deploying->scheduler == SCHEDULER_COUNT
						   ? deploying->job->resources.scheduler
						   : deploying->scheduler,
					   error);
}

struct plan_request deploying_request(const struct deploying *deploying)
{
	return (struct plan_request){deploying->job, &deploying->site,
				     .forced_scheduler = deploying->scheduler, .cutoff_s = NAN};
}

void deploying_free(struct deploying *deploying)
{
	job_file_free(&deploying->job);
	words_free(&deploying->overrides);
	site_free(&deploying->site);
}
