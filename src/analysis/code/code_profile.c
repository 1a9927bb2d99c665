#include "analysis/code/code_profile.h"

static void count(struct code_profile *code, code_time_list *waits)
{
	array_each (time, waits) {
		array_push(&code->times, *time);
		code->total_s += time->seconds;
	}
	waits->count = 0;
}

void code_profile_count_worker_waits(struct code_profile *code)
{
	count(code, &code->worker_waits);
}

void code_profile_count_all_waits(struct code_profile *code)
{
	count(code, &code->worker_waits);
	count(code, &code->left_out);
}

void code_profile_free(struct code_profile *code)
{
	code_paths_free(&code->tree);
	array_free(&code->times);
	array_free(&code->worker_waits);
	array_free(&code->left_out);
	free(code->activity_of_node);
	free(code->rank_of_thread);
	*code = (struct code_profile){0};
}
