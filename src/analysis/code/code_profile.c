#include "analysis/code/code_profile.h"

void code_profile_count_all_waits(struct code_profile *code)
{
	array_each (time, &code->left_out) {
		array_push(&code->times, *time);
		code->total_s += time->seconds;
	}
	code->left_out.count = 0;
}

void code_profile_free(struct code_profile *code)
{
	code_paths_free(&code->tree);
	array_free(&code->times);
	array_free(&code->left_out);
	free(code->rank_of_thread);
	*code = (struct code_profile){0};
}
