#include "control/colocate/resctrl_group.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "control/decision.h"
#include "host/process.h"
#include "host/resctrl.h"

void resctrl_group_open(struct resctrl_group *group, const char *root, struct undo_log *undo)
{
	AUTO_FREE char *schemata = resctrl_schemata(root, 1);
	AUTO_FREE char *directory =
		alloc_printf("%s" RESCTRL_FOLDER "/whorl-%08x", root, state_id(undo->state));
	struct error error;

	*group = (struct resctrl_group){root, .share = 1};
	if (!schemata)
		return;
	if (undo_is_active(undo) && mkdir(directory, 0755) && errno != EEXIST)
		decision_log(undo->context, "best effort", "error", NULL,
			     "continuing without resctrl: cannot make %s: %s", directory,
			     strerror(errno));
	else if (undo_add_directory(undo, directory, &error))
		group->directory = TAKE(directory);
	else
		rmdir(directory);
	group->is_dry_run = !undo_is_active(undo);
}

void resctrl_group_close(struct resctrl_group *group, struct undo_log *undo)
{
	if (group->directory)
		undo_restore(undo, group->directory);
	free(TAKE(group->directory));
}

bool resctrl_group_set(struct resctrl_group *group, double share, struct error *error)
{
	if (!group->directory || group->is_dry_run || share == group->share)
		return true;

	AUTO_FREE char *schemata = resctrl_schemata(group->root, share);

	if (!schemata || !file_set(schemata, "%s/schemata", group->directory))
		return error_system(error, "cannot change %s/schemata", group->directory);
	group->share = share;
	return true;
}

bool resctrl_group_add(const struct resctrl_group *group, pid_t pid)
{
	pid_list threads = {0};
	bool is_added = true;

	if (group->directory && !group->is_dry_run)
		process_list_threads(pid, &threads);
	array_each (thread, &threads) {
		AUTO_FREE char *number = alloc_printf("%d", *thread);

		is_added &= file_set(number, "%s/tasks", group->directory) || errno == ESRCH;
	}
	array_free(&threads);
	return is_added;
}
