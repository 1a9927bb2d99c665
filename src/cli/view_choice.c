#include "cli/view_choice.h"

void view_choice_take(struct view_choice *choice, const struct command *command, int option)
{
	static const struct option options[] = {VIEW_OPTIONS};
	static const enum view_kind kinds[] = {VIEW_WASTE, VIEW_LOAD, VIEW_CONGESTION};

	for (size_t i = 0; i < COUNT_OF(options); i++) {
		if (options[i].val != option)
			continue;
		if (choice->kind)
			command_exit_usage(command,
					   "give only one of --waste, --load and --congestion");
		*choice = (struct view_choice){kinds[i], options[i].name};
	}
}
