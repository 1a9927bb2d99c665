#include "analysis/code/source_language.h"

#include "base/text.h"

enum source_language source_language_of(const struct code_paths *tree, int32_t path)
{
	const struct code_function *function = path_function(tree, path);
	const char *file = path_frame(tree, path)->file;

	if (text_matches_any(file, NAME_LIST("*.[ch]", "*.cc", "*.[ch]pp", "*.cxx")))
		return SOURCE_C;
	if (file ? text_matches_any(file, NAME_LIST("*.[fF]", "*.[fF][0-9][0-9]", "*.for"))
		 : text_matches_any(function->name,
				    NAME_LIST("*[a-z0-9]_", "MAIN__*", "__*_MOD_*")))
		return SOURCE_FORTRAN;
	return SOURCE_OTHER;
}
