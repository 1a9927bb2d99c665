#include "cli/deploying.h"

#include <string.h>

#include "base/user.h"
#include "deploy/files/job_file.h"
#include "deploy/schedulers/scheduler.h"

bool deploying_option(struct deploying *deploying, int option)
{
	if (option == 'S' && !scheduler_named(optarg))
		command_misused(
			deploying->command,
			"there is no scheduler '%s'; choose slurm, pbs, torque, lsf or local",
			optarg);
	if (option == 'S')
		deploying->scheduler = scheduler_named(optarg)->name;
	else if (option == 's')
		deploying->site_path = optarg;
	else if (option == '=')
		words_add(&deploying->settings, optarg);
	else if (option == 'f')
		deploying->format = command_format(deploying->command, optarg);
	else if (option == 'q')
		deploying->is_quiet = true;
	return strchr("Ss=fq", option);
}

const char *deploying_operand(const struct deploying *deploying, int count, char **arguments)
{
	if (optind != count - 1)
		command_misused(deploying->command, "name one job file");
	return command_input(arguments[optind]);
}

bool deploying_leave_sudo(struct error *error)
{
	CLEANUP(user_free) struct user user = {0};

	return user_resolve(&user, NULL, error) && user_join_groups(&user, error) &&
	       (user_become(&user) || error_system(error, "cannot go on as %s", user.name));
}

bool deploying_load(struct deploying *deploying, const char *path, struct error *error)
{
	return job_file_load(&deploying->job, path, &deploying->settings, error) &&
	       site_load(&deploying->site, deploying->site_path, error) &&
	       site_lay_out(&deploying->site,
			    deploying->scheduler
				    ?: json_text_at(deploying->job.root, "resources.scheduler"),
			    error);
}

struct plan deploying_wanted(const struct deploying *deploying)
{
	return (struct plan){&deploying->job, &deploying->site,
			     .forced_scheduler = deploying->scheduler, .cutoff_s = NAN};
}

void deploying_free(struct deploying *deploying)
{
	document_free(&deploying->job);
	words_free(&deploying->settings);
	site_free(&deploying->site);
}
