#include "analysis/code/code_profile.h"

void code_profile_free(struct code_profile *code)
{
	code_paths_free(&code->tree);
	array_free(&code->times);
	free(code->rank_of_thread);
	*code = (struct code_profile){0};
}
